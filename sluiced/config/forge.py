"""A repository's `forge` table: which forge it is on, and the credentials for its API."""

import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import replace

from sluice_core.policy.table import Table, quoted
from sluiced.config.secret_sources import contents, file_of, read_secret, variable_of
from sluiced.forges.hosts import PUBLIC_HOSTS, kind_of, site_of
from sluiced.forges.protocol import ForgeConfig, TokenSource
from sluiced.forges.registry import BY_KIND, DRIVERS, Driver
from sluiced.system.environment import TOKEN_SHAPE, is_token
from sluiced.system.urls import canonical

_KEYS = ("kind", "url", "repository", "token", "app_id", "private_key", "webhook_secret")


def read_forge(repo: Table, remote: str, base: Path) -> ForgeConfig | None:
    if "forge" not in repo:
        return None
    table = repo.table("forge").only(_KEYS)
    if not (site := table.line("url", _site) or site_of(remote)):
        raise table.fault("url", 'is missing, and the remote is a path; add one such as "https://git.example.com"')
    if not (known := kind_of(site)) and "kind" not in table:
        raise table.fault("kind", f"is missing, and {site} does not tell; add {' or '.join(map(quoted, BY_KIND))}")
    driver = BY_KIND[table.choice("kind", tuple(BY_KIND), known or "")]
    site, repository = _site_and_repository(table, remote, site, driver)
    token, private_key, webhook_secret = (
        read_secret(table, name, base).strip() for name in ("token", "private_key", "webhook_secret")
    )
    app_id = str(table.raw("app_id")) if isinstance(table.raw("app_id"), int) else table.line("app_id") or ""
    if app_id or private_key:
        _check_app(table, driver, app_id, private_key)
    elif "token" not in table:
        raise table.fault("token", 'is missing; add one such as token = { env = "FORGE_TOKEN" }')
    elif not is_token(token):
        raise table.fault("token", TOKEN_SHAPE)
    return ForgeConfig(
        kind=driver.kinds[0],
        url=site,
        repository=repository,
        token=token,
        app_id=app_id,
        private_key=private_key,
        webhook_secret=webhook_secret,
        source=_source(table, "private_key" if app_id else "token", base),
    )


def with_new_token(config: ForgeConfig) -> ForgeConfig | None:
    """If its file has another token or key by now. One that is missing, empty or misshapen changes nothing."""
    with suppress(OSError, ValueError):
        if (file := config.source.file) and file.is_file():
            text = contents(str(file)).strip()
            if config.app_id and text != config.private_key and _is_app_key(text):
                return replace(config, private_key=text)
            if not config.app_id and text != config.token and is_token(text):
                return replace(config, token=text)
    return None


def _source(table: Table, key: str, base: Path) -> TokenSource:
    what = "the token" if key == "token" else "the App's key"
    if not isinstance(table.raw(key), dict):
        return TokenSource(f"{what} in the config's forge.{key}", "write a new one there, and send sluiced SIGHUP")
    if variable := variable_of(source := table.table(key)):
        return TokenSource(f"{what} in ${variable}", "set a new one there, and restart sluiced")
    if credential := source.line("credential"):
        hint = "write a new one to the file that LoadCredential names, and restart sluiced"
        return TokenSource(f"{what} in the credential {credential}", hint, file_of(source, base))
    file = file_of(source, base)
    return TokenSource(f"{what} in {file}", "write a new one to that file; sluiced needs no restart", file)


def _site_and_repository(table: Table, remote: str, url: str, driver: Driver) -> tuple[str, str]:
    """Either may be given as the address of the repository's page, or as that which it is cloned from."""
    given = table.line("repository")
    if given and ":" not in given:
        repository = given.strip("/").removesuffix(".git")
    else:
        repository = _path_of(given or remote, url, driver)
    if not re.fullmatch(r"[\w.+-]+(/[\w.+-]+)+", repository):
        why = "must have the owner and the name," if given else "cannot be told from the remote; add it,"
        raise table.fault("repository", f'{why} as in repository = "team/shop"')
    parts = urlsplit(url)
    path = re.sub(rf"(?i)/{re.escape(repository)}(\.git)?(/.*)?$", "", parts.path)
    if path.endswith(".git") or (path and parts.hostname in PUBLIC_HOSTS):
        alone = f'url = "{parts.scheme}://{parts.netloc}"'
        raise table.fault("url", f'must be the web site alone, as in {alone}; repository = "team/shop" names the rest')
    return f"{parts.scheme}://{parts.netloc}{path}", repository


def _site(text: str) -> str:
    if not re.fullmatch(r"https?://([A-Za-z0-9_.-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?(/[\w./~-]*)?", text):
        raise ValueError('must be the address of the web site, with no password, as in "https://git.example.com"')
    site, host = re.sub(r"/api/v[0-9]$", "", text.rstrip("/")), text.split("/")[2]  # It may be the API's address.
    return site.replace("://api.", "://") if host.removeprefix("api.") in PUBLIC_HOSTS else site


def _path_of(remote: str, site: str, driver: Driver) -> str:
    """The repository's name in a remote's URL. A site may be under a path of its own."""
    path = canonical(remote).rpartition(":")[2].removesuffix(".git").strip("/")
    if driver.has_subgroups and site_of(remote):
        return path.removeprefix(f"{urlsplit(site).path.strip('/')}/")
    return "/".join(path.split("/")[-2:])


def _check_app(table: Table, driver: Driver, app_id: str, private_key: str) -> None:
    if not driver.has_apps:
        others = " or ".join(other.title for other in DRIVERS if other.has_apps)
        raise table.fault("app_id", f"only {others} has Apps; give {quoted(driver.kinds[0])} a token")
    if "token" in table:
        raise table.fault("token", "is set beside an App; remove one or the other")
    if not app_id or not private_key:
        raise table.fault("private_key" if app_id else "app_id", "is missing; an App needs app_id and private_key")
    if not _is_app_key(private_key):
        hint = f'give the .pem file from {driver.title}, as {{ file = "PATH" }}'
        raise table.fault("private_key", f"is not an App's key; {hint}")


def _is_app_key(text: str) -> bool:
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey  # Slow to import.
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    with suppress(ValueError, TypeError):
        return isinstance(load_pem_private_key(text.encode(), None), RSAPrivateKey)
    return False

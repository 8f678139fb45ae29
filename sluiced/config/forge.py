"""A repository's `forge` table: which forge it is on, and the credentials for its API."""

import re
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

from sluice_core.policy.table import Table, quoted
from sluiced.config.secret_sources import read_secret
from sluiced.system.environment import TOKEN_SHAPE, is_token
from sluiced.system.urls import canonical

ForgeKind = Literal["github", "gitlab", "gitea"]

_KEYS = ("kind", "url", "repository", "token", "app_id", "private_key", "webhook_secret")
_KINDS: dict[str, ForgeKind] = {"github": "github", "gitlab": "gitlab", "gitea": "gitea", "forgejo": "gitea"}
_PUBLIC_HOSTS = ("github.com", "gitlab.com", "codeberg.org")
_HOSTS: dict[ForgeKind, str] = {
    "github": r"github\..+|.+\.(github|ghe)\.com",
    "gitlab": r"gitlab\..+|.+\.gitlab\.com",
    "gitea": r"(gitea|forgejo)\..+|codeberg\.org",
}
# ssh has other names for these hosts, and people make aliases such as `github.com-work`.
_SSH_NAME = re.compile(r"(?:(?:alt)?ssh\.)?(github\.com|gitlab\.com|codeberg\.org)(?:[-_].*)?")


class ForgeConfig(Struct, frozen=True, kw_only=True):
    kind: ForgeKind
    url: str  # Of the web site, with no slash at the end.
    repository: str  # Such as `team/shop`.
    token: str = ""
    app_id: str = ""
    private_key: str = ""
    webhook_secret: str = ""

    def __repr__(self) -> str:
        return f"<{self.kind} {self.url}/{self.repository}>"


def site_of(remote: str) -> str | None:
    """The web site that a remote's URL points to, unless it is a path."""
    if remote.startswith(("/", "file:")):
        return None
    if remote.lower().startswith(("http://", "https://")):
        parts = urlsplit(remote)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    host = canonical(remote).partition(":")[0]
    return f"https://{known[1] if (known := _SSH_NAME.fullmatch(host)) else host}"


def kind_of(site: str) -> ForgeKind | None:
    host = urlsplit(site).hostname or ""
    return next((kind for kind, pattern in _HOSTS.items() if re.fullmatch(pattern, host)), None)


def read_forge(repo: Table, remote: str, base: Path) -> ForgeConfig | None:
    if "forge" not in repo:
        return None
    table = repo.table("forge").only(_KEYS)
    if not (site := table.line("url", _site) or site_of(remote)):
        raise table.fault("url", 'is missing, and the remote is a path; add one such as "https://git.example.com"')
    if not (known := kind_of(site)) and "kind" not in table:
        raise table.fault("kind", f'is missing, and {site} does not tell; add "github", "gitlab" or "gitea"')
    kind = _KINDS[table.choice("kind", tuple(_KINDS), known or "gitea")]
    site, repository = _site_and_repository(table, remote, site, kind)
    token, private_key, webhook_secret = (
        read_secret(table, name, base).strip() for name in ("token", "private_key", "webhook_secret")
    )
    app_id = str(table.raw("app_id")) if isinstance(table.raw("app_id"), int) else table.line("app_id") or ""
    if app_id or private_key:
        _check_app(table, kind, app_id, private_key)
    elif "token" not in table:
        raise table.fault("token", 'is missing; add one such as token = { env = "FORGE_TOKEN" }')
    elif not is_token(token):
        raise table.fault("token", TOKEN_SHAPE)
    return ForgeConfig(
        kind=kind,
        url=site,
        repository=repository,
        token=token,
        app_id=app_id,
        private_key=private_key,
        webhook_secret=webhook_secret,
    )


def _site_and_repository(table: Table, remote: str, url: str, kind: ForgeKind) -> tuple[str, str]:
    """Either may be given as the address of the repository's page, or as that which it is cloned from."""
    given = table.line("repository")
    if given and ":" not in given:
        repository = given.strip("/").removesuffix(".git")
    else:
        repository = _path_of(given or remote, url, kind)
    if not re.fullmatch(r"[\w.+-]+(/[\w.+-]+)+", repository):
        why = "must have the owner and the name," if given else "cannot be told from the remote; add it,"
        raise table.fault("repository", f'{why} as in repository = "team/shop"')
    parts = urlsplit(url)
    path = re.sub(rf"(?i)/{re.escape(repository)}(\.git)?(/.*)?$", "", parts.path)
    if path.endswith(".git") or (path and parts.hostname in _PUBLIC_HOSTS):
        alone = f'url = "{parts.scheme}://{parts.netloc}"'
        raise table.fault("url", f'must be the web site alone, as in {alone}; repository = "team/shop" names the rest')
    return f"{parts.scheme}://{parts.netloc}{path}", repository


def _site(text: str) -> str:
    if not re.fullmatch(r"https?://([A-Za-z0-9_.-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?(/[\w./~-]*)?", text):
        raise ValueError('must be the address of the web site, with no password, as in "https://git.example.com"')
    return re.sub(r"/api/v[134]$", "", text.rstrip("/")).replace("://api.github.com", "://github.com")


def _path_of(remote: str, site: str, kind: ForgeKind) -> str:
    """Only GitLab has groups within groups. A site may be under a path of its own."""
    path = canonical(remote).rpartition(":")[2].removesuffix(".git").strip("/")
    if kind == "gitlab" and site_of(remote):
        return path.removeprefix(f"{urlsplit(site).path.strip('/')}/")
    return "/".join(path.split("/")[-2:])


def _check_app(table: Table, kind: ForgeKind, app_id: str, private_key: str) -> None:
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey  # Slow to import.
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    if kind != "github":
        raise table.fault("app_id", f"only GitHub has Apps; give {quoted(kind)} a token")
    if "token" in table:
        raise table.fault("token", "is set beside an App; remove one or the other")
    if not app_id or not private_key:
        raise table.fault("private_key" if app_id else "app_id", "is missing; an App needs app_id and private_key")
    try:
        key = load_pem_private_key(private_key.encode(), None)
    except (ValueError, TypeError):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise table.fault("private_key", 'is not an App\'s key; give the .pem file from GitHub, as { file = "PATH" }')

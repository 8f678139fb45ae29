"""A host's config: the file, with the flags laid over it.

The whole file is validated, even where a flag wins. A relative path is taken from the file's directory if the
file gives it, and from the working directory if a flag does. `--repo` chooses the repositories, and one that
the file also lists keeps its settings.
"""

import os
import re
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal, TypeVar, get_args

from msgspec import Struct
from msgspec.structs import replace

from sluice_core.base.limits import MAX_IDENTIFIER_CHARS, MAX_SETTING_ITEMS
from sluice_core.base.names import DEFAULT_PREFIX, digest
from sluice_core.model.callbacks import OPTIONAL_NOTICES
from sluice_core.policy.table import LABEL, NAME, VARIABLE, Table, quoted
from sluice_core.policy.toml import BadSetting, parse_toml
from sluiced.config.cluster import ClusterConfig, read_cluster
from sluiced.config.forge import read_forge
from sluiced.config.secret_sources import read_secrets
from sluiced.config.tokens import Token, own_tokens, read_tokens
from sluiced.forges.hosts import usual_pace
from sluiced.forges.protocol import ForgeConfig
from sluiced.git.pace import PaceName
from sluiced.system import environment
from sluiced.system.credentials import Credentials, found_in
from sluiced.system.environment import is_loopback
from sluiced.system.errors import BadInput, redact
from sluiced.system.limits import MAX_CONFIG_BYTES
from sluiced.system.urls import canonical, is_same_repository

MAX_SLOTS = 1_024

T = TypeVar("T")

Profile = Literal["refs", "files", "server"]

_KEYS = (
    *("repo", "state_dir", "host", "slots", "poll", "lease", "allow_host_checks", "until_idle"),
    *("records", "listen", "signing_key", "labels", "pass_env", "kubernetes"),
    *("token", "tls_cert", "tls_key"),
)
_REPO_KEYS = (
    *("url", "name", "pace", "ref_prefix", "max_slots", "secrets", "secret_branches"),
    *("admit", "notify", "notify_on", "forge"),
)
_HOMES = {
    **dict.fromkeys(_KEYS, "at the top of the file, above the first [[repo]]"),
    **dict.fromkeys(_REPO_KEYS, "under a [[repo]]"),
}
_SLASH_IN_PASSWORD = re.compile(r"\w+://[^/@:\[]*:(?![0-9]*/)[^/@]*/.*@")


class RepoConfig(Struct, frozen=True, kw_only=True):
    url: str
    name: str  # Unique on this host, and safe as a file name.
    pace: PaceName = "lan"
    ref_prefix: str = DEFAULT_PREFIX
    max_slots: int | None = None
    secrets: Mapping[str, str] = {}
    secret_branches: tuple[str, ...] = ()  # Globs of those that get the secrets, besides the default branch.
    admit: str | None = None
    notify: str | None = None
    notify_on: tuple[str, ...] = ()
    forge: ForgeConfig | None = None


class Config(Struct, frozen=True, kw_only=True):
    repos: tuple[RepoConfig, ...]
    state_dir: Path
    host: str
    slots: int = 1
    poll_s: float | None = None  # None leaves it to each repository's pace, as for the lease.
    lease_s: float | None = None
    allow_host_checks: bool = False
    until_idle: bool = False
    records: Profile = "refs"
    listen: str | None = None
    tokens: tuple[Token, ...] = ()
    tls_cert: Path | None = None
    tls_key: Path | None = None  # None if the certificate's file holds it.
    signing_key: Path | None = None
    labels: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    kubernetes: ClusterConfig | None = None
    credentials: Credentials = Credentials()  # All that were read, even for a repository that `--repo` leaves out.
    source: Path | None = None  # The file that was read, if any.


class _Flags(Table):
    def name_of(self, key: str) -> str:
        return "--label" if key == "labels" else "--" + key.replace("_", "-")


def load_config(path: Path | None, flags: Mapping[str, object]) -> Config:
    """The config in `path`, or in a default place, under `flags`, of which None means not given."""
    source = _source(path)
    config = defaults = Config(repos=(), state_dir=environment.state_dir(), host=_this_host(), source=source)
    if source:
        config = _read_file(source, lambda table, base: _overlaid(defaults, table.only(_KEYS, _HOMES), base))
    given = {key: str(value) if isinstance(value, Path) else value for key, value in flags.items()}
    try:
        table = _Flags({key: value for key, value in given.items() if value not in (None, (), [])})
        config = _overlaid(config, table.only(_KEYS), Path())
    except BadSetting as error:
        raise BadInput("usage", str(error), "see sluiced --help") from None
    if not config.repos:
        places = source or " or ".join(map(str, environment.config_files()))
        hint = f"pass --repo URL, or add a [[repo]] with a url to {places}"
        raise BadInput("config", "there is no repository to serve", hint)
    return _fit_to_listen(config) if config.listen else config


def local_pass_env() -> tuple[str, ...]:
    """The `pass_env` of the config that a daemon of this user would find."""
    return _read_part(None, lambda table, _: tuple(table.only(_KEYS, _HOMES).lines("pass_env", VARIABLE))) or ()


def local_cluster(path: Path | None = None) -> ClusterConfig | None:
    return _read_part(path, read_cluster)


def local_forge(url: str, path: Path | None = None) -> ForgeConfig | None:
    """The `forge` that a config gives this repository."""

    def read(top: Table, base: Path) -> ForgeConfig | None:
        value = top.raw("repo")
        for number, entry in enumerate(value if isinstance(value, list) else [value], 1):
            table = Table(entry if isinstance(entry, dict) else {}, f"repo[{number}]")
            if "forge" in table and is_same_repository(given := _url(table, "url", base), url):
                return read_forge(table, given, base)
        return None

    return _read_part(path, read)


def _read_part(path: Path | None, read: Callable[[Table, Path], T]) -> T | None:
    """Read only a part, for a command that may be unable to read the other secrets."""
    return _read_file(source, read) if (source := _source(path)) else None


def _fit_to_listen(config: Config) -> Config:
    tokens = (*config.tokens, *own_tokens())
    if not tokens and not is_loopback(config.listen or ""):
        hint = "set SLUICE_TOKEN, add a [[token]] to the config, or listen on 127.0.0.1"
        raise BadInput("config", f"will not listen on {config.listen}, which is beyond loopback, without a token", hint)
    if config.tls_key and not config.tls_cert:
        raise BadInput("config", "tls_key is set without tls_cert", "set both, or neither")
    return replace(config, tokens=tokens)


def _source(path: Path | None) -> Path | None:
    """The file that was named, or else that which a daemon of this user would find."""
    usual = (file for file in environment.config_files() if os.access(file, os.R_OK))
    return path.absolute() if path else next(usual, None)


def _read_file(path: Path, read: Callable[[Table, Path], T]) -> T:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        hint = "give --config a file that this user can read"
        raise BadInput("config", f"cannot read {path}: {error.strerror}", hint) from None
    try:
        return read(Table(parse_toml(data, MAX_CONFIG_BYTES)), path.parent)
    except BadSetting as error:
        raise BadInput("config", f"{path}: {error}", "mend it, then run sluiced --check-config") from None


def _overlaid(config: Config, table: Table, base: Path) -> Config:
    def path(key: str) -> Path | None:
        return environment.absolute(given, base) if (given := table.line(key)) else None

    repos, tokens = _repos(table, base, config.repos), read_tokens(table, base)
    return Config(
        repos=repos or config.repos,
        state_dir=path("state_dir") or config.state_dir,
        host=table.line("host", NAME) or config.host,
        slots=table.integer("slots", 0, MAX_SLOTS, config.slots),
        poll_s=table.duration("poll") or config.poll_s,
        lease_s=table.duration("lease") or config.lease_s,
        allow_host_checks=table.flag("allow_host_checks", config.allow_host_checks),
        until_idle=table.flag("until_idle", config.until_idle),
        records=table.choice("records", get_args(Profile), config.records),
        listen=table.line("listen", _address) or config.listen,
        tokens=tokens or config.tokens,
        tls_cert=path("tls_cert") or config.tls_cert,
        tls_key=path("tls_key") or config.tls_key,
        signing_key=path("signing_key") or config.signing_key,
        labels=tuple(dict.fromkeys(table.lines("labels", LABEL))) or config.labels,
        pass_env=tuple(table.lines("pass_env", VARIABLE)) or config.pass_env,
        kubernetes=read_cluster(table, base) or config.kubernetes,
        credentials=Credentials({*config.credentials, *_credentials(repos), *(token.value for token in tokens)}),
        source=config.source,
    )


def _credentials(repos: Iterable[RepoConfig]) -> Iterator[str]:
    for repo in repos:
        yield from (*repo.secrets.values(), *found_in(f"{repo.url} {repo.admit} {repo.notify}"))
        if forge := repo.forge:
            yield from (forge.token, forge.private_key, forge.webhook_secret)


def _repos(top: Table, base: Path, known: tuple[RepoConfig, ...]) -> tuple[RepoConfig, ...]:
    """`repo` is a table or a URL, or a list of them."""
    value = top.raw("repo") or []
    entries = value if isinstance(value, list | tuple) else [value]
    if len(entries) > MAX_SETTING_ITEMS:
        raise top.fault("repo", f"has more than {MAX_SETTING_ITEMS} entries")
    repos: list[RepoConfig] = []
    for number, entry in enumerate(entries, 1):
        if isinstance(entry, dict):
            repo = _repo(Table(entry, f"repo[{number}]").only(_REPO_KEYS, _HOMES), base)
            if any(_is_same(repo.url, other) and repo.ref_prefix == other.ref_prefix for other in repos):
                raise top.fault("repo", f"{redact(repo.url)} is listed twice; join the two entries")
            if repo.name and any(repo.name.lower() == other.name.lower() for other in repos):
                raise top.fault("repo", f"two are named {quoted(repo.name)}; rename one")
            repos.append(repo)
            continue
        url = _url(type(top)({"repo": entry}), "repo", base)
        if not any(_is_same(url, repo) for repo in repos):
            listed = [replace(repo, url=url) for repo in known if _is_same(url, repo)]
            repos += listed or [RepoConfig(url=url, name="", pace=usual_pace(url))]
    return _all_named(repos)


def _is_same(url: str, repo: RepoConfig) -> bool:
    """As the daemon tells them apart, which serves one repository once, however it is spelt."""
    return canonical(url) == canonical(repo.url)


def _repo(table: Table, base: Path) -> RepoConfig:
    url = _url(table, "url", base)
    if "notify_on" in table and "notify" not in table:
        raise table.fault("notify_on", "needs `notify`, the command that is to hear of them")
    return RepoConfig(
        url=url,
        name=table.line("name", NAME) or "",
        pace=table.choice("pace", get_args(PaceName), usual_pace(url)),
        ref_prefix=table.line("ref_prefix", _ref_prefix) or DEFAULT_PREFIX,
        max_slots=table.integer("max_slots", 0, MAX_SLOTS, 0) if "max_slots" in table else None,
        secrets=read_secrets(table.table("secrets"), base),
        secret_branches=tuple(dict.fromkeys(table.lines("secret_branches", _branch_glob))),
        admit=table.command("admit"),
        notify=table.command("notify"),
        notify_on=tuple(dict.fromkeys(table.lines("notify_on", _event))),
        forge=read_forge(table, url, base),
    )


def _branch_glob(text: str) -> str:
    if re.search(r"^!|[\s,{}]", text):
        raise ValueError(f'{quoted(text)} is not a branch or a glob; list each by itself, as in ["dev", "release/*"]')
    if other_ref := re.match(r"(refs/(?!heads/)(remotes/[^/]+/|[^/]+/)?|(remotes/)?origin/|heads/)", text):
        raise ValueError(f"{quoted(text)} is matched against the names of branches; leave out {other_ref[0]}")
    return text.removeprefix("refs/heads/")


def _event(text: str) -> str:
    if text not in OPTIONAL_NOTICES:
        raise ValueError(f"{quoted(text)} is not one of {', '.join(OPTIONAL_NOTICES)}; outcomes and holds always come")
    return text


def _url(table: Table, key: str, base: Path) -> str:
    """A URL as it is, or a path made absolute. To git, a colon before any slash makes it a URL."""
    url = table.line(key)
    if url is None or url.startswith("-"):
        raise table.fault(key, "needs the URL or path of a git repository")
    if _SLASH_IN_PASSWORD.match(url):  # Git would take it for a host and a path, and print both.
        raise table.fault(key, "has a / in its password; write that as %2F")
    return url if re.match(r"[^/]+:", url) else os.path.realpath(environment.absolute(url, base))


def _all_named(repos: list[RepoConfig]) -> tuple[RepoConfig, ...]:
    """One without a name takes the last part of its URL, and a hash of the URL too if that is taken."""
    taken = {repo.name.lower() for repo in repos}
    named = []
    for repo in repos:
        name = repo.name
        if not name:
            path = redact(repo.url).partition("?")[0].rstrip("/").removesuffix(".git").rstrip("/")
            name = _as_name(re.split("[/:]", path)[-1][:40]) or "repo"
            if name.lower() in taken:
                name += "-" + digest(repo.url, repo.ref_prefix)[:8]
            taken.add(name.lower())
        named.append(replace(repo, name=name))
    return tuple(named)


def _this_host() -> str:
    return _as_name(socket.gethostname()) or "host"


def _as_name(text: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_.-]+|\.{2,}", "-", text)[:MAX_IDENTIFIER_CHARS].strip(".-")
    return re.sub(r"\.lock$", "-lock", name)


def _ref_prefix(text: str) -> str:
    prefix = text.removesuffix("*").rstrip("/")
    root, *parts = prefix.split("/")
    if root != "refs" or parts in ([], ["heads"], ["tags"], ["remotes"]):
        raise ValueError(f'{quoted(text)} is not a place for sluice alone; try "refs/heads/sluice"')
    return "/".join([root, *map(NAME, parts)])


def _address(text: str) -> str:
    """`ADDR:PORT`. A port alone listens on loopback only."""
    match = re.fullmatch(r"(?:(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9_.-]*):)?([0-9]{1,5})", text)
    if not match or int(match[2]) > 65_535:
        raise ValueError(f"{quoted(text)} is not an address; write ADDR:PORT, as in 127.0.0.1:8080")
    return f"{match[1] or '127.0.0.1'}:{int(match[2])}"

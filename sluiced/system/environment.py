"""Where a host keeps its config and its state. `sluicectl` imports this on every call, so it stays light."""

import ipaddress
import os
from pathlib import Path

from sluiced.system.errors import BadInput, Denied

MAX_TOKEN_CHARS = 1_024

TOKEN_SHAPE = f"must be 1 to {MAX_TOKEN_CHARS} ASCII characters, with no space"

SYSTEM_CONFIG = Path("/etc/sluice/sluiced.toml")
SYSTEM_STATE = Path("/var/lib/sluice")
SOCKET_NAME = "sluiced.sock"


def state_dir() -> Path:
    """Where the daemon keeps its state unless it is told."""
    by_systemd = os.environ.get("STATE_DIRECTORY", "").partition(":")[0]
    if chosen := os.environ.get("SLUICE_STATE_DIR") or by_systemd:
        return absolute(chosen)
    return _user_state() or SYSTEM_STATE


def known_state_dirs() -> tuple[Path, ...]:
    """Where `sluicectl` looks for a daemon, in order."""
    if chosen := os.environ.get("SLUICE_STATE_DIR"):
        return (absolute(chosen),)
    return tuple(path for path in (_user_state(), SYSTEM_STATE) if path)


def records_profile() -> str:
    """The profile of the records that the environment chooses for a command."""
    named = os.environ.get("SLUICE_RECORDS", "").strip()
    return named or ("server" if os.environ.get("SLUICE_SERVER", "").strip() else "refs")


def cache_dir() -> Path:
    """Where `sluicectl` keeps what must lie outside a clone, and may be deleted."""
    return (xdg("XDG_CACHE_HOME", ".cache") or Path(f"/var/tmp/cache-{os.getuid()}")) / "sluice"


def config_files() -> tuple[Path, ...]:
    """Where the daemon looks for its config, in order."""
    home = xdg("XDG_CONFIG_HOME", ".config")
    return (home / "sluice" / "sluiced.toml", SYSTEM_CONFIG) if home else (SYSTEM_CONFIG,)


def absolute(path: str, base: Path | None = None) -> Path:
    """A path as typed, with `~` expanded, from `base` or else the working directory."""
    expanded = os.path.expanduser(path)  # noqa: PTH111 - pathlib raises for an unknown user.
    return ((base or Path()) / expanded).absolute()


def _user_state() -> Path | None:
    home = xdg("XDG_STATE_HOME", ".local/state")
    return home / "sluice" if home else None


def xdg(variable: str, in_home: str) -> Path | None:
    """An XDG base directory. A relative one is to be ignored, and an account may have no home."""
    if (given := Path(os.environ.get(variable, ""))).is_absolute():
        return given
    try:
        return Path.home() / in_home
    except RuntimeError:
        return None


def is_loopback(address: str) -> bool:
    """Whether `HOST` or `HOST:PORT` can only mean this host, whatever DNS says."""
    host = address[1:].partition("]")[0] if address.startswith("[") else address.partition(":")[0]
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def token_from_environment(*, is_own: bool = False) -> str | None:
    """One of the wrong shape is a bad setting to a server, and to a client a wrong token like any other."""
    token = os.environ.get("SLUICE_TOKEN", "").removeprefix("\ufeff").strip()
    if token and not is_token(token):
        kind, code = (BadInput, "usage") if is_own else (Denied, "unauthorized")
        raise kind(code, f"SLUICE_TOKEN {TOKEN_SHAPE}", "set it to the token alone")
    return token or None


def is_token(text: str) -> bool:
    return 0 < len(text) <= MAX_TOKEN_CHARS and all("!" <= char <= "~" for char in text)

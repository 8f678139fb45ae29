"""The directories of `sluice-fleet`'s own, which are the only places that it writes to unasked."""

from contextlib import AbstractContextManager
from pathlib import Path

from sluiced.system.environment import xdg
from sluiced.system.errors import BadInput
from sluiced.system.files import locked, put


def config_dir() -> Path:
    """What the user chose: the registry, and the endpoints allowed. It may not exist yet."""
    return _home("XDG_CONFIG_HOME", ".config")


def cache_dir() -> Path:
    """What can be made again, and so may be deleted. It may not exist yet."""
    return _home("XDG_CACHE_HOME", ".cache")


def replace_file(path: Path, data: bytes) -> None:
    """Write a file so that a reader sees the old one or the new, and never a part."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    put(path, data)


def _home(variable: str, in_home: str) -> Path:
    if base := xdg(variable, in_home):
        return base / "sluice-fleet"
    raise BadInput("no_home", "this account has no home directory", f"set {variable}")


def config_lock(name: str) -> AbstractContextManager[int]:
    """For reading a file of the config and writing it back."""
    config_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
    return locked(config_dir() / f"{name}.lock")

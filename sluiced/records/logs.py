"""Which logs a host keeps. Those of passes and of runs that are going are *minor*, and never crowd out a failure's."""

from collections.abc import Iterable, Mapping

from sluiced.records.protocol import flat
from sluiced.system.limits import MAX_LOGS_PER_HOST, MAX_MINOR_LOGS_PER_HOST

_MINOR = "minor-"


def minor(run: str) -> str:
    return _MINOR + run


def path(name: str) -> str:
    return f"runs/{flat(name)}"


def kept(names: Iterable[str], added: Iterable[str]) -> list[str]:
    """Oldest first."""
    new = [flat(name) for name in added]
    every = [*(name for name in names if name not in new), *new]
    minors = [name for name in every if name.startswith(_MINOR)][-MAX_MINOR_LOGS_PER_HOST:]
    return [name for name in every if not name.startswith(_MINOR)][-MAX_LOGS_PER_HOST:] + minors


def find(files: Mapping[str, bytes], run: str) -> bytes | None:
    log = files.get(path(run))
    return files.get(path(minor(run))) if log is None else log

"""Which logs a host keeps. Those of passes and of runs that are going are *minor*, and never crowd out a failure's.

A log that grows need not be stored again. What is new goes beside it as a *piece*, and pieces of like size are joined,
so that there are never many. Once they come to a whole log, the log is written afresh.
"""

from collections.abc import Iterable, Mapping
from itertools import takewhile

from sluiced.records.protocol import flat
from sluiced.system.kept_log import KeptLog
from sluiced.system.limits import MAX_LOG_BYTES, MAX_LOGS_PER_HOST, MAX_MINOR_LOGS_PER_HOST

_MINOR = "minor-"


def minor(run: str) -> str:
    return _MINOR + run


def is_minor(name: str) -> bool:
    return name.startswith(_MINOR)


def path(name: str) -> str:
    return f"runs/{flat(name)}"


def kept(names: Iterable[str], added: Iterable[str]) -> list[str]:
    """Oldest first."""
    new = [flat(name) for name in added]
    every = [*(name for name in names if name not in new), *new]
    minors = [name for name in every if is_minor(name)][-MAX_MINOR_LOGS_PER_HOST:]
    return [name for name in every if not is_minor(name)][-MAX_LOGS_PER_HOST:] + minors


def find(files: Mapping[str, bytes], run: str) -> bytes | None:
    log = read(files, run)
    return read(files, minor(run)) if log is None else log


def read(files: Mapping[str, bytes], name: str) -> bytes | None:
    """The log of exactly this name, with its pieces."""
    log, pieces = files.get(path(name)), _pieces(files, name)
    return bytes(KeptLog.parse(log).with_more(b"".join(pieces))) if log and pieces else log


def grown(files: Mapping[str, bytes], name: str, log: bytes) -> dict[str, bytes | None] | None:
    """The changes of pieces that bring a stored log up to `log`. None if it must be written afresh."""
    if not (stored := read(files, name)):
        return None
    before = KeptLog.parse(stored)
    pieces = [*_pieces(files, name), KeptLog.parse(log).after(before.printed)]
    if bytes(before.with_more(pieces[-1])) != log or sum(map(len, pieces)) > MAX_LOG_BYTES:
        return None
    while len(pieces) > 1 and (len(pieces[-2]) < 2 * len(pieces[-1]) or not pieces[-1]):
        pieces[-2:] = [pieces[-2] + pieces[-1]]
    return without_pieces(files, name) | dict(zip(_piece_paths(name), pieces, strict=False))


def without_pieces(files: Mapping[str, bytes], name: str) -> dict[str, bytes | None]:
    """The changes that remove a log's pieces."""
    return dict.fromkeys(takewhile(files.__contains__, _piece_paths(name)))


def _pieces(files: Mapping[str, bytes], name: str) -> list[bytes]:
    return [files[piece] for piece in without_pieces(files, name)]


def _piece_paths(name: str) -> list[str]:
    """Each piece is at most half of the one before, so these are enough."""
    return [f"more-{flat(name)}/{number}" for number in range(MAX_LOG_BYTES.bit_length() + 1)]

"""Which logs a host keeps. Those of passes and of runs that are going are *minor*, and never crowd out a failure's.
The pieces of its runs' lists of tests are kept among them, in room of their own.

A log that grows need not be stored again. What is new goes beside it as a *piece*, and pieces of like size are joined,
so that there are never many. Once they come to a whole log, the log is written afresh.
"""

import re
from collections.abc import Iterable, Mapping
from itertools import accumulate, takewhile

from sluice_core.base.limits import MAX_LIST_BYTES
from sluiced.records.protocol import flat
from sluiced.system.kept_log import KeptLog
from sluiced.system.limits import MAX_LOG_BYTES, MAX_LOGS_PER_HOST, MAX_MINOR_LOGS_PER_HOST

MAX_LIST_PIECES_PER_HOST = 256
MAX_LIST_BYTES_PER_HOST = 2 * MAX_LIST_BYTES

_MINOR = "minor-"
_LIST_PIECE = re.compile(r"tests-.*-(\d{1,9})")


def minor(run: str) -> str:
    return _MINOR + run


def is_minor(name: str) -> bool:
    return name.startswith(_MINOR)


def list_piece(name: str, size_bytes: int) -> str:
    return f"tests-{name}-{size_bytes}"


def is_list_piece(name: str) -> bool:
    return bool(_LIST_PIECE.fullmatch(name))


def path(name: str) -> str:
    return f"runs/{flat(name)}"


def kept(names: Iterable[str], added: Iterable[str]) -> list[str]:
    """Oldest first."""
    new = [flat(name) for name in added]
    every = [*(name for name in names if name not in new), *new]
    minors = [name for name in every if is_minor(name)][-MAX_MINOR_LOGS_PER_HOST:]
    pieces = [name for name in reversed(every) if is_list_piece(name)][:MAX_LIST_PIECES_PER_HOST]
    sizes = accumulate(int(name.rpartition("-")[2]) for name in pieces)
    pieces = [name for name, size in zip(pieces, sizes, strict=True) if size <= MAX_LIST_BYTES_PER_HOST]
    failures = [name for name in every if not is_minor(name) and not is_list_piece(name)][-MAX_LOGS_PER_HOST:]
    return failures + minors + pieces[::-1]


def find(files: Mapping[str, bytes], run: str) -> bytes | None:
    log = read(files, run)
    return read(files, minor(run)) if log is None else log


def read(files: Mapping[str, bytes], name: str) -> bytes | None:
    """The log of exactly this name, with its pieces."""
    log, pieces = files.get(path(name)), _pieces(files, name)
    return bytes(KeptLog.parse(log).with_more(b"".join(pieces))) if log and pieces else log


def grown(files: Mapping[str, bytes], name: str, log: bytes) -> dict[str, bytes | None] | None:
    """The changes of pieces that bring a stored log up to `log`. None if it must be written afresh."""
    if is_list_piece(name) or not (stored := read(files, name)):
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

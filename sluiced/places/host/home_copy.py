"""A slot's copy of the user's home. It is kept between runs, so that only what has changed is copied again.

Whatever a run wrote is removed as it ends. A note of what is left is made only then, so after a crash all of it goes.
"""

import marshal
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sluiced.places import disk
from sluiced.places.host.home_survey import Listing, Original, Stamp, stamp
from sluiced.system.files import put

_Held = dict[str, tuple[Original, Stamp]]  # By path: what it is a copy of, and how the copy was left.


@contextmanager
def lent(real: Path, own: Path, listing: Listing, tick: Callable[[], None]) -> Iterator[None]:
    held, note = _recall(own), own.with_suffix(".note")
    note.unlink(missing_ok=True)
    if not held:
        disk.remove(own)
    own.mkdir(mode=0o700, exist_ok=True)
    try:
        for path in [path for path in reversed(held) if held[path][0] != listing.get(path)]:
            _remove(own / path)
            del held[path]
        for path in [path for path in listing if path not in held]:
            tick()
            _copy(real / path, own, path, listing[path], held)
        yield
    finally:
        with suppress(OSError):  # With no note, the slot's next run begins afresh.
            put(note, marshal.dumps(_take_back(own, held)))


def _recall(own: Path) -> _Held:
    with suppress(OSError, EOFError, ValueError):
        held: _Held = marshal.loads(own.with_suffix(".note").read_bytes())
        return held if own.is_dir() else {}
    return {}


def _copy(source: Path, own: Path, path: str, original: Original, held: _Held) -> None:
    copy = own / path
    with suppress(FileNotFoundError, PermissionError):  # Other trouble, such as a full disk, gives no result.
        match original:
            case "folder", _:
                copy.mkdir(mode=0o700)
            case "link", str(target):
                copy.symlink_to(own / target)
            case _:
                shutil.copyfile(source, copy)
                found = source.stat()
                copy.chmod(found.st_mode & 0o777)
                os.utime(copy, ns=(found.st_atime_ns, found.st_mtime_ns))
        held[path] = original, _state(copy.lstat())


def _take_back(own: Path, held: _Held) -> _Held:
    """Remove all that is not as it was left, and give the rest, parents first."""
    if own.is_symlink():
        raise NotADirectoryError(own)
    own.chmod(0o700)
    intact, pending = {}, [""]
    while pending:
        with os.scandir(f"{own}/{(folder := pending.pop())}") as listed:
            entries = list(listed)
        for entry in entries:
            known = held.get(path := folder + entry.name)
            if known and known[1] == _state(entry.stat(follow_symlinks=False)):
                intact[path] = known
                if known[0][0] == "folder":
                    pending.append(f"{path}/")
            else:
                _remove(Path(entry))
    return intact


def _state(found: os.stat_result) -> Stamp:
    """A folder's times change with its entries, which are looked at one by one."""
    return (found.st_mode,) if stat.S_ISDIR(found.st_mode) else stamp(found)


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.rmdir()  # That spares a process.
    disk.remove(path)

"""Git's objects for a checkout that leaves this machine, and so cannot borrow them.

Packing a whole history is slow. So it is done now and then, and each run packs only what that stock lacks.
"""

import time
from collections.abc import Collection
from pathlib import Path

from sluiced.places import disk
from sluiced.places.checkout.gitdir import GitDir
from sluiced.places.sandbox import CannotJudge, Deadline

MAX_STOCK_AGE_S = 3_600  # Less than an unused object is kept for.


def fill(git: GitDir, stock: Path, into: Path, tips: Collection[str], deadline: Deadline) -> None:
    into.mkdir(parents=True, exist_ok=True)
    note = stock / "tips"
    with disk.locked(stock.with_suffix(".lock"), deadline):
        if not note.exists() or abs(time.time() - note.stat().st_mtime) > MAX_STOCK_AGE_S:
            disk.remove(stock)
            stock.mkdir()
            _pack(git, stock, tips, ())
            note.write_text("\n".join(tips))
        for path in stock.glob("pack-*"):
            (into / path.name).hardlink_to(path)
        stocked = note.read_text().split()
    try:
        if rest := set(tips).difference(stocked):
            _pack(git, into, rest, stocked)
    except CannotJudge:
        deadline.check()
        note.unlink(missing_ok=True)  # It may name a commit that has gone.
        raise


def _pack(git: GitDir, into: Path, tips: Collection[str], known: Collection[str]) -> None:
    revisions = "".join(f"{line}\n" for line in (*tips, *(f"^{oid}" for oid in known)))
    options = ("--revs", "--quiet", "--non-empty", "--delta-base-offset")
    git.run("pack-objects", *options, str(into / "pack"), stdin=revisions.encode())

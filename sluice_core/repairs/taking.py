"""What is taken from a repair's working tree, and which conflicts it has left."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from sluice_core.base import patterns
from sluice_core.base.text import some
from sluice_core.checks import repair_rules
from sluice_core.model.facts import original_path
from sluice_core.model.step_io import RepairJob

# The last is git's own, whatever `conflict-marker-size` says.
_MARKER = re.compile(rb"^(?:(?:<{7,}|>{7,}|\|{7,})(?: .*)?|={7}|[<>]+ [0-9a-f]{40,64}.*?)(?=\r?$)", re.MULTILINE)
_WORD = re.compile(rb"\w")
_BACKUP = re.compile(r"(\.orig|\.bak|~)$")


class Work(NamedTuple):
    """What is seen in a repair's checkout once it has ended, wherever it ran. A file that is not there is empty."""

    taken: Sequence[str]
    changed: set[str]  # Less what git ignores and it has not staged.
    ignored: set[str]  # Less what lies in a folder of nothing else.
    tracked: set[str]  # By the merge that it was given.
    missing: set[str]  # Those of the changed files that it has deleted.
    indexed: set[str]  # By its own index.
    left: Callable[[str], bytes]  # Each file as it has left it, as the merge had it, and as the target's side does.
    merged: Callable[[str], bytes]
    ours: Callable[[str], bytes]
    sides: Callable[[], Iterable[bytes]]  # The stages of all conflicts.


def may_take(job: RepairJob, path: str) -> bool:
    path = original_path(path) if path in job.merge.conflicts else path
    is_within = patterns.matches(job.repair.paths, path) if job.repair.paths else path in job.files
    return is_within and not repair_rules.needs_approval(job.policy, path)


def has_marker(text: bytes, sides: Iterable[bytes]) -> bool:
    """A line that one of the sides had already is no marker."""
    return bool({*_MARKER.findall(text)}.difference(*map(_MARKER.findall, sides)))


def half_move(job: RepairJob, work: Work) -> str:
    """Why its work is thrown away, if some of it was moved to a file which is not taken; or "".

    Either its lines are found there, or the submission's change to a file is given up while others are changed.
    """
    sources = {*work.taken, *job.merge.conflicts}
    is_renamed = not work.tracked.issuperset(work.taken)
    deleted = set() if is_renamed else work.missing.intersection(work.taken)
    if not (left := sorted((work.changed | (work.ignored if deleted else set())) - sources)):
        return ""
    given_up = [path for path in work.taken if work.merged(path) != work.left(path) == work.ours(path)]
    meant = work.tracked | work.indexed | (work.changed if deleted.intersection(given_up) else set())
    if (others := [path for path in left if path in meant]) and given_up and not is_renamed:
        return f"it gave up the change to {some(given_up)}, and {some(others)} may not be changed"
    had = _lines_of(*map(work.merged, sources), *work.sides())
    kept = _lines_of(*map(work.left, sources))
    for path in left if had - kept else ():
        before, after = work.merged(path), work.left(path)
        gained = _lines_of(after) - _lines_of(before)
        is_backup = has_marker(after, [before]) or _BACKUP.sub("", path) in sources
        if not is_backup and (moved := gained & had) - kept and 2 * len(moved) > len(gained):
            return f"it moved work to {path}, which is not taken"
    return ""


def _lines_of(*texts: bytes) -> set[bytes]:
    """Those that say something, however they are indented."""
    lines = (line.strip() for text in texts for line in _MARKER.sub(b"", text).splitlines())
    return set(filter(_WORD.search, lines))

"""What is taken from a repair's working tree, and which conflicts it has left."""

import re
from collections.abc import Collection, Iterable

from sluice_core.base import patterns
from sluice_core.checks import repair_rules
from sluice_core.model.facts import original_path
from sluice_core.model.step_io import RepairJob

# The last is git's own, whatever `conflict-marker-size` says.
_MARKER = re.compile(rb"^(?:(?:<{7,}|>{7,}|\|{7,})(?: .*)?|={7}|[<>]+ [0-9a-f]{40,64}.*?)(?=\r?$)", re.MULTILINE)
_WORD = re.compile(rb"\w")
_BACKUP = re.compile(r"(\.orig|\.bak|~)$")


def may_take(job: RepairJob, path: str) -> bool:
    path = original_path(path) if path in job.merge.conflicts else path
    is_within = patterns.matches(job.repair.paths, path) if job.repair.paths else path in job.files
    return is_within and not repair_rules.needs_approval(job.policy, path)


def has_marker(text: bytes, sides: Iterable[bytes]) -> bool:
    """A line that one of the sides had already is no marker."""
    return bool({*_MARKER.findall(text)}.difference(*map(_MARKER.findall, sides)))


def lines_of(*texts: bytes) -> set[bytes]:
    """Those that say something, however they are indented."""
    lines = (line.strip() for text in texts for line in _MARKER.sub(b"", text).splitlines())
    return set(filter(_WORD.search, lines))


def is_moved_to(
    path: str, before: bytes, after: bytes, sources: Collection[str], had: set[bytes], kept: set[bytes]
) -> bool:
    """Whether a file that is not taken has been given work which those that are taken have lost.

    Those are the `sources`, which `had` some lines and have `kept` some. A backup is no move.
    """
    gained = lines_of(after) - lines_of(before)
    moved = gained & had
    is_backup = has_marker(after, [before]) or _BACKUP.sub("", path) in sources
    return not is_backup and bool(moved - kept) and 2 * len(moved) > len(gained)

"""What is taken from a repair's working tree, and which conflicts it has left."""

import re
from collections.abc import Iterable

from sluice_core.base import patterns
from sluice_core.checks import repair_rules
from sluice_core.model.facts import original_path
from sluice_core.model.step_io import RepairJob

# The last is git's own, whatever `conflict-marker-size` says.
_MARKER = re.compile(rb"^(?:(?:<{7,}|>{7,}|\|{7,})(?: .*)?|={7}|[<>]+ [0-9a-f]{40,64}.*?)(?=\r?$)", re.MULTILINE)


def may_take(job: RepairJob, path: str) -> bool:
    path = original_path(path) if path in job.merge.conflicts else path
    is_within = patterns.matches(job.repair.paths, path) if job.repair.paths else path in job.files
    return is_within and not repair_rules.needs_approval(job.policy, path)


def has_marker(text: bytes, sides: Iterable[bytes]) -> bool:
    """A line that one of the sides had already is no marker."""
    return bool({*_MARKER.findall(text)}.difference(*map(_MARKER.findall, sides)))

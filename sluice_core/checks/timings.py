"""How long a split check's files take, and which have failed lately. The shards are cut by this."""

from collections.abc import Sequence
from heapq import nlargest

from msgspec.structs import replace

from sluice_core.base import shares
from sluice_core.model.cards import Finished
from sluice_core.model.suites import Suite

MAX_TIMED_FILES = 128
MAX_FAILED_LATELY = 16

_UNMEASURED_S = 10.0  # For a file. It is high, so that a new check is spread out until it has been measured.
_LEAST_S = 0.001
_SMOOTHING = 0.3


def with_run(suite: Suite, finished: Finished) -> Suite:
    attempt, measured = finished.attempt, finished.measured
    if failed := [test.file for test in attempt.tests if test.file]:
        suite = replace(suite, failed_lately=tuple(dict.fromkeys((*failed, *suite.failed_lately)))[:MAX_FAILED_LATELY])
    if not measured or measured.files < 1:
        return suite
    file_s = max((finished.duration_s - measured.setup_s) / measured.files, _LEAST_S)
    part = measured.files / (shares.total(attempt.share) or measured.files)
    times = suite.slowest | {
        file: _toward(suite.slowest.get(file, seconds), seconds, _SMOOTHING)
        for file, seconds in measured.slowest.items()
    }
    return replace(
        suite,
        setup_s=_toward(suite.setup_s, measured.setup_s, _SMOOTHING if suite.file_s else 1),
        file_s=max(_toward(suite.file_s, file_s, min(part, 1) / 2 if suite.file_s else 1), _LEAST_S),
        slowest={file: times[file] for file in sorted(nlargest(MAX_TIMED_FILES, times, key=times.__getitem__))},
    )


def expected_s(suite: Suite, files: Sequence[str]) -> list[float]:
    """For each file. Those that are not among the slowest share what is left of the check's time."""
    known = [suite.slowest[file] for file in files if file in suite.slowest]
    mean_s = suite.file_s or _UNMEASURED_S
    other_s = max((mean_s * len(files) - sum(known)) / max(len(files) - len(known), 1), mean_s / 10)
    return [max(suite.slowest.get(file, other_s), _LEAST_S) for file in files]


def _toward(old: float, new: float, weight: float) -> float:
    return round(old + (new - old) * weight, 3)

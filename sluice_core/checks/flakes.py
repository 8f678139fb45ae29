"""Flaky tests: those that a report named in a failure, where the same files then passed on the same key.

None is ever skipped. A failure of only such tests takes more retries before anyone is blamed for it.
"""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from sluice_core.model.cards import Finished
from sluice_core.model.records import Attempt, Records, Run
from sluice_core.model.suites import FailedTest, Flake, Suite

MAX_FLAKY_TESTS = 50
MAX_FLAKY_RETRIES = 14

_WRONG_BLAME = 0.001
# The counts are halved at this many runs, so a test that has been mended drops out.
_RECENT_RUNS = 400


def with_pass(suite: Suite, finished: Finished, lifted: Sequence[Attempt], claim: Run | None, tip: str) -> Suite:
    """`lifted` are the failures that this pass shows to have been flakes."""
    known = {(flake.name, flake.file): flake for flake in suite.flakes}
    flaked = set()
    for failure in lifted:
        for test in failure.tests:
            flake = known.pop((test.name, test.file), None) or _new(test, claim, tip)
            flaked.add((test.name, test.file))
            known[test.name, test.file] = replace(
                flake,
                flakes=flake.flakes + 1,
                runs=flake.runs + 1,
                host=failure.host,
                run=failure.run,
                message=test.message or flake.message,
            )
    watched = finished.measured.watched if finished.measured else ()
    counted = (
        _passed_once(flake) if name in flaked or flake.file in watched or not finished.attempt.share else flake
        for name, flake in known.items()
    )
    return replace(suite, flakes=tuple(flake for flake in counted if flake.flakes > 0)[-MAX_FLAKY_TESTS:])


def retries_for(records: Records, check: str, tests: Sequence[FailedTest]) -> int:
    """How many it takes until so many failures in a row are unlikely to be flakes. 0 if any test is not flaky."""
    known = {(flake.name, flake.file): flake for flake in records.suites.get(check, Suite()).flakes}
    if not tests or any((test.name, test.file) not in known for test in tests):
        return 0
    passes = math.prod(1 - _cautious_rate(known[test.name, test.file]) for test in tests)
    if not 0.01 < passes < 1:
        return MAX_FLAKY_RETRIES
    return min(int(math.log(_WRONG_BLAME) / math.log(1 - passes)), MAX_FLAKY_RETRIES)


def _cautious_rate(flake: Flake) -> float:
    """With few runs to go by, the true rate may be well above the one that was seen."""
    return (flake.flakes + 1) / max(flake.runs + 2, 1)


def _new(test: FailedTest, claim: Run | None, tip: str) -> Flake:
    if claim is None:
        return Flake(name=test.name, file=test.file, first_on=tip)
    return Flake(name=test.name, file=test.file, first_at=claim.started_at, first_on=claim.base, to_tell=claim.members)


def _passed_once(flake: Flake) -> Flake:
    if flake.runs + 1 < _RECENT_RUNS:
        return replace(flake, runs=flake.runs + 1)
    return replace(flake, runs=flake.runs // 2, flakes=flake.flakes // 2)

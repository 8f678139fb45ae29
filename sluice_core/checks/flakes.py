"""Flaky tests: those that a report named in a failure, where a run of the same files then passed on the same key.

None is ever skipped, and no pass of it alone passes a check. It only takes more retries before anything is blamed for
it. One that has passed only among other files may depend on their order. It is not flaky, and gets `FURTHER_RETRIES`.

A flaky test is not known as such until it has passed after a failure. If it fails one run in four, then after its first
failure one retry blames an innocent one time in four, and `UNTOUCHED_RETRIES` one time in sixteen.
"""

import math
from collections.abc import Container, Mapping, Sequence

from msgspec.structs import replace

from sluice_core.base import shares
from sluice_core.model.cards import Finished
from sluice_core.model.records import Records
from sluice_core.model.runs import Attempt, Failure, Run
from sluice_core.model.suites import FailedTest, Flake, Suite

MAX_FLAKY_TESTS = 50
MAX_FLAKY_RETRIES = 14
# Where all that is known is that the failed test has also passed, or that no test failed every time.
FURTHER_RETRIES = 4
# The least, unless the policy asks for none, where the change has left the files of the failed tests alone.
UNTOUCHED_RETRIES = 2

_WRONG_BLAME = 0.001
# The counts are halved at this many runs, so a test that has been mended drops out.
_RECENT_RUNS = 400


def with_pass(suite: Suite, finished: Finished, lifted: Sequence[Attempt], claim: Run | None, tip: str) -> Suite:
    """`lifted` are the failures whose tests this pass shows to have been flakes."""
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


def has_passed_in(passed: Attempt, failure: Attempt) -> bool:
    """Whether a run that passed had the files that the failure names or, with none named, all its files."""
    return shares.covers(passed.share, failure.failed or failure.share)


def steady_tests(failures: Sequence[Attempt]) -> list[FailedTest]:
    """Those that failed every time. With none named in the first place, the whole check stands for the test."""
    names = [{test.name for test in failure.tests} for failure in failures]
    return [test for test in failures[-1].tests if all(test.name in named for named in names)] if failures else []


def retries_for(records: Records, key: str, failures: Sequence[Attempt], asked: int) -> int:
    """How many retries these failures of a key take, where the policy has `asked` for so many."""
    if not failures:
        return asked
    steady = steady_tests(failures)
    tests = steady or {test.name: test for one in failures for test in one.tests}.values()
    # A test that has flaked only here says nothing of a rate.
    runs = {failure.run for failure in failures}
    suite = records.checks.suites.get(records.results[key].check, Suite())
    known = {(one.name, one.file): one for one in suite.flakes if not _is_new(one, runs)}
    further = FURTHER_RETRIES if any(failure.tests for failure in failures) and not steady else 0
    return max(asked + further, _retries_by_rate(known, list(tests)))


def after_blame(records: Records, failure: Failure, admitted_in: int) -> Records:
    """Forget the flakes that the blamed submission explains: they came with its change.

    They are those that have flaked only on its key, and those that it failed for and that first flaked while it waited.
    """
    if not (suite := records.checks.suites.get(failure.check)):
        return records
    runs = {attempt.run for attempt in records.results[failure.key].attempts}
    failed = {(test.name, test.file) for test in failure.tests}
    kept = tuple(
        flake
        for flake in suite.flakes
        if not _is_new(flake, runs) and not ((flake.name, flake.file) in failed and flake.first_in >= admitted_in)
    )
    return records.with_checks(suites={**records.checks.suites, failure.check: replace(suite, flakes=kept)})


def _is_new(flake: Flake, runs: Container[str]) -> bool:
    return flake.flakes == 1 and flake.run in runs


def _retries_by_rate(known: Mapping[tuple[str, str], Flake], tests: Sequence[FailedTest]) -> int:
    """How many it takes until so many failures in a row are unlikely to be flakes. 0 if any test is not flaky."""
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
    return Flake(
        name=test.name,
        file=test.file,
        first_in=claim.claimed_in,
        first_at=claim.started_at,
        first_on=claim.base,
        to_tell=claim.members,
    )


def _passed_once(flake: Flake) -> Flake:
    if flake.runs + 1 < _RECENT_RUNS:
        return replace(flake, runs=flake.runs + 1)
    return replace(flake, runs=flake.runs // 2, flakes=flake.flakes // 2)

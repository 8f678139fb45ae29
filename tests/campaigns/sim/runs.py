"""The runs that really took place on one branch, and whether they are enough to blame a change."""

from collections import defaultdict
from typing import NamedTuple


class Ran(NamedTuple):
    host: str
    claimed: float  # When the records first showed its claim. Runs of one write have the same time.
    began: float
    files: frozenset  # The tests that it ran.
    is_plain: bool  # It had no arguments.
    ended: float = 0.0
    verdict: str = ""
    named: frozenset = frozenset()  # The tests that its report names as failed.


class Runs:
    def __init__(self):
        self._by_inputs = defaultdict(list)

    def add(self, inputs, ran):
        self._by_inputs[inputs].append(ran)

    def ended_as(self, verdict, inputs):
        """In the order of their ending."""
        return [run for run in self._by_inputs[inputs] if run.verdict == verdict]

    def have_passed(self, inputs, suite):
        passes = self.ended_as("passed", inputs)
        return passes and suite <= frozenset().union(*(run.files for run in passes))

    def convict(self, inputs, tip_inputs, retries, since, tip_suite):
        """`tip_inputs` is None for a check that the change brings. Failures from before `since` do not count."""
        failures = [run for run in self.ended_as("failed", inputs) if run.ended >= since]
        return any(
            self._convict([run for run in failures if run.files >= files], tip_inputs, retries, files & tip_suite)
            for files in {run.files for run in failures}
        )

    def _convict(self, failures, tip_inputs, retries, tip_files):
        if len(failures) <= retries:
            return False
        if tip_inputs is None:
            return True
        first, *later = failures
        passes = self.ended_as("passed", tip_inputs)
        fresh = [run for run in passes if run.began >= first.ended and run.files >= tip_files]
        failed_again = not retries or any(failure.claimed >= run.claimed for failure in later for run in fresh)
        two_hosts = len({run.host for run in failures}) > 1
        return failed_again and any(two_hosts or run.host == first.host for run in fresh)

"""The runs that really took place on one branch, and whether they are enough to name something as a cause.

They are enough when the same test has failed with the suspect, then passed without it, and then failed with it again.
Where no test is named, or the test does not exist without the suspect, the whole check stands for the test.
"""

from collections import defaultdict
from itertools import combinations_with_replacement
from typing import NamedTuple


class Ran(NamedTuple):
    host: str
    began: float
    files: frozenset  # The tests that it ran.
    is_plain: bool  # It had no arguments.
    ended: float = 0.0
    verdict: str = ""
    named: frozenset = frozenset()  # The tests that its report names as failed.


class Side(NamedTuple):
    """A tree with the suspect, or without it."""

    inputs: tuple
    tests: frozenset


class Runs:
    def __init__(self):
        self._by_inputs = defaultdict(list)

    def add(self, inputs, ran):
        self._by_inputs[inputs].append(ran)

    def ended_as(self, verdict, inputs):
        """In the order of their ending."""
        return [run for run in self._by_inputs[inputs] if run.verdict == verdict]

    def have_passed(self, rule, inputs, tests):
        return _are_whole(rule, self.ended_as("passed", inputs), tests)

    def convict(self, rule, with_it, without, retries, since=0.0):
        """`without` is None for a check that the suspect brings. Failures from before `since` do not count."""
        failures = [run for run in self.ended_as("failed", with_it.inputs) if run.ended >= since]
        if len(failures) <= retries or without is None:
            return len(failures) > retries
        passes = self.ended_as("passed", without.inputs)
        hosts = {run.host for run in failures}
        for first, last in combinations_with_replacement(failures, 2):
            fresh = [run for run in passes if run.began >= first.ended]
            between = [run for run in fresh if run.ended <= last.began or not retries]
            rules_out_the_host = len(hosts) > 1 or any(run.host in hosts for run in fresh)
            # Files may fail only together, so some that failed in one run must have passed in one.
            is_like_for_like = any(one.files & without.tests <= other.files for one in failures for other in fresh)
            if (
                rules_out_the_host
                and is_like_for_like
                and _clear_the_other_side(rule, first, last, between, without.tests)
            ):
                return True
        return False


def _clear_the_other_side(rule, first, last, passes, tests):
    """Whether these passes without the suspect show that what failed twice with it does not fail there."""
    same = first.named & last.named
    if any(same & run.files for run in passes):
        return True
    whole_check_stands = not (first.named and last.named) or not (first.named | last.named) <= tests
    return whole_check_stands and _are_whole(rule, passes, tests)


def _are_whole(rule, passes, tests):
    if any(run.is_plain for run in passes):
        return True
    return rule.is_sharded and bool(passes) and tests <= frozenset().union(*(run.files for run in passes))

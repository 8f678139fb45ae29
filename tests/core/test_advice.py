"""The hints that follow an outcome."""

import pytest

from sluice_core.model.suites import Flake, Suite
from tests.support.story import POLICY, Queue


@pytest.mark.parametrize(("flaky", "is_offered"), [("ab", True), ("a", False), ("", False)])
def test_a_retry_is_offered_once_every_test_that_failed_is_known_to_be_flaky(flaky, is_offered):
    queue = Queue(f'{POLICY}report = "junit.xml"\n', files={"t/a": "good", "t/b": "good"})
    sent = queue.submit("sent", files={"t/a": "bad", "t/b": "bad"})
    queue.settle()
    flakes = tuple(
        Flake(first_in=queue.records.seq, name=f"test in t/{name}", file=f"t/{name}", flakes=1, runs=4)
        for name in flaky
    )
    queue.write(queue.records.with_checks(suites={"tests": Suite(flakes=flakes)}))
    assert (f"flaky, so sluicectl retry {sent.id}" in queue.ask("submission", id=sent.id)["hint"]) == is_offered

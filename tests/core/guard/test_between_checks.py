"""A test that goes from one guarded check to another has only been moved."""

import pytest

from tests.core.guard.suite import POLICY, UNGUARDED, Guarded, lost
from tests.support.story import states

SLOW = POLICY.replace("tests]", "slow]")
FILES = {"t/a": "a::escapes a::quotes", "t/slow": "slow::loads"}
MOVES = {"t/a": "a::quotes", "t/slow": "slow::loads slow::escapes"}


class TwoChecks(Guarded):
    """The check `slow` has the files t/slow*, and the other has the rest."""

    def files_run(self, job):
        return [file for file in super().files_run(job) if file.startswith("t/slow") == (job.check.name == "slow")]


@pytest.mark.parametrize("slots", [1, 3])
@pytest.mark.parametrize("is_warm", [False, True])
def test_a_move_to_another_check_lands_and_hides_no_other_loss(is_warm, slots):
    queue = TwoChecks(POLICY + SLOW, FILES, slots=slots)
    queue = queue.warm() if is_warm else queue
    moves, weak = queue.submit("moves", files=MOVES), queue.submit("weak", files={"t/b": "sums"})
    whole = queue.submit("whole", files={"t/c": None, "t/slow2": "parses"})
    queue.settle()
    assert (states(moves, weak, whole), lost(whole)) == ("landed failed landed", [])


def test_it_costs_no_run():
    queue = TwoChecks(POLICY + SLOW, FILES, hosts=1, slots=1).warm()
    moves, other = queue.submit("moves", files=MOVES), queue.submit("other")
    queue.settle()
    assert (states(moves, other), len(queue.ran)) == ("landed landed", 2)


@pytest.mark.parametrize(
    ("slow", "text"),
    [
        (SLOW, "slow::loads -slow::escapes"),
        (SLOW, "slow::loads slow::unrelated"),
        (SLOW + "required = false\n", MOVES["t/slow"]),
        (UNGUARDED.replace("tests]", "slow]"), MOVES["t/slow"]),
    ],
)
def test_it_must_pass_there_under_the_guard(slow, text):
    queue = TwoChecks(POLICY + slow, FILES).warm()
    weak = queue.submit("weak", files=MOVES | {"t/slow": text})
    queue.settle()
    assert weak.state == "failed"


@pytest.mark.parametrize("is_there", [False, True])
def test_a_namesake_that_it_did_not_bring_hides_nothing(is_there):
    queue = TwoChecks(POLICY + SLOW, FILES).warm()
    adds = queue.submit("adds", files={"t/slow": MOVES["t/slow"]})
    if is_there:
        queue.settle()
    weak = queue.submit("weak", files={"t/a": "a::quotes"})
    queue.settle()
    assert states(adds, weak) == "landed failed"


@pytest.mark.parametrize(("files", "state"), [({"t/slow2": "b::escapes"}, "landed"), ({}, "failed")])
def test_tests_may_move_to_a_check_that_comes_with_them(files, state):
    queue = TwoChecks(POLICY, FILES | {"t/slow": "slow::escapes"}).warm()
    splits = queue.submit("splits", files={".sluice.toml": POLICY + SLOW, "t/a": "a::quotes"} | files)
    queue.rounds()
    queue.approve(splits)
    queue.settle()
    assert splits.state == state


def test_without_the_guard_a_moved_test_is_not_told_as_lost():
    queue = TwoChecks(UNGUARDED + UNGUARDED.replace("tests]", "slow]"), FILES).warm()
    moves = queue.submit("moves", files={"t/c": None, "t/slow2": "parses"})
    queue.settle()
    assert (moves.state, lost(moves)) == ("landed", [])


@pytest.mark.parametrize("finished", range(4))
def test_in_shards_a_move_lands_although_the_lists_are_lost_meanwhile(finished):
    queue = TwoChecks(f'{POLICY}split = ["t/?"]\n{SLOW}split = ["t/slow*"]\n', FILES).warm()
    moves, weak = queue.submit("moves", files=MOVES), queue.submit("weak", files={"conftest": "deselects sums"})
    for _ in range(finished):
        queue.rounds()
        next(host for host in queue.live if host.running).finish()
    queue.rounds()
    queue.git.lists.clear()
    queue.settle()
    assert states(moves, weak) == "landed failed"

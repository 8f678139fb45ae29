"""Runs that only explain: who broke the branch, and what a failure clashes with."""

import pytest

from sluice_core.undo import undoing
from tests.support.story import POLICY, Queue


def started(policy=POLICY, *, slots=2, explains=True):
    """A queue that has landed something, so that its tip is not the first one seen."""
    queue = Queue(policy, hosts=0)
    queue.start("host-1", slots, idle_runs=explains)
    queue.submit("first")
    queue.settle()
    return queue


def test_a_good_direct_push_is_tested_once_and_then_nothing_is_written():
    queue = started()
    queue.push({"a": "good"})
    queue.settle()
    writes = queue.writes
    queue.wait(10_000)
    assert (
        [verdict for _, _, verdict in queue.ran] == ["passed", "passed"] and queue.writes == writes and not queue.held
    )


@pytest.mark.parametrize("place", range(6))
def test_the_commit_that_broke_the_branch_is_found_among_six(place):
    queue = started()
    commits = [queue.push({f"f{number}": "bad" if number == place else "good"}) for number in range(6)]
    queue.settle()
    held = queue.ask("status")["branches"][0]["held"]
    assert (held["kind"], held["culprit"]) == ("red", commits[place])
    assert {one["commit"] for one in held["commits"]} == set(commits) and len(queue.ran) <= 10


def test_a_flake_along_the_way_names_no_innocent_commit():
    queue = started(slots=1)
    commits = [queue.push({f"f{number}": "bad" if number == 3 else "good"}) for number in range(4)]
    while not queue.held:
        queue.rounds()
        queue.finish()
    queue.flakes = 1
    queue.settle()
    assert queue.records.hold.culprit == commits[3]


def test_an_outage_is_not_laid_at_the_door_of_a_harmless_push():
    queue = started()
    queue.outage = "failed"
    queue.push({"a": "good"})
    queue.settle()
    assert queue.held == "red" and not any(
        event.commit for event in queue.records.history.events if event.event == "held"
    )


def test_an_innocent_submitter_is_told_to_wait_and_lands_once_the_commit_is_undone():
    queue = started()
    culprit = queue.push({"oops": "bad"})
    queue.settle()
    innocent = queue.submit("innocent")
    queue.settle()
    assert queue.ask("submission", id=innocent.id)["hint"].startswith("wait")
    outside = undoing.find_outside(queue.hosts["host-1"].facts, "main", queue.tip, culprit[:12])
    assert queue.command(undoing.Undo(id="undo0001", submitter="lead", at=queue.now, outside=outside)) is None
    queue.settle()
    assert innocent.state == "landed" and "oops" not in queue.git.files(queue.tip) and not queue.held
    again = undoing.Undo(id="undo0002", submitter="lead", at=queue.now, outside=outside)
    assert queue.command(again) == "already_undone"


def test_an_undo_that_names_a_false_parent_is_refused():
    queue = started()
    landed, pushed = queue.tip, queue.push({"a": "good"})
    forged = undoing.BranchChange(commit=pushed, before=queue.root)
    queue.command(undoing.Undo(id="undo0001", submitter="lead", at=queue.now, outside=forged))
    queue.settle()
    assert queue.ask("submission", id="undo0001")["state"] == "refused"
    assert queue.git.files(landed).keys() <= queue.git.files(queue.tip).keys()


@pytest.mark.parametrize("how", [{"policy": "hedge = false\n" + POLICY}, {"explains": False}])
def test_none_is_made_where_runs_are_dear(how):
    queue = started(**how)
    queue.push({"oops": "bad"})
    queue.settle()
    assert len(queue.ran) == 1


def test_none_is_made_for_the_first_tip_seen():
    queue = Queue(hosts=0, files={"oops": "bad"})
    queue.start("host-1")
    queue.settle()
    assert not queue.ran and not queue.writes


def test_it_gives_its_slot_to_a_submission_at_once():
    queue = started(slots=1)
    queue.push({"a": "good"})
    queue.rounds()
    assert queue.testing == [()]
    work = queue.submit("work")
    queue.rounds()
    assert queue.testing == [(work.id,)]

"""What is done on the forge before a landing and after it, and who does it."""

import pytest

from sluice_core.model.forge import Close, Comment, MarkMerged, MoveBranch, Retarget
from sluice_core.pulls.preparing import MAX_PREPARING_S
from tests.core.pulls.forge import BOT, Forge
from tests.support.story import LEASE_S


@pytest.mark.parametrize(
    ("merging", "merge", "tasks", "state"),
    [
        ("call", "squash", [MarkMerged], "merged"),
        ("detected", "merge", [], "merged"),
        ("detected", "squash", [MoveBranch], "merged"),
        ("never", "squash", [Close], "closed"),
    ],
)
def test_a_landing_is_shown_as_the_forge_allows_and_then_forgotten(merging, merge, tasks, state):
    forge = Forge(merging=merging, merge=merge)
    pull = forge.open("a").label()
    forge.run()
    assert ([type(task) for task in pull.did(MarkMerged, MoveBranch, Close)], pull.now.state) == (tasks, state)
    assert forge.tip in pull.comment and not forge.records.forge.pull_requests


def test_one_that_the_forge_will_not_mark_is_closed(forge):
    pull, forge.given_up = forge.open("a").label(), frozenset({MarkMerged})
    forge.run()
    assert (pull.states, pull.now.state) == ("landed", "closed")


def test_the_branch_is_deleted_once_nothing_is_stacked_on_it():
    forge = Forge("delete_branch = true")
    low = forge.open("low").label()
    top = forge.open("top", on=low)
    forge.run()
    assert low.did(Retarget, MoveBranch) == [Retarget("main", top.number), MoveBranch("low", low.now.head, None)]


def test_a_head_that_was_pushed_after_the_landing_stays_open(forge):
    pull, forge.stalled = forge.open("a").label(), {MarkMerged}
    forge.run()
    pull.unlabel().push()
    forge.stalled = set()
    forge.run()
    assert pull.now.state == "open" and "What was pushed afterwards did not land with it" in pull.comment


def preparing():
    """A squashed landing is decided, and the branch of its pull request has yet to be moved."""
    forge = Forge(merging="detected", merge="squash")
    pull, forge.stalled = forge.open("a").label(), {MoveBranch}
    forge.run()
    assert forge.records.intent.preparing == (pull.submission.id,) and not forge.landed
    return forge, pull, forge.records.intent.commit


def test_a_landing_waits_only_so_long_for_a_branch_to_be_moved():
    forge, pull, _ = preparing()
    forge.wait(MAX_PREPARING_S + 1)
    assert (pull.states, pull.now.state) == ("landed", "closed")


def test_a_branch_that_was_moved_for_a_dropped_landing_is_put_back():
    forge, pull, commit = preparing()
    head = pull.now.head
    pull.unlabel().change(head=commit)
    forge.stalled = set()
    forge.run()
    assert (pull.states, pull.now.head, forge.landed) == ("withdrawn", head, [])


def test_a_head_that_is_built_on_a_dropped_landing_is_refused():
    forge, pull, commit = preparing()
    pull.change(head=commit)
    pull.push()
    forge.run()
    assert pull.states == "replaced refused" and "a landing that was dropped" in pull.submission.reason


def test_of_two_comments_of_its_own_the_first_is_kept(forge):
    pull = forge.open("a", draft=True).label()
    forge.run()
    events = list(pull.events)
    pull.say(pull.comment, BOT)
    forge.run()
    assert pull.events == events


def test_the_talker_keeps_its_role_while_idle_and_writes_nothing():
    forge = Forge(hosts=2)
    forge.open("a").label()
    forge.run()
    writes = forge.writes
    forge.wait(10 * LEASE_S)
    assert (forge.records.forge.talker.holder, forge.writes) == ("host-1", writes)


@pytest.mark.parametrize(("has_stopped", "wait_s"), [(True, 0), (False, LEASE_S)])
def test_another_peer_does_what_a_talker_has_left_undone(has_stopped, wait_s):
    forge = Forge(hosts=2)
    pull, forge.stalled = forge.open("a").label(), {MarkMerged}
    forge.run()
    talker, forge.stalled = forge.hosts["host-1"], set()
    talker.alive = False
    talker.change_card(stopped=has_stopped)
    forge.rounds()
    assert (pull.now.state == "merged") == has_stopped
    forge.wait(wait_s)
    assert (forge.records.forge.talker.holder, pull.now.state) == ("host-2", "merged")
    assert [task.replaces for task in pull.did(Comment)].count(None) == 1

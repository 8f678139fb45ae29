"""A request is for one base, and a review is for one change."""

import pytest
from msgspec.structs import replace

from sluice_core.intake.retry import retry
from sluice_core.queue import same_work
from tests.core.pulls.forge import BOT, Forge
from tests.support.story import POLICY

MODULE = '[submodule "x"]\npath = x\nurl = https://example.invalid/x\n'
NEW_POLICY = {".sluice.toml": f"{POLICY}retries = 2\n[pull_requests]\n"}


@pytest.fixture
def forge():
    return Forge("approvals = 1")


def rebased(forge, pull, files=None):
    forge.push({"other": "work"})
    return pull.push(head=forge.git.commit(forge.tip, files or {pull.now.title: "good"}, "Rebased"))


def test_an_approval_stands_after_a_clean_rebase(forge):
    pull = rebased(forge, forge.open("a").review()).label()
    forge.run()
    assert pull.states == "landed"


@pytest.mark.parametrize("files", [{"a": "other"}, {"a": "good", "more": ""}, {"a": "good", "other": None}])
def test_but_not_if_anything_else_has_changed(forge, files):
    pull = rebased(forge, forge.open("a").review(), files).label()
    forge.run()
    assert pull.states == "queued"


def test_nor_once_the_forge_has_stopped_counting_it(forge):
    pull = rebased(forge, forge.open("a").review()).label()
    pull.readiness = replace(pull.readiness, reviews=(replace(pull.readiness.reviews[0], counts=False),))
    forge.run()
    assert pull.states == "queued"


def test_nor_on_an_older_base_where_it_would_bring_back_what_the_branch_has_dropped(forge):
    old = forge.tip
    forge.push({"dropped": "x"})
    pull = forge.open("a").review()
    forge.push({"dropped": None})
    pull.push(head=forge.git.commit(old, {"a": "good", "dropped": "x"}, "Backwards")).label()
    forge.run()
    assert pull.states == "queued"


def test_vouching_for_a_fork_and_sluicectl_approve_are_not_carried_over(forge):
    fork, policy = forge.open("a", fork=True).review().label(), forge.open("b", files={".gitmodules": MODULE}).label()
    forge.rounds()
    forge.approve(policy.submission)
    rebased(forge, fork), rebased(forge, policy.review(), {".gitmodules": MODULE})
    forge.run()
    assert "vouch" in fork.comment and "waits for approval" in policy.comment and not forge.landed


def test_another_base_voids_the_label_and_the_approvals(forge):
    pull = forge.open("a", base="release").review().label().retarget("main")
    forge.run()
    assert (pull.states, pull.now.labels) == ("", ()) and "base has been changed" in pull.comment
    pull.label()
    forge.run()
    assert "it has 0" in pull.comment
    pull.review()
    forge.run()
    assert pull.states == "landed"


@pytest.mark.parametrize(("by", "states"), [("writer", "withdrawn"), (BOT, "landed")])
def test_so_does_a_change_of_base_within_the_queue_unless_sluice_made_it(forge, by, states):
    upper = forge.open("b", on=forge.open("a")).review().label()
    forge.run()
    upper.retarget("main", by)
    if by == BOT:
        upper.say("/sluice cancel")
        forge.run()
        upper.label()
    forge.run()
    assert upper.submission.state == states


def test_a_writers_review_approves_a_change_of_policy_where_no_approvers_are_named():
    forge = Forge()
    pull = forge.open("a", files=NEW_POLICY).label().review("author")
    forge.run()
    assert pull.states == "queued"
    pull.review()
    forge.run()
    assert pull.states == "landed"


@pytest.mark.parametrize(("by", "states"), [("writer", "landed"), ("author", "queued"), ("stranger", "queued")])
def test_so_does_another_writers_command(by, states):
    forge = Forge()
    pull = forge.open("a", files=NEW_POLICY).label()
    forge.run()
    pull.say("/sluice approve", by)
    forge.run()
    assert pull.states == states


def test_a_command_does_not_approve_a_head_that_came_after_it():
    forge = Forge()
    pull = forge.open("a", files=NEW_POLICY).label()
    forge.run()
    pull.say("/sluice approve").push()
    forge.run()
    assert pull.states == "replaced queued"


def test_a_head_from_a_clone_lands_though_its_pull_request_once_had_another_base(forge):
    pull = forge.open("a", base="release").retarget("main").review()
    forge.submit("a", head=pull.now.head)
    forge.run()
    assert pull.states == "landed"


def test_undone_work_that_a_diff_hides_comes_back_only_with_consent():
    forge = Forge("approvals = 1\nreview_undos = false")
    first = forge.open("a").review().label()
    forge.run()
    first.say("/sluice undo")
    forge.run()
    second = forge.open("b", head=forge.git.commit(first.now.head, {"b": ""}, "On it")).review().label()
    forge.run()
    assert second.states == "queued" and "say `/sluice approve`, or" in second.comment and "back #1" in second.comment
    second.say("/sluice approve")
    forge.run()
    assert "a" in forge.git.files(forge.tip) and "It brought back #1" in second.comment


def test_a_label_on_top_does_not_queue_one_whose_base_was_changed(forge):
    lower = forge.open("a", base="release").label()
    upper = forge.open("b", on=lower).review().label()
    lower.retarget("main").review()
    forge.run()
    assert (lower.states, upper.states) == ("", "queued") and "does not queue it" in lower.comment


def test_so_does_undone_work_that_lay_under_it_in_a_stack():
    forge = Forge("approvals = 1\nreview_undos = false", merge="squash")
    lower = forge.open("a").review().label()
    upper = forge.open("b", on=lower).review()
    forge.run()
    lower.say("/sluice undo")
    forge.run()
    upper.label()
    forge.run()
    assert (lower.states, upper.states) == ("undone", "queued")


@pytest.mark.parametrize("merge", ["merge", "squash"])
def test_a_rebase_carries_no_approval_over_undone_work(merge):
    forge = Forge("approvals = 1\nreview_undos = false", merge=merge)
    first = forge.open("a").review().label()
    forge.run()
    second = forge.open("b", head=forge.git.commit(first.now.head, {"b": "good"}, "On it")).review()
    first.say("/sluice undo")
    forge.run()
    second.push(head=forge.git.commit(forge.tip, {"a": "good", "b": "good"}, "Rebased")).label()
    forge.run()
    assert second.states == "queued" and "a" not in forge.git.files(forge.tip)


def test_a_head_that_nobody_vouched_for_is_not_handed_out(forge):
    forge.open("a").close()
    fork = forge.open("b", fork=True, body="Depends-On: #1")
    fork.say("/sluice queue")
    forge.run()
    assert fork.states == "refused" and same_work.unlanded(forge.records) == []
    assert "vouched" in retry(forge.records, fork.submission, "again", forge.now).message

"""`auto = true` queues a pull request as soon as it is ready."""

import pytest

from sluice_core.model.forge import Protection, Readiness
from tests.core.pulls.forge import Forge


@pytest.fixture
def forge():
    return Forge("auto = true\napprovals = 1")


def test_it_lands_once_reviewed_with_no_label_and_no_word_before(forge):
    pull = forge.open("a")
    forge.run()
    assert (pull.states, pull.comments) == ("", [])
    pull.review()
    forge.run()
    assert (pull.states, pull.now.labels, pull.now.state) == ("landed", (), "merged")


def test_it_does_nothing_where_no_review_is_required():
    forge = Forge("auto = true")
    pull = forge.open("a").review()
    forge.run()
    assert pull.states == ""


def test_a_rejection_stands_until_the_next_push_or_command(forge):
    pull = forge.open("a", bad=True).review()
    forge.run()
    assert pull.review("lead").states == "failed"
    forge.run()
    assert pull.states == "failed"
    pull.say("/sluice retry")
    forge.run()
    pull.push("good").review()
    forge.run()
    assert pull.states == "failed failed landed"


@pytest.mark.parametrize("is_queued", [True, False])
def test_so_does_a_cancel(forge, is_queued):
    pull = forge.open("a")
    if is_queued:
        pull.review()
        forge.rounds()
    pull.say("/sluice cancel").review()
    forge.run()
    assert not forge.landed
    pull.push().review()
    forge.run()
    assert pull.submission.state == "landed"


def test_a_fork_needs_a_review_of_that_very_commit(forge):
    pull = forge.open("a", fork=True).review()
    forge.push({"other": ""})
    pull.push(head=forge.git.commit(forge.tip, {"a": "good"}, "Rebased"))
    forge.run()
    assert not forge.ran[1:] and pull.states == ""
    pull.review()
    forge.run()
    assert pull.states == "landed"


def test_where_only_some_may_merge_one_of_them_must_have_approved(forge):
    forge.mergers = frozenset(["lead"])
    pull = forge.open("a").review()
    forge.run()
    assert pull.states == ""


def test_one_on_top_does_not_override_a_cancel(forge):
    lower = forge.open("a").say("/sluice cancel").review()
    forge.open("b", on=lower).review()
    forge.run()
    assert not forge.landed


def test_a_stack_lands(forge):
    lower = forge.open("a").review()
    upper = forge.open("b", on=lower).review()
    forge.run()
    assert (lower.states, upper.states) == ("landed", "landed")


def test_a_cancel_stands_if_a_push_is_seen_with_it_since_that_may_be_listed_late(forge):
    pull = forge.open("a").say("/sluice cancel").push().review()
    forge.run()
    assert pull.states == ""
    pull.push("more").review()
    forge.run()
    assert pull.states == "landed"


@pytest.mark.parametrize("is_seen_between", [True, False])
@pytest.mark.parametrize("how", ["closing", "retargeting"])
def test_a_cancel_outlives_what_voids_a_request(forge, how, is_seen_between):
    pull = forge.open("a").say("/sluice cancel")
    for step in (lambda: None, pull.close if how == "closing" else lambda: pull.retarget("other")):
        step()
        if is_seen_between:
            forge.run()
    pull.change(state="open") if how == "closing" else pull.retarget("main")
    pull.review()
    forge.run()
    assert pull.states == ""
    pull.say("/sluice queue")
    forge.run()
    assert pull.states == "landed"


def test_its_author_hears_that_what_it_depends_on_was_undone(forge):
    first, forge.reviews_needed = forge.open("a").review(), 0
    forge.run()
    first.say("/sluice undo").say("/sluice approve", "lead")
    forge.run()
    pull = forge.open("b", body="Depends-On: #1").review()
    forge.run()
    assert pull.states == "refused" and "#1, which was undone" in pull.notices[0]


@pytest.mark.parametrize(
    ("body", "rules", "words"), [("Depends-On: #9", (), "cannot read"), ("", ("update",), "cannot evaluate")]
)
def test_its_author_is_told_of_a_wait_that_the_forge_does_not_show(forge, body, rules, words):
    pull = forge.open("a", body=body)
    pull.readiness = Readiness(protection=Protection(opaque_rules=rules))
    pull.review()
    forge.run()
    assert pull.states == "queued" and words in pull.comment


def test_an_edit_cancels_though_the_comment_is_older_than_the_push(forge):
    pull = forge.open("a").say("Looking").push()
    forge.run()
    pull.edit("Looking", "/sluice cancel").review()
    forge.run()
    assert pull.states == ""
    pull.push("more").review()
    forge.run()
    assert pull.states == "landed"


@pytest.mark.parametrize("lost", ["reviews", "protection"])
def test_what_let_it_in_must_hold_until_it_lands_unless_someone_asks(lost):
    forge = Forge("auto = true")
    pull = forge.open("a")
    pull.readiness = Readiness(protection=Protection(approvals=1))
    pull.review()
    forge.rounds()
    pull.readiness = Readiness(reviews=() if lost == "reviews" else pull.readiness.reviews)
    forge.run()
    assert pull.states == "queued" and "/sluice queue" in pull.comment
    pull.say("/sluice queue")
    forge.run()
    assert pull.states == "landed"

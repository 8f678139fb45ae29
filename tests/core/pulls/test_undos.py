"""An undo needs the reviews that the branch needs, and can be asked for on the pull request."""

import pytest
from msgspec.structs import replace

from sluice_core.model.forge import MoveBranch
from sluice_core.pulls import links
from sluice_core.queue import lookup
from sluice_core.undo.undoing import Undo
from tests.core.pulls.forge import STRANGER, Forge


def landed(forge, name="a", **options):
    pull = forge.open(name, **options).review().review("lead").label()
    forge.run()
    assert pull.states == "landed"
    return pull


def undo_from_a_clone(forge, *ids):
    assert forge.command(Undo(id="undo1", submitter="writer", at=forge.now, ids=ids)) is None
    forge.run()
    return forge.records.submissions["undo1"]


def say(forge, pull, text, by):
    pull.say(text, by)
    forge.run()
    return pull.states


def test_a_comment_undoes_it_once_and_its_author_hears_why(forge):
    pull = landed(forge)
    assert say(forge, pull, "/sluice undo It Broke the tax", STRANGER) == "landed"
    assert say(forge, pull, "/sluice undo It Broke the tax", "writer") == "undone"
    assert "a" not in forge.git.files(forge.tip) and len(forge.landings) == 2
    assert "@author" in pull.notices[-1] and "It Broke the tax" in pull.notices[-1]


@pytest.mark.parametrize("needs", ["the branch", "the policy"])
def test_whoever_asks_does_not_count(needs):
    forge = Forge("approvals = 1" if needs == "the policy" else "")
    forge.reviews_needed = int(needs == "the branch")
    pull = landed(forge)
    say(forge, pull, "/sluice approve", "lead")
    assert "nothing to approve" in pull.answer
    say(forge, pull, "/sluice undo why", "writer")
    assert "The undo is waiting" in pull.comment and "(it has 0)" in pull.comment
    assert [say(forge, pull, "/sluice approve", by) for by in ("writer", STRANGER, "lead")] == [
        "landed",
        "landed",
        "undone",
    ]


def test_from_a_clone_the_first_to_approve_stands_as_the_asker():
    forge = Forge("approvals = 2")
    pull = landed(forge)
    forge.approve(undo_from_a_clone(forge, pull.submission.id))
    states = [say(forge, pull, "/sluice approve", by) for by in ("writer", "writer", "lead", "second")]
    assert states == ["landed", "landed", "landed", "undone"]


def test_each_pull_request_that_it_takes_back_must_agree():
    forge = Forge("approvals = 1")
    first, second = landed(forge), landed(forge, "b")
    undo_from_a_clone(forge, first.submission.id, second.submission.id)
    for pull, states in ((first, "landed"), (second, "undone")):
        say(forge, pull, "/sluice approve", "writer")
        assert say(forge, pull, "/sluice approve", "lead") == states


def test_an_approval_that_is_deleted_or_that_the_branch_does_not_heed_does_not_count():
    forge = Forge("approvals = 1")
    pull, forge.reviewers = landed(forge), frozenset(["lead"])
    say(forge, pull, "/sluice undo", "writer")
    assert say(forge, pull, "/sluice approve", "second") == "landed"
    pull.say("/sluice approve", "lead")
    forge.rounds()
    pull.events = [event for event in pull.events if event.actor != "lead"]
    forge.run()
    assert pull.states == "landed"


def test_with_no_pull_request_it_needs_sluicectl_approve():
    forge = Forge("required = false")
    sent, forge.reviews_needed = forge.submit("a"), 1
    forge.run()
    undo = undo_from_a_clone(forge, sent.id)
    assert undo.waiting and "sluicectl approve undo1" in forge.ask("submission", id="undo1")["hint"]
    forge.approve(undo)
    forge.run()
    assert sent.state == "undone"


@pytest.mark.parametrize(("rules", "states"), [("", "landed"), ("review_undos = false", "undone")])
def test_it_waits_while_the_protection_is_unread_unless_reviews_are_off(rules, states):
    forge = Forge(rules)
    pull, forge.reviews_needed = landed(forge), None
    undo_from_a_clone(forge, pull.submission.id)
    assert pull.states == states


def test_a_refusal_is_told_and_is_not_carried_out_later(forge):
    lower = forge.open("a")
    upper = forge.open("b", on=lower).label()
    forge.run()
    assert say(forge, lower, "/sluice undo", "writer") == "landed" and "#2 landed on top" in lower.answer
    assert (say(forge, upper, "/sluice undo", "writer"), lower.states) == ("undone", "landed")


def test_an_undo_that_fails_tells_whoever_asked(forge):
    pull = landed(forge, files={"shared": "1"})
    landed(forge, "b", files={"shared": "2"})
    assert say(forge, pull, "/sluice undo", "lead") == "landed"
    assert "@lead, the undo has not landed" in pull.notices[0] and "#2" in pull.notices[0]


def test_one_that_landed_long_ago_can_be_undone():
    forge = Forge("required = false")
    pull = landed(forge)
    id = pull.submission.id
    for number in range(70):
        forge.submit(f"more{number}")
    forge.run()
    assert id not in forge.records.submissions
    pull.say("/sluice undo")
    forge.run()
    assert lookup.state_of(forge.records, id) == "undone" and "**Undone**" in pull.comment


def test_others_go_past_an_approved_undo_whose_pull_request_cannot_be_read():
    forge = Forge("approvals = 1")
    pull = landed(forge, files={"shared": "1"})
    landed(forge, "b")
    pull.say("/sluice undo").say("/sluice approve", "lead")
    forge.rounds()
    forge.unread[pull.number] = "500"
    landed(forge, "c")
    assert pull.states == "landed"


def test_a_command_that_an_earlier_release_may_have_answered_is_not_carried_out(forge):
    pull = landed(forge).say("/sluice undo")
    forge.write(links.relink(forge.records, pull.submission.id, command=None))
    forge.run()
    assert pull.states == "landed" and "say it again" in pull.answer
    assert say(forge, pull, "/sluice undo", "writer") == "undone"


@pytest.mark.parametrize("is_from_a_clone", [True, False])
def test_a_writers_cancel_withdraws_the_undo_and_another_may_be_asked_for(is_from_a_clone):
    forge = Forge("approvals = 1")
    pull = landed(forge)
    undo_from_a_clone(forge, pull.submission.id) if is_from_a_clone else say(forge, pull, "/sluice undo", "writer")
    say(forge, pull, "/sluice cancel", STRANGER)
    (undo,) = lookup.waiting(forge.records)
    say(forge, pull, "/sluice cancel", "author")
    assert lookup.state_of(forge.records, undo.id) == "withdrawn"
    assert "was cancelled" in pull.comment and "not carried out" not in "".join(pull.notices[1:])
    say(forge, pull, "/sluice cancel", "author")
    assert "nothing to cancel" in pull.answer
    say(forge, pull, "/sluice undo", "writer")
    assert say(forge, pull, "/sluice approve", "lead") == "undone"


@pytest.mark.parametrize("lag", [0, 1000])
def test_approvals_from_before_an_undo_do_not_count_for_it(lag):
    """With a lag, the first reading that the undo meets was made before they were said."""
    forge = Forge("approvals = 1")
    pull, forge.lag = landed(forge), lag
    undo = Undo(id="undo1", submitter="writer", at=forge.now, ids=(pull.submission.id,))
    if lag:
        forge.command(undo)
        forge.run()
    pull.say("/sluice approve").say("/sluice approve", "lead")
    forge.command(undo)
    forge.lag = 0
    forge.run()
    assert pull.states == "landed" and "say it again" in pull.answer
    assert [say(forge, pull, "/sluice approve", by) for by in ("writer", "lead")] == ["landed", "undone"]


@pytest.mark.parametrize("rules", ["", "approvals = 1"])
@pytest.mark.parametrize(("meant", "state"), [("approve", "landed"), ("cancel", "withdrawn")])
def test_after_a_cancel_that_may_be_older_than_the_undo_a_writer_says_which_is_meant(rules, meant, state):
    forge = Forge(rules)
    pull = landed(forge).say("/sluice cancel")
    assert undo_from_a_clone(forge, pull.submission.id).waiting
    assert "`/sluice approve` or `/sluice cancel` on #1" in pull.comment
    for by in ("writer", "lead"):
        say(forge, pull, f"/sluice {meant}", by)
    assert lookup.state_of(forge.records, "undo1") == state


def test_a_cancel_that_was_answered_has_no_bearing_on_a_later_undo(forge):
    say(forge, pull := landed(forge), "/sluice cancel", "writer")
    assert undo_from_a_clone(forge, pull.submission.id).state == "landed"


def test_an_undo_that_needs_no_approval_waits_while_a_cancel_could_not_be_read(forge):
    pull = landed(forge)
    forge.unread[pull.number] = "500"
    assert undo_from_a_clone(forge, pull.submission.id).waiting
    landed(forge, "b")
    forge.unread.clear()
    forge.run()
    assert pull.states == "undone"


def test_why_an_undo_was_refused_is_not_hidden_by_later_answers(forge):
    pull, forge.mergers, forge.reviews_needed = landed(forge), frozenset(["lead"]), 1
    for text in ("/sluice undo", "/sluice approve", "/sluice cancel"):
        say(forge, pull, text, "writer")
    assert len(pull.notices) == 3 and "only someone who may merge" in pull.notices[0]


def test_the_author_hears_each_time_that_it_goes_or_comes_back(forge):
    pull = landed(forge)
    target = pull.submission.id
    for id, news in (("undo1", "no longer on"), ("undo2", "is back on"), ("undo3", "no longer on")):
        before = len(pull.notices)
        assert forge.command(Undo(id=id, submitter="writer", at=forge.now, ids=(target,))) is None
        forge.run()
        (notice,), target = pull.notices[before:], id
        assert "@author" in notice and news in notice


def test_it_shows_who_has_brought_its_work_back_for_as_long_as_that_is_so(forge):
    say(forge, pull := landed(forge), "/sluice undo", "writer")
    fix = landed(forge, "fix", head=forge.git.commit(pull.now.head, {"fix": "good"}, "Fix"))
    assert "**back on the branch**, with #2" in pull.comment
    assert not any("open a new pull request" in text for text in pull.comments)
    assert forge.ask("submission", id=pull.submission.id)["hint"] is None
    assert say(forge, landed(forge, "c", body="Depends-On: #1"), "/sluice undo", "writer") == "undone"
    assert say(forge, fix, "/sluice undo", "writer") == "undone"
    assert "back on the branch" not in pull.comment


def test_work_comes_back_with_whatever_brings_back_its_holder(forge):
    pulls = [landed(forge)]
    for name in ("fix", "again"):
        say(forge, pulls[-1], "/sluice undo", "writer")
        pulls.append(landed(forge, name, head=forge.git.commit(pulls[-1].now.head, {name: "good"}, name)))
    assert "**back on the branch**, with #3" in pulls[0].comment
    say(forge, landed(forge, "c", body="Depends-On: #1"), "/sluice undo", "writer")
    assert say(forge, pulls[-1], "/sluice undo", "writer") == "undone"
    assert "back on the branch" not in pulls[0].comment


def test_an_undo_that_was_refused_during_the_landing_is_spent():
    forge = Forge(merging="detected", merge="squash")
    pull, forge.stalled = forge.open("a").label(), {MoveBranch}
    forge.run()
    assert forge.records.intent and say(forge, pull, "/sluice undo", "writer") == "queued"
    forge.stalled = set()
    forge.run()
    assert pull.states == "landed"


def test_a_review_neither_asks_for_an_undo_nor_approves_one():
    forge = Forge("approvals = 1")
    pull = landed(forge).say_in_a_review("/sluice undo")
    forge.run()
    assert not lookup.waiting(forge.records) and "in a comment" in pull.answer
    pull.say("/sluice undo").say_in_a_review("/sluice approve", "lead")
    forge.run()
    assert pull.states == "landed"


def test_an_undo_is_cancelled_by_an_edit_of_the_comment_that_asked_for_it():
    forge = Forge("approvals = 1")
    say(forge, pull := landed(forge), "/sluice undo", "writer")
    pull.edit("/sluice undo", "/sluice cancel")
    assert say(forge, pull, "/sluice approve", "lead") == "landed"
    say(forge, pull, "/sluice undo", "writer")
    assert say(forge, pull, "/sluice approve", "lead") == "undone"


def test_an_undo_that_needs_no_review_still_waits_for_a_last_reading(monkeypatch):
    forge = Forge("review_undos = false")
    pull, view = landed(forge).say("/sluice cancel"), forge.view
    monkeypatch.setattr(forge, "view", lambda asked: view(asked) if asked else replace(view(asked), seen={}))
    assert undo_from_a_clone(forge, pull.submission.id).waiting and pull.states == "landed"


def test_but_not_for_a_pull_request_that_cannot_be_read():
    forge = Forge("review_undos = false")
    pull = landed(forge)
    forge.unread[pull.number] = "500"
    assert undo_from_a_clone(forge, pull.submission.id).state == "landed"


@pytest.mark.parametrize("is_queued", [True, False])
def test_an_undo_of_one_that_was_merged_by_hand_is_told_how_once(forge, is_queued):
    pull = forge.open("a").say("/sluice cancel")
    if is_queued:
        pull.label()
    forge.rounds()
    before = len(pull.notices)
    pull.close().change(state="merged", merge_commit="c" * 40)
    say(forge, pull, "/sluice undo It broke", "writer")
    forge.run()
    assert "sluicectl undo" in pull.answer and "c" * 40 in pull.answer
    assert sum("not carried out" in text for text in pull.notices[before:]) == 1


def test_a_command_on_one_that_is_closed_is_answered(forge):
    pull = forge.open("a").close()
    assert say(forge, pull, "/sluice queue", "writer") == "" and "reopen it" in pull.answer

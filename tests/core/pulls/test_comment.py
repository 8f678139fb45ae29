"""What the one comment on a pull request says, and when the pull request is read again."""

import pytest

from sluice_core.commands import PauseBranch
from sluice_core.model.forge import Comment
from sluice_core.pulls.comment import code


def a_draft(forge):
    return forge.open("a", draft=True)


def a_fork(forge):
    return forge.open("a", fork=True)


def above_a_draft(forge):
    return forge.open("b", on=a_draft(forge))


def a_change_of_policy(forge):
    return forge.open("a", files={".sluice.toml": '[checks.tests]\nrun = "other"\n[pull_requests]\n'})


def behind_a_rival(forge):
    forge.open("a", files={"shared": "a"}).label()
    return forge.open("b", files={"shared": "b"})


def with_no_slot(forge):
    for name in "abc":
        forge.open(name).label()
        forge.rounds()
    return forge.open("d")


def passed_in_a_pause(forge):
    forge.command(PauseBranch(reason="a release", at=forge.now))
    pull = forge.open("a").label()
    forge.run()
    return pull


def status(forge, pull):
    (branch,) = forge.ask("status")["branches"]
    return next(one for one in branch["submissions"] if one["id"] == pull.submission.id)


@pytest.mark.parametrize(
    ("story", "words", "awaits_someone"),
    [
        (a_draft, "mark the draft as ready", True),
        (a_fork, "a writer to vouch", True),
        (above_a_draft, "#1, under it", True),
        (a_change_of_policy, "waits for approval", True),
        (behind_a_rival, "conflicts with", False),
        (with_no_slot, "a free slot", False),
        (passed_in_a_pause, "is held (paused)", False),
    ],
)
def test_it_gives_the_same_reason_for_waiting_as_status(forge, story, words, awaits_someone):
    pull = story(forge).label()
    forge.rounds()
    reason = status(forge, pull)["reason"]
    assert words in reason and code(reason) in pull.comment
    assert ("**Waiting**" in pull.comment) == awaits_someone


def test_it_says_with_whom_the_submission_is_being_tested(forge):
    a, b = forge.open("a").label(), forge.open("b").label()
    forge.rounds()
    assert status(forge, b)["state"] == "testing"
    assert f"Position 2 in the queue. It is being tested with `#{a.number}`" in b.comment


def test_only_a_change_of_progress_may_be_shown_late(forge):
    _, pull = forge.open("a").label(), forge.open("b", draft=True).label()
    forge.run()
    assert "Position 1" in pull.comment and pull.did(Comment)[-1].is_minor
    pull.say("/sluice cancel")
    forge.run()
    assert "**Withdrawn**" in pull.comment and not pull.did(Comment)[-1].is_minor


def test_a_failure_says_how_to_go_on(forge):
    pull = forge.open("a", bad=True).label()
    forge.run()
    assert f"**Failed**: {code(pull.submission.reason)}" in pull.comment
    assert f"sluicectl logs {pull.submission.id}" in pull.comment and "/sluice retry" in pull.comment


def test_a_clash_that_is_found_after_the_outcome_is_added(forge):
    pull = forge.open("a", files={"a": "clash"})
    for files in ({"b": "good"}, {"c": "clash"}, {"d": "good"}):
        forge.push(files)
    pull.label()
    forge.run()
    assert pull.submission.clash.cause and code(pull.submission.reason) in pull.comment


def test_words_that_others_chose_are_set_as_code(forge):
    pull = forge.open("a").review("@all `x`", approves=False).label()
    forge.run()
    assert "**Waiting**: `` waits for the changes requested by @all `x` ``" in pull.comment


def test_a_pull_request_is_watched_while_it_is_held_back_and_read_again_when_its_standing_changes(forge):
    def interest():
        forge.rounds()
        return forge.hosts["host-1"].decision.forge.interests[pull.number]

    pull = a_draft(forge).label()
    held_back = interest()
    assert (held_back.watch, held_back.gates, interest()) == ("slowly", True, held_back)
    pull.change(draft=False)
    assert interest().watch == "" and interest().standing != held_back.standing

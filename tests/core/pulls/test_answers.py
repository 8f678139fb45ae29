"""A request that is not carried out gets a new comment that mentions whoever made it."""

import pytest

from sluice_core.model.forge import Comment
from sluice_core.pulls.answers import MAX_ANSWERS, MAX_OUTSIDERS_ANSWERED
from sluice_core.pulls.events import with_right
from sluice_core.undo.undoing import Undo
from tests.core.pulls.forge import BOT, STRANGER, Forge


@pytest.mark.parametrize("has_landed", [False, True])
@pytest.mark.parametrize(
    ("said", "by"), [("undo", STRANGER), ("undo", "second"), ("approve", "author"), ("frobnicate", "lead")]
)
def test_it_is_answered_once_even_if_the_answer_is_deleted(forge, said, by, has_landed):
    pull, forge.mergers = forge.open("a", draft=not has_landed).label(), frozenset(["writer"])
    forge.run()
    pull.say(f"/sluice {said}", by)
    forge.run()
    (answer,) = pull.notices
    assert f"\n@{by}, " in answer and "not carried out" in answer
    pull.events = [event for event in pull.events if event.text != answer]
    forge.run()
    assert pull.notices == [] and not forge.records.forge.answers


def test_whoever_asked_for_an_undo_hears_that_they_cannot_approve_it():
    forge = Forge("approvals = 1")
    pull = forge.open("a").review().label()
    forge.run()
    pull.say("/sluice undo", "lead").say("/sluice approve", "lead")
    forge.run()
    (answer,) = pull.notices
    assert "@lead" in answer and "someone else" in answer


def test_so_is_a_label_by_someone_who_may_not_merge(forge):
    pull, forge.mergers = forge.open("a").label("second"), frozenset()
    forge.run()
    (answer,) = pull.comments
    assert "@second" in answer and "may merge" in answer


def test_the_next_talker_gives_an_answer_that_is_still_due():
    forge = Forge(hosts=2)
    forge.open("b").label()
    forge.run()
    pull, forge.stalled = forge.open("a").say("/sluice what"), {Comment}
    forge.run()
    forge.hosts[forge.records.forge.talker.holder].alive = False
    forge.stalled = set()
    forge.wait(120)
    assert len(pull.notices) == 1


def test_an_outsider_is_answered_once_on_a_pull_request_and_all_of_them_seldom(forge):
    pulls = [forge.open(f"a{number}") for number in range(MAX_OUTSIDERS_ANSWERED + 2)]
    for _ in range(2):
        for pull in pulls[:-1]:
            pull.say("/sluice queue", STRANGER).say("/sluice cancel", STRANGER)
        forge.run()
    assert sorted(len(pull.done) for pull in pulls) == [0, 0, *[1] * MAX_OUTSIDERS_ANSWERED]
    forge.now += 3600
    for pull in (pulls[0], pulls[-1]):
        pull.say("/sluice queue", STRANGER)
    forge.run()
    assert (len(pulls[0].notices), len(pulls[-1].notices)) == (1, 1)


def test_a_bot_that_replies_to_each_answer_comes_to_an_end(forge):
    pull = forge.open("a")
    for _ in range(MAX_ANSWERS + 1):
        pull.say("/sluice what")
        forge.run()
    assert len(pull.notices) == MAX_ANSWERS


def test_sluice_does_not_mention_itself(forge):
    pull = forge.open("a").say("/sluice what", BOT)
    forge.run()
    assert f"@{BOT}" not in pull.comments[-1] and "no such command" in pull.comments[-1]


def test_someone_who_may_or_may_not_write_can_only_cancel(forge):
    pull = forge.open("a").label()
    forge.rounds()
    for text, state in (("/sluice priority 5", "queued"), ("/sluice cancel", "withdrawn")):
        pull.say(text, "ann")
        pull.events[-1] = with_right(pull.events[-1], None)
        forge.rounds()
        assert pull.states == state and "cannot tell whether you may write" in pull.answer


def test_one_that_the_remote_refuses_is_told_what_must_change(forge):
    forge.protected = {"a.txt": "remote: error: \nremote: error: main is protected from changing file a.txt"}
    pull = forge.open("a", files={"a.txt": "good"}).label()
    for _ in range(10):
        forge.run()
        forge.wait(10)
    assert pull.states == "refused" and "leave out what the remote refuses" in pull.notices[-1]
    assert "error:" not in pull.notices[-1]


def test_a_command_that_does_not_vouch_for_a_fork_is_answered_with_one_that_does(forge):
    pull = forge.open("a", fork=True).say("/sluice queue")
    forge.run()
    assert f"/sluice queue {pull.now.head}" in pull.answer


def test_an_empty_change_is_to_be_closed(forge):
    pull = forge.open("a")
    forge.push({"a": "good"})
    pull.label()
    forge.run()
    assert pull.states == "empty" and "close this pull request" in "".join(pull.comments)


def test_the_first_approval_of_an_undo_from_a_clone_shows(forge):
    pull, forge.reviews_needed = forge.open("a").label(), 1
    forge.run()
    forge.command(Undo(id="undo0001", submitter="someone", at=forge.now, ids=(pull.submission.id,)))
    forge.run()
    pull.say("/sluice approve", "lead")
    forge.run()
    assert "lead said so first" in pull.comment

"""Whose words count, how often, and when the head of a fork is trusted."""

import pytest
from msgspec.structs import replace

from tests.core.pulls.forge import STRANGER


def test_a_request_is_acted_on_once_and_may_be_made_again(forge):
    pull = forge.open("a", bad=True).say("/sluice queue")
    forge.run()
    assert (pull.states, pull.now.labels) == ("failed", ())
    pull.say("Once more.\n/Sluice RETRY")
    forge.run()
    assert pull.states == "failed failed"


@pytest.mark.parametrize(
    "ask",
    [
        lambda pull: pull.label(STRANGER),
        lambda pull: pull.say("/sluice queue", STRANGER),
        lambda pull: pull.say("/sluice queue", edited=True),
        lambda pull: pull.say("```\n/sluice queue\n```"),
        lambda pull: pull.say("    /sluice queue"),
        lambda pull: pull.say("Say /sluice queue"),
        lambda pull: pull.label().close().change(state="open"),
        lambda pull: pull.say("/sluice queue").retarget("main", STRANGER),
    ],
)
def test_what_is_no_request(forge, ask):
    ask(pull := forge.open("a"))
    forge.run()
    assert pull.states == ""


@pytest.mark.parametrize(
    ("said", "answer"),
    [
        ("/sluice merge", "no such command"),
        ("/sluice priority 99999999999", "a priority must be a number between"),
        ("/sluice queue 0000000", "0000000 is not its head"),
    ],
)
def test_a_command_that_cannot_be_carried_out_is_answered(forge, said, answer):
    pull = forge.open("a").say(said)
    forge.run()
    assert pull.states == "" and answer in pull.answer.replace("`", "")


@pytest.mark.parametrize(
    "vouch",
    [
        lambda pull: pull.review(),
        lambda pull: pull.say(f"/sluice queue {pull.now.head}"),
        lambda pull: pull.say(f"/sluice queue {pull.now.head[:7]}"),
        lambda pull: pull.unlabel().label(),
    ],
)
def test_a_fork_runs_once_a_writer_vouches_for_a_head_that_was_recorded(forge, vouch):
    pull = forge.open("a", fork=True).label().review(STRANGER)
    forge.run()
    assert (pull.states, forge.ran) == ("queued", [])
    vouch(pull)
    forge.run()
    assert pull.states == "landed"


@pytest.mark.parametrize(("digits", "state"), [(7, "queued"), (40, "landed")])
def test_only_a_whole_sha_vouches_for_a_head_that_was_not_recorded(forge, digits, state):
    pull = forge.open("a", fork=True)
    pull.say(f"/sluice queue {pull.now.head[:digits]}")
    forge.run()
    assert pull.states == state


def test_the_first_label_vouches_for_a_head_that_was_recorded_and_not_for_the_next(forge):
    pull = forge.open("a", fork=True)
    forge.rounds()
    pull.label()
    forge.rounds()
    assert forge.testing == [(pull.submission.id,)]
    pull.push()
    forge.run()
    assert (pull.states, forge.ran) == ("replaced queued", [])


def test_a_label_does_not_vouch_for_a_head_that_was_swapped_around_it(forge):
    pull = forge.open("a", fork=True)
    recorded = pull.now.head
    forge.rounds()
    pull.push("harmless").label().push().change(head=recorded)
    forge.run()
    assert (pull.states, forge.ran) == ("queued", [])


def test_commands_in_reviews_and_in_comments_are_each_heard_once(forge):
    pull = forge.open("a").label()
    for say, command in ((pull.say_in_a_review, "cancel"), (pull.say, "queue"), (pull.say_in_a_review, "cancel")):
        forge.rounds()
        say(f"Hm.\n/sluice {command}")
    forge.run()
    assert pull.states == "withdrawn withdrawn"


def test_a_refusal_is_not_hidden_by_a_command_that_is_read_with_it(forge):
    forge.mergers = frozenset()
    pull = forge.open("a").say("/sluice queue").say("/sluice priority 1").say("/sluice approve")
    forge.run()
    assert "only someone who may merge" in pull.notices[0]


def test_a_cancel_counts_though_it_was_edited(forge):
    pull = forge.open("a").label()
    forge.rounds()
    pull.say("/sluice cancel it has a bug\n/sluice queue", edited=True)
    forge.run()
    assert pull.states == "withdrawn"


@pytest.mark.parametrize("command", ["queue", "retry", "approve", "priority 1", "undo"])
def test_any_command_in_a_review_but_a_cancel_is_to_be_said_in_a_comment(forge, command):
    pull = forge.open("a").say_in_a_review(f"/sluice {command}", "lead")
    forge.run()
    assert pull.states == "" and "@lead" in pull.answer and "say that in a comment" in pull.answer


def test_a_review_which_may_be_of_an_older_head_approves_nothing_by_a_command(forge):
    pull = forge.open("a", files={".sluice.toml": forge.git.files(forge.tip)[".sluice.toml"] + "# More"}).label()
    forge.run()
    pull.say_in_a_review("/sluice approve")
    forge.run()
    assert pull.states == "queued"
    pull.say("/sluice approve")
    forge.run()
    assert pull.states == "landed"


@pytest.mark.parametrize("edited", ["Looking", "Seen", "/sluice queue"])
@pytest.mark.parametrize("was_queued", [True, False])
def test_an_edit_to_any_earlier_text_cancels_once(forge, edited, was_queued):
    pull = forge.open("a").say("Looking").say_in_a_review("Seen").say("/sluice queue").say("/sluice priority 1")
    if was_queued:
        forge.rounds()
    pull.edit(edited, "/sluice cancel")
    forge.run()
    assert not forge.landed
    pull.say("/sluice queue")
    forge.run()
    assert pull.submission.state == "landed"


def test_a_cancel_that_is_edited_away_and_back_counts_again(forge):
    pull = forge.open("a").say("/sluice cancel")
    forge.rounds()
    pull.edit("/sluice cancel", "Never mind").label()
    forge.rounds()
    pull.edit("Never mind", "/sluice cancel")
    forge.run()
    assert pull.states == "withdrawn"


def test_a_request_that_is_first_read_with_its_cancel_is_answered(forge):
    pull = forge.open("a").label().say("/sluice cancel", "lead")
    forge.run()
    assert pull.states == "" and "it was cancelled" in pull.comment


@pytest.mark.parametrize(("command", "states"), [("queue", ""), ("undo", "landed")])
def test_an_outsiders_command_stays_void_once_they_are_a_writer(forge, command, states):
    pull = forge.open("a").label() if states else forge.open("a")
    forge.run()
    pull.say(f"/sluice {command}", STRANGER)
    forge.run()
    pull.events = [replace(event, by_writer=True) for event in pull.events]
    forge.mergers |= {STRANGER}
    forge.run()
    assert pull.states == states

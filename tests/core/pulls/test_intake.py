"""Which pull requests become submissions, and when they stop being so."""

import pytest

from sluice_core.model.cards import ForgeAccess
from sluice_core.model.forge import AddLabel
from tests.core.pulls.forge import BOT, Forge, Pull


def test_only_one_that_is_asked_for_lands_and_under_its_title(forge):
    asked, idle = forge.open("asked", body="Because.").label(), forge.open("idle")
    forge.run()
    assert (asked.states, idle.states, idle.done) == ("landed", "", [])
    assert asked.submission.subject == "asked"


def test_those_that_are_read_together_are_queued_in_the_order_of_asking(forge):
    a, b, c = map(forge.open, "abc")
    c.label(), a.say("/sluice queue"), b.label()
    forge.rounds()
    assert sorted((a, b, c), key=lambda pull: pull.submission.number) == [c, a, b]


def test_a_submission_waits_for_the_pull_request_that_has_its_head(forge):
    sent = forge.submit("a")
    forge.run()
    assert sent.waiting and not forge.ran
    pull = forge.open("a", head=sent.head)
    forge.run()
    assert (sent.state, pull.submission.id, pull.did(AddLabel)) == ("landed", sent.id, [AddLabel("queue")])


def test_a_fork_that_copies_the_head_of_a_submission_does_not_hold_it_up():
    forge = Forge("required = false")
    sent = forge.submit("a")
    copy = forge.open("copy", head=sent.head, fork=True, draft=True)
    forge.rounds()
    assert (copy.states, forge.testing) == ("", [(sent.id,)])


def test_a_new_head_takes_the_place_and_the_priority_of_the_one_that_waits(forge):
    pull = forge.open("a").label().say("/sluice priority 3")
    forge.rounds()
    pull.push()
    forge.run()
    assert (pull.states, pull.submission.priority) == ("replaced landed", 3)


@pytest.mark.parametrize(
    ("leave", "reason"),
    [
        (Pull.unlabel, "its label was removed"),
        (Pull.close, "its pull request was closed"),
        (lambda pull: pull.say("/sluice cancel"), "it was cancelled on its pull request"),
        (lambda pull: pull.retarget("release"), "its pull request was given another base"),
        (lambda pull: pull.change(state="merged"), "its pull request was merged outside the queue"),
    ],
)
def test_what_withdraws_a_submission(forge, leave, reason):
    pull = forge.open("a").label()
    forge.rounds()
    leave(pull)
    forge.run()
    assert (pull.states, pull.submission.reason, forge.landed) == ("withdrawn", reason, [])


def test_what_is_asked_while_a_landing_is_pushed_does_not_stop_it(forge):
    pull, host = forge.open("a").label(), forge.hosts["host-1"]
    forge.rounds()
    host.finish()
    host.round(push=False), host.round(push=False)
    assert forge.records.landing == (pull.submission.id,)
    pull.unlabel()
    forge.run()
    assert pull.states == "landed"


def test_a_policy_without_the_table_withdraws_them(forge):
    pull = forge.open("a").label()
    forge.rounds()
    forge.push({".sluice.toml": '[checks.tests]\nrun = "test"\n'})
    forge.run()
    assert (pull.submission.reason, pull.now.labels) == ("the policy no longer takes pull requests", ())


def test_an_outage_does_not_let_a_head_past_the_gates_of_its_optional_pull_request():
    forge = Forge("required = false")
    host, draft = forge.live[0], forge.open("a", draft=True)
    host.change_card(forge=ForgeAccess(account=BOT, problem="the forge does not answer"))
    sent = forge.submit("a", head=draft.now.head)
    forge.run()
    assert sent.waiting and "does not answer" in forge.ask("submission", id=sent.id)["reason"]
    host.change_card(forge=ForgeAccess(account=BOT))
    forge.run()
    assert "draft" in forge.ask("submission", id=sent.id)["reason"]


@pytest.mark.parametrize("base", ["release", "main"])
def test_its_author_hears_that_a_change_of_base_has_withdrawn_it(forge, base):
    pull = forge.open("a").label()
    forge.rounds()
    pull.retarget(base)
    forge.run()
    (notice,) = pull.notices
    assert "@author" in notice and "**Withdrawn**" in notice and "another base" in notice

"""A cancel, a removed label and `sluicectl withdraw` are one stop, which nothing but a request or new work ends."""

import pytest
from msgspec.structs import replace

from sluice_core.commands import Withdraw
from sluice_core.pulls import stops
from tests.core.pulls.forge import BOT, STRANGER, Forge

each_stop = pytest.mark.parametrize(
    "stop",
    [
        lambda forge, pull: pull.say("/sluice cancel"),
        lambda forge, pull: pull.unlabel(),
        lambda forge, pull: forge.command(Withdraw(id=pull.submission.id, at=forge.now)),
    ],
    ids=["cancel", "unlabel", "withdraw"],
)


@pytest.fixture
def auto():
    return Forge("auto = true\napprovals = 1")


def queued(forge):
    pull = forge.open("a").label().review()
    forge.rounds()
    return pull


def update_branch(forge, pull):
    forge.push({f"other{len(pull.events)}": ""})
    return pull.push(head=forge.git.commit(forge.tip, {"a": "good"}, "Rebased"))


@each_stop
def test_a_label_on_top_that_is_read_after_it_does_not_overrule_it(forge, stop):
    lower = queued(forge)
    top = forge.open("b", on=lower).label()
    stop(forge, lower)
    forge.run()
    assert (lower.states, top.states) == ("withdrawn", "refused")


@each_stop
def test_nor_does_a_push_that_is_read_with_it_and_the_author_hears_so(auto, stop):
    pull = queued(auto).push().review()
    stop(auto, pull)
    auto.run()
    (notice,) = pull.notices
    assert pull.states == "withdrawn" and "@author" in notice and "/sluice retry" in notice
    pull.say("/sluice retry")
    auto.run()
    assert pull.states == "withdrawn landed"


@each_stop
def test_nor_does_a_later_push_that_only_updates_its_base(auto, stop):
    pull = queued(auto)
    stop(auto, pull)
    auto.run()
    for _ in range(2):
        update_branch(auto, pull)
        auto.run()
        assert pull.states == "withdrawn" and len(pull.notices) == 1
    pull.push().review()
    auto.run()
    assert pull.states == "withdrawn landed"


@each_stop
@pytest.mark.parametrize("is_pushed", [False, True])
@pytest.mark.parametrize("reads", ["none", "closed", "each"])
def test_it_outlasts_a_closing(auto, stop, is_pushed, reads):
    pull = queued(auto).push().review() if is_pushed else queued(auto)
    stop(auto, pull)
    if reads == "each":
        auto.run()
    pull.close()
    if reads != "none":
        auto.run()
    pull.change(state="open")
    auto.run()
    assert pull.states == "withdrawn"
    pull.push("more").review()
    auto.run()
    assert pull.states == "withdrawn landed"


@each_stop
def test_one_that_has_ended_does_not_come_back_after_a_closing(auto, stop):
    pull = queued(auto)
    stop(auto, pull)
    for step in (lambda: None, pull.push, pull.close, lambda: pull.review().change(state="open")):
        step()
        auto.run()
    assert pull.states == "withdrawn landed" and not auto.records.forge.stops


def test_only_so_many_are_kept_and_those_that_stand_go_last(auto, monkeypatch):
    monkeypatch.setattr(stops, "MAX_STOPS_KEPT", 2)
    pulls = [auto.open("a").say("/sluice cancel"), *(auto.open(n).say("/sluice cancel", STRANGER) for n in "bcd")]
    for pull in pulls:
        auto.run()
        pull.close()
    auto.run()
    assert set(auto.records.forge.stops) == {1, 4}


def test_an_outsiders_cancel_stays_void_once_they_are_a_writer(forge):
    pull = queued(forge).say("/sluice cancel", STRANGER)
    forge.rounds()
    pull.events = [replace(event, by_writer=True) for event in pull.events]
    forge.run()
    assert pull.states == "landed"


def test_a_command_settles_the_doubt_when_one_of_two_labels_of_that_name_is_removed(forge):
    pull = queued(forge).label()
    pull.unlabel().change(labels=("queue",))
    forge.run()
    assert pull.states == "queued" and "/sluice queue" in pull.comment
    pull.say("/sluice retry")
    forge.run()
    assert pull.states == "landed"


def test_a_label_that_the_queue_of_its_new_base_takes_off_is_no_stop(auto):
    pull = queued(auto).retarget("release").unlabel(BOT)
    auto.run()
    assert "another base" in pull.submission.reason and not auto.records.forge.stops


def test_it_keeps_its_reason_while_the_remote_refuses_the_landing(forge):
    pull = queued(forge)
    forge.refusal = "no"
    forge.run()
    assert forge.records.intent.refusal
    pull.unlabel()
    forge.run()
    forge.refusal = ""
    forge.push({"other": ""})
    forge.run()
    assert pull.submission.reason == "its label was removed"

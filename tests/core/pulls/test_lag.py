"""A forge may show a head, a label or a comment late, and sluice's own changes may arrive late. No stop is lost."""

import pytest
from msgspec.structs import replace

from sluice_core.commands import Withdraw
from sluice_core.queue import lookup
from tests.core.pulls.forge import BOT, STRANGER, Forge, Pull


@pytest.fixture
def auto():
    return Forge("auto = true\napprovals = 1")


def cancel(pull):
    return pull.say("/sluice cancel")


def push_unseen(forge, pull, text="better"):
    """Git has the new head, and the forge does not show it yet."""
    head = forge.git.commit(forge.sources.get(pull.now.branch, pull.now.head), {"a": text})
    if pull.now.branch:
        forge.sources[pull.now.branch] = head
    return head


@pytest.mark.parametrize("stop", [cancel, Pull.unlabel])
@pytest.mark.parametrize("pushes", [1, 2])
def test_a_push_from_before_a_stop_does_not_end_it(auto, stop, pushes):
    pull = auto.open("a").label()
    auto.rounds()
    heads = [push_unseen(auto, pull, f"try {n}") for n in range(pushes)]
    stop(pull)
    for head in heads:
        auto.run()
        pull.now = replace(pull.now, head=head)
        pull.review()
    auto.run()
    assert pull.states == "withdrawn"
    pull.push("good").review()
    auto.run()
    assert pull.states == "withdrawn landed"


def test_nothing_shows_when_a_fork_was_pushed_to_so_its_cancel_stands_until_someone_asks(auto):
    pull = cancel(auto.open("a", fork=True))
    auto.run()
    pull.push().review()
    auto.run()
    assert pull.states == "" and "/sluice queue" in pull.comment and "push" not in pull.comment
    pull.label()
    auto.run()
    assert pull.states == "landed"


def test_nor_does_such_a_push_let_a_label_on_top_queue_it(forge):
    lower = forge.open("a")
    head = push_unseen(forge, lower)
    cancel(lower)
    forge.run()
    forge.open("b", on=lower.push(head=head)).label()
    forge.run()
    assert not forge.landed


def test_a_label_that_shows_only_after_the_cancel_that_followed_it(forge):
    pull = cancel(forge.open("a").label())
    pull.change(labels=())
    forge.run()
    pull.change(labels=("queue",))
    forge.run()
    assert (pull.states, pull.now.labels) == ("", ())


def test_a_cancel_that_is_listed_only_after_a_later_command(forge):
    pull = cancel(forge.open("a", draft=True).label()).say("/sluice priority 1")
    missed = pull.events.pop(1)
    forge.run()
    pull.events.insert(1, missed)
    pull.change(draft=False)
    forge.run()
    assert pull.states == "withdrawn"


@pytest.mark.parametrize("stop", [cancel, Pull.unlabel, lambda pull: pull.retarget("main"), Pull.close])
def test_sluices_own_label_that_arrives_late_is_no_request(forge, stop):
    pull = forge.open("a").say("/sluice queue")
    forge.rounds()
    stop(pull)
    forge.run()
    pull.change(state="open")
    pull.label(BOT)
    forge.run()
    assert (pull.states, pull.now.labels) == ("withdrawn", ())


def test_nor_is_it_one_for_the_queue_of_another_base(forge):
    pull = forge.open("a", base="release").say("/sluice queue").retarget("main").label(BOT)
    forge.run()
    assert (pull.states, pull.now.labels) == ("", ())


def test_someone_who_shares_sluices_account_can_still_label(forge):
    pull = forge.open("a", bad=True).label(BOT)
    forge.run()
    pull.push("good").label(BOT)
    forge.run()
    assert pull.states == "failed landed"


@pytest.mark.parametrize("by", [STRANGER, BOT])
def test_a_label_that_is_put_back_with_no_right_does_not_hide_its_removal(forge, by):
    pull = forge.open("a").label()
    forge.rounds()
    pull.unlabel().label(by)
    forge.run()
    assert pull.states == "withdrawn"


def test_it_does_not_land_while_only_its_timeline_shows_that_the_label_is_off(forge):
    pull = forge.open("a").label()
    forge.rounds()
    pull.unlabel().change(labels=("queue",))
    forge.run()
    assert pull.states == "queued"


def test_a_closing_withdraws_it_though_it_is_open_again_when_it_is_read(forge):
    pull = forge.open("a").label()
    forge.rounds()
    pull.close().change(state="open")
    forge.run()
    assert pull.states == "withdrawn" and "@author" in pull.notices[0]
    pull.say("/sluice queue")
    forge.run()
    assert pull.states == "withdrawn landed"


@pytest.mark.parametrize("is_archived", [False, True])
@pytest.mark.parametrize("away", ["closed", "retargeted"])
@pytest.mark.parametrize("state", ["failed", "withdrawn"])
def test_an_outcome_outlasts_a_time_away_from_the_queue(state, away, is_archived):
    forge = Forge("auto = true\napprovals = 1\nrequired = false")
    pull = forge.open("a", bad=True).review()
    forge.rounds()
    id = pull.submission.id
    if state == "withdrawn":
        forge.command(Withdraw(id=id, at=forge.now))
    forge.run()
    pull.close() if away == "closed" else pull.retarget("release")
    for number in range(70 * is_archived):
        forge.submit(f"more{number}")
    forge.run()
    admitted = forge.records.counters.admitted
    pull.change(state="open") if away == "closed" else pull.retarget("main")
    pull.review()
    forge.run()
    assert (lookup.state_of(forge.records, id), forge.records.counters.admitted) == (state, admitted)
    pull.push("good").review()
    forge.run()
    assert pull.now.state == "merged"


def test_but_one_that_only_its_closing_withdrew_is_queued_again(auto):
    pull = auto.open("a").review()
    auto.rounds()
    pull.close()
    auto.run()
    pull.change(state="open")
    auto.run()
    assert pull.states == "withdrawn landed"

"""Stacks of pull requests, and the queue that each belongs to."""

import pytest

from sluice_core.model.forge import PullRequest
from sluice_core.pulls.routing import Route, Router
from sluice_core.report.queries import NoAnswer
from sluice_core.undo.undoing import Undo


def test_asking_for_the_top_lands_the_stack_in_order(forge):
    low = forge.open("low")
    top = forge.open("top", on=low).label()
    forge.run()
    assert forge.landed == [low.submission.id, top.submission.id]
    assert [(pull.now.state, pull.now.base) for pull in (low, top)] == [("merged", "main")] * 2


def test_the_top_is_not_run_until_those_under_it_are_ready(forge):
    low = forge.open("low", draft=True)
    top = forge.open("top", on=low).label()
    forge.run()
    assert (low.states, top.states, forge.ran) == ("", "queued", [])
    low.change(draft=False)
    forge.run()
    assert (low.states, top.states) == ("landed", "landed")


def test_the_top_is_withdrawn_if_one_under_it_is_closed(forge):
    low = forge.open("low", draft=True)
    top = forge.open("top", on=low).label()
    forge.run()
    low.close()
    forge.run()
    assert top.states == "withdrawn" and "has left its stack" in top.comment


def test_the_top_gives_the_cause_of_one_under_it_that_waits(forge):
    low = forge.open("low", draft=True).label()
    top = forge.open("top", on=low).label()
    forge.run()
    assert "mark the draft as ready" in forge.ask("submission", id=f"#{top.number}")["reason"]


def test_the_top_gives_the_cause_of_one_under_it_that_failed(forge):
    low = forge.open("low", bad=True).label()
    forge.run()
    low.change(draft=True)
    top = forge.open("top", on=low).label()
    forge.run()
    reason = forge.ask("submission", id=f"#{top.number}")["reason"]
    assert reason == f"waits for #1, under it, to be ready; #1 has the outcome failed: {low.submission.reason}"


def test_one_that_is_awaited_from_above_is_not_said_to_need_the_label(forge):
    forge.open("top", on=forge.open("low", draft=True)).label()
    forge.run()
    with pytest.raises(NoAnswer) as raised:
        forge.ask("submission", id="#1")
    assert raised.value.refusal.hint.startswith("#2 waits for it, so it is queued once it is ready")


def test_the_hint_for_one_that_is_undone_is_to_open_another(forge):
    pull = forge.open("a").label()
    forge.run()
    forge.command(Undo(id="undo0001", submitter="lead", at=forge.now, ids=(pull.submission.id,)))
    forge.run()
    report = forge.ask("submission", id="#1")
    assert report["state"] == "undone" and "open a new pull request" in report["hint"]


def routes(*moves):
    """Of pull requests from a branch into a base, where `main` and `develop` are long-lived."""
    pulls = {
        number: PullRequest(number=number, url="", title="", author="", branch=branch, base=base, head="")
        for number, (branch, base) in enumerate(moves, 1)
    }
    router = Router(pulls, {}, {"main", "develop"}.__contains__)
    return [(router.route(pull), router.may_change_branch(pull)) for pull in pulls.values()]


def test_a_stack_belongs_where_its_bottom_does():
    assert routes(("a", "main"), ("b", "a"), ("", "b"))[-1] == (Route("main", (2, 1)), False)


def test_a_long_lived_branch_is_no_part_of_a_stack_and_is_never_moved():
    assert routes(("develop", "main"), ("a", "develop")) == [(Route("main", ()), False), (Route("develop", ()), True)]


def test_a_cycle_is_no_stack():
    assert [route.under for route, _ in routes(("a", "b"), ("b", "a"))] == [None, None]


def test_asking_for_the_top_does_not_override_a_cancel_under_it(forge):
    low = forge.open("low", draft=True)
    top = forge.open("top", on=low).label()
    forge.run()
    low.say("/sluice cancel").change(draft=False)
    forge.run()
    assert not forge.landed and top.states == "refused"
    low.label()
    top.label()
    forge.run()
    assert (low.states, top.states) == ("landed", "refused landed")

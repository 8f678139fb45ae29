"""Histories that once went wrong. The oracle checks every step, and each test states the end in plain terms too."""

import pytest

from tests.campaigns.histories.history import METHODS, History


@pytest.fixture(params=METHODS)
def history(request):
    with History(request.param) as history:
        yield history


def offer(history, branch, *edits, on=None, **options):
    history.start(branch, on)
    history.commit(*edits)
    return history.submit(**options)


def files(history):
    return set(history.graph.files(history.oracle.tree)) - {".sluice.toml", "f1", "f2"}


@pytest.mark.parametrize("together", [False, True])
def test_a_file_that_the_lower_head_went_on_to_delete_stays_deleted(history, together):
    a = offer(history, "A", "add fa", "add fdebug")
    history.start("B", a.head)
    history.commit("add fb")
    history.switch("A")
    history.commit("delete fdebug")
    history.submit()
    if not together:
        history.settle()
    history.switch("B")
    history.submit()
    history.settle()
    assert files(history) == {"fa", "fb"}


def test_a_file_of_a_shared_commit_stays_deleted(history):
    history.start("S")
    shared = history.commit("add fs")
    offer(history, "A", "add fa", on=shared)
    history.settle()
    offer(history, "B", "delete fs", "add fb", on=shared)
    history.settle()
    assert files(history) == {"fa", "fb"}


def test_a_head_on_one_that_was_amended_is_refused_and_its_hint_mends_it(history):
    a = offer(history, "A", "add fa", "add fpassword")
    b = offer(history, "B", "add fb", on=a.head)
    history.look()
    history.switch("A")
    history.commit("delete fpassword", amend=True)
    history.submit()
    history.settle()
    assert b.state == "refused"
    history.follow_hint(b)
    history.submit()
    history.settle()
    assert files(history) == {"fa", "fb"}


def test_withdrawn_work_lands_only_when_it_is_asked_for(history):
    a = offer(history, "A", "add fa")
    history.withdraw(a)
    b = offer(history, "B", "add fb", on=a.head)
    history.settle()
    assert b.state == "refused"
    history.submit(including=[a])
    history.settle()
    assert files(history) == {"fa", "fb"}


def test_an_undo_does_not_take_a_shared_commit_from_under_another(history):
    history.start("S")
    shared = history.commit("add fs")
    a = offer(history, "A", "add fa", on=shared)
    offer(history, "B", "add fb", on=shared)
    history.settle()
    assert history.undo(a) == "has_dependents"


def test_the_hint_after_a_conflict_leaves_out_the_head_below_that_has_landed(history):
    history.start("A")
    history.commit("add fa")
    history.commit("edit fa")
    a = history.submit()
    offer(history, "C", "edit f1")
    history.settle()
    b = offer(history, "B", "edit f1", on=a.head)
    history.settle()
    assert b.state == "conflict"
    history.follow_hint(b)
    b = history.submit()
    history.settle()
    assert b.state == "landed"


def test_a_forecast_sees_a_conflict_with_a_waiting_undo(history):
    a = offer(history, "A", "add fa")
    history.settle()
    undo = history.undo(a)
    history.start("B")
    history.commit("edit fa")
    assert history.forecast()["conflicts_with"] == [undo.id]

"""Undoing what was pushed past the queue, on real git. The oracle checks every step."""

import pytest

from tests.campaigns.histories.history import METHODS, History
from tests.campaigns.histories.test_cases import files, offer


@pytest.fixture(params=METHODS)
def history(request):
    with History(request.param) as history:
        yield history


def test_an_undo_of_a_pull_leaves_what_had_landed_and_a_fix_brings_the_rest_back(history):
    stale = history.oracle.tips[-1]
    a = offer(history, "A", "add fa")
    history.settle()
    pull = history.push("add fx", stale=stale)
    history.undo(pull)
    history.settle()
    assert (a.state, files(history)) == ("landed", {"fa"})
    offer(history, "B", "add fb", on=pull.commit)
    history.settle()
    assert files(history) == {"fa", "fb", "fx"}


def test_a_push_that_was_undone_lands_when_it_is_submitted(history):
    push = history.push("add fx")
    history.undo(push)
    history.settle()
    history.start("X", push.commit)
    again = history.submit()
    history.settle()
    assert (again.state, files(history)) == ("landed", {"fx"})

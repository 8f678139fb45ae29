"""Admission, replacement, stacks, order and conflicts."""

import pytest

from sluice_core.commands import Reorder
from tests.support.story import POLICY, Queue, ids, states


def test_arrivals_go_by_time_and_then_priority_overtakes(alone):
    late, early, urgent = alone.submit("a", time=9), alone.submit("b", time=8), alone.submit("c", time=10, priority=1)
    alone.settle()
    assert alone.landed == ids(urgent, early, late)


def test_an_id_is_admitted_once(queue):
    a = queue.submit("a")
    queue.settle()
    queue.submit("b", id=a.id)
    queue.settle()
    assert (queue.landed, queue.refs) == ([a.id], {})


def test_a_new_bare_head_under_an_old_name_replaces(queue):
    old = queue.push_ref("refs/sluice/for/main/x", queue.git.commit(queue.tip, {"a": "1"}))
    queue.rounds()
    new = queue.push_ref("refs/sluice/for/main/x", queue.git.commit(queue.tip, {"a": "2"}))
    queue.settle()
    assert (states(old, new), old.by) == ("replaced landed", new.id)


def test_what_waited_on_a_replaced_one_follows_the_new(queue):
    old = queue.submit("a", bad=True)
    b, new = queue.submit("b", after=[old]), queue.submit("a", replaces=[old])
    queue.settle()
    assert queue.landed == ids(new, b)


def test_a_replacement_may_contain_what_was_stacked_on_the_old_head(queue):
    old = queue.submit("a")
    b = queue.submit("b", on=old)
    queue.rounds()
    new = queue.submit("c", on=b, replaces=[old])
    queue.settle()
    assert queue.landed == ids(b, new)


@pytest.mark.parametrize("mode", ["merge", "squash", "rebase"])
def test_a_stack_lands_in_order_whatever_its_priorities(mode):
    queue = Queue(f'merge = "{mode}"\n{POLICY}')
    a = queue.submit("a", files={"shared": "1"})
    b = queue.submit("b", files={"shared": "2"}, on=a, priority=5)
    queue.rounds()
    queue.finish(a, b)
    assert (queue.landed, queue.git.files(queue.tip)["shared"]) == (ids(a, b), "2")


def test_a_stack_falls_with_its_base(queue):
    a = queue.submit("a", bad=True)
    b = queue.submit("b", on=a)
    queue.settle()
    assert states(a, b) == "failed refused"


def test_cycles_and_unknown_afters_are_refused(queue):
    a, b = queue.submit("a", id="aaaa", after=["bbbb"]), queue.submit("b", id="bbbb", after=["aaaa"])
    c = queue.submit("c", after=["nobody"])
    queue.settle()
    assert states(a, b, c) == "refused refused refused"


def test_an_after_may_arrive_one_fetch_late(alone):
    b = alone.submit("b", after=["aaaa"])
    alone.live[0].round()
    a = alone.submit("a", id="aaaa")
    alone.settle()
    assert alone.landed == ids(a, b)


def test_reorder_refuses_a_cycle(queue):
    a, b = queue.submit("a"), queue.submit("b")
    assert queue.command(Reorder(id=a.id, after=(b.id,))) is None
    assert queue.command(Reorder(id=b.id, after=(a.id,))) == "cycle"
    queue.settle()
    assert queue.landed == ids(b, a)


def test_nobody_starves(alone, monkeypatch):
    monkeypatch.setattr("sluice_core.queue.admit.MAX_OVERTAKES", 3)
    low = alone.submit("low")
    for number in range(6):
        alone.submit(f"high{number}", priority=1)
        alone.rounds()
        alone.live[0].finish()
    assert low.state == "landed"


def test_some_outcomes_need_no_run(queue):
    a, same = queue.submit("a", files={"shared": "1"}), queue.submit("b", files={"shared": "2"})
    old, stranger = queue.submit("c", head=queue.tip), queue.submit("d", head=queue.git.commit(None, {"d": ""}))
    spoiler = queue.submit("e", files={".sluice.toml": None})
    queue.push({"shared": "2"})
    queue.rounds()
    assert states(a, same, old, stranger, spoiler) == "conflict empty empty refused refused"
    assert (a.conflict_paths, queue.testing) == (("shared",), [])


@pytest.mark.parametrize(("text", "outcomes"), [("good", "landed conflict"), ("bad", "failed landed")])
def test_a_conflict_with_one_ahead_waits_for_its_outcome(queue, text, outcomes):
    a, b = queue.submit("a", files={"shared": text}), queue.submit("b", files={"shared": "other"})
    queue.rounds()
    assert (b.state, b.conflicts_with) == ("queued", (a.id,))
    queue.settle()
    assert states(a, b) == outcomes


@pytest.mark.parametrize(
    ("path", "state"),
    [(".git/config", "refused"), ("a/.GIT", "refused"), ("a/../b", "refused"), (".github/a.git/...", "landed")],
)
def test_a_path_that_git_will_not_check_out_is_refused(queue, path, state):
    each = queue.submit("a", files={path: "text"})
    queue.settle()
    assert each.state == state


def test_a_head_is_named_by_its_own_commit_whatever_a_stale_clone_called_it(queue):
    first = queue.submit("first")
    queue.settle()
    second = queue.submit("second", head=queue.git.commit(first.head, {"b": "good"}, "Add pears"), subject="first")
    queue.settle()
    assert (second.state, second.subject) == ("landed", "Add pears")

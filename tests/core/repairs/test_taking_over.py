"""Work that nobody came back for, and what readers are told of repairs."""

from sluice_core.base.names import WORKTREE_SOURCE
from sluice_core.commands import Withdraw
from sluice_core.queue import same_work
from sluice_core.report.stats import stats
from tests.core.repairs.shop import LOG, Shop
from tests.support.story import Queue


def unlanded(queue):
    queue.settle()
    return [one.id for one in same_work.unlanded(queue.records)]


def test_only_the_last_head_of_a_chain_is_listed_until_one_lands():
    queue = Queue()
    first = queue.submit("a", bad=True)
    assert unlanded(queue) == [first.id]
    second = queue.submit("b", bad=True, replaces=[first], submitter="another")
    assert unlanded(queue) == [second.id]
    third = queue.submit("c", replaces=[second], submitter="a third")
    assert unlanded(queue) == [] and (first.state, third.state) == ("failed", "landed")
    assert same_work.landed_since(queue.records) == {first.id: third.id, second.id: third.id}
    chain = same_work.earlier_heads(queue.records, queue.records.submissions[third.id], ())
    assert [one.id for one in chain] == [second.id, first.id]


def test_a_taker_that_withdraws_gives_the_work_back():
    queue = Queue()
    first = queue.submit("a", bad=True)
    queue.settle()
    taker = queue.submit("b", replaces=[first], submitter="another")
    queue.rounds()
    assert same_work.unlanded(queue.records) == []
    queue.command(Withdraw(id=taker.id, at=0.0))
    assert unlanded(queue) == [first.id]


def test_a_fix_on_top_or_from_the_same_branch_takes_the_place():
    queue = Queue()
    a = queue.submit("a", bad=True)
    queue.submit("b", bad=True, source_branch="tax")
    queue.settle()
    queue.submit("fix", files={"a": "good"}, on=a, submitter="another")
    queue.submit("b", source_branch="tax")
    assert unlanded(queue) == []


def test_another_task_from_a_copy_of_the_target_branch_does_not():
    queue = Queue()
    first = queue.submit("a", bad=True, source=f"{WORKTREE_SOURCE}1", source_branch="here")
    queue.settle()
    queue.submit("b", source=f"{WORKTREE_SOURCE}2", source_branch="here")
    assert unlanded(queue) == [first.id]
    queue.submit("a", source=f"{WORKTREE_SOURCE}3", source_branch="here")
    assert unlanded(queue) == []


def test_stats_say_how_many_were_mended_by_what_and_at_what_cost():
    shop = Shop(LOG)
    for name in "abc":
        shop.cut(name, {"log": name})
    shop.settle()
    figures = stats(shop.records)
    (log,) = figures["repairs"]
    assert (figures["mended"], log["name"], log["mended"], log["failed"], log["runs"]) == (2, "log", 2, 0, 2)
    assert log["total_s"] > 0

"""Work that nobody came back for, and what readers are told of repairs."""

import pytest

from sluice_core.base.names import WORKTREE_SOURCE
from sluice_core.commands import Accept, Withdraw
from sluice_core.intake.finishing import rebase_past_force_push
from sluice_core.intake.retry import not_yet_undone, retry
from sluice_core.queue import same_work
from sluice_core.queue.lookup import find
from sluice_core.reading import as_read
from sluice_core.report.queries import NoAnswer
from sluice_core.report.stats import stats
from sluiced.git.fact_cache import FactCache
from tests.core.repairs.shop import LOG, Shop
from tests.core.undo.test_undo import undo
from tests.support.story import POLICY, Queue, ids, states

EACH_MERGE = pytest.mark.parametrize("merge", ["merge", "squash", "rebase"])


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


def finishing(queue, *olds, after=()):
    """What `--replaces` keeps, or the refusal's code."""
    queue.settle()
    try:
        return queue.ask("finishing", branch="main", ids=ids(*olds), after=list(after))
    except NoAnswer as error:
        return error.refusal.code


def test_replaces_keeps_the_message_and_follows_what_finished_the_work_ahead():
    queue = Queue()
    a = queue.submit("a", bad=True)
    b = queue.submit("b", after=[a], message="Add b")
    assert finishing(queue, b) == "not_landed"
    assert finishing(queue, a, b)["after"] == [] and finishing(queue, b, after=["other"])["after"] == ["other"]
    mended = queue.submit("a", replaces=[a], submitter="another")
    assert finishing(queue, b) == {"after": [mended.id], "message": "Add b", "taken": []}
    assert (finishing(queue, a)["taken"], finishing(queue, mended)) == ([a.id], "not_rejected")


def test_replaces_does_not_wait_for_what_nobody_can_finish():
    queue = Queue()
    a, other = queue.submit("a"), queue.submit("other")
    b = queue.submit("b", after=[a, other])
    queue.withdraw(a)
    assert finishing(queue, b)["after"] == [other.id]


def test_replaces_takes_neither_a_dropped_head_nor_an_undo():
    queue = Queue()
    a, bad = queue.submit("a"), queue.submit("bad", bad=True)
    queue.settle()
    queue.push({"a": "changed"})
    back = undo(queue, a)
    queue.withdraw(bad)
    assert (finishing(queue, bad), back.state, finishing(queue, back)) == ("head_gone", "conflict", "not_rejected")


@EACH_MERGE
@pytest.mark.parametrize(
    ("harm_file", "is_restored"), [("good", True), ("good mended", True), ("other", False), (None, False)]
)
def test_undone_work_is_restored_by_a_head_that_has_it_without_its_commits(merge, harm_file, is_restored):
    queue = Queue(f'merge = "{merge}"\n{POLICY}')
    harm = queue.submit("harm")
    top = queue.submit("top", bad=True, on=harm)
    queue.settle()
    undo(queue, harm)
    queue.settle()
    taker = queue.submit("taker", files={"top": "good", "harm": harm_file}, replaces=[top])
    queue.settle()
    assert states(harm, taker) == "undone landed"
    assert queue.git.mark(queue.tip).restores == tuple(work.id for work in taker.restores) == (harm.id,) * is_restored


@pytest.mark.parametrize(
    ("files", "is_restored"),
    [
        ({"shared": "0 fixed", "new": "1"}, True),
        ({"shared": "0 harm top", "new": "1"}, True),
        ({"shared": "0 top"}, False),
        ({"shared": "0 top", "new": "1"}, False),
        ({"shared": "0 harm"}, False),
    ],
)
def test_undone_work_is_restored_only_if_all_of_it_is_there_as_it_was_or_as_it_was_fixed(files, is_restored):
    queue = Queue()
    harm = queue.submit("harm", files={"shared": "0 harm", "new": "1"})
    top = queue.submit("top", files={"shared": "0 fixed", "top": "bad"}, on=harm)
    queue.settle()
    undo(queue, harm)
    queue.settle()
    taker = queue.submit("taker", files=files, replaces=[top])
    queue.settle()
    assert (taker.state, queue.git.mark(queue.tip).restores) == ("landed", (harm.id,) * is_restored)


def test_undone_work_that_another_has_brought_back_is_not_restored_again():
    queue = Queue()
    harm = queue.submit("harm")
    top = queue.submit("top", bad=True, on=harm)
    queue.settle()
    undo(queue, harm)
    queue.settle()
    queue.submit("again", head=harm.head)
    queue.settle()
    taker = queue.submit("taker", files={"top": "good", "harm": "mended"}, replaces=[top])
    queue.settle()
    assert (taker.state, queue.git.mark(queue.tip).restores) == ("landed", ())


@EACH_MERGE
@pytest.mark.parametrize("base", ["landed", "queued", "undone"])
def test_work_that_was_cut_from_a_rewound_landing_is_to_be_rebased_even_if_that_lands_again(merge, base):
    """Its own commits have the first landing's, which would undo whatever was done to those lines since."""
    queue = Queue(f'merge = "{merge}"\n{POLICY}')
    a = queue.submit("a")
    queue.settle()
    first_landing, b = queue.tip, queue.submit("b")
    queue.settle()
    queue.tip = queue.root
    queue.settle()
    queue.command(Accept(at=0))
    queue.settle()
    if base != "undone":
        queue.submit("a", head=a.head, retry_of=a.id)
    if base == "landed":
        queue.settle()
    again = queue.submit("b", head=b.head, retry_of=b.id)
    queue.settle()
    assert (again.state, again.carries) == ("refused", (a.id,)) and first_landing in again.rebase_from
    assert "b" not in queue.git.files(queue.tip)


@EACH_MERGE
def test_a_rejected_head_is_to_be_rebased_past_a_landing_that_was_rewound_since(merge):
    queue = Queue(f'merge = "{merge}"\n{POLICY}')
    queue.submit("a")
    queue.settle()
    landing, b = queue.tip, queue.submit("b", bad=True)
    queue.settle()

    def start():
        return rebase_past_force_push(queue.records, FactCache(queue.git.answer), queue.tip, find(queue.records, b.id))

    assert start() == ()
    queue.tip = queue.root
    queue.settle()
    queue.command(Accept(at=0))
    queue.settle()
    assert start() == (landing,)


def test_a_retry_says_what_a_rewound_landing_waits_for():
    queue = Queue()
    a = queue.submit("a")
    queue.settle()

    def refusal():
        ask = FactCache(queue.git.answer)
        records = as_read(queue.records, ask, queue.tip, (), queue.now, queue.cards).records
        return not_yet_undone(records, ask, queue.tip, find(records, a.id))

    assert refusal() is None
    queue.tip = queue.root
    queue.settle()
    assert "sluicectl accept" in refusal().hint
    queue.command(Accept(at=0))
    assert refusal() is None


def test_a_retry_of_an_empty_one_says_how_to_land_what_has_gone_since():
    queue = Queue()
    a = queue.submit("a")
    queue.tip = a.head
    queue.settle()
    queue.tip = queue.root
    queue.settle()
    refusal = retry(queue.records, find(queue.records, a.id), "again001", queue.now)
    assert a.state == "empty" and refusal.hint.endswith(f"sluicectl submit --to main {a.head[:12]}")
    again = queue.submit("a", head=a.head)
    queue.settle()
    assert again.state == "landed"

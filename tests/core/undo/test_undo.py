"""Undo: what it takes back, what it refuses, and the trap of a fix on top of reverted work."""

import itertools

import pytest

from sluice_core.commands import Accept
from sluice_core.queue import inbox, lookup
from sluice_core.queue.admit import admit
from sluice_core.queue.compact import ARCHIVE_PAGE_SUBMISSIONS
from sluice_core.report.undo_preview import preview
from sluice_core.undo.undoing import Undo
from sluiced.git.fact_cache import FactCache
from tests.core.test_loop import report
from tests.support.story import POLICY, Queue, Sent, states

_numbers = itertools.count(1)


@pytest.fixture(params=["merge", "squash", "rebase"])
def queue(request):
    return Queue(f'merge = "{request.param}"\n{POLICY}')


def undo(queue, *submissions, **options):
    """The undo, or the refusal's code."""
    id = f"undo{next(_numbers)}"
    ids = tuple(submission.id for submission in submissions)
    return queue.command(Undo(id=id, submitter="operator", at=queue.now, ids=ids, **options)) or Sent(queue, id, "")


def on_branch(queue):
    return " ".join(sorted(queue.git.files(queue.tip).keys() - {".sluice.toml", "shared"}))


def land(queue, *names, **options):
    sent = [queue.submit(name, **options) for name in names]
    queue.settle()
    assert {each.state for each in sent} == {"landed"}
    return sent


def test_one_of_a_batch_is_taken_back_and_its_submitter_told(queue):
    a, b, c = land(queue, "a", "b", "c")
    queue.write(inbox.acknowledge(queue.records, "agent-1", [(each.id, "landed") for each in (a, b, c)]))
    taken = undo(queue, b)
    queue.settle()
    assert (states(a, b, c, taken), on_branch(queue)) == ("landed undone landed landed", "a c")
    assert queue.git.marks(queue.tip, None)[-1].undoes == (b.id,)
    assert [(each.id, each.state) for each in inbox.unread(queue.records, "agent-1")] == [(b.id, "undone")]


def test_it_goes_first_and_only_its_waiting_dependents_are_refused(queue):
    (a,) = land(queue, "a")
    stacked, named = queue.submit("stacked", on=a), queue.submit("named", after=[a])
    later, urgent = queue.submit("later"), queue.submit("urgent", priority=1000)
    taken = undo(queue, a)
    queue.settle()
    assert states(stacked, named, later, urgent) == "refused refused landed landed"
    assert (queue.landed[1], on_branch(queue), "undone" in named.reason) == (taken.id, "later urgent", True)


def test_an_undo_that_fails_or_conflicts_changes_nothing(queue):
    (cure,) = land(queue, "cure", files={"cure": "cure", "shared": "1"})
    land(queue, "b", bad=True)
    dependent, failing = queue.submit("dependent", after=[cure]), undo(queue, cure)
    queue.settle()
    assert states(failing, cure, dependent) == "failed landed landed"
    (first,), (second,) = (land(queue, name, files={"shared": name}) for name in ("first", "second"))
    clashing = undo(queue, first)
    queue.settle()
    assert (states(clashing, first), clashing.conflicts_with) == ("conflict landed", (second.id,))


def test_an_undo_that_is_asked_for_again_is_tested_again(queue):
    (a,), _ = land(queue, "a"), land(queue, "b")
    judge = queue.judge
    queue.judge = lambda job: judge(job) if "a" in queue.git.files(job.commit) else "failed"
    unlucky = undo(queue, a)
    queue.settle()
    queue.judge = judge
    second = undo(queue, a)
    queue.settle()
    assert states(unlucky, second, a) == "failed landed undone"


def test_each_refusal_changes_nothing(queue):
    assert [undo(queue, Sent(queue, "some", ""), last=1), undo(queue), undo(queue, last=-1)] == ["usage"] * 3
    (a,) = land(queue, "a")
    (b,) = land(queue, "b", on=a)
    waiting = queue.submit("waiting")
    queue.withdraw(waiting)
    writes = queue.writes
    assert undo(queue, Sent(queue, "nosuchid", "")) == "unknown_id"
    assert [undo(queue, waiting), undo(queue, a), undo(queue, last=3)] == ["not_landed", "has_dependents", "not_landed"]
    assert queue.writes == writes
    undo(queue, b)
    assert undo(queue, b) == undo(queue, a, cascade=True) == "busy"
    queue.settle()
    assert undo(queue, b) == "already_undone"


def test_a_cascade_takes_back_all_dependents_even_from_the_archive(queue):
    (a,) = land(queue, "a")
    (b,) = land(queue, "b", on=a, files={"a": "changed", "b": "good"})
    (c,) = land(queue, "c", after=[b])
    others = land(queue, "other")
    for _ in range(2 * ARCHIVE_PAGE_SUBMISSIONS):
        queue.withdraw(queue.submit("filler"))
    land(queue, "last")
    assert a.id not in queue.records.submissions
    taken = undo(queue, a, cascade=True)
    queue.settle()
    assert [work.id for work in taken.undoes] == [c.id, b.id, a.id]
    assert (states(a, b, c, *others), on_branch(queue)) == ("undone undone undone landed", "last other")
    assert sorted(lookup.in_state(queue.records, "undone")) == sorted([a.id, b.id, c.id])


def test_undoing_an_undo_lands_the_change_again(queue):
    a, b, c = land(queue, "a", "b", "c")
    first = undo(queue, last=2)
    queue.settle()
    second = undo(queue, first)
    queue.settle()
    assert (states(a, b, c, first), on_branch(queue)) == ("landed landed landed undone", "a b c")
    undo(queue, second)
    queue.settle()
    assert (states(b, c, first, second), on_branch(queue)) == ("undone undone landed undone", "a")


def test_a_fix_on_top_of_undone_work_lands_with_it_and_a_later_head_does_not(queue):
    (a,) = land(queue, "a", files={"a": "good", "more": "good"})
    between = queue.git.commit(queue.tip, {"between": "good"}, "Cut between the landing and the undo")
    undo(queue, a)
    queue.settle()
    land(queue, "between", head=between)
    assert on_branch(queue) == "between"
    fix, other = land(queue, "fix", on=a, files={"a": "mended"})[0], land(queue, "other", on=a)[0]
    assert (on_branch(queue), queue.git.files(queue.tip)["a"]) == ("a between more other", "mended")
    assert (a.state, undo(queue, fix), other.after) == ("undone", "has_dependents", (fix.id,))


def test_a_fix_in_conflict_is_told_a_rebase_that_keeps_the_undone_work(queue):
    (a,) = land(queue, "a")
    undo(queue, a)
    queue.settle()
    queue.push({"shared": "theirs"})
    fix = queue.submit("fix", on=a, files={"shared": "ours"})
    queue.settle()
    assert f"git rebase --onto origin/main {queue.root[:12]}," in report(queue, fix)["hint"]


def test_the_same_head_comes_back_as_often_as_it_is_undone(queue):
    (latest,) = (a,) = land(queue, "a")
    for _ in range(2):
        undo(queue, latest)
        queue.settle()
        assert on_branch(queue) == ""
        (latest,) = land(queue, "again", head=a.head)
        assert on_branch(queue) == "a"
    twin = queue.submit("twin", head=a.head)
    queue.settle()
    assert twin.state == "empty"


def test_two_fixes_at_once_bring_the_work_back_once(queue):
    (a,) = land(queue, "a")
    undo(queue, a)
    queue.settle()
    first, second = land(queue, "first", "second", on=a)
    assert (on_branch(queue), len(first.restores), len(second.restores)) == ("a first second", 1, 0)


def test_an_undo_mends_a_red_branch(queue):
    (a,) = land(queue, "a", files={"a": "clash"})
    queue.push({"direct": "clash"})
    waiting = queue.submit("waiting")
    queue.settle()
    assert queue.held == "red"
    undo(queue, a)
    queue.settle()
    assert (states(a, waiting), queue.held) == ("undone landed", None)


def test_what_an_undo_landed_again_is_reverted_once_when_both_are_named(queue):
    (a,) = land(queue, "a")
    first = undo(queue, a)
    queue.settle()
    second = undo(queue, first)
    queue.settle()
    both = undo(queue, second, a)
    queue.settle()
    assert (states(a, first, second), on_branch(queue), len(both.undoes)) == ("undone landed undone", "", 1)
    undo(queue, both)
    queue.settle()
    assert (states(a, first, second), on_branch(queue)) == ("landed undone landed", "a")


def test_a_head_is_never_taken_to_be_stacked_on_an_undo(queue):
    (a,) = land(queue, "a")
    cut = queue.git.commit(queue.tip, {"cut": "good"}, "Cut before the rewind")
    later, taken = queue.submit("cut", head=cut), undo(queue, a)
    queue.tip = queue.root
    queue.settle()
    queue.command(Accept(at=queue.now))
    queue.settle()
    assert taken.state == "refused" and not later.waiting and taken.id not in later.reason


def pull_and_push(queue, name):
    """A direct push of a merge, which moves every landing off the first-parent line."""
    mine = queue.git.commit(queue.root, {name: "good"})
    tree = queue.git.tree(queue.git.commit(queue.tip, {name: "good"}))
    queue.tip = queue.git.write(tree, (mine, queue.tip), "Merge", "agent@example.com")


def test_work_comes_back_once_when_landings_have_left_the_first_parent_line(queue):
    a, b = land(queue, "a", "b")
    undo(queue, a)
    queue.settle()
    pull_and_push(queue, "x")
    (fix,) = land(queue, "fix", on=a)
    assert on_branch(queue) == "a b fix x"
    pull_and_push(queue, "y")
    (other,), _ = land(queue, "other", on=a), land(queue, "upper", on=b)
    assert (other.restores, other.after, undo(queue, b)) == ((), (fix.id,), "has_dependents")


def test_a_dry_run_names_those_that_are_then_refused(queue):
    (a,) = land(queue, "a")
    for _ in range(2):
        undo(queue, last=1)
        queue.settle()
    stacked, named, _ = queue.submit("stacked", on=a), queue.submit("named", after=[a]), queue.submit("later")
    records, command = admit(queue.records, queue.refs.values(), queue.now), Undo(id="some", submitter="", at=0, last=1)
    foreseen = preview(records, FactCache(queue.git.answer), queue.tip, command)
    assert [refuse["id"] for refuse in foreseen["refuses"]] == [stacked.id, named.id]
    undo(queue, last=1)
    queue.settle()
    assert (states(a, stacked, named), on_branch(queue)) == ("undone refused refused", "later")

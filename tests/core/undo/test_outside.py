"""Undoing a commit from outside the queue: only that goes, and it comes back as any undone work does."""

import pytest
from msgspec.structs import replace

from sluice_core.base.refusal import Refusal
from sluice_core.model.facts import Build, Entry, Part
from sluice_core.model.history import BranchChange
from sluice_core.model.submissions import PullRequestLink
from sluice_core.model.trailers import Trailers
from sluice_core.queue.admit import admit
from sluice_core.queue.outcomes import put
from sluice_core.undo import outside, undoing
from sluiced.git.fact_cache import FactCache
from tests.core.checks.test_trust import Signed
from tests.core.undo.test_undo import land, on_branch, undo
from tests.support.story import POLICY, Queue, states


@pytest.fixture(params=["merge", "squash", "rebase"])
def queue(request):
    return Queue(f'merge = "{request.param}"\n{POLICY}')


def merge(queue, ours, theirs):
    tree = queue.git.form(ours, (Part(theirs),)).trees[-1]
    return queue.git.write(tree, (ours, theirs), "Merge", "dev@example.com")


def pull_and_push(queue, local):
    queue.tip = merge(queue, local, queue.tip)
    return queue.tip


def undo_commit(queue, commit):
    """As `sluicectl undo COMMIT --wait`. Gives the undo, or the refusal's code."""
    ask = FactCache(queue.git.answer)
    change = outside.as_undone(queue.records, ask, queue.tip, undoing.find_outside(ask, "main", queue.tip, commit))
    taken = change.code if isinstance(change, Refusal) else undo(queue, outside=change)
    queue.settle()
    return taken


def test_an_undo_of_a_pull_takes_back_only_what_was_local(queue):
    (a,) = land(queue, "a")
    undo_commit(queue, pull_and_push(queue, queue.git.commit(queue.root, {"x": "good"})))
    assert (a.state, on_branch(queue)) == ("landed", "a")


def test_so_it_does_when_the_landings_are_two_merges_deep(queue):
    land(queue, "a")
    inner = merge(queue, queue.git.commit(queue.root, {"x": "good"}), queue.tip)
    queue.tip = merge(queue, queue.git.commit(queue.root, {"y": "good"}), inner)
    undo_commit(queue, queue.tip)
    assert on_branch(queue) == "a x"


@pytest.mark.parametrize(("landed", "local"), [("good", "bad"), ("clash", "clash")])
def test_the_commit_that_a_red_hold_names_can_be_undone(queue, landed, local):
    a = queue.submit("a", files={"a": landed})
    queue.settle()
    pull_and_push(queue, queue.git.commit(queue.root, {"x": local}))
    queue.settle()
    undo_commit(queue, queue.records.hold.culprit)
    assert (a.state, on_branch(queue), queue.held) == ("landed", "a", None)


def test_a_pull_does_not_hide_the_push_before_it_that_broke_the_branch(queue):
    land(queue, "a")
    broken = queue.push({"y": "bad"})
    pull_and_push(queue, queue.git.commit(queue.root, {"x": "good"}))
    queue.settle()
    assert queue.records.hold.culprit == broken
    undo_commit(queue, broken)
    assert (on_branch(queue), queue.held) == ("a x", None)


def test_one_of_the_commits_that_a_pull_brought_can_be_undone_alone(queue):
    land(queue, "a")
    first = queue.git.commit(queue.root, {"x": "good"})
    pull_and_push(queue, queue.git.commit(first, {"y": "good"}))
    undo_commit(queue, first)
    assert on_branch(queue) == "a y"


def test_a_peer_refuses_to_revert_a_pull_to_its_first_parent(queue):
    land(queue, "a")
    local = queue.git.commit(queue.root, {"x": "good"})
    taken = undo(queue, outside=BranchChange(commit=pull_and_push(queue, local), before=local))
    queue.settle()
    assert (taken.state, on_branch(queue)) == ("refused", "a x")


def test_a_merge_with_landings_on_both_sides_is_refused(queue):
    land(queue, "a")
    mark = Trailers(id="other", branch="main", submitter="agent-2", head=queue.git.commit(queue.root, {"b": "good"}))
    other = queue.git.build(Build(queue.root, "squash", (Entry(Part(mark.head), mark),), 1)).commit
    queue.tip = merge(queue, queue.tip, other)
    assert (undo_commit(queue, queue.tip), on_branch(queue)) == ("has_dependents", "a b")


def test_a_local_commit_that_was_also_submitted_is_not_taken_from_under_its_landing(queue):
    first = queue.git.commit(queue.root, {"x": "good"})
    second = queue.git.commit(first, {"y": "good"})
    land(queue, "a", head=second)
    pull = pull_and_push(queue, queue.git.commit(second, {"z": "good"}))
    assert undo_commit(queue, first) == "has_dependents"
    undo_commit(queue, pull)
    assert on_branch(queue) == "x y"


def test_the_landing_of_another_branch_is_undone_like_a_push_and_comes_back(queue):
    land(queue, "a")
    mark = Trailers(id="other", branch="team", submitter="agent-2", head=queue.git.commit(queue.tip, {"b": "good"}))
    queue.tip = queue.git.build(Build(queue.tip, "merge", (Entry(Part(mark.head), mark),), 1)).commit
    undo_commit(queue, queue.tip)
    assert on_branch(queue) == "a"
    land(queue, "again", head=mark.head)
    assert on_branch(queue) == "a b"


@pytest.fixture
def undone(queue):
    """A commit that was pushed and undone, and the undo."""
    land(queue, "a")
    pushed = queue.push({"x": "good"})
    return pushed, undo_commit(queue, pushed)


def build_on(queue, commit, name):
    return queue.submit(name, head=queue.git.commit(commit, {name: "good"}))


def test_it_comes_back_when_it_is_submitted_with_a_fix_on_top(queue, undone):
    pushed, _ = undone
    again, fix = queue.submit("again", head=pushed), build_on(queue, pushed, "fix")
    queue.settle()
    assert (states(again, fix), on_branch(queue)) == ("landed landed", "a fix x")
    assert [work.commit for work in again.restores] == [pushed]
    assert (again.pushed, fix.pushed) == ((pushed,), ())


@pytest.mark.parametrize("text", ["good", "bad"])
def test_a_head_that_brings_it_back_keeps_its_own_title_and_its_outcome_says_so(queue, text):
    pushed = queue.push({"x": text})
    undo_commit(queue, pushed)
    late = queue.submit("late", head=queue.git.commit(pushed, {"b": "good"}, "Add b"))
    queue.settle()
    report = queue.ask("submission", id=late.id)
    assert (report["state"], report["subject"]) == ({"good": "landed", "bad": "failed"}[text], "Add b")
    assert f"it brings back {pushed[:7]}" in report["reason"] and pushed[:7] in report["hint"]
    assert (f"git rebase --onto origin/main {pushed[:12]}" in report["hint"]) == (text == "bad")


def as_pull_request(queue, sent):
    """It has been admitted as a pull request's, and no peer has examined it."""
    records = admit(queue.records, [queue.refs[f"refs/sluice/for/main/{sent.id}"]], queue.now)
    link = PullRequestLink(number=1, url="", gate="")
    queue.write(put(records, replace(records.submissions[sent.id], pull_request=link)))


def test_a_pull_request_that_would_bring_it_back_is_refused(queue, undone):
    pushed, _ = undone
    queue.push({".sluice.toml": f"{POLICY}[pull_requests]\n"})
    pull = build_on(queue, pushed, "b")
    as_pull_request(queue, pull)
    queue.rounds()
    assert (pull.state, on_branch(queue)) == ("refused", "a")
    assert f"git rebase --onto origin/main {pushed[:12]}" in queue.ask("submission", id=pull.id)["hint"]


def test_it_is_undone_once_and_again_after_it_has_landed_again(queue, undone):
    pushed, taken = undone
    assert undo_commit(queue, pushed) == "already_undone"
    undo(queue, taken)
    queue.settle()
    assert (undo_commit(queue, pushed).state, on_branch(queue)) == ("landed", "a")
    assert undo_commit(queue, pushed) == "already_undone"


def test_a_commit_inside_an_undone_pull_is_undone_already_and_comes_back(queue):
    land(queue, "a")
    local = queue.git.commit(queue.root, {"x": "good"})
    pull = pull_and_push(queue, local)
    undo(queue, undo_commit(queue, local))
    queue.settle()
    undo_commit(queue, pull)
    assert (undo_commit(queue, local), on_branch(queue)) == ("already_undone", "a")
    fix = build_on(queue, local, "fix")
    queue.settle()
    assert (fix.pushed, on_branch(queue)) == ((local,), "a fix x")


def test_it_comes_back_with_a_stack_and_goes_again_only_with_that(queue, undone):
    pushed, taken = undone
    fix = build_on(queue, pushed, "fix")
    upper = queue.submit("upper", on=fix)
    queue.settle()
    assert on_branch(queue) == "a fix upper x"
    assert (undo(queue, taken), undo_commit(queue, pushed)) == ("has_dependents", "has_dependents")
    undo(queue, fix, cascade=True)
    queue.settle()
    assert (states(fix, upper), on_branch(queue)) == ("undone undone", "a")


def test_several_pushed_commits_come_back_together(queue):
    first, second = queue.push({"x": "good"}), queue.push({"y": "good"})
    undo_commit(queue, second)
    undo_commit(queue, first)
    land(queue, "again", head=second)
    assert on_branch(queue) == "x y"


def test_a_merged_branch_comes_back(queue):
    land(queue, "a")
    topic = queue.git.commit(queue.root, {"x": "good"})
    queue.tip = merge(queue, queue.tip, topic)
    undo_commit(queue, queue.tip)
    build_on(queue, topic, "fix")
    queue.settle()
    assert on_branch(queue) == "a fix x"


def test_a_head_that_was_cut_later_does_not_bring_it_back(queue):
    pushed = queue.push({"x": "good"})
    land(queue, "a")
    later = queue.tip
    undo_commit(queue, pushed)
    build_on(queue, later, "b")
    land(queue, "c")
    assert on_branch(queue) == "a b c"


def test_nor_does_one_that_was_waiting_when_it_was_undone_or_a_fix_on_that(queue):
    land(queue, "a")
    pushed = queue.push({"x": "bad"})
    queue.settle()
    bystander = queue.submit("b", bad=True)
    undo_commit(queue, pushed)
    fix = queue.submit("fix", on=bystander, files={"b": "good"})
    queue.settle()
    assert (states(bystander, fix), on_branch(queue)) == ("failed landed", "a b")


def test_an_approved_undo_of_a_pull_passes_the_audit():
    queue = Signed("squash")
    queue.land("door", {"deploy/door": "open"})
    pull = pull_and_push(queue, queue.git.commit(queue.root, {"deploy/lock": "off"}))
    taken = undo(queue, outside=BranchChange(commit=pull, before=queue.records.position.last_landing))
    taken.head = pull
    queue.approve(taken)
    queue.settle()
    assert (taken.state, on_branch(queue)) == ("landed", "deploy/door")
    assert not [flaw for flaw in queue.flaws() if taken.id in flaw]

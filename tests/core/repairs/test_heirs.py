"""One piece of work lands once, however many heads of it are sent."""

import pytest

from sluice_core.queue import same_work
from sluice_core.undo import undoing
from tests.core.repairs.shop import LOG, NUMBERS, Shop
from tests.core.repairs.test_taking_over import EACH_MERGE, unlanded
from tests.core.undo.test_undo import undo
from tests.support.story import states

WORK = {"m/1-b": "", "code": "bad"}


def with_a_rejection(merge="merge"):
    queue = Shop(NUMBERS, top=f'merge = "{merge}"\n')
    old = queue.cut("old", WORK, source="work")
    queue.settle()
    return queue, old


def take_over(queue, old, name, text="good", **how):
    return queue.submit(name, files={f"{name}-code": text}, replaces=[old], submitter=name, **how)


def amended(queue, files=None):
    return queue.git.commit(queue.root, files or WORK | {"code": "good"}, "Add old")


def archive(queue):
    for _ in range(70):
        queue.submit(f"other{len(queue.refs)}", files={f"other{len(queue.refs)}": "good"})
    queue.settle()


@EACH_MERGE
@pytest.mark.parametrize("when", ["together", "later", "much later"])
def test_of_two_takeovers_only_one_lands(merge, when):
    queue, old = with_a_rejection(merge)
    first = take_over(queue, old, "first")
    if when != "together":
        queue.settle()
    if when == "much later":
        archive(queue)
    second = take_over(queue, old, "second")
    queue.settle()
    assert states(first, second) == "landed refused"
    assert f"{first.id} has landed in the place of {old.id}" in second.reason
    assert not same_work.unlanded(queue.records)


def test_the_second_lands_if_the_first_fails_or_is_undone():
    queue, old = with_a_rejection()
    first, second = take_over(queue, old, "first", "bad"), take_over(queue, old, "second")
    queue.settle()
    assert states(first, second) == "failed landed"
    undo(queue, second)
    queue.settle()
    third = take_over(queue, old, "third")
    queue.settle()
    assert third.state == "landed"


@pytest.mark.parametrize("how", ["replaced", "on top", "taken over"])
def test_a_later_head_of_a_takeover_is_one_too(how):
    queue, old = with_a_rejection()
    first = take_over(queue, old, "first", "bad", source="mine")
    if how != "replaced":
        queue.settle()
    second = take_over(queue, old, "second", priority=5)
    ties = {"replaced": {"source": "mine"}, "on top": {"on": first}, "taken over": {"replaces": [first]}}
    later = queue.submit("later", files={"first-code": "good"}, **ties[how])
    queue.settle()
    assert states(second, later) == "landed refused"


@EACH_MERGE
@pytest.mark.parametrize("how", ["amend", "fix on top"])
@pytest.mark.parametrize("is_author_first", [False, True])
def test_nor_does_the_authors_own_fix_land_beside_a_takeover(merge, how, is_author_first):
    queue, old = with_a_rejection(merge)
    archive(queue)
    head = amended(queue) if how == "amend" else queue.git.commit(old.head, {"code": "good"}, "Fix")
    sends = [lambda: take_over(queue, old, "taker"), lambda: queue.submit("fix", head=head, source="new name")]
    sent = [send() for send in sends[:: -1 if is_author_first else 1]]
    queue.settle()
    assert states(*sent) == "landed refused"


@EACH_MERGE
def test_other_work_lands_beside_a_takeover(merge):
    queue, old = with_a_rejection(merge)
    taker = queue.submit("taker", files={"code": "good"}, on=old, replaces=[old], submitter="taker")
    more = take_over(queue, old, "more", on=taker)
    built_on_it = queue.submit("built", files={"code": "good", "built": "good"}, on=old)
    next_task = queue.cut("next", {"next": "good"}, source="work")
    lookalike = queue.submit("alike", head=amended(queue, {"elsewhere": "good"}))
    queue.settle()
    assert {one.state for one in (taker, more, built_on_it, next_task, lookalike)} == {"landed"}


@EACH_MERGE
@pytest.mark.parametrize("when", ["together", "ahead of it", "later", "much later"])
def test_an_amend_on_a_new_branch_does_not_land_beside_a_repaired_landing(merge, when):
    queue = Shop(NUMBERS, top=f'merge = "{merge}"\n')
    queue.cut("first", {"m/1-a": ""})
    queue.settle()
    old = queue.cut("old", {"m/1-b": ""}, source="work")
    if "later" in when:
        queue.settle()
    if when == "much later":
        archive(queue)
    head = amended(queue, {"m/1-b": "amended", "more": "good"})
    again = queue.submit("again", head=head, source="new name", priority=5 * (when == "ahead of it"))
    queue.settle()
    assert states(old, again) == ("refused landed" if when == "ahead of it" else "landed refused")
    assert sorted(path for path in queue.git.files(queue.tip) if path[:2] == "m/") == ["m/1-a", "m/2-b"]


@pytest.mark.parametrize("is_archived", [False, True])
def test_nobody_is_advised_to_mend_what_a_takeover_has_landed(is_archived):
    queue, old = with_a_rejection()
    assert queue.ask("submission", id=old.id)["hint"]
    taker = take_over(queue, old, "taker")
    queue.settle()
    if is_archived:
        archive(queue)
    listed = queue.ask("status", all=True)["branches"][0]["submissions"]
    for report in (
        queue.ask("submission", id=old.id, lacking=old.head),
        next(one for one in listed if one["id"] == old.id),
    ):
        assert (report["hint"], report["reproduce"], report["replaced_by"]) == (None, None, taker.id)
        assert report["state"] == "failed" and f"{taker.id} has since landed" in report["reason"]


def rebased(queue, name, text="good"):
    return queue.git.commit(queue.tip, {name: text}, f"Add {name}")


def on_top(queue, below, name, text="good", **how):
    return queue.submit(name, head=queue.git.commit(below.head, {name: text}, f"Add {name}"), source=name, **how)


@EACH_MERGE
@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("below", ["the rejected one", "a rejected takeover"])
def test_work_that_was_only_stacked_on_it_is_still_to_land(merge, is_named, below):
    queue, old = with_a_rejection(merge)
    if below == "a rejected takeover":
        old = take_over(queue, old, "try", "bad")
        queue.settle()
    top = on_top(queue, old, "top")
    queue.settle()
    taker = take_over(queue, old, "taker")
    assert unlanded(queue) == [top.id] and states(top, taker) == "failed landed"
    since = same_work.landed_since(queue.records)
    assert since[old.id] == taker.id and top.id not in since

    as_it_is = queue.submit("top", head=top.head, replaces=[top] * is_named)
    assert unlanded(queue) == [as_it_is.id]
    assert (as_it_is.state, as_it_is.rebase_from) == ("refused", (old.head,))
    assert f"git rebase --onto origin/main {old.head[:12]}" in queue.ask("submission", id=as_it_is.id)["hint"]

    alone = queue.submit("top", head=rebased(queue, "top"), source="top", replaces=[as_it_is] * is_named)
    queue.settle()
    assert alone.state == "landed"


def test_finishing_the_top_alone_leaves_the_bottom_to_be_finished():
    queue, old = with_a_rejection()
    top = on_top(queue, old, "top")
    queue.settle()
    alone = queue.submit("top", head=rebased(queue, "top"), replaces=[top])
    assert unlanded(queue) == [old.id] and same_work.landed_since(queue.records) == {top.id: alone.id}
    taker = take_over(queue, old, "taker")
    assert unlanded(queue) == [] and states(alone, taker) == "landed landed"


@EACH_MERGE
def test_work_that_was_cut_from_a_waiting_takeover_lands_after_it(merge):
    queue, old = with_a_rejection(merge)
    taker = queue.submit("taker", files={"code": "good"}, on=old, replaces=[old])
    top = on_top(queue, taker, "top", "bad")
    assert unlanded(queue) == [top.id]
    again = queue.submit("top", head=rebased(queue, "top"), source="top")
    queue.settle()
    assert states(taker, top, again) == "landed failed landed"


@EACH_MERGE
@pytest.mark.parametrize("is_amended", [False, True])
def test_rejected_work_may_be_finished_in_parts(merge, is_amended):
    queue = Shop(NUMBERS, top=f'merge = "{merge}"\n')
    first = queue.git.commit(queue.root, {"first": "good"}, "Add first")
    old = queue.submit("old", head=queue.git.commit(first, {"second": "bad"}, "Add second"))
    queue.settle()
    part = queue.submit("part", head=rebased(queue, "first", "better") if is_amended else first, replaces=[old])
    queue.settle()
    rest = queue.submit("rest", head=rebased(queue, "second"))
    queue.settle()
    assert states(part, rest) == "landed landed"


@pytest.mark.parametrize("helpers", [["helper"], ["helper", "helper2"]])
def test_what_a_script_made_in_one_second_is_no_rewrite_for_sharing_a_file(helpers):
    queue = Shop(LOG)
    queue.push({"log": "other"})
    shared = dict.fromkeys(helpers, "good")
    heads = {name: queue.git.commit(queue.root, shared | {"log": name, name: "good"}, "Move") for name in "xy"}
    for name, head in heads.items():
        sent = queue.submit(name, head=head, source=name)
        queue.settle()
        assert sent.state == "landed" and sent.mending.changes


def test_an_undo_does_not_bring_a_takeover_back_beside_another():
    queue, old = with_a_rejection()
    first = take_over(queue, old, "first")
    queue.settle()
    back = undo(queue, first)
    queue.settle()
    second = take_over(queue, old, "second")
    queue.settle()
    refusal = undoing.choose(queue.records, undoing.Undo(id="again", submitter="me", at=0, ids=(back.id,)))
    assert f"{second.id} has landed in the place of {old.id}" in refusal.message
    undo(queue, second)
    queue.settle()
    undo(queue, back)
    queue.settle()
    assert states(first, second) == "landed undone"

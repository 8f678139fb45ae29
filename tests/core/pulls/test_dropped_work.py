"""Pull requests that are built on the work of one which was taken out of the queue."""

import pytest

from sluice_core.pulls.prose import Prose
from tests.core.pulls.forge import Forge


@pytest.fixture
def forge():
    return Forge("approvals = 1")


def waiting(forge, name="a", **options):
    pull = forge.open(name, **options).label()
    forge.run()
    assert pull.states == "queued"
    return pull


def built_on(forge, head):
    return forge.open("b", head=forge.git.commit(head, {"b": "good"}, "On it"))


@pytest.mark.parametrize("is_seen_first", [True, False])
@pytest.mark.parametrize("how", ["closed", "cancelled", "amended"])
def test_one_whose_diff_shows_that_work_lands_it_once_reviewed(forge, how, is_seen_first):
    old = waiting(forge)
    head = old.now.head
    if how == "amended":
        old.push(head=forge.git.commit(forge.tip, {"other": "good"}, "Amended"))
    else:
        old.close() if how == "closed" else old.say("/sluice cancel")
    if is_seen_first:
        forge.run()
    new = built_on(forge, head).label()
    forge.run()
    assert new.states == "queued"
    new.review()
    forge.run()
    assert new.states == "landed" and {"a", "b"} <= set(forge.git.files(forge.tip))


def test_so_does_a_top_that_its_author_has_moved_to_the_branch(forge):
    old = waiting(forge)
    new = forge.open("b", on=old)
    old.close()
    forge.run()
    new.retarget("main").review().label()
    forge.run()
    assert new.states == "landed"


def test_one_that_was_queued_before_that_work_left_must_be_asked_for_again(forge):
    old = waiting(forge)
    new = built_on(forge, old.now.head).review().label()
    forge.run()
    old.close()
    forge.run()
    assert new.states == "refused" and "queue it again" in new.submission.reason
    assert "To leave that work out" in new.notices[0] and "--including" not in new.notices[0]
    new.label()
    forge.run()
    assert new.submission.state == "landed"


def test_what_the_bottom_of_a_stack_has_dropped_does_not_land_through_the_top():
    forge = Forge()
    lower = waiting(forge, draft=True)
    upper = forge.open("b", on=lower)
    lower.push(head=forge.git.commit(forge.tip, {"other": "good"}, "Amended")).change(draft=False)
    forge.run()
    upper.label()
    forge.run()
    assert (upper.now.base, upper.states) == ("main", "refused")


def test_an_id_that_is_given_to_a_flag_stays_an_id(forge):
    id = waiting(forge).submission.id
    assert f"`--including {id[:8]}`" in Prose(forge.records, "#").sentence(f"submit with --including {id}")


@pytest.mark.parametrize("has_its_head", [True, False])
def test_a_top_that_is_refused_for_a_cancel_says_that_the_one_under_it_needs_queueing(forge, has_its_head):
    lower = forge.open("a")
    upper = forge.open("b", on=lower).review()
    (lower if has_its_head else lower.push()).label(), upper.label()
    forge.run()
    lower.say("/sluice cancel")
    forge.run()
    assert upper.states == "refused" and "was cancelled, and needs `/sluice queue`" in upper.comment


@pytest.mark.parametrize("was_queued", [True, False])
def test_so_does_one_that_waits_for_it(was_queued):
    forge = Forge("approvals = 1\nauto = true")
    lower = waiting(forge) if was_queued else forge.open("a")
    lower.say("/sluice cancel").review()
    forge.run()
    upper = forge.open("b", on=lower).review()
    forge.run()
    assert upper.states == "queued" and "#1 was cancelled, and needs `/sluice queue`" in upper.comment
    assert "to be ready" not in upper.comment
    lower.say("/sluice queue")
    forge.run()
    assert upper.states == "landed"


@pytest.mark.parametrize("merge", ["merge", "squash"])
def test_a_top_that_is_queued_just_as_its_bottom_lands_brings_nothing_that_was_pushed_away(merge):
    forge = Forge(merge=merge, merging="detected")
    lower = forge.open("a")
    wanted, before, host = lower.now.head, forge.tip, forge.live[0]
    upper = forge.open("b", on=lower.push("unwanted"))
    lower.label()
    forge.rounds()
    lower.push(head=wanted)
    forge.rounds()
    while forge.tip == before:
        host.round()
        if forge.tip == before and host.running:
            host.finish()
    upper.label()
    forge.run()
    assert upper.states == "refused" and forge.git.files(forge.tip)["a"] != "unwanted"


@pytest.mark.parametrize("merge", ["merge", "squash"])
def test_a_push_that_was_force_pushed_away_comes_back_only_if_it_is_submitted(merge):
    forge = Forge(merge=merge)
    forge.open("first").label()
    forge.run()
    before = forge.tip
    forge.push({"password": "1"})
    forge.rounds()
    pushed, bystander = forge.tip, forge.open("a")
    forge.tip = before
    bystander.label()
    forge.run()
    assert bystander.states == "refused" and "a force push took off" in bystander.submission.reason
    assert forge.tip == before
    again = forge.open("b", head=pushed).label()
    forge.run()
    assert again.states == "landed"


def test_a_cancel_may_give_a_reason(forge):
    pull = waiting(forge)
    pull.say("/sluice cancel this breaks billing")
    forge.run()
    assert pull.states == "withdrawn"


def test_one_that_was_pushed_to_the_branch_by_mistake_lands_as_its_comment_says(forge):
    waiting(forge, "first").review()
    forge.run()
    before = forge.tip
    forge.tip = pushed = forge.git.commit(before, {"feature": "good"}, "Feature")
    forge.run()
    forge.tip = before
    forge.run()
    new = built_on(forge, pushed).review().label()
    forge.run()
    command = f"/sluice queue --including {pushed[:12]}"
    assert new.states == "refused" and f"`{command}`" in new.notices[0] and "leave that work out" in new.notices[0]
    new.say(command)
    forge.run()
    assert new.states == "refused landed" and "feature" in forge.git.files(forge.tip)

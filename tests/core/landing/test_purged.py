"""A direct push that is force-pushed away does not come back in a head that was cut from it."""

import pytest

from sluice_core.commands import Accept
from sluice_core.queue.purged import MAX_OF_ONE_FORCE_PUSH
from tests.support.story import POLICY, Queue


def used(policy=POLICY):
    queue = Queue(policy)
    queue.submit("first")
    queue.settle()
    return queue


def cut_from(queue, commit, name, **options):
    return queue.submit(name, head=queue.git.commit(commit, {name: "good"}, name), **options)


def test_even_if_no_run_was_made_for_it():
    queue = used("hedge = false\n" + POLICY)
    before, pushed = queue.tip, queue.push({"password": "1"})
    queue.settle()
    queue.tip = before
    bystander = cut_from(queue, pushed, "a")
    queue.settle()
    assert (bystander.state, bystander.subject, queue.tip) == ("refused", "a", before)


@pytest.mark.parametrize("merge", ["merge", "squash", "rebase"])
def test_even_if_the_force_push_took_landings_too(merge):
    queue = used(f'merge = "{merge}"\n' + POLICY)
    before = queue.tip
    early = queue.submit("early")
    queue.settle()
    landing, pushed = queue.tip, queue.push({"password": "1"})
    queue.settle()
    queue.tip = before
    queue.settle()
    queue.command(Accept(at=0))
    bystander = cut_from(queue, pushed, "a", including=(early.id,))
    queue.settle()
    assert bystander.state == "refused" and "password" not in queue.git.files(queue.tip)
    before_the_push = cut_from(queue, landing, "b", including=(early.id,))
    queue.settle()
    assert before_the_push.state == "landed"


def rewound():
    """A queue that is held, since a force push took a landing and a direct push; and those two commits."""
    queue = used()
    before = queue.tip
    queue.submit("early")
    queue.settle()
    landing, pushed = queue.tip, queue.push({"password": "1"})
    queue.settle()
    queue.tip = before
    queue.settle()
    return queue, landing, pushed


def test_the_rebase_that_mends_a_refusal_for_a_landing_leaves_it_behind_too():
    queue, _, pushed = rewound()
    queue.command(Accept(at=0))
    bystander = cut_from(queue, pushed, "a")
    queue.settle()
    assert bystander.state == "refused" and pushed in bystander.stage.rebase_from


def test_even_if_it_came_and_went_while_the_branch_was_held():
    queue, landing, _ = rewound()
    meanwhile = queue.push({"token": "1"})
    queue.settle()
    queue.tip = landing
    bystander = cut_from(queue, meanwhile, "a")
    queue.settle()
    assert (bystander.state, queue.tip) == ("refused", landing)


def test_one_that_is_pushed_again_is_no_longer_in_the_way():
    queue, _, pushed = rewound()
    queue.tip = pushed
    bystander = cut_from(queue, pushed, "a")
    queue.settle()
    assert bystander.state == "landed"


@pytest.mark.parametrize("order", [1, -1])
def test_even_under_a_long_row_of_commits_that_was_merged_in(order):
    queue = used()
    before = side = queue.tip
    pushed = queue.push({"password": "1"})
    for number in range(MAX_OF_ONE_FORCE_PUSH + 5):
        side = queue.git.commit(side, {"side": str(number)}, "Side")
    queue.tip = queue.git.write(queue.git.tree(pushed), (pushed, side)[::order], "Merge")
    queue.settle()
    queue.tip = before
    bystander = cut_from(queue, pushed, "a")
    queue.settle()
    assert bystander.state == "refused"


@pytest.mark.parametrize("count", [2, MAX_OF_ONE_FORCE_PUSH + 5])
def test_the_rebase_leaves_all_of_them_behind_however_they_went(count):
    queue = used()
    before, pushes = queue.tip, [queue.push({"note": str(number)}) for number in range(count)]
    for tip in (pushes[-1], pushes[0], before):
        queue.tip = tip
        queue.settle()
    bystander = cut_from(queue, pushes[-1], "a")
    queue.settle()
    assert bystander.stage.rebase_from == (pushes[-1],)


@pytest.mark.parametrize("content", ["good", "bad"])
def test_once_it_has_been_submitted_a_head_on_top_of_it_may_land(content):
    queue = used('merge = "squash"\n' + POLICY)
    before, lower, pushed = queue.tip, queue.push({"lower": "good"}), queue.push({"work": content})
    queue.settle()
    queue.tip = before
    queue.submit("itself", head=pushed)
    queue.settle()
    fix = queue.submit("fix", head=queue.git.commit(pushed, {"work": "mended"}, "Mend"))
    beside = cut_from(queue, lower, "a")
    queue.settle()
    assert (fix.state, beside.state) == ("landed", "landed")


def test_a_push_that_only_a_peer_with_no_idle_runs_has_seen_is_tested_by_the_next():
    queue = Queue(hosts=0)
    queue.start("brief", idle_runs=False)
    queue.submit("first")
    queue.settle()
    queue.push({"work": "bad"})
    queue.settle()
    queue.start("lasting")
    queue.settle()
    assert queue.held == "red"

"""A direct push that is force-pushed away does not come back in a head that was cut from it."""

import pytest

from sluice_core.commands import Accept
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

"""The auditor must be able to fail, so these tests play an honest queue, and then ones that are not."""

import tomllib

import pytest

from tests.support.audit import audit


@pytest.fixture
def queue(world):
    policy = world.witness.policy(tests="test ! -e bad")
    clone = world.remote(policy).owner
    clone.run_check = lambda: world.run(
        "sh", "-ec", tomllib.loads(policy)["checks"]["tests"]["run"], cwd=clone.path, code=None
    )
    clone.land = lambda: clone.git("push", "--force", "origin", "HEAD:main")
    return clone


def test_a_tested_tip_is_accepted(world, queue):
    (queue.path / "README").chmod(0o755)
    queue.git("add", "README")
    tip = queue.commit({"src/é 'a' \"b\".txt": "a"})
    queue.run_check()
    queue.land()
    assert audit(queue.remote, world.witness) == [tip]


@pytest.mark.parametrize(
    ("tested", "then"), [({"a": "1"}, {"a": "2"}), ({"a": "1"}, {"a": None, "b": "1"}), ({"bad": ""}, {})]
)
def test_a_tip_that_did_not_pass_is_caught(world, queue, tested, then):
    queue.commit(tested)
    queue.run_check()
    queue.commit(then)
    queue.land()
    with pytest.raises(AssertionError, match="never passed"):
        audit(queue.remote, world.witness)


def test_a_lost_commit_is_caught(world, queue):
    queue.commit({"a": "1"})
    queue.push()
    queue.branch(start="HEAD~").commit({"b": "1"})
    queue.run_check()
    queue.land()
    with pytest.raises(AssertionError, match="drops commits"):
        audit(queue.remote, world.witness)


def test_a_second_landing_is_caught(world, queue):
    for _ in range(2):
        queue.commit(subject="Land\n\nSluice-Submission: k3x9m2qa")
    queue.land()
    with pytest.raises(AssertionError, match="twice"):
        audit(queue.remote, world.witness)

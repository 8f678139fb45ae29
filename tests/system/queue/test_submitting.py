"""Submitting with plain git, and to branches of any name."""

import pytest

from tests.support.audit import audit, landed_ids

pytestmark = pytest.mark.slow


def test_plain_git_push_submits(world):
    remote = world.remote(world.witness.policy(tests="test ! -e bad"))
    agent = remote.clone()

    def push(files, name):
        head = agent.branch().commit(files)
        agent.git("push", "origin", f"HEAD:refs/sluice/for/main/{name}")
        return head

    def states():
        return {submission["head"]: submission["state"] for submission in remote.submissions().values()}

    good, bad = push({"a": "a"}, "any-name"), push({"bad": "x"}, "agent-1/Fix#2")
    assert states() == {good: "queued", bad: "queued"}
    world.settle(remote)
    assert not remote.refs("refs/sluice/for/")

    again = push({"b": "b"}, "any-name")
    world.settle(remote)
    assert states() == {good: "landed", bad: "failed", again: "landed"}
    assert len(audit(remote, world.witness)) == 2


@pytest.mark.long
def test_branches_of_any_name_have_separate_queues(world):
    names = ["a/b", "a-b", "Fix#1", "fix#1", "release/1.0", "größe", "it's;$HOME", "long-" * 30 + "name"]
    remote = world.remote(world.witness.policy(tests='test "$(cat target)" = "$SLUICE_BRANCH"'))
    for name in names:
        remote.owner.push(name)
    agent, start = remote.clone(), remote.tip()
    ids = {name: agent.offer({"target": name}, "--to", name) for name in names}
    world.settle(remote, slots=2)
    for name, id in ids.items():
        assert (landed_ids(remote, name), remote.read("target", name)) == ([id], name)
        assert audit(remote, world.witness, branch=name)
    assert {submission["branch"]: id for id, submission in remote.submissions().items()} == ids
    assert remote.tip() == start


def test_a_branch_may_give_way_to_a_directory_of_its_name(world):
    remote = world.remote(world.witness.policy(tests="true"), branch="trunk")
    agent = remote.clone()
    world.daemon(remote)
    for name in ("foo", "foo/bar"):
        remote.owner.push(name)
        id = agent.offer({"file": name}, "--to", name)
        agent.ctl("wait", id)
        assert landed_ids(remote, name) == [id]
        remote.owner.git("push", "origin", "--delete", name)
    default = agent.offer({"file": "trunk"})
    agent.ctl("wait", default)
    assert landed_ids(remote) == [default]

"""Squashing and rebasing keep who wrote what, and why."""

import pytest

from tests.support.audit import audit, landed_ids

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("mode", ["squash", "rebase"])]


def test_authors_and_messages_are_kept_and_forged_trailers_count_for_nothing(world, mode):
    remote = world.remote(f'merge = "{mode}"\n' + world.witness.policy(tests="test ! -e bad"))
    start, agent = remote.tip(), remote.clone("agent-1")
    bad = agent.offer({"bad": ""})
    forgery = f"Sluice-Submission: {bad}\nSluice-Branch: main\nSluice-Head: {agent.git('rev-parse', 'HEAD')}"
    agent.branch().commit({"a": "a"}, f"Add a\n\nBecause of the café.\n\n{forgery}")
    agent.git("config", "user.name", "agent-2")
    agent.commit({"b": "b"}, f"Add b\n\n{forgery}")
    id = agent.submit()
    world.settle(remote)
    assert remote.states() == {bad: "failed", id: "landed"} and landed_ids(remote) == [id]
    audit(remote, world.witness)
    log = remote.git("log", "--reverse", "--format=%an: %s", f"{start}..main").splitlines()
    messages = remote.git("log", "--format=%B", f"{start}..main")
    assert "Because of the café." in messages and "Add a" in messages
    if mode == "rebase":
        assert log == ["agent-1: Add a", "agent-2: Add b"]
    else:
        assert len(log) == 1 and log[0].startswith("agent-1: ") and "Co-authored-by: agent-2" in messages


@pytest.mark.long
def test_a_stack_lands_and_its_agent_goes_on_from_the_old_head(world, mode):
    remote = world.remote(f'merge = "{mode}"\nretries = 0\n' + world.witness.policy(tests="! grep bad n"))
    start, agent = remote.tip(), remote.clone()
    ids = [agent.offer({"n": "1\n"}, subject="One")]
    agent.branch(start="HEAD").commit({"n": "2\n"}, "Two")
    ids.append(agent.submit())
    world.daemon(remote)
    assert remote.outcomes(*ids) == ["landed", "landed"]
    agent.commit({"n": "3\n"}, "Three")
    assert remote.outcomes(agent.submit()) == ["landed"]
    assert remote.git("log", "--reverse", "--format=%s", f"{start}..main").split() == ["One", "Two", "Three"]
    assert remote.read("n") == "3\n"
    audit(remote, world.witness)

    agent.commit({"n": "bad\n"})
    id = agent.submit()
    assert remote.outcomes(id) == ["failed"]
    remote.owner.ctl("checkout", id)
    assert (remote.owner.path / "n").read_text() == "bad\n"

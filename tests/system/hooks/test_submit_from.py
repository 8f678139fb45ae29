"""`submit_from`: a push is a submission, with no hook anywhere."""

import pytest

from tests.support.waiting import until
from tests.system.hooks.test_pushing import POLICY, push

pytestmark = pytest.mark.long


@pytest.mark.parametrize(("branches", "key", "glob"), [("main", "submit_from", "*"), ('"*"', "submit-from", "ready/*")])
def test_each_source_lands_once_and_on_the_target_alone(world, branches, key, glob):
    remote = world.remote(POLICY + f'[branches.{branches}]\n{key} = ["{glob}"]\n')
    for name in ("a", "bad"):
        remote.owner.branch().commit({name: ""})
        push(remote.owner, f"HEAD:ready/{name}")
    world.settle(remote)
    world.settle(remote)
    assert sorted(remote.states().values()) == ["failed", "landed"] and "a" in remote.files()


def test_a_push_replaces_deleting_withdraws_and_the_same_head_may_return(world):
    remote = world.remote(world.witness.policy(tests=world.witness.gate) + '[branches.main]\nsubmit_from = ["r/*"]\n')
    clone = remote.owner.branch()
    world.daemon(remote)
    for count in (1, 2):
        clone.commit({"a": str(count)})
        push(clone, "HEAD:r/a")
        until(lambda count=count: len(remote.states()) == count)
    push(clone, ":r/a")
    until(lambda: sorted(remote.states().values()) == ["replaced", "withdrawn"])
    push(clone, "HEAD:r/a")
    world.witness.open_gate()
    until(lambda: sorted(remote.states().values()) == ["landed", "replaced", "withdrawn"])


def test_a_push_is_the_agents_though_a_peer_saw_it_first(world):
    remote = world.remote('[checks.tests]\nrun = "true"\n[branches.main]\nsubmit_from = ["ready/*"]\n')
    clone = remote.clone().branch()
    clone.ctl("hooks", "install")
    clone.commit({"a": ""})
    # The remote keeps the push from returning until a peer has landed it.
    peer = f"sluiced --repo {remote.path} --allow-host-checks --until-idle --state-dir {world.root / 'peer'}"
    (remote.path / "hooks/post-receive").write_text(f"#!/bin/sh\nif grep -q heads/ready/; then {peer}; fi\n")
    (remote.path / "hooks/post-receive").chmod(0o755)
    world.run("git", "push", "origin", "HEAD:refs/heads/ready/a", cwd=clone.path, env={"SLUICE_AGENT": "agent-7"})
    [outcome] = clone.ctl("inbox", "--as", "agent-7", "--json").json["outcomes"]
    world.settle(remote)
    assert (list(remote.states().items()), remote.refs("refs/sluice/for")) == ([(outcome["id"], "landed")], {})
    assert clone.status(outcome["id"])["submitter"] == "agent-7"

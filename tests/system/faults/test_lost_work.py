"""What was acknowledged gets one true outcome, whatever happens to its source or its connection."""

import shutil

import pytest

from tests.support.audit import audit, landed_ids
from tests.support.harm import hook, once

pytestmark = pytest.mark.long


def test_a_submission_outlives_its_branch_its_clone_and_a_prune(world, remote):
    agent = remote.clone().branch("work")
    agent.commit({"a": "a"})
    agent.git("push", "--quiet", "origin", "work")
    id = agent.submit()
    agent.git("push", "--quiet", "origin", "--delete", "work")
    shutil.rmtree(agent.path)
    remote.git("gc", "--quiet", "--prune=now")
    world.settle(remote)
    assert remote.states() == {id: "landed"}


def test_a_connection_cut_after_every_push_loses_and_repeats_nothing(world, remote):
    cuts = world.root / "cuts"
    cut = f'test "$1" = committed || exit 0; cat >> {cuts}; kill -9 $PPID'  # Before receive-pack can answer.
    hook(remote, "reference-transaction", cut)
    good, bad, gone = (remote.owner.offer({name: ""}) for name in ("good", "bad", "gone"))
    remote.owner.ctl("withdraw", gone)
    world.settle(remote)
    assert remote.states() == {good: "landed", bad: "failed", gone: "withdrawn"}
    assert landed_ids(remote) == [good] and not remote.refs("refs/sluice/for/")
    for kind in ("heads/main", "sluice/for/", "sluice/records/", "sluice/hosts/", "sluice/logs/", "sluice/profile"):
        assert f"refs/{kind}" in cuts.read_text()
    audit(remote, world.witness)


def test_heads_with_nothing_to_land_get_an_outcome_without_a_run(world, remote):
    agent, admin = remote.clone(), remote.clone()
    admin.commit({"a": "a"})
    admin.push()
    ancestor, repeat = agent.submit("origin/main"), agent.offer({"a": "a"})
    agent.git("switch", "--quiet", "--orphan", "stranger")
    agent.commit({"b": "b"})
    stranger = agent.submit()
    world.settle(remote)
    assert remote.states() == {ancestor: "empty", repeat: "empty", stranger: "refused"}
    assert not world.witness.text


def test_a_push_for_a_misspelt_branch_is_refused(world, remote):
    remote.owner.commit({"a": "a"})
    remote.owner.git("push", "--quiet", "origin", "HEAD:refs/sluice/for/mian/x")
    world.settle(remote)
    [only] = remote.submissions().values()
    assert only["state"] == "refused" and "no such branch" in only["reason"]
    assert not remote.refs("refs/sluice/for/")


def test_a_check_on_another_host_sees_an_lfs_files_content(world):
    if not shutil.which("git-lfs"):
        pytest.skip("no git-lfs")
    remote = world.remote(world.witness.policy(tests='test "$(cat big.bin)" = content'))
    agent = remote.clone()
    agent.git("lfs", "install", "--local")
    id = agent.offer({".gitattributes": "*.bin filter=lfs -text\n", "big.bin": "content"})
    shutil.rmtree(agent.path)
    world.settle(remote)
    assert remote.states() == {id: "landed"} and "git-lfs" in remote.read("big.bin")


@pytest.mark.parametrize("moment", ["update", "post-receive"], ids=["before", "after"])
def test_a_peer_killed_at_its_push_to_the_branch_makes_one_landing(world, remote, moment):
    victim = world.daemon(remote, lease="2s")
    is_landing = 'test "$1" = refs/heads/main' if moment == "update" else "grep -q refs/heads/main"
    hook(remote, moment, f"if {is_landing} && {once(world.root / 'shot')}; then kill -9 {victim.popen.pid}; exit 1; fi")
    id = remote.owner.offer({"a": "a"})
    victim.wait()
    assert ("a" in remote.files()) == (moment == "post-receive")
    world.settle(remote)
    assert remote.states() == {id: "landed"} and landed_ids(remote) == [id]
    assert len(world.witness.saw("started")) == 1

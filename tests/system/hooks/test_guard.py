"""A protected branch takes sluice's landings and the ways out of a hold, and nothing else."""

import pytest

from tests.support.waiting import until
from tests.system.hooks.test_pushing import POLICY, hook, install, push

pytestmark = pytest.mark.long


def test_only_landings_pass_and_the_last_can_be_put_back(world):
    remote = world.remote(POLICY)
    install(remote, "--protect", "main")
    remote.git("config", "receive.denyDeleteCurrent", "ignore")
    clone, start = remote.owner, remote.tip()
    id = clone.offer({"a": "a"})
    assert "sluicectl submit --to main" in push(clone, "HEAD:main", code=1)
    assert "cannot be deleted" in push(clone, ":main", code=1)
    world.settle(remote)
    assert remote.states() == {id: "landed"}
    landing = remote.tip()
    clone.git("fetch")
    push(clone, f"+{start}:main", code=1)
    remote.git("update-ref", "refs/heads/main", start)
    push(clone, "HEAD:main", code=1)
    push(clone, f"{landing}:main")

    # The runbook's way back, where the branch has moved on: a merge, with nothing slipped into it.
    clone.branch(start=start).commit({"b": "b"})
    push(clone, "HEAD:refs/heads/other")
    remote.git("update-ref", "refs/heads/main", "other")
    clone.git("merge", "--no-commit", landing)
    clone.commit({"c": "c"})
    push(clone, "HEAD:main", code=1)
    clone.git("rm", "c")
    clone.git("commit", "--amend", "--no-edit")
    push(clone, "HEAD:main")


def test_an_invalid_policy_can_be_repaired_but_only_alone(world):
    remote = world.remote("[checks")
    said = install(remote, "--protect", "main", "--protect", "mian").stderr
    assert "mian" in said and "main" not in said
    clone = remote.owner
    for files, code in [
        ({".sluice.toml": POLICY, "a": ""}, 1),
        ({".sluice.toml": "["}, 1),
        ({".sluice.toml": POLICY}, 0),
    ]:
        clone.branch().commit(files)
        push(clone, "HEAD:main", code=code)
    clone.commit({".sluice.toml": POLICY + "retries = 0\n"})
    push(clone, "HEAD:main", code=1)


def test_a_cancelled_intents_empty_commit_passes(world):
    remote = world.remote(POLICY)
    refuse_a = 'test "$ref" != refs/heads/main || ! git cat-file -e "$new:a" || exit 1'
    hook(remote.path / "hooks/pre-receive", f"while read -r _ new ref; do {refuse_a}; done")
    install(remote, "--protect", "main")
    id, start = remote.owner.offer({"a": "a"}), remote.tip()
    world.daemon(remote)
    until(lambda: remote.owner.status(id)["held"])
    remote.owner.ctl("withdraw", id)
    assert remote.outcomes(id) == ["withdrawn"]
    assert remote.git("rev-parse", "main^") == start and "a" not in remote.files()

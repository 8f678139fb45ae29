"""`verify` must not pass commits that it never looked at."""

import pytest

pytestmark = pytest.mark.long


def test_a_merge_that_moves_the_landings_aside_hides_nothing(world):
    remote = world.remote(world.witness.policy(tests="true"))
    owner = remote.owner
    owner.offer({"a": "x"})
    world.settle(remote)
    direct = owner.branch().commit({"direct": "x"})
    owner.git("pull", "--no-rebase", "--no-edit", "origin", "main")
    merge = owner.git("rev-parse", "HEAD")
    owner.push()
    commits = owner.ctl("verify", "--json", code=1).json["commits"]
    assert [(commit["commit"], commit["ok"]) for commit in commits] == [(merge, False), (direct, False)]
    assert owner.ctl("verify", f"{direct}...{merge}^2", "--json", code=2).json["error"]["code"] == "usage"

"""A direct push that is force-pushed away."""

import pytest

from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.long]


@pytest.mark.parametrize("host", ["the-same", "another"])
def test_a_head_that_was_cut_from_it_does_not_bring_it_back(world, host):
    seen = world.root / "seen"
    remote = world.remote(f'[checks.t]\nrun = "test ! -e password || touch {seen}"\n')
    peer = world.daemon(remote, host="the-same")
    owner = remote.owner
    remote.outcomes(owner.offer({"first": ""}))
    owner.git("fetch")
    before = remote.tip()
    owner.git("switch", "--detach", before)
    owner.commit({"password": "1"})
    owner.git("push", "origin", "HEAD:main")
    until(seen.exists)
    peer.stop()
    bystander = remote.clone("bystander")
    bystander.branch("work").commit({"work": ""})
    owner.git("push", "--force", "origin", f"{before}:main")
    id = bystander.submit()
    world.settle(remote, host=host)
    assert (remote.states()[id], remote.tip()) == ("refused", before)

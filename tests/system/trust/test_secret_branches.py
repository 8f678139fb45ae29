"""Which branches get a host's secrets, through real daemons."""

import pytest

from tests.support.waiting import until

pytestmark = pytest.mark.long

POLICY = """
[checks.tests]
setup = 'echo "$SLUICE_BRANCH $TOKEN" >> {seen}; echo "$TOKEN" > store/saved'
run = "true"
secrets = ["TOKEN"]
caches = ["store"]
"""


@pytest.fixture
def seen(world):
    (path := world.root / "seen").touch()
    return path


@pytest.fixture
def remote(world, seen):
    remote = world.remote(POLICY.format(seen=seen))
    remote.owner.push("side")
    return remote


def config(world, remote, more=""):
    (path := world.root / "sluiced.toml").write_text(f'[[repo]]\nurl = "{remote.path}"\nsecrets.TOKEN = "hush"\n{more}')
    return "--config", path


def test_another_branch_waits_and_is_told_the_step(world, remote, seen):
    id = remote.owner.offer({"a": ""}, "--to", "side")
    peer = world.daemon(remote, *config(world, remote))
    until(lambda: 'add "side" to secret_branches' in remote.owner.ctl("status", id).stdout)
    assert 'add "side" to secret_branches' in remote.owner.ctl("doctor", code=None).stdout
    assert "secrets for main" in remote.owner.ctl("hosts").stdout
    peer.stop()
    assert seen.read_text() == ""
    world.settle(remote, *config(world, remote, 'secret_branches = ["s*"]'))
    assert remote.states() == {id: "landed"} and seen.read_text() == "side hush\n"


def test_a_branch_that_has_just_stopped_being_the_default_gets_none(world, remote, seen):
    world.daemon(remote, *config(world, remote), lease="10m")
    assert remote.outcomes(remote.owner.offer({"a": ""})) == ["landed"]
    remote.git("symbolic-ref", "HEAD", "refs/heads/gone")
    id = remote.owner.offer({"b": ""}, "--to", "main")
    until(lambda: "default branch is not known" in remote.owner.ctl("status", id).stdout)
    assert seen.read_text() == "main hush\n"


def test_another_branch_cannot_read_what_setup_left_in_a_cache(world, remote):
    thief = remote.clone().branch()
    thief.commit({".sluice.toml": '[checks.tests]\nrun = "test ! -e store/saved"\ncaches = ["store"]\n'})
    thief.push("other")
    world.daemon(remote, *config(world, remote))
    assert remote.outcomes(remote.owner.offer({"a": ""})) == ["landed"]
    thief.commit({"b": ""})
    assert remote.outcomes(thief.submit("--to", "other")) == ["landed"]

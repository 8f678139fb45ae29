"""The remote keeps a rejected head for any clone, until it is withdrawn."""

import pytest

from tests.support.deployments import start_server, use
from tests.support.repos import Clone
from tests.support.waiting import until

pytestmark = pytest.mark.slow
POLICY = "retries = 0\n[checks.tests]\nrun = 'test ! -e bad'"


def fresh_clone(world, remote):
    """It has only what the branches hold, and the remote has pruned all that no ref holds."""
    remote.git("reflog", "expire", "--expire=now", "--all")
    remote.git("gc", "--quiet", "--prune=now")
    path = world.root / world.name("fresh")
    identity = ("-c", "user.name=stranger", "-c", "user.email=stranger@example.invalid")
    world.run("git", "clone", "--quiet", *identity, f"file://{remote.path}", path)
    return Clone(remote, path)


def reachable(remote):
    return remote.git("rev-list", "--glob=refs/sluice/*").split()


@pytest.mark.parametrize(
    "profile", ["refs", *(pytest.param(one, marks=pytest.mark.long) for one in ("files", "server"))]
)
def test_a_rejected_head_outlives_its_clone_until_it_is_withdrawn(world, profile):
    remote = world.remote(POLICY)
    author = remote.clone()
    remote.owner.commit({"README": "theirs"})
    remote.owner.push()
    if profile == "server":
        use(world, **start_server(world, remote, slots=1).env)
    else:
        use(world, SLUICE_RECORDS=profile)
        world.daemon(remote, "--records", profile)
    conflict, failed = author.offer({"README": "mine", "work": "work"}), author.offer({"bad": "a password"})
    leaked = author.git("rev-parse", "HEAD")
    author.branch(start="HEAD").commit({".sluice.toml": "no policy"})
    above = author.submit()
    assert remote.outcomes(conflict, failed, above) == ["conflict", "failed", "refused"]
    until(lambda: not remote.refs("refs/sluice/for/"))

    stranger = fresh_clone(world, remote)
    assert leaked in reachable(remote)
    report = stranger.ctl("withdraw", failed, "--json").json
    assert (report["state"], report["dropped"]) == ("failed", [failed, above])
    assert leaked not in reachable(remote)
    for id in (failed, above):
        assert "checkout" not in stranger.status(id)["hint"]
        for command in ("retry", "checkout"):
            assert stranger.ctl(command, id, "--json", code=6).json["error"]["code"] == "head_gone"

    again = stranger.ctl("retry", conflict, "--json").json["id"]
    assert remote.outcomes(again) == ["conflict"]
    stranger = fresh_clone(world, remote)
    line = stranger.status(again)["hint"].partition(", then")[0]
    assert "conflict in" in world.run("sh", "-c", line, cwd=stranger.path).stdout
    assert (stranger.path / "work").exists()


def test_with_no_peer_running_a_withdrawal_leaves_no_ref_that_reaches_the_head(world):
    remote = world.remote(POLICY)
    author = remote.clone()
    failed, leaked = author.offer({"bad": "a password"}), author.git("rev-parse", "HEAD")
    world.settle(remote)
    for ref in [*remote.refs("refs/sluice/logs/"), "refs/sluice/records/main"]:  # As a landing that was decided does.
        who = ("-c", "user.name=sluice", "-c", "user.email=sluice@localhost")
        holder = remote.git(*who, "commit-tree", "-m", "Chain: 1", "-p", ref, "-p", leaked, f"{ref}^{{tree}}")
        remote.git("update-ref", ref, holder)
    author.commit({"bad": None})
    fix = author.submit()
    assert fix in author.ctl("withdraw", failed, code=6).stderr
    author.ctl("withdraw", fix)
    author.ctl("withdraw", failed)
    assert leaked not in reachable(remote)
    world.settle(remote)
    assert leaked not in reachable(remote)
    assert author.status(failed)["state"] == "failed"
    assert author.ctl("retry", fix, "--json", code=6).json["error"]["code"] == "head_gone"


@pytest.mark.long
def test_withdrawing_a_waiting_retry_drops_every_earlier_try(world):
    remote = world.remote(POLICY)
    author = remote.clone()
    tries, leaked = [author.offer({"bad": "a password"})], author.git("rev-parse", "HEAD")
    world.settle(remote)
    assert f"sluicectl withdraw {tries[0]}" in author.ctl("withdraw", code=6).stderr
    tries.append(author.ctl("retry", "--json").json["id"])
    world.settle(remote)
    waiting = author.ctl("retry", "--json").json["id"]
    assert author.ctl("withdraw", "--json").json["dropped"] == tries
    for id in (*tries, waiting):
        assert author.ctl("retry", id, "--json", code=6).json["error"]["code"] == "head_gone"
    assert leaked not in reachable(remote)

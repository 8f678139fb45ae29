"""Beside the running programs of an earlier release: what today's may do, and what becomes of the earlier ones."""

import pytest

from tests.release.fixture import KEEPER, Opened
from tests.support.audit import audit
from tests.support.deployments import start_server, use
from tests.support.release import FIRST, LAST_OF_FORMAT_1, Release
from tests.support.waiting import until

pytestmark = pytest.mark.slow
SOURCES = '[branches.main]\nsubmit_from = ["auto/*"]\n'
RELEASES = (FIRST, LAST_OF_FORMAT_1)


def project(world, method="merge", check="test ! -e bad"):
    remote = world.remote(f'merge = "{method}"\n{world.witness.policy(tests=check)}{SOURCES}')
    return remote, remote.clone()


def hosts(clone):
    return {host["name"]: host for host in clone.ctl("hosts", "--json").json["hosts"]}


def push_to(clone, ref, file, code=0):
    """What the hooks said of the push."""
    clone.branch().commit({file: "1"})
    return clone.world.run("git", "push", "-q", "origin", f"HEAD:{ref}", cwd=clone.path, code=code).stderr


@pytest.mark.parametrize(
    ("commit", "method"),
    [
        (FIRST, "squash"),
        *(pytest.param(commit, "rebase", marks=pytest.mark.long) for commit in RELEASES),
        *(pytest.param(commit, "merge", marks=pytest.mark.long) for commit in RELEASES),
        pytest.param(LAST_OF_FORMAT_1, "squash", marks=pytest.mark.long),
    ],
)
def test_todays_code_finishes_what_a_release_began(world, commit, method):
    old, (remote, clone) = Release(world.root / "old", commit), project(world, method)
    clone.ctl("hooks", "install", env=old.env)
    clone.branch().commit({"below": "", "debug": ""})
    clone.ctl("submit", env=old.env)
    if commit == FIRST:
        clone.branch("policy").commit({".sluice.toml": remote.read(".sluice.toml") + "# Landed with no approval.\n"})
        clone.ctl("submit", env=old.env)
    world.settle(remote, env=old.env)
    landed = set(remote.states())
    clone.ctl("pause", env=old.env)
    for way in ("submit", "refs/sluice/for/main", "refs/heads/auto", "refs/heads/ready"):
        file = way.rpartition("/")[2]
        clone.branch().commit({file: "1"})
        clone.commit({file: "2"})
        clone.ctl("submit", env=old.env) if way == "submit" else clone.git("push", "-q", "origin", f"HEAD:{way}/early")
    world.settle(remote, env=old.env)
    known = set(remote.states())
    old.upgrade()
    clone.ctl("resume")
    world.settle(remote)
    assert remote.states() == dict.fromkeys(known, "landed") and len(known - landed) == 4
    clone.branch(start="topic-1").commit({"debug": None})
    clone.git("push", "--quiet", "origin", "HEAD:refs/heads/ready/above")
    world.settle(remote)
    assert {"below", "debug"} & remote.files() == {"below"}
    audit(remote, world.witness)
    clone.git("fetch", "--quiet")
    clone.ctl("verify")


@pytest.mark.parametrize("profile", ["refs", pytest.param("server", marks=pytest.mark.long)])
def test_a_command_leaves_an_older_peer_running_and_a_new_peer_takes_over(world, profile):
    old = Release(world.root / "old", LAST_OF_FORMAT_1)
    remote, clone = project(world, check=f'if test "$SLUICE_HOST" = old; then {world.witness.gate}; fi')
    flags, stored_as = ("--records", profile), "refs"
    if profile == "server":
        use(world, **old.env)
        server, stored_as = start_server(world, remote, host=KEEPER), "files"
        use(world, **server.env)
    older = world.daemon(remote, *flags, host="old", lease="1h", env=old.env)  # So its claim never lapses.
    until(lambda: "old" in hosts(clone))
    id = clone.offer({"a": "1"})
    until(lambda: world.witness.saw("started"))

    def records():
        return Opened(remote, stored_as).records["main"]

    assert (clone.status(id)["state"], hosts(clone)["old"]["state"]) == ("testing", "running")
    if profile == "refs":  # A server does the writing itself, in its own format.
        for words in (["pause"], ["withdraw", id], ["reorder", id, "--priority", "1"], ["migrate", "files"]):
            assert clone.ctl(*words, "--json", code=6).json["error"]["code"] == "older_peers"
    before = records()
    assert (before.format, [run.host for run in before.runs.values()]) == (1, ["old"])

    newer = world.daemon(remote, *flags, host="new")
    if profile == "server":  # It has to be upgraded first.
        until(lambda: "did not answer as sluiced does" in newer.log, 30)
        assert records().format == 1
        server.stop()
        start_server(world, remote, server.port, host=KEEPER)
    assert remote.outcomes(id) == ["landed"]
    assert [sighting.host for sighting in world.witness.saw("passed")] == ["new"]
    if profile == "refs":
        versions = remote.git("reflog", "--format=%H", "refs/sluice/records/main").split()[::-1]
        formats = [remote.git("show", f"{version}:records.json")[: len('{"format":1')][-1] for version in versions]
        assert formats[before.seq - 1 :] == ["1", *["2"] * (len(versions) - before.seq)]
    until(lambda: "upgrade sluice on this host" in older.log, 30)
    assert hosts(clone)["old"]["state"] == "stopped" and "older release" in clone.ctl("hosts").stdout

    newer.stop()
    clone.ctl("pause")
    left = records()
    world.witness.open_gate()
    older.stop()
    assert (records().seq, records().format) == (left.seq, 2)
    if profile == "refs":
        assert "upgrade sluice on this host" in clone.ctl("resume", env=old.env, code=None).stderr
    else:  # An older command only asks the server.
        clone.ctl("resume", env=old.env)
    assert bool(records().pause) == (profile == "refs")
    audit(remote, world.witness)


@pytest.mark.parametrize("commit", [pytest.param(FIRST, marks=pytest.mark.long), LAST_OF_FORMAT_1])
def test_older_hooks_do_no_harm_and_work_again_once_the_package_is_upgraded(world, commit):
    old, (remote, clone) = Release(world.root / "old", commit), project(world)
    clone.ctl("hooks", "install", "--match", "mine/*", env=old.env)
    world.run("sluicectl", "hooks", "install", "--server", "--protect", "main", cwd=remote.path, env=old.env)
    first, tip = clone.offer({"first": "1"}), remote.tip()
    world.daemon(remote)
    until(lambda: clone.status(first)["held"])

    assert "upgrade sluice on this host" in clone.status(first)["held"]["reason"] and remote.tip() == tip
    for ref in ("refs/heads/mine/early", "refs/heads/ready/early"):
        assert "not queued" in push_to(clone, ref, "early")
    assert set(remote.states()) == {first}

    old.upgrade()
    push_to(clone, "refs/heads/mine/late", "by-the-clone")
    push_to(clone, "refs/heads/ready/late", "by-the-remote")
    assert remote.outcomes(*remote.states()) == ["landed"] * 3
    assert remote.files() >= {"first", "by-the-clone", "by-the-remote"}
    clone.git("fetch", "--quiet")
    assert "sluicectl submit" in push_to(clone, "refs/heads/main", "direct", code=1)

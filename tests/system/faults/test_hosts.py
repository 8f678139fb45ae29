"""Hosts that are sick, full, damaged or badly set up. None of it is a submission's fault."""

import shutil
import subprocess
from contextlib import suppress
from itertools import count

import pytest

from tests.support.audit import audit
from tests.support.harm import land, once
from tests.support.waiting import until

pytestmark = pytest.mark.long


@pytest.fixture
def small_disk(world):
    """A tmpfs as the state directory of the host `small`."""
    path = world.root / "homes/small/state"
    path.mkdir(parents=True)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", path], capture_output=True).returncode:
        pytest.skip("this user cannot mount a tmpfs")
    yield path
    subprocess.run(["umount", "--lazy", path], check=True)


def fill(disk):
    with suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
        while ballast.write(bytes(65536)):
            pass


def hosts(remote):
    return {host["name"]: host for host in remote.owner.ctl("hosts", "--json").json["hosts"]}


def test_a_sick_host_blames_nobody(world):
    remote = world.remote(world.witness.policy(tests='test "$SLUICE_HOST" != sick'))
    ids = [remote.owner.offer({name: name}) for name in "abc"]
    world.daemon(remote, host="sick", slots=2)
    until(lambda: len(world.witness.saw("failed")) >= 3)
    world.daemon(remote, host="well")
    assert remote.outcomes(*ids) == ["landed"] * 3
    audit(remote, world.witness)


def test_a_host_that_others_keep_contradicting_stops_claiming_until_a_recheck(world):
    body = 'test "$SLUICE_HOST" != sick'
    remote = world.remote("retries = 5\n" + world.witness.policy(one=body, two=body, three=body))
    id = remote.owner.offer({"a": "a"})
    world.daemon(remote, host="sick", slots=3)
    until(lambda: len({sighting.check for sighting in world.witness.saw("failed")}) == 3)
    world.daemon(remote, host="well", slots=3)
    assert remote.outcomes(id) == ["landed"]
    # The first failure that is recorded may have cancelled its other runs, which then count for nothing.
    names = (f"more-{number}" for number in count())
    until(lambda: hosts(remote)["sick"]["trouble"] or not remote.outcomes(remote.owner.offer({next(names): ""})))
    assert "other hosts passed" in hosts(remote)["sick"]["trouble"]
    remote.owner.ctl("recheck")
    until(lambda: not hosts(remote)["sick"]["trouble"])


def test_a_disk_that_fills_during_a_check_blames_nobody(world, small_disk):
    body = f"if {once(world.root / 'filled')}; then head -c 32000000 /dev/zero > junk; fi"
    remote = world.remote("retries = 0\n" + world.witness.policy(tests=body))
    id, daemon = remote.owner.offer({"a": "a"}), world.daemon(remote, host="small")
    assert remote.outcomes(id) == ["landed"] and "disk filled up" in daemon.log


@pytest.mark.parametrize("when", ["before it starts", "while it runs"])
def test_a_peer_outlives_a_full_disk(world, remote, small_disk, when):
    land(world, remote, "a", host="small")
    if when == "before it starts":
        fill(small_disk)
    daemon = world.daemon(remote, host="small")
    until(lambda: "started" in daemon.log)
    if when == "while it runs":
        fill(small_disk)
    id = remote.owner.offer({"b": "b"})
    until(lambda: "disk is full" in daemon.log)
    assert daemon.is_running and "damaged" not in daemon.log
    (small_disk / "ballast").unlink()
    assert remote.outcomes(id) == ["landed"]
    daemon.stop()


def test_of_two_peers_with_one_name_the_older_exits(world, remote):
    id, older = remote.owner.offer({"slow": ""}), world.daemon(remote, host="twin")
    until(lambda: world.witness.saw("started"))
    newer = world.daemon(remote, "--state-dir", world.root / "other-state", host="twin")
    assert older.wait() == 2 and "--host" in older.log
    world.witness.open_gate()
    assert remote.outcomes(id) == ["landed"] and hosts(remote)["twin"]["state"] == "running"
    newer.stop()


def _private(state):
    return next(state.glob("repos/*/git"))


def _scramble(*paths):
    for path in paths:
        if path.is_file():
            path.unlink()
            path.write_bytes(b"\xffrubbish")


def _leave_locks(state):
    for name in ("packed-refs", "refs/heads/main", "refs/sluice/records/main", "config"):
        (_private(state) / f"{name}.lock").touch()


def _file_for_directory(path):
    shutil.rmtree(path)
    path.touch()


DAMAGE = {
    "locks": _leave_locks,
    "corrupt objects": lambda state: _scramble(*_private(state).glob("objects/*/*")),
    "corrupt refs": lambda state: _scramble(*_private(state).glob("refs/**/*")),
    "every file corrupt": lambda state: _scramble(*state.rglob("*")),
    "no repository": lambda state: shutil.rmtree(_private(state)),
    "a file for the repository": lambda state: _file_for_directory(_private(state)),
    "no state": shutil.rmtree,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_under_a_running_peer_is_mended(world, remote, damage):
    first, daemon = remote.owner.offer({"slow": ""}), world.daemon(remote)
    until(lambda: world.witness.saw("started"))
    with daemon.frozen():
        DAMAGE[damage](daemon.state_dir)
    world.witness.open_gate()
    assert remote.outcomes(first, remote.owner.offer({"b": "b"})) == ["landed", "landed"]
    daemon.stop()
    audit(remote, world.witness)


@pytest.mark.parametrize("damage", ["every file corrupt", "a file for the repository"])
def test_damage_found_at_the_start_is_mended(world, remote, damage):
    land(world, remote, "a", host="hurt")
    DAMAGE[damage](world.root / "homes/hurt/state")
    land(world, remote, "b", host="hurt")


def test_a_prune_between_forming_and_landing_does_no_harm(world, remote):
    id, daemon = remote.owner.offer({"slow": ""}), world.daemon(remote)
    until(lambda: world.witness.saw("started"))
    for repository in (_private(daemon.state_dir), remote.path):
        world.run("git", "--git-dir", repository, "gc", "--quiet", "--prune=now")
    world.witness.open_gate()
    assert remote.outcomes(id) == ["landed"]


def test_a_busy_mount_in_a_checkout_is_set_aside(world, small_disk):
    body = f"if {once(world.root / 'mounted')}; then mkdir busy; mount -t tmpfs tmpfs busy; touch busy/file; fi"
    remote = world.remote(world.witness.policy(tests=body))
    land(world, remote, "a", host="small")  # Its mounts go when the small disk does.
    id = remote.owner.offer({"b": "b"})
    assert "set aside" in world.settle(remote, host="small").log
    assert remote.states()[id] == "landed"
    audit(remote, world.witness)


def test_a_host_without_certificates_works(world, remote):
    missing = dict.fromkeys(["SSL_CERT_FILE", "SSL_CERT_DIR"], str(world.root / "none"))
    remote.owner.ctl("status", env=missing)
    land(world, remote, "a", env=missing)

import json
import os
import signal
import socket

import pytest

from sluiced.daemon.systemd import is_healthy
from sluiced.host.slots import Slots
from tests.support.harm import read_records
from tests.support.waiting import until

slow = pytest.mark.slow


def configured(world, *repos, top="", env=None, flags=()):
    """A daemon run from a config file. Each repo is a URL or path, and further lines of its table."""
    path = world.root / f"{world.name('config')}.toml"
    write_config(path, *repos, top=top)
    host = world.name("host")
    return path, world.start("sluiced", "--config", path, "--host", host, *flags, user=host, env=env)


def write_config(path, *repos, top=""):
    tables = "".join(f'[[repo]]\nurl = "{url}"\n{more}\n' for url, more in repos)
    path.write_text(f'allow_host_checks = true\npoll = "200ms"\n{top}\n{tables}')


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


@slow
def test_a_reload_adds_a_repository_and_a_bad_one_changes_nothing(world):
    first, second = (world.remote(world.witness.policy(tests="true")) for _ in range(2))
    path, daemon = configured(world, (first.path, ""))
    until(lambda: first.refs("refs/sluice/hosts/"))
    path.write_text("slotz = 2")
    daemon.signal(signal.SIGHUP)
    until(lambda: "the old one stays" in daemon.log and "slotz" in daemon.log)
    assert first.outcomes(first.clone().offer({"a": "a"})) == ["landed"]
    write_config(path, (second.path, ""))
    daemon.signal(signal.SIGHUP)
    assert second.outcomes(second.clone().offer({"a": "a"})) == ["landed"]
    until(lambda: first.owner.ctl("status", "--json").json["branches"][0]["peers"] == 0)
    daemon.stop()


@pytest.mark.long
@slow
def test_a_repository_that_hangs_stalls_neither_another_nor_a_stop(world):
    remote = world.remote(world.witness.policy(tests="true"))
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"http://bot:hunter2@127.0.0.1:{mute.getsockname()[1]}/app.git"
        _, daemon = configured(world, (url, ""), (world.root / "absent.git", ""), (remote.path, ""))
        assert remote.outcomes(remote.clone().offer({"a": "a"})) == ["landed"]
        daemon.stop()
    assert "hunter2" not in daemon.log


@slow
def test_it_tells_systemd_and_logs_json_under_the_journal(world):
    remote = world.remote(world.witness.policy(tests="true"))
    address = f"@sluice-test-{os.urandom(8).hex()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0" + address[1:])
        manager.settimeout(60)
        env = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "4000000", "JOURNAL_STREAM": "8:1"}
        _, daemon = configured(world, (remote.path, ""), env=env)
        heard = {manager.recv(4096).decode() for _ in range(3)}
    assert heard == {"READY=1", "WATCHDOG=1", "STATUS=1 repository, 0 waiting, 0 running here"}
    daemon.stop()
    assert [json.loads(line)["event"] for line in daemon.log.splitlines()][-1] == "stopped"


def test_the_watchdog_is_fed_only_while_rounds_make_progress():
    assert is_healthy([0.0, 200.0], watchdog_s=300)
    assert not is_healthy([200.0, 200.0], watchdog_s=300)
    assert not is_healthy([0.0, 1e6], watchdog_s=300)


@slow
def test_notify_hears_each_outcome_and_hold_once_and_admit_can_refuse(world):
    remote = world.remote(world.witness.policy(tests="test ! -e bad"))
    heard = world.root / "heard"
    commands = f"""notify = 'cat >> {heard}'\nadmit = 'if grep -q WIP; then echo "not reviewed"; exit 1; fi'"""
    daemons = [configured(world, (remote.path, commands))[1] for _ in range(2)]
    until(lambda: len(remote.refs("refs/sluice/hosts/")) == 2)
    agent = remote.clone()
    ids = [agent.offer({"a": "a"}), agent.offer({"bad": ""}), agent.offer({"c": "c"}, subject="WIP")]
    assert remote.outcomes(*ids) == ["landed", "failed", "refused"]
    assert agent.status(ids[2])["reason"] == "not reviewed"
    remote.owner.git("pull", "--quiet", "origin", "main")
    remote.owner.commit({".sluice.toml": "mrege = 1"})
    remote.owner.push()
    # A notice that has been given, and not yet crossed off, would be given again by the peer that stops last.
    until(lambda: len(lines_of(heard)) >= 4 and not read_records(remote).get("callbacks"))
    for daemon in daemons:
        daemon.stop()
    told = [(each.get("id"), each.get("state") or each["held"]["kind"]) for each in lines_of(heard)]
    assert sorted(told, key=str) == sorted(
        [*zip(ids, ["landed", "failed", "refused"], strict=True), (None, "policy")], key=str
    )


@pytest.mark.long
@slow
def test_a_notify_that_hangs_holds_nothing_up_and_another_peer_delivers(world):
    remote = world.remote(world.witness.policy(tests="true"))
    heard = world.root / "heard"
    _, stuck = configured(world, (remote.path, "notify = 'sleep 600'"))
    ids = []
    for name in "ab":
        ids.append(remote.clone().offer({name: name}))
        assert remote.outcomes(ids[-1]) == ["landed"]
    stuck.stop()
    _, other = configured(world, (remote.path, f"notify = 'cat >> {heard}'"), flags=["--until-idle"])
    assert other.wait() == 0
    assert sorted(each["id"] for each in lines_of(heard)) == sorted(ids)


@slow
def test_bad_set_ups_get_a_message_and_an_exit_code(world):
    remote = world.remote(world.witness.policy(tests="true"))
    gone = world.run("sluiced", "--repo", world.root / "absent.git", "--until-idle", "--poll", "50ms", code=7)
    assert "git ls-remote" in gone.stderr
    logged = world.run("sluiced", "--repo", remote.path, "--poll", "soon", "--log-format", "json", code=2).stderr
    assert "--poll" in json.loads(logged)["why"]
    for flags, words in [("--records=server", "SLUICE_SERVER"), ("--listen=0 --tls-cert=absent", "cannot serve TLS")]:
        assert words in world.run("sluiced", "--repo", remote.path, "--check-config", *flags.split(), code=2).stderr
    assert "is valid" in world.run("sluiced", "--repo", remote.path, "--check-config").stdout
    first = world.daemon(remote)
    until(lambda: remote.refs("refs/sluice/hosts/"))
    twice = world.run("sluiced", "--repo", remote.path, "--state-dir", first.state_dir, code=2)
    assert "another sluiced is using" in twice.stderr


def test_a_freed_slot_goes_to_the_repository_that_holds_fewest():
    slots, woken = Slots(3), []
    busy, quiet = ("busy", "main"), ("quiet", "main")
    for _ in range(3):
        slots.hold(busy)
    slots.set_hungry(quiet, lambda: woken.append(quiet))
    slots.release(busy)
    assert (woken, slots.offer(busy, None), slots.offer(quiet, None)) == ([quiet], 0, 1)
    assert slots.offer(quiet, most_for_repository=0) == 0

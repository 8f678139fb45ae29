"""The commands that go on for a while, as real processes."""

import json
import signal

import pytest

from tests.support.waiting import until

pytestmark = pytest.mark.slow


def test_outcomes_logs_and_hosts_come_from_a_real_peer(ctl, clone, remote, world):
    world.daemon(remote, host="host-1")
    landed = ctl("submit", "--wait", "--json").json
    assert (landed["state"], landed["commit"]) == ("landed", remote.tip())
    clone.branch().commit({"bad": "the first line\n" + "filler\n" * 1000 + "the last line\n"})
    failed = ctl("submit", "--wait", code=1).stdout
    assert "the last line" in failed and "the first line" not in failed and "sluicectl checkout" in failed
    assert "the first line" in ctl("logs").stdout
    clone.branch().commit({"a": "another"})
    assert ctl("submit", "--wait", "--json", code=3).json["conflict_paths"] == ["a"]
    assert [(host["name"], host["state"]) for host in ctl("hosts", "--json").json["hosts"]] == [("host-1", "running")]


def test_wait_rides_out_an_outage(ctl, clone, remote, world):
    ctl("submit")
    waiter = world.start("sluicectl", "wait", cwd=clone.path)
    until(lambda: "queued" in waiter.log)
    away = remote.path.rename(world.root / "away")
    until(lambda: "still trying" in waiter.log)
    away.rename(remote.path)
    ctl("withdraw")
    assert waiter.wait() == 4


def test_a_remote_that_hangs_does_not_outlast_the_timeout(ctl, clone, script):
    ctl("submit")
    clone.git("config", "remote.origin.uploadpack", script("hang", "exec sleep 600"))
    assert "interrupted" in ctl("wait", "--timeout", "0", code=7).stderr


def test_watch_prints_each_change_once(ctl, clone, world):
    watcher = world.start("sluicectl", "status", "--watch", "--json", cwd=clone.path)
    for lines, command in enumerate(("submit", "withdraw", "hosts"), 1):
        until(lambda lines=lines: watcher.log.count("\n") == lines)
        ctl(command)
    watcher.signal(signal.SIGTERM)
    watcher.wait()
    assert [json.loads(line)["branches"][0]["waiting"] for line in watcher.log.splitlines()] == [0, 1, 0]


def test_a_terminal_gets_colour_and_a_pipe_does_not(ctl, clone, world):
    ctl("submit")
    assert "\x1b[34mqueued" in world.on_terminal("sluicectl", "status", cwd=clone.path)
    assert "\x1b[J" in world.on_terminal("sluicectl", "wait", "--timeout", "1s", cwd=clone.path)
    assert "\x1b" not in clone.ctl("status").stdout

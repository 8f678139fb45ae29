"""`sluicectl doctor` against remotes that are each wrong in one way, and `hosts --forget`."""

import shutil
import socket
from types import SimpleNamespace

import pytest

from sluice_core.model.snapshots import Snapshot
from sluice_core.policy.parse import read_policy
from sluiced.ctl.doctor.fleet import examine_peers
from tests.core.repairs.shop import Shop, agent
from tests.support.images import busybox_image
from tests.support.waiting import until


@pytest.fixture
def doctor(world, ctl, monkeypatch):
    """Gives the findings that are not `ok`, by check. No engine answers unless the test wants the real one."""

    def doctor(*args, code=0, docker=False, **where):
        with monkeypatch.context() as patch:
            if not docker:
                patch.setenv("DOCKER_HOST", f"unix://{world.root}/none")
            report = ctl("doctor", "--json", *args, code=code, **where).json
        faults = {finding["check"]: finding for finding in report["findings"] if finding["status"] != "ok"}
        assert report["ok"] == (code == 0) and all(fault["hint"] for fault in faults.values())
        return faults

    return doctor


def failed(faults):
    return {check for check, fault in faults.items() if fault["status"] == "fail"}


def set_policy(remote, text):
    remote.owner.commit({".sluice.toml": text})
    remote.owner.push()


def test_no_peer_and_no_docker_are_only_warnings_and_no_ref_is_left(remote, doctor):
    before = remote.refs()
    assert {check: each["status"] for check, each in doctor().items()} == {"peers": "warn", "docker": "warn"}
    assert remote.refs() == before


def test_it_needs_no_clone(world, remote, doctor, ctl):
    for url in (f"file://{remote.path}", remote.path.name):
        assert not failed(doctor("--remote", url, at=world.root))
    assert failed(doctor("--remote", world.root / "absent.git", at=world.root, code=1)) == {"remote"}
    assert "inside a clone" in ctl("doctor", at=world.root, code=2).stderr


def test_a_remote_that_takes_only_branches(remote, doctor, script, monkeypatch):
    script(remote.path / "hooks/update", 'case "$1" in refs/heads/*) ;; *) echo branches only; exit 1;; esac')
    fault = doctor(code=1)["prefix"]
    assert "branches only" in fault["message"] and "refs/heads/sluice" in fault["hint"]
    monkeypatch.setenv("SLUICE_REF_PREFIX", "refs/heads/sluice")
    assert not failed(doctor())
    assert list(remote.refs()) == ["refs/heads/main"]


@pytest.mark.parametrize(
    ("setting", "check", "left"), [("denyNonFastForwards", "rewrite", 0), ("denyDeletes", "delete", 1)]
)
def test_git_guards_only_a_prefix_among_the_branches(remote, doctor, monkeypatch, setting, check, left):
    remote.git("config", f"receive.{setting}", "true")
    assert not failed(doctor())
    monkeypatch.setenv("SLUICE_REF_PREFIX", "refs/heads/sluice")
    for _ in range(2):
        faults = doctor(code=1)
        assert failed(faults) == {check} and setting in faults[check]["hint"]
        assert len(remote.refs("refs/heads/sluice/")) == left
    remote.git("config", "--unset", f"receive.{setting}")
    assert not failed(doctor())
    assert list(remote.refs()) == ["refs/heads/main"]


def test_a_remote_that_acknowledges_a_push_and_drops_it(remote, doctor, script):
    undo = 'read old new ref; if git cat-file -e "$new^" 2>/dev/null; then git update-ref "$ref" "$old"; fi'
    script(remote.path / "hooks/post-receive", undo)
    assert failed(doctor(code=1)) == {"lease"}
    assert not remote.refs("refs/sluice/")


def test_an_invalid_policy(remote, doctor, ctl):
    set_policy(remote, '[checks.tests]\nrun = "true"\ntimout = "1m"\n')
    assert "timout" in doctor(code=1)["policy"]["message"]
    shown = ctl("doctor", code=1).stdout
    assert "fail  policy" in shown and "hint: push a valid policy" in shown


def test_hooks_that_would_not_run(remote, doctor, ctl):
    ctl("hooks", "install", "--server", at=remote.path)
    assert not failed(doctor(at=remote.path))
    (remote.path / "hooks/post-receive").chmod(0o644)
    assert "hooks install --server --match 'ready/*'" in doctor(at=remote.path, code=1)["hooks"]["hint"]
    remote.git("config", "core.hooksPath", "elsewhere")
    assert "elsewhere" in doctor(at=remote.path, code=1)["hooks"]["message"]


def test_an_old_git(doctor, script, monkeypatch):
    monkeypatch.setenv("PATH", str(script("old/git", "echo git version 2.30.2").parent))
    assert failed(doctor(code=1)) == {"git"}


def test_a_full_disk(doctor, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1024))
    assert failed(doctor(code=1)) == {"disk"}


def test_docker_is_missed_once_a_check_needs_it(remote, doctor):
    set_policy(remote, '[checks.tests]\nrun = "true"\nimage = "python:3.12"\n')
    assert failed(doctor(code=1)) == {"docker"}


@pytest.mark.slow
def test_each_image_is_looked_for(remote, doctor):
    policy = f'[checks.tests]\nrun = "true"\nimage = "{busybox_image()}"\n'
    set_policy(remote, policy)
    assert not failed(doctor(docker=True))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        missing = f"127.0.0.1:{closed.getsockname()[1]}/missing:1"
        set_policy(remote, f'{policy}[checks.tests.services.db]\nimage = "{missing}"\n')
        assert missing in doctor(docker=True, code=1)["image"]["message"]


@pytest.mark.slow
def test_a_check_that_no_peer_can_run_and_a_host_that_is_gone(world, remote, doctor, ctl):
    peer = world.daemon(remote, host="gone", host_checks=False)
    until(lambda: remote.refs("refs/sluice/hosts/"))
    peer.kill()
    assert "--allow-host-checks" in doctor(code=1)["checks"]["message"]

    remote.git("update-ref", "refs/sluice/logs/gone", remote.tip())
    assert ctl("hosts", "--forget", "other", "--json", code=2).json["error"]["code"] == "unknown_host"
    assert ctl("hosts", "--forget", "gone", "--json").json == {"forgotten": "gone"}
    assert not remote.refs("refs/sluice/hosts/") and not remote.refs("refs/sluice/logs/")
    assert not failed(doctor())


def test_a_repair_whose_secret_no_peer_has():
    queue = Shop(agent("join", 'secrets = ["MODEL_KEY"]'))
    queue.settle()
    snapshot = Snapshot(queues={}, tips={}, cards=queue.cards, now=queue.now)
    policy = read_policy(queue.text(".sluice.toml").encode(), "main")
    (found,) = (one for one in examine_peers(snapshot, {"main": policy}, None) if one.check == "repairs")
    assert found.status == "warn" and "lacks the secret MODEL_KEY" in found.message

"""A runner on a host that is short of something, or whose daemon dies."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from sluiced.places.checkout.tree import Checkout
from sluiced.places.runner import CheckRunner
from sluiced.places.sandbox import CannotJudge
from tests.sluiced.places.bench import left_in_engine, sleepers, until
from tests.support.cluster import node

DAEMON = """
import pickle, sys, threading
from sluiced.places.runner import CheckRunner
state, job, source = pickle.load(sys.stdin.buffer)
runner = CheckRunner(state, "host-1")
runner.has_engine(), runner.reap()
print(runner.run(job, source, 0, threading.Event()).verdict, "docker" in sys.modules)
"""


@contextmanager
def daemon(bench, script):
    with subprocess.Popen([sys.executable, "-c", DAEMON], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as it:
        it.stdin.write(pickle.dumps((bench.state, bench.job(script), bench.source())))
        it.stdin.close()
        try:
            yield it
        finally:
            it.kill()


@contextmanager
def small_disk(path):
    path.mkdir(parents=True, exist_ok=True)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", path], capture_output=True).returncode:
        pytest.skip("a tmpfs cannot be mounted")
    mount = os.open(path, os.O_PATH)
    try:
        yield
    finally:
        where = Path(f"/proc/self/fd/{mount}").readlink()  # It may have been set aside.
        os.close(mount)
        subprocess.run(["umount", "--lazy", where], check=True)


def keeper_of(bench):
    until((bench.tree / "keeper").exists)
    return int((bench.tree / "keeper").read_text())


def test_host_checks_do_not_load_the_docker_sdk(host):
    with daemon(host, "true") as process:
        assert process.stdout.read() == b"passed False\n"


def test_with_no_engine_only_host_checks_are_judged(host, monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    host.runner.reap()
    assert not host.runner.has_engine()
    assert [host.run("true", image=image).verdict for image in ("any", None)] == ["unjudged", "passed"]


def test_a_host_check_dies_with_a_killed_daemon(host, nap):
    with daemon(host, f"trap '' TERM; (setsid sleep {nap} &); sleep {nap}"):
        until(lambda: len(sleepers(nap)) == 2)
    until(lambda: not sleepers(nap))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_host_check_stopped_from_outside_blames_nobody(host, nap, number):
    with host.running(f"echo $PPID > keeper; echo started; sleep {nap}") as (run, _):
        os.kill(keeper_of(host), number)
        assert run.result(30).verdict == "unjudged"
    assert not sleepers(nap)


@pytest.mark.skipif(node.is_here(), reason="the cluster's own story kills a peer")
def test_a_daemon_reaps_its_own_leavings_and_no_others(place, nap):
    with daemon(place, f"echo $PPID > keeper; sleep {nap}") as process:
        until(lambda: sleepers(nap))
        if not place.image:
            process.send_signal(signal.SIGSTOP)
            os.kill(keeper_of(place), signal.SIGKILL)
    CheckRunner(place.state, "host-2").reap()
    CheckRunner(place.directory / "other", "host-1").reap()
    assert sleepers(nap)
    shutil.rmtree(place.state, ignore_errors=True)
    CheckRunner(place.state, "host-1").reap()
    until(lambda: not sleepers(nap))
    assert not (place.image and left_in_engine(place.runner))


def test_a_keeper_starts_before_the_checkout_and_goes_if_that_fails(host, monkeypatch):
    def keepers():
        found = []
        for path in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                found += [path] * (f"SLUICE_MARK={host.runner.owner}".encode() in path.read_bytes())
        return found

    def fail(*_):
        until(keepers)
        raise CannotJudge("no checkout")

    monkeypatch.setattr(Checkout, "hold", fail)
    assert host.run("true").reason == "no checkout"
    assert not keepers()


def test_cpus_hold_a_host_check_to_so_many_cores(host):
    assert host.passes("nproc", cpus=0.5) == "1\n"


@pytest.mark.parametrize("script", ["cat /dev/zero > big", "cat /dev/zero > big || { rm big; exit 1; }"])
def test_a_disk_that_fills_blames_nobody(host, script):
    with small_disk(host.state):
        ended = host.run(script)
        assert (ended.verdict, ended.reason) == ("unjudged", "the disk filled up during the check")
        assert not host.runner.trouble()
        assert host.run("false").verdict == "failed"
        (host.state / "other").write_bytes(bytes(8_100_000))
        assert "nearly full" in host.runner.trouble()


def test_talk_of_a_full_disk_is_no_excuse(host):
    assert host.run("echo No space left on device; false").verdict == "failed"


def test_what_cannot_be_removed_is_set_aside(host):
    host.passes("true")
    with small_disk(host.tree / "busy"):
        assert host.passes("ls") == "README\n"
        assert "set aside" in host.warnings[0]
    host.runner.reap()
    assert not list(host.state.glob(".trash/*"))


def test_two_runs_in_one_slot_take_turns(host):
    job = host.job("mkdir mine; sleep 0.2; rmdir mine")
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(host.runner.run, job, host.source(), 0, threading.Event()) for _ in range(3)]
    assert [run.result().verdict for run in runs] == ["passed"] * 3


def test_a_withheld_credential_that_a_host_check_comes_upon_is_masked(host, monkeypatch, tmp_path):
    monkeypatch.setenv("SERVICE_API_KEY", "private-api-key")
    (tmp_path / "profile").write_text("private-api-key")
    assert host.passes(f"cat {tmp_path}/profile") == "***"

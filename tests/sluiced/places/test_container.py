import os
import pickle
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import docker
import pytest

from sluice_core.policy.model import Service
from sluiced.places.docker import ping
from sluiced.places.sandbox import LENT
from tests.sluiced.places.bench import Bench, left_in_engine
from tests.support import images

pytestmark = pytest.mark.slow

INTERFACES = "grep -c eth /proc/net/dev || true"


def redis(**fields):
    command = "redis-server --protected-mode no --save ''"
    usual = {"image": images.redis_image(), "command": command, "ready": "redis-cli ping"}
    return Service(name="db", **{**usual, **fields})


def test_only_setup_has_the_network_and_what_it_installs_stays(container):
    setup = f"{INTERFACES}; echo installed > /usr/bin/tool"
    assert container.passes(f"{INTERFACES}; cat /usr/bin/tool", setup=setup) == "1\n0\ninstalled\n"


def test_there_is_no_result_if_the_network_is_not_seen_to_go(container, monkeypatch):
    monkeypatch.setattr(docker.APIClient, "disconnect_container_from_network", lambda *_: None)
    ended = container.run("true", setup="true")
    assert (ended.verdict, ended.reason) == ("unjudged", "the engine would not take the network bridge away")


def test_there_is_no_result_if_the_engine_leaves_the_services_network_open(container, monkeypatch):
    create = docker.APIClient.create_network
    monkeypatch.setattr(docker.APIClient, "create_network", lambda api, name, *_, **more: create(api, name, **more))
    ended = container.run("true", services=(redis(),))
    assert ended.verdict == "unjudged" and "would not close" in ended.reason


@pytest.mark.parametrize(("network", "setup", "count"), [(False, None, 0), (True, None, 1), (True, "true", 1)])
def test_the_policy_may_grant_the_network(container, network, setup, count):
    assert container.passes(INTERFACES, network=network, setup=setup) == f"{count}\n"


def test_a_container_sees_only_the_objects_and_cannot_write_them(container):
    objects = f"{LENT}{container.private}/objects"
    script = f"ls {LENT}{container.directory} {LENT}{container.private} | grep -v /"
    script += f"; touch {objects}/x 2>&1 || true"
    assert container.passes(script).split() == [
        *("private.git", "objects", "touch:", f"{objects}/x:", "Read-only", "file", "system")
    ]


def test_cpus_are_limited(container):
    quota = "cat /sys/fs/cgroup/cpu.max /sys/fs/cgroup/cpu/cpu.cfs_quota_us 2>/dev/null || true"
    assert container.passes(quota, cpus=0.5).split()[0] == "50000"


def test_an_images_own_user_can_write_and_use_git(container):
    container.project.commit({"src/a": "a"})
    script = """id -u; grep -q 'CapEff:.0*$' /proc/self/status
    echo b >> src/a; mkdir src/new ~/.cache/other; touch ~/.cache/x/kept out/kept
    git -c user.name=a -c user.email=a@b commit -qam Mine; env -i git rev-list --count HEAD"""
    assert container.passes(script, image=images.git_image("agent"), caches=("~/.cache/x", "out")) == "1234\n3\n"


def test_git_works_for_any_user_whatever_the_hosts_paths_and_umask(container):
    umask = os.umask(0o077)
    try:
        container.fetch()
        lender = container.directory / "lender"
        (container.private / "objects").rename(lender)
        (container.private / "objects/info").mkdir(parents=True)
        (container.private / "objects/info/alternates").write_text(f"{lender}\n")
        subprocess.run(["chmod", "-R", "g+rX", lender], check=True)
        container.project.commit({"a": "a"})
        script = f"test ! -e {container.directory}; git rev-list --count HEAD"
        assert container.passes(script, image=images.git_image("agent")) == "2\n"
    finally:
        os.umask(umask)


def test_an_images_own_user_can_write_beside_a_cache(container):
    script = "touch ~/.cache/beside build/beside"
    fields = {"env": (("HOME", "/var/lib/app"),), "caches": ("~/.cache/pip", "build/cache")}
    container.passes(script, image=images.git_image("agent"), **fields)


def test_an_image_that_cannot_be_had_blames_nobody(container):
    ended = container.run("true", image=images.MISSING_IMAGE)
    assert ended.verdict == "unjudged" and "could not be pulled" in ended.reason


def test_an_image_without_a_shell_blames_nobody(container):
    ended = container.run("true", env=(("PATH", "/nowhere"),))
    assert ended.verdict == "unjudged" and "`sh`" in ended.reason


def test_a_path_of_the_policys_own_is_honoured(container):
    assert container.passes("echo $PATH", env=(("PATH", "/bin:/opt"),)) == "/bin:/opt\n"


def test_a_container_killed_from_outside_blames_nobody(container, nap):
    with container.running(f"echo started; sleep {nap}") as (run, _):
        subprocess.run(["docker", "kill", *left_in_engine(container.runner)], check=True)
        assert run.result(30).verdict == "unjudged"


@pytest.mark.parametrize("setup", [None, "redis-cli -h db ping"])
def test_a_service_is_reached_by_name_once_it_is_ready(container, setup):
    late = redis(command="sh -c 'sleep 1; redis-server --protected-mode no --port $PORT'", env=(("PORT", "6379"),))
    script = f"redis-cli -h db incr runs; {INTERFACES}"
    log = container.passes(script, image=images.redis_image(), services=(late,), setup=setup)
    assert log.removeprefix("PONG\n") == "1\n1\n"


@pytest.mark.parametrize(
    ("fields", "reason", "log"),
    [
        ({"ready": "echo not yet; false"}, "was not ready", b"Ready to accept"),
        ({"ready": "sleep 100"}, "was not ready", b"Ready to accept"),
        ({"command": "redis-server --no-such-option"}, "service db stopped", b"no-such-option"),
        ({"image": images.MISSING_IMAGE}, "could not be pulled", b""),
    ],
)
def test_a_service_that_never_comes_up_blames_nobody(container, fields, reason, log):
    ended = container.run("false", services=(redis(**fields),), timeout_s=3)
    assert ended.verdict == "unjudged" and reason in ended.reason and log in ended.log


AS_NOBODY = """
import os, pickle, sys, threading
import encodings.idna, netrc, sluiced.places.docker.place
from sluiced.places.runner import CheckRunner
state, job, source, group = pickle.load(sys.stdin.buffer)
os.setgroups([group]), os.setgid(65534), os.setuid(65534)
os.environ["HOME"] = str(state)
for _ in range(2):
    ended = CheckRunner(state, "host-1", warn=print).run(job, source, 0, threading.Event())
    print(ended.verdict + ended.reason + ended.log.decode())
"""


@pytest.mark.parametrize("user", ["root", "agent"])
def test_a_daemon_that_is_not_root_cleans_up_after_any_user(user):
    image, socket = images.git_image(user), Path(ping.address().removeprefix("unix://"))
    if os.geteuid() != 0 or not socket.exists() or not socket.stat().st_mode & stat.S_IWGRP:
        pytest.skip("needs root, and an engine that is open to a group")
    script = "git status -s -uno; mkdir -p made/deep; touch made/deep/x out/x; git tag mine; chmod 700 made"
    with tempfile.TemporaryDirectory() as directory:
        bench = Bench(Path(directory), image)
        orders = pickle.dumps((bench.state, bench.job(script, caches=("out",)), bench.source(), socket.stat().st_gid))
        subprocess.run(["chown", "-R", "65534:65534", directory], check=True)
        assert subprocess.check_output([sys.executable, "-c", AS_NOBODY], input=orders) == b"passed\npassed\n"


@pytest.mark.parametrize("step", ["run", "setup"])
def test_a_process_killed_for_memory_fails_the_check_whatever_the_exit_code(container, step):
    hog = """awk 'BEGIN { s = "x"; for (i = 0; i < 27; i++) s = s s }' | cat"""
    script, setup = (hog, None) if step == "run" else ("true", hog)
    ended = container.run(script, setup=setup, memory_bytes=32 << 20)
    assert (ended.verdict, "out of memory" in ended.reason) == ("failed", True)

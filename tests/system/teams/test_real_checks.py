"""Checks as teams write them, through real daemons."""

import shutil

import pytest

from tests.support.images import busybox_image, redis_image
from tests.support.waiting import until

pytestmark = pytest.mark.slow

SECRET = "s3cret-of-the-index"


@pytest.mark.long
def test_only_a_host_with_the_secret_and_the_label_claims_and_the_secret_shows_nowhere(world):
    remote = world.remote(f"""
        retries = 0
        [checks.tests]
        image = "{busybox_image()}"
        setup = 'echo "using $TOKEN"; echo ${{#TOKEN}} > length'
        run = 'test -z "$TOKEN"; test "$(cat length)" = {len(SECRET)}; test ! -e bad'
        secrets = ["TOKEN"]
        needs = ["gpu"]
    """)
    config = world.root / "sluiced.toml"
    config.write_text(f'[[repo]]\nurl = "{remote.path}"\nsecrets.TOKEN = "{SECRET}"\n')
    agent = remote.clone()
    good, bad = agent.offer({"good": ""}), agent.offer({"bad": ""})
    for flags in (["--label", "gpu"], ["--config", config]):
        assert "run started" not in world.settle(remote, *flags).log
    peer = world.settle(remote, "--label", "gpu", "--config", config, "--log-level", "debug")
    assert remote.states() == {good: "landed", bad: "failed"}
    assert "using ***" in agent.ctl("logs", bad).stdout and "using ***" in agent.status(bad)["log_tail"]
    assert SECRET not in peer.log + remote.git("cat-file", "--batch-all-objects", "--batch")


@pytest.mark.parametrize("in_container", [False, True], ids=["host", "container"])
def test_a_cache_outlives_a_run_and_other_files_do_not(world, in_container):
    remote = world.remote(f"""
        [checks.tests]
        {f'image = "{busybox_image()}"' if in_container else ""}
        caches = ["~/.cache/tool", "build"]
        run = '''
        mkdir -p ~/.cache/tool
        if test -e second; then test -e ~/.cache/tool/kept; test -e build/kept; test ! -e litter; fi
        touch ~/.cache/tool/kept build/kept litter
        '''
    """)
    agent, peer = remote.clone(), world.daemon(remote)
    for name in ("first", "second"):
        assert remote.outcomes(agent.offer({name: ""})) == ["landed"]
    assert "run failed" not in peer.log


def service_policy(command):
    return f"""
        [checks.tests]
        image = "{redis_image()}"
        run = 'redis-cli -h db set key "$(cat value)"; test "$(redis-cli -h db get key)" = right'
        [checks.tests.services.db]
        image = "{redis_image()}"
        command = "{command}"
        ready = "redis-cli ping"
    """


def containers_of(world, peer):
    listing = world.run("docker", "ps", "--all", "--format", "{{.Labels}}").stdout
    return [line for line in listing.splitlines() if peer.host in line]


def test_a_check_talks_to_redis(world):
    remote = world.remote(service_policy("redis-server --protected-mode no"))
    id = remote.clone().offer({"value": "right"})
    peer = world.settle(remote, host=f"redis-{remote.tip()[:12]}")
    assert remote.states() == {id: "landed"} and not containers_of(world, peer)


@pytest.mark.long
def test_a_service_that_never_comes_up_blames_nobody(world):
    remote = world.remote(service_policy("redis-server --no-such-option"))
    before, id = remote.tip(), remote.clone().offer({"value": "right"})
    peer = world.daemon(remote, lease="2s", host=f"redis-{before[:12]}")
    held = until(lambda: remote.owner.status(id)["held"], every_s=0.5)
    peer.stop()
    assert "db" in held["reason"] and remote.owner.status(id)["waiting"]
    assert remote.tip() == before and not containers_of(world, peer)


@pytest.mark.long
def test_submodules_and_large_files_reach_every_host(world):
    if not shutil.which("git-lfs"):
        pytest.skip("no git-lfs")
    library = world.remote(None, {"version": "one"})
    remote = world.remote('retries = 0\n[checks.tests]\nrun = "test ! -e lib || cmp lib/version big.bin"')
    world.run("git", "lfs", "install", "--skip-repo")
    agent = remote.clone().branch()
    agent.git("-c", "protocol.file.allow=always", "submodule", "add", f"../{library.path.name}", "lib")
    agent.git("lfs", "track", "*.bin")
    (agent.path / "big.bin").write_text("one")
    agent.ctl("check")
    agent.git("add", "--all")
    agent.commit()
    first = agent.submit()
    agent.ctl("approve", first)
    world.settle(remote)
    agent.commit({"big.bin": "two"})
    second = agent.submit()
    world.settle(remote)
    assert remote.states() == {first: "landed", second: "failed"}
    assert remote.read("big.bin").startswith("version https://git-lfs")

    other = remote.clone()
    steps = other.ctl("checkout", second, "--json").json["next"]
    env = {"GIT_ALLOW_PROTOCOL": "file"}
    assert "differ" in world.run("sh", "-c", " && ".join(steps), cwd=other.path, env=env, code=1).stdout


def test_without_batches_each_submission_has_a_run_of_its_own(world):
    remote = world.remote("batch = false\n" + world.witness.policy(tests="true"))
    agent = remote.clone()
    ids = [agent.offer({name: ""}) for name in "abc"]
    world.settle(remote, slots=2)
    assert remote.states() == dict.fromkeys(ids, "landed")
    assert {sighting.submissions.split()[-1] for sighting in world.witness.saw("passed")} == set(ids)


def test_a_check_that_is_not_required_is_reported_and_stops_nothing(world):
    policy = 'checks.tests.run = "true"\nchecks.audit = { run = "echo too old; test ! -e old", required = false }'
    remote = world.remote(policy)
    agent = remote.clone()
    id = agent.offer({"old": ""})
    world.settle(remote)
    report = agent.ctl("wait", id, "--json").json
    assert (report["state"], report["failed_checks"]) == ("landed", [])
    assert "audit (not required) failed" in agent.ctl("status", id).stdout
    assert "too old" in agent.ctl("logs", id).stdout
    assert agent.ctl("checkout", id, "--json").json["commit"] == report["commit"]

"""What has made other queues stick."""

import glob
import os

import pytest

from tests.support.audit import audit, landed_ids
from tests.support.harm import branch_status, read_records
from tests.support.waiting import until

pytestmark = pytest.mark.long


def test_a_direct_push_during_a_run_is_kept_and_blames_nobody(world, remote):
    id, admin = remote.owner.offer({"slow": ""}), remote.clone()
    world.daemon(remote)
    until(lambda: world.witness.saw("started"))
    admin.commit({"direct": ""})
    admin.push()
    world.witness.open_gate()
    assert remote.outcomes(id) == ["landed"] and remote.files() >= {"slow", "direct"}
    audit(remote, world.witness)


def test_one_bad_head_among_five_takes_few_runs(world, remote):
    ids = [remote.owner.offer({name: ""}) for name in ("a", "b", "bad", "c", "d")]
    world.settle(remote)
    assert remote.outcomes(*ids) == ["landed", "landed", "failed", "landed", "landed"]
    assert len(world.witness.saw("started")) <= 10
    audit(remote, world.witness)


def test_of_two_that_fail_only_together_one_lands(world):
    remote = world.remote(world.witness.policy(tests="! { test -e left && test -e right; }"))
    ids = [remote.owner.offer({name: ""}) for name in ("left", "right")]
    world.settle(remote)
    assert sorted(remote.outcomes(*ids)) == ["failed", "landed"]
    audit(remote, world.witness)


def test_a_peer_frozen_past_its_lease_harms_nothing_when_it_resumes(world):
    gate = f'if test "$SLUICE_HOST" = sleeper; then {world.witness.gate}; fi'
    remote = world.remote(world.witness.policy(tests=gate))
    first, sleeper = remote.owner.offer({"a": "a"}), world.daemon(remote, host="sleeper", lease="1s")
    until(lambda: world.witness.saw("started"))
    with sleeper.frozen():
        world.settle(remote)
        assert remote.states() == {first: "landed"}
        world.witness.open_gate()
    second = remote.owner.offer({"b": "b"})
    assert remote.outcomes(second) == ["landed"] and landed_ids(remote) == [first, second]
    audit(remote, world.witness)


def test_a_backlog_shows_its_oldest_wait_and_lands_in_order(world):
    remote = world.remote("batch = false\n" + world.witness.policy(tests=world.witness.gate))
    world.daemon(remote)
    ids = [remote.owner.offer({name: ""}) for name in "abcd"]
    status = branch_status(remote)
    assert status["oldest_wait_s"] == max(submission["waited_s"] for submission in status["submissions"]) > 0
    world.witness.open_gate()
    ids.append(remote.owner.offer({"e": ""}))
    remote.outcomes(*ids)
    assert landed_ids(remote) == ids


def test_a_slow_first_clone_finishes_with_progress_in_the_log(world, remote):
    """The limit on git's silence is cut to two seconds, and the remote takes five."""
    trickle = world.root / "trickle"
    steps = 'for n in $(seq 10); do echo "Counting objects: ${n}0%" >&2; sleep 0.5; done'
    trickle.write_text(f'#!/bin/sh\nif mkdir {trickle}.done 2>/dev/null; then {steps}; fi\nexec "$@"\n')
    trickle.chmod(0o755)
    id = remote.owner.offer({"a": "a"})
    world.run("git", "config", "--file", world.root / "slow.config", "uploadpack.packObjectsHook", trickle)
    limits = "import sluiced.system.limits as limits\nlimits.MAX_GIT_SILENCE_S = limits.MAX_GIT_CALL_S = 2\n"
    (world.root / "sitecustomize.py").write_text(limits)
    env = {"GIT_CONFIG_GLOBAL": str(world.root / "slow.config"), "PYTHONPATH": str(world.root)}
    daemon = world.settle(remote, env=env)
    assert remote.states() == {id: "landed"} and "Counting objects" in daemon.log and "cannot fetch" not in daemon.log


def test_clocks_that_differ_or_step_change_neither_order_nor_takeover(world):
    if not (library := glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")):  # noqa: PTH207
        pytest.skip("no faketime")
    offset = world.root / "offset"
    offset.write_text("+1d")
    wrong = {"LD_PRELOAD": library[0], "FAKETIME_TIMESTAMP_FILE": os.fspath(offset), "FAKETIME_NO_CACHE": "1"}
    wrong |= {"FAKETIME_DONT_FAKE_MONOTONIC": "1", "FAKETIME_FORCE_MONOTONIC_FIX": "0"}
    # libfaketime shifts the deadline of Python's `time.sleep` even so, which then fails with EINVAL.
    sleep = "import select, time\ntime.sleep = lambda seconds: select.select([], [], [], seconds)\n"
    (world.root / "sitecustomize.py").write_text(sleep)
    wrong["PYTHONPATH"] = str(world.root)
    gate = f'if test "$SLUICE_HOST" = holder; then {world.witness.gate}; fi'
    remote = world.remote(world.witness.policy(tests=gate))
    remote.owner.branch().commit({"a": "a"})
    first = remote.owner.ctl("submit", "--json", env=wrong).json["id"]
    holder = world.daemon(remote, host="holder", lease="4s")
    until(lambda: world.witness.saw("started"))
    claims = set(read_records(remote)["runs"])
    world.daemon(remote, env=wrong)
    until(lambda: len(remote.refs("refs/sluice/hosts/")) == 2)
    offset.write_text("+2d")
    card = remote.refs("refs/sluice/hosts/holder")
    until(lambda: remote.refs("refs/sluice/hosts/holder") != card)
    assert claims <= set(read_records(remote)["runs"])
    holder.kill()
    offset.write_text("-1d")
    second = remote.owner.offer({"b": "b"})
    assert remote.outcomes(first, second) == ["landed", "landed"] and landed_ids(remote) == [first, second]

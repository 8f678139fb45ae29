"""Each hold that a remote or a check can cause, and each way out of it."""

import pytest

from tests.support.audit import audit, landed_ids
from tests.support.harm import RECORDS, beside, branch_status, held_as, land, mirror, protect
from tests.support.waiting import until

pytestmark = pytest.mark.long


def test_a_refused_landing_shows_the_remotes_words_and_lands_when_it_relents(world, remote):
    rule, before = protect(remote), remote.tip()
    id = remote.owner.offer({"a": "a"})
    world.daemon(remote)
    assert "main is closed today" in held_as(remote, "push_refused")["reason"]
    remote.owner.ctl("wait", id, "--timeout", "100ms", code=8)
    assert remote.tip() == before
    rule.unlink()
    assert remote.outcomes(id) == ["landed"] and held_as(remote, None) is None
    audit(remote, world.witness)


def test_a_refused_landing_once_withdrawn_does_not_land(world, remote):
    rule = protect(remote)
    id = remote.owner.offer({"a": "a"})
    world.settle(remote)
    assert remote.owner.ctl("withdraw", id, "--json").json["withdrawal_pending"]
    world.settle(remote)
    assert remote.owner.status(id)["withdrawal_pending"]
    rule.unlink()
    [other] = land(world, remote, "b")
    assert remote.states() == {id: "withdrawn", other: "landed"} and "a" not in remote.files()
    assert branch_status(remote)["held"] is None
    audit(remote, world.witness)


def test_a_rewind_holds_the_branch_until_it_is_put_back(world, remote):
    before = remote.tip()
    [first], landed = land(world, remote, "a"), remote.tip()
    remote.git("update-ref", "refs/heads/main", before)
    second = remote.owner.offer({"b": "b"})
    world.daemon(remote)
    assert landed in held_as(remote, "rewound")["reason"] and remote.tip() == before
    admin = remote.clone()
    admin.git("fetch", "--quiet", "origin", landed)
    admin.git("merge", "--quiet", "FETCH_HEAD")
    admin.push()
    assert remote.outcomes(first, second) == ["landed", "landed"]
    assert landed_ids(remote) == [first, second]


def test_an_accepted_rewind_undoes_what_the_branch_lost(world, remote):
    before = remote.tip()
    [first] = land(world, remote, "a")
    assert remote.owner.ctl("accept", "--json", code=6).json["error"]["code"] == "not_held"
    remote.git("update-ref", "refs/heads/main", before)
    world.settle(remote)
    held_as(remote, "rewound")
    remote.owner.ctl("accept")
    [second] = land(world, remote, "b")
    assert remote.states() == {first: "undone", second: "landed"} and "a" not in remote.files()


@pytest.mark.parametrize("daemon_is", ["running", "stopped"])
def test_restore_brings_the_queue_back_after_a_mirror_push(world, remote, daemon_is):
    [landed] = land(world, remote, "a", host="keeper")
    waiting, daemon = remote.owner.offer({"slow": ""}), world.daemon(remote, host="keeper")
    until(lambda: len(world.witness.saw("started")) == 2)
    if daemon_is == "stopped":
        daemon.stop()
        mirror(remote)
    else:
        with daemon.frozen():
            mirror(remote)
    assert "restore" in held_as(remote, "records_lost", beside(daemon))["hint"]
    assert remote.owner.ctl("restore", "--json", code=6).json["error"]["code"] == "no_copy"
    remote.owner.ctl("restore", env=beside(daemon))
    assert remote.owner.ctl("restore", "--json", env=beside(daemon), code=6).json["error"]["code"] == "not_held"
    remote.owner.ctl("resume")
    world.witness.open_gate()
    if daemon_is == "stopped":
        world.daemon(remote, host="keeper")
    assert remote.outcomes(landed, waiting) == ["landed", "landed"]
    audit(remote, world.witness)


def test_records_that_went_backwards_are_restored(world, remote):
    land(world, remote, "a", host="keeper")
    old = remote.refs()[RECORDS]
    failed = remote.owner.offer({"bad": ""})
    world.settle(remote, host="keeper")
    remote.git("update-ref", RECORDS, old)
    daemon = world.settle(remote, host="keeper")
    assert "backwards" in held_as(remote, "records_lost")["reason"]
    remote.owner.ctl("restore", env=beside(daemon))
    remote.owner.ctl("resume")
    land(world, remote, "b", host="keeper")
    assert remote.states()[failed] == "failed"


@pytest.mark.parametrize("host", ["keeper", "fresh"])
def test_a_peer_holds_a_branch_whose_records_are_gone_until_that_is_accepted(world, remote, host):
    land(world, remote, "a", host="keeper")
    mirror(remote)
    id = remote.owner.offer({"b": "b"})
    world.settle(remote, host=host)
    assert held_as(remote, "records_lost") and "b" not in remote.files()
    remote.owner.ctl("accept")
    world.settle(remote, host="keeper")
    assert remote.states()[id] == "landed"
    audit(remote, world.witness)


def test_a_red_tip_blames_nobody_and_recheck_lifts_the_hold(world):
    outage = world.root / "outage"
    outage.touch()
    remote = world.remote(world.witness.policy(tests=f"test ! -e {outage}"))
    id = remote.owner.offer({"a": "a"})
    world.settle(remote)
    assert "recheck" in held_as(remote, "red")["hint"] and remote.owner.status(id)["waiting"]
    outage.unlink()
    remote.owner.ctl("recheck")
    world.settle(remote)
    assert remote.states() == {id: "landed"} and branch_status(remote)["held"] is None


def test_a_submission_whose_runs_give_no_result_is_refused(world):
    remote = world.remote(world.witness.policy(tests="test ! -e murky || exit 75"))
    murky, good = remote.owner.offer({"murky": ""}), remote.owner.offer({"a": "a"})
    world.daemon(remote)
    assert remote.outcomes(murky, good) == ["refused", "landed"]
    assert "75" in remote.owner.status(murky)["reason"]


def test_a_tip_that_gives_no_result_holds_the_branch(world):
    outage = world.root / "outage"
    outage.touch()
    remote = world.remote(world.witness.policy(tests=f"test ! -e {outage} || exit 75"))
    id = remote.owner.offer({"a": "a"})
    world.daemon(remote)
    assert "no result" in held_as(remote, "no_host")["reason"]
    outage.unlink()
    remote.owner.ctl("recheck")
    assert remote.outcomes(id) == ["landed"]


def test_a_check_that_no_peer_can_run_holds_the_branch_until_one_can(world, remote):
    id = remote.owner.offer({"a": "a"})
    world.daemon(remote, host_checks=False)
    held_as(remote, "no_host")
    world.daemon(remote)
    assert remote.outcomes(id) == ["landed"]


def test_a_broken_policy_holds_the_branch_until_a_valid_one_is_pushed(world, remote):
    id, policy, admin = remote.owner.offer({"a": "a"}), remote.read(".sluice.toml"), remote.clone()
    admin.commit({".sluice.toml": "[checks"})
    admin.push()
    world.daemon(remote)
    held_as(remote, "policy")
    admin.commit({".sluice.toml": policy})
    admin.push()
    assert remote.outcomes(id) == ["landed"]

import json
import shutil
import subprocess

import pytest
from msgspec.structs import replace

from sluice_core.base import sshsig
from sluice_core.checks import trust
from sluiced.config.signing import SigningKey
from sluiced.git.protocol import Refused, Won
from tests.support.audit import landed_ids
from tests.support.deployments import start_server, use
from tests.support.server import Server, tokens_toml
from tests.support.waiting import until
from tests.system.trust.forger import Forger, Key

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed"),
]


def policy(world, *signers, top=""):
    return f"signers = {json.dumps([key.public for key in signers])}\n{top}\n" + world.witness.policy(
        tests="test ! -e bad"
    )


@pytest.fixture
def key(world):
    return Key(world, "peer")


@pytest.fixture
def remote(world, key):
    """A branch under signers, with one honest landing."""
    remote = world.remote(policy(world, key, top='require_approval = ["deploy/**"]'))
    remote.owner.offer({"first": "x"})
    world.settle(remote, "--signing-key", key.path)
    remote.owner.git("fetch")
    return remote


def passes_of_the_last_landing(clone):
    clone.git("fetch")
    return clone.ctl("verify", "--json").json["commits"][0]["passes"]


def test_ssh_keygen_and_sluice_accept_each_others_signatures(world, remote, key):
    (evidence,) = passes_of_the_last_landing(remote.owner)
    signature, allowed = world.root / "pass.sig", world.root / "allowed"
    signature.write_text(evidence["signature"])
    allowed.write_text(f"peer {key.public}\n")
    verify = ["ssh-keygen", "-Y", "verify", "-f", allowed, "-I", "peer", "-n", "sluice", "-s", signature]
    for message, code in ((evidence["message"], 0), (evidence["message"].replace("passed", "failed"), 255)):
        assert subprocess.run(verify, input=message.encode(), capture_output=True).returncode == code
    sign = ["ssh-keygen", "-q", "-Y", "sign", "-n", "sluice", "-f", key.path]
    theirs = "".join(subprocess.run(sign, input=b"text", capture_output=True).stdout.decode().splitlines()[1:-1])
    assert (sshsig.signer(theirs, b"text"), sshsig.signer(theirs, b"other")) == (evidence["signer"], None)


@pytest.mark.parametrize("in_an_intent", [False, True], ids=["pass", "intent"])
@pytest.mark.parametrize("signed", ["not at all", "by a stranger", "for another key"])
def test_a_forged_pass_lands_nothing(world, remote, key, signed, in_an_intent):
    bad, good = remote.owner.offer({"bad": ""}), remote.owner.offer({"good": ""})
    forger = Forger(world, remote)
    wanted = forger.key_of(bad)
    if signed == "for another key":
        (real,) = next(iter(forger.records.results.values())).attempts
        evidence = forger.plant_pass(wanted, real.signature, real.host, real.run)
    else:
        evidence = forger.plant_pass(wanted, Key(world, "stranger").sign_pass(wanted) if "stranger" in signed else "")
    if in_an_intent:
        forger.plant_intent(bad, evidence)
    forger.write()
    world.settle(remote, "--signing-key", key.path)
    assert remote.outcomes(bad, good) == ["failed", "landed"] and "bad" not in remote.files()
    assert passes_of_the_last_landing(remote.owner)


def test_an_intent_for_an_old_signed_tree_is_voided_by_peers_and_refused_by_the_guard(world, remote, key):
    old_tree = remote.git("rev-parse", "main^{tree}")
    remote.owner.offer({"second": "x"})
    world.settle(remote, "--signing-key", key.path)
    world.run("sluicectl", "hooks", "install", "--server", "--protect", "main", cwd=remote.path)
    remote.owner.git("fetch")
    id, forger = remote.owner.offer({"third": "x"}), Forger(world, remote)
    old_key, old = next(iter(forger.records.results.items()))
    evidence = forger.plant_pass(old_key, old.attempts[0].signature, old.attempts[0].host, old.attempts[0].run)
    commit = forger.plant_intent(id, evidence, tree=old_tree)
    forger.write()
    assert isinstance(forger.git.move("main", forger.tip.commit, commit), Refused)
    world.settle(remote, "--signing-key", key.path)
    assert remote.outcomes(id) == ["landed"] and {"second", "third"} <= remote.files()


def test_the_guard_passes_a_landing_whose_tree_comes_only_with_the_push(world, key):
    """With `refs`, the records would have brought it beforehand."""
    remote = world.remote(policy(world, key))
    remote.owner.branch().commit({"a": "x"})
    remote.owner.git("push", "origin", "HEAD:refs/sluice/for/main/a")
    remote.owner.branch().commit({"b": "x"})
    remote.owner.push()
    world.run("sluicectl", "hooks", "install", "--server", "--protect", "main", cwd=remote.path)
    world.settle(remote, "--records", "files", "--signing-key", key.path)
    assert {"a", "b"} <= remote.files()


def test_the_guard_puts_back_a_real_landing_but_not_one_that_the_records_only_claim(world, remote):
    world.run("sluicectl", "hooks", "install", "--server", "--protect", "main", cwd=remote.path)
    landed, before = remote.tip(), remote.git("rev-parse", "main^")
    remote.git("update-ref", "refs/heads/main", before)
    remote.owner.git("push", "origin", f"{landed}:refs/heads/main")
    evil = remote.owner.branch().commit({"bad": ""})
    forger = Forger(world, remote)
    forger.records = forger.records.with_position(last_landing=evil)
    forger.write()
    remote.owner.git("push", "origin", "HEAD:refs/heads/main", code=1)
    assert remote.tip() == landed


def test_the_guard_does_not_let_the_records_choose_another_branchs_checks(world, key):
    lax = '[checks.docs]\nrun = "true"\npaths = ["README"]\n[branches.lax]\nchecks = ["docs"]\n'
    remote = world.remote(policy(world, key) + lax)
    world.run("sluicectl", "hooks", "install", "--server", "--protect", "main", cwd=remote.path)
    id, forger = remote.owner.offer({"bad": ""}), Forger(world, remote)
    each = forger.records.submissions[id].with_request(ref="")
    forger.records = replace(forger.records, branch="lax", submissions={id: each})
    commit = forger.plant_intent(id, forger.plant_pass("0" * 40))
    forger.write()
    assert "a copy of those of the branch 'lax'" in forger.git.move("main", forger.tip.commit, commit).words


def test_keys_are_rotated_by_an_approved_change_and_the_old_one_then_counts_for_nothing(world, remote, key):
    new, owner = Key(world, "new"), remote.owner
    rotation = owner.offer({".sluice.toml": policy(world, new)})
    world.settle(remote, "--signing-key", key.path)
    assert (owner.status(rotation)["state"], owner.status(rotation)["needs_approval"]) == ("queued", ".sluice.toml")
    assert (
        owner.ctl("approve", rotation, "--key", new.path, "--json", code=6).json["error"]["code"] == "not_an_approver"
    )
    owner.ctl("approve", rotation, "--key", key.path)
    world.settle(remote, "--signing-key", key.path)
    assert remote.outcomes(rotation) == ["landed"]

    owner.git("fetch")
    bad, forger, runs = owner.offer({"bad": ""}), Forger(world, remote), len(world.witness.saw("started"))
    forger.plant_intent(bad, forger.plant_pass(forger.key_of(bad), key.sign_pass(forger.key_of(bad))))
    forger.write()
    removed = world.daemon(remote, "--signing-key", key.path)
    until(lambda: "not among the signers" in (owner.status(bad)["held"] or {}).get("reason", ""))
    assert "not among the signers" in removed.log and "not among the signers" in owner.ctl("hosts").stdout
    assert len(world.witness.saw("started")) == runs
    world.settle(remote, "--signing-key", new.path)
    assert remote.outcomes(bad) == ["failed"]
    owner.git("fetch")
    owner.ctl("verify")


def test_an_approval_is_for_one_head_and_holds_up_nobody_else(world, remote, key):
    owner = remote.owner
    first = owner.offer({"deploy/app": "1"})
    owner.ctl("approve", first, "--key", key.path)
    owner.commit({"deploy/app": "2"})
    second, other = owner.submit(), remote.clone().offer({"other": "x"})
    forger = Forger(world, remote)
    copied = forger.records.submissions[second].with_progress(
        approval=forger.records.submissions[first].progress.approval
    )
    forger.records = replace(forger.records, submissions={**forger.records.submissions, second: copied})
    forger.write()
    world.settle(remote, "--signing-key", key.path)
    assert [remote.states()[id] for id in (first, second, other)] == ["replaced", "queued", "landed"]
    assert f"sluicectl approve {second}" in owner.ctl("status", second).stdout
    owner.ctl("approve", "--key", key.path)
    world.settle(remote, "--signing-key", key.path)
    assert remote.read("deploy/app") == "2"
    assert passes_of_the_last_landing(owner)


def test_a_server_passes_on_an_approvers_signature_and_no_other(world, key):
    remote = world.remote(policy(world, key, top='require_approval = ["deploy/**"]'))
    server = Server(world, remote, "--signing-key", key.path, config=tokens_toml())
    clone, mine = remote.clone(), server.env("agent-1")
    head = clone.branch().commit({"deploy/app": "1"})
    id = clone.ctl("submit", "--json", env=mine).json["id"]
    signature = SigningKey(Key(world, "stranger").path).sign(trust.consent("main", head, (), id))
    refusal = server.post("agent-2", "approve", id=id, signature=signature)
    assert (refusal.status_code, refusal.json()["error"]["code"]) == (409, "not_an_approver")
    clone.ctl("approve", id, "--key", key.path, env=server.env("agent-2"))
    clone.ctl("wait", env=mine)
    clone.git("fetch")
    assert [commit["signed"] for commit in clone.ctl("verify", "--json", env=mine).json["commits"]] == [True]


@pytest.mark.parametrize("mode", ["merge", "squash", "rebase"])
def test_verify_needs_only_a_clone_and_names_what_was_not_tested(world, key, mode):
    remote = world.remote(policy(world, key, top=f'merge = "{mode}"'))
    owner = remote.owner
    assert owner.ctl("verify", "--json").json == {"range": "refs/remotes/origin/main", "ok": True, "commits": []}
    owner.branch().commit({"a": "1"})
    owner.commit({"a": "2"})
    owner.submit()
    owner.offer({"b": "x"})
    world.settle(remote, "--signing-key", key.path)
    owner.git("fetch")
    owner.branch().commit()
    owner.push()
    direct = owner.commit({"direct": "x"})
    owner.push()

    id, forger = owner.offer({"bad": ""}), Forger(world, remote)
    forged = forger.plant_intent(id, forger.plant_pass(forger.key_of(id)))
    assert isinstance(forger.git.move("main", direct, forged), Won) and id in landed_ids(remote)
    clone = remote.clone()
    shutil.rmtree(remote.path)
    commits = clone.ctl("verify", "--json", code=1).json["commits"]
    assert [commit["commit"] for commit in commits if not commit["ok"]] == [forged, direct]
    assert len(commits) == (6 if mode == "rebase" else 5) and "not signed" in commits[0]["reason"]
    assert "all tested" in clone.ctl("verify", f"{direct}~2").stdout
    assert "all tested" in clone.ctl("verify", f"{direct}~4..{direct}~3").stdout
    assert clone.ctl("verify", "no..such", "--json", code=2).json["error"]["code"] == "unknown_revision"


def test_a_key_that_cannot_sign_is_refused_at_the_start(world, key):
    remote = world.remote(policy(world, key))
    world.run("ssh-keygen", "-q", "-t", "ecdsa", "-N", "", "-f", world.root / "ecdsa")
    world.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "passphrase", "-a", "1", "-f", world.root / "locked")
    causes = {"ecdsa": "not an ed25519", "locked": "passphrase", "peer.key.pub": "public key", "absent": "cannot read"}
    for name, cause in causes.items():
        assert cause in world.run("sluiced", "--repo", remote.path, "--signing-key", world.root / name, code=2).stderr


def test_a_crowd_on_a_server_lands_signed_results_that_its_hosts_published(world, key):
    checks = world.witness.policy(**{f"check-{number}": "test ! -e bad" for number in range(12)})
    remote = world.remote(f'signers = ["{key.public}"]\nmerge = "squash"\n{checks}')
    use(world, **start_server(world, remote).env)
    ids = [remote.owner.offer({name: name}) for name in ("a", "bad", "b")]
    flags = ("--records", "server", "--signing-key", key.path, "--log-level", "debug")
    peers = [world.daemon(remote, *flags) for _ in range(4)]
    assert remote.outcomes(*ids) == ["landed", "failed", "landed"]
    assert sum(peer.log.count("run started") for peer in peers) > 12
    assert len(passes_of_the_last_landing(remote.owner)) == 12

"""Signers and approvers, against a writer of the records who has no key. The keys are real."""

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec.structs import replace

from sluice_core.base import sshsig
from sluice_core.checks import keys, trust
from sluice_core.commands import Approve
from sluice_core.landing import guard, intents, verify
from sluice_core.merge import candidates
from sluice_core.model.duties import Duty
from sluice_core.model.facts import Build, Entry, Part
from sluice_core.model.history import LandedChange
from sluice_core.model.intents import Intent
from sluice_core.model.runs import Attempt, Pass, Result, Run, Slot, Trial
from sluice_core.model.trailers import Trailers, write_message
from sluice_core.queue.outcomes import put
from sluice_core.undo.undoing import Undo
from sluiced.git.fact_cache import FactCache
from tests.support.story import Host, Queue, Sent, states

WHOLE = '[checks.tests]\nrun = "test"\n'


class Key:
    def __init__(self, seed):
        self._key = Ed25519PrivateKey.from_private_bytes(bytes([seed]) * 32)
        self._raw = self._key.public_key().public_bytes_raw()
        self.public = sshsig.public_key(self._raw)

    def sign(self, message):
        return sshsig.assemble(self._raw, self._key.sign(sshsig.to_be_signed(message)))


SIGNER, APPROVER, STRANGER = Key(1), Key(2), Key(3)


class SigningHost(Host):
    def finish(self, run=None, verdict=None):
        super().finish(run, verdict)
        done = self.finished.pop()
        signature = SIGNER.sign(trust.statement(done.key, done.attempt.verdict, self.name, done.attempt.run))
        self.finished.append(replace(done, attempt=replace(done.attempt, signature=signature)))


class Signed(Queue):
    def __init__(self, merge, checks=WHOLE):
        self.policy = (
            f'merge = "{merge}"\nsigners = ["{SIGNER.public}"]\napprovers = ["{APPROVER.public}"]\n'
            f'require_approval = ["deploy/**"]\n{checks}'
        )
        super().__init__(self.policy)
        self.ask = FactCache(self.git.answer)

    def start(self, name, slots=2):
        self.hosts[name] = SigningHost(self, name, slots, signer=SIGNER.public)

    def approve(self, sent):
        self.rounds()
        signature = APPROVER.sign(trust.consent("main", sent.head, [work.id for work in sent.undoes], sent.id))
        assert self.command(Approve(id=sent.id, signature=signature)) is None

    def land(self, name, files=None, **options):
        sent = self.submit(name, files=files, **options)
        self.approve(sent)
        self.settle()
        assert sent.state == "landed"
        return sent

    def undo(self, sent):
        id = f"undo{sent.id}"
        assert self.command(Undo(id=id, submitter="operator", at=self.now, ids=(sent.id,))) is None
        taken = Sent(self, id, sent.work.commit)
        self.approve(taken)
        self.settle()
        assert states(taken, sent) == "landed undone"

    def forge(self, submission=None, **changes):
        """Put one submission in, or else change the records."""
        self.write(put(self.records, submission) if submission else replace(self.records, **changes))

    def approval_of(self, landed):
        return next(mark.approval for mark in self.git.marks(self.tip, self.root) if mark.id == landed.id)

    def needs(self, sent):
        tip = keys.read_tip(self.ask, "main", self.tip)
        return tuple(candidates.requirements(self.records, self.ask, tip, [sent.id])[1])

    def intend(self, sent, passes):
        tip = keys.read_tip(self.ask, "main", self.tip)
        built = self.git.build(intents._build(self.records, tip, [sent.id], passes, 1))
        works = (LandedChange(sent.id, self.tip, built.commit),)
        self.forge(intent=Intent(base=self.tip, commit=built.commit, works=works, time=1, passes=passes))

    def flaws(self, tip=None, branch="main"):
        chain, oid = [], tip or self.tip
        while oid:
            commit = self.git.commits[oid]
            chain.insert(0, verify.Link(oid, commit.tree, "", commit.mark))
            oid = next(iter(commit.parents), None)
        found = verify.landings(chain, branch)
        judged = [verify.judge(self.ask, chain, at, found.get(at)) for at in verify.since_first_landing(chain, found)]
        assert judged
        return [each.reason for each in judged if not each.ok]

    def counterfeit(self, files, head, approval, id="fake"):
        """A commit on the tip that says it is the landing of `head`."""
        tree = self.git.tree(self.git.commit(self.tip, files))
        mark = Trailers(id=id, branch="main", submitter="x", head=head, before=self.tip, base=self.tip)
        parents = (self.tip, head) if 'merge = "merge"' in self.policy else (self.tip,)
        return self.git.write(tree, parents, write_message("Fake", replace(mark, approval=approval), self.tip))


@pytest.fixture(params=["merge", "squash", "rebase"])
def queue(request):
    return Signed(request.param)


def attempt(key, verdict, host, by):
    signature = by.sign(trust.statement(key, verdict, host, host[-4:])) if by else ""
    return Attempt(run=host[-4:], host=host, verdict=verdict, claimed_in=1, signature=signature)


@pytest.mark.parametrize("by", [None, STRANGER, APPROVER])
def test_forged_results_neither_land_nor_blame(queue, by):
    bad, good = queue.submit("bad", bad=True), queue.submit("good")
    queue.rounds()
    results = {
        need.key: Result("tests", tuple(attempt(need.key, said, host, by) for host in ("hostaaaa", "hostbbbb")))
        for sent, said in ((bad, "passed"), (good, "failed"))
        for need in queue.needs(sent)
    }
    queue.forge(results=results)
    queue.settle()
    assert (states(bad, good), queue.flaws()) == ("failed landed", [])


def test_an_intent_with_the_pass_of_another_tree_is_voided(queue):
    queue.land("a")
    (real,) = queue.git.marks(queue.tip)[-1].passes
    bad = queue.submit("bad", bad=True)
    queue.rounds()
    queue.intend(bad, (replace(real, key=queue.needs(bad)[0].key),))
    queue.settle()
    assert (bad.state, queue.flaws()) == ("failed", [])


def test_an_intent_cannot_garble_the_evidence_of_a_sound_landing(queue):
    a = queue.submit("a")
    queue.rounds()
    host = next(host for host in queue.live if host.running)
    host.finish()
    host.round(push=False)
    queue.intend(a, (replace(queue.records.intent.passes[0], check="two words"),))
    queue.settle()
    assert (a.state, queue.flaws()) == ("landed", [])


def test_an_intent_for_a_commit_that_the_branch_had_lands_nobody(queue):
    bad = queue.submit("bad", bad=True)
    queue.rounds()
    queue.forge(
        intent=Intent(base=queue.tip, commit=queue.tip, works=(LandedChange(bad.id, queue.tip, queue.tip),), time=1)
    )
    queue.settle()
    assert bad.state == "failed"


@pytest.mark.parametrize("behind_an_intent", [False, True])
def test_a_forged_trial_and_claim_do_not_run_an_unapproved_check(queue, behind_an_intent):
    sly = queue.submit("sly", files={".sluice.toml": queue.policy + '[checks.sly]\nrun = "env"\n'})
    queue.rounds()
    needs, where = queue.needs(sly), {"base": queue.tip, "members": (sly.id,)}
    claim = {"executor": Slot(Duty("host-1", 1)), "lease_s": 30.0, "timeout_s": 30.0, "claimed_in": 1}
    queue.forge(sly.with_analysis(guarded=()))
    queue.forge(
        trials={"trial": Trial(height=queue.records.position.height, requirements=needs, **where)},
        runs={"fake": Run(id="fake", check="sly", key=needs[-1].key, **where, **claim)},
    )
    if behind_an_intent:
        queue.intend(sly, (Pass("sly", needs[-1].key, "host-1"),))
    queue.rounds()
    assert (queue.testing, sly.state, sly.analysis.guarded) == ([], "queued", (".sluice.toml",))


def test_a_false_analysis_is_made_again(queue):
    a, elsewhere = queue.submit("a"), queue.git.commit(queue.root, {"x": "1"})
    queue.rounds()
    queue.forge(a.with_relations(stacked_on={"gone": elsewhere}, restores=(LandedChange("w", queue.root, elsewhere),)))
    queue.settle()
    assert (a.state, "x" in queue.git.files(queue.tip)) == ("landed", False)


def test_a_false_base_cannot_land_half_of_an_approved_head(queue):
    lock = queue.git.commit(queue.tip, {"deploy/lock": "on"})
    both = queue.submit("both", head=queue.git.commit(lock, {"deploy/door": "open"}))
    queue.approve(both)
    queue.forge(both.with_relations(stacked_on={"gone": lock}))
    queue.forge(trials={}, runs={})
    queue.settle()
    assert {"deploy/lock", "deploy/door"} <= queue.git.files(queue.tip).keys()


def test_an_undone_head_needs_a_new_approval_which_the_same_approver_can_give(queue):
    door = queue.land("door", {"deploy/door": "open"})
    queue.undo(door)
    again = queue.submit("again", head=door.head)
    queue.rounds()
    queue.forge(again.with_progress(approval=queue.approval_of(door)))
    queue.rounds()
    assert (queue.testing, again.state, again.approval) == ([], "queued", "")
    queue.approve(again)
    queue.settle()
    assert (again.state, "deploy/door" in queue.git.files(queue.tip), queue.flaws()) == ("landed", True, [])


def test_an_approval_that_names_no_submission_serves_one_landing(queue):
    door = queue.submit("door", files={"deploy/door": "open"})
    queue.rounds()
    assert queue.command(Approve(id=door.id, signature=APPROVER.sign(trust.consent("main", door.head, ())))) is None
    queue.settle()
    queue.undo(door)
    again = queue.submit("again", head=door.head)
    queue.rounds()
    queue.forge(again.with_progress(approval=queue.approval_of(door)))
    queue.settle()
    assert (again.state, "spent" in again.reason, "deploy/door" in queue.git.files(queue.tip)) == (
        "refused",
        True,
        False,
    )


@pytest.mark.parametrize("merge", ["merge", "squash", "rebase"])
@pytest.mark.parametrize("checks", [WHOLE, WHOLE + "history = true\n"])
def test_the_audit_passes_all_that_honest_peers_land(merge, checks):
    queue = Signed(merge, checks)
    two = queue.git.commit(queue.git.commit(queue.tip, {"deploy/a": "1"}), {"deploy/a": "2"})
    lower = queue.submit("lower", head=two)
    upper, other = queue.submit("upper", on=lower, files={"deploy/a": "3"}), queue.submit("other")
    for sent in (lower, upper):
        queue.approve(sent)
    queue.settle()
    queue.undo(upper)
    queue.land("fix", {"deploy/a": "4"}, on=upper)
    queue.land("stricter", {".sluice.toml": queue.policy + '[checks.lint]\nrun = "lint"\n'})
    queue.tip = queue.git.build(Build(queue.tip, "merge", (), 1)).commit
    queue.land("last")
    assert (states(lower, other), queue.flaws(), queue.flaws(branch="cut")) == ("landed landed", [], [])


def test_the_audit_fails_a_direct_push_and_a_landing_without_its_pass(queue):
    queue.land("a")
    head = queue.git.commit(queue.tip, {"b": "bad"})
    mark = Trailers(id="fake", branch="main", submitter="x", head=head, base=queue.tip)
    fake = queue.git.build(Build(queue.tip, "merge", (Entry(Part(head), mark),), 1)).commit
    assert queue.flaws(head) == ["it belongs to no landing"]
    assert queue.flaws(fake) == ["its landing has no pass of tests for its tree"]


@pytest.mark.parametrize("merge", ["merge", "squash", "rebase"])
def test_an_approval_cannot_be_moved_to_other_content(merge):
    queue = Signed(merge, WHOLE + 'paths = ["shared"]\n')
    old, evil = queue.land("old", {"deploy/a": "1"}), {"deploy/a": "evil"}
    assert "no approval" in queue.flaws(queue.counterfeit(evil, old.head, queue.approval_of(old)))[0]
    assert "earlier landing" in queue.flaws(queue.counterfeit(evil, old.head, queue.approval_of(old), old.id))[0]

    waiting = queue.git.commit(queue.tip, {"deploy/a": "2"})
    fake = queue.counterfeit(evil, waiting, APPROVER.sign(trust.consent("main", waiting, ())))
    assert bool(queue.flaws(fake)) == (merge == "merge")  # Only there does a clone have the head.
    push = guard.Push(old=queue.tip, new=fake, forward=True, paths=frozenset(evil), audited=True)
    assert "needs approval" in guard.objection(queue.records.with_position(last_landing=fake), queue.ask, push)


def test_a_change_of_only_the_policy_lands_alone_even_after_another(queue):
    a = queue.submit("a")
    policy = queue.submit("policy", files={".sluice.toml": '[checks.tests]\nrun = "other"\n'}, after=[a])
    queue.approve(policy)
    queue.rounds()
    assert queue.testing == [(a.id,)]
    queue.settle()
    assert queue.landings == [[a.id], [policy.id]]

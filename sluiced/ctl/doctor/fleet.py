"""What the remote says of the queue: each branch's policy and holds, the peers, and what none of them can run."""

from collections.abc import Iterator, Mapping

from sluice_core.checks.trust import why_left_out
from sluice_core.model.facts import PolicyText, TreeOf
from sluice_core.model.records import Records
from sluice_core.model.reports import BranchReport, SubmissionReport
from sluice_core.model.snapshots import FirstPolicy, Snapshot
from sluice_core.policy.model import BadPolicy, Policy
from sluice_core.policy.parse import read_policy
from sluice_core.queue.hosts import lacks
from sluice_core.queue.migration import under_way
from sluice_core.report import causes, tests
from sluice_core.report.status import Reporter, host_reports
from sluiced.client.answers import unreadable
from sluiced.client.this_host import CutOff
from sluiced.ctl.doctor.finding import Finding, Status
from sluiced.git.pace import PACES
from sluiced.git.remote import GitRemote

_UNSEEN = "one that died while idle, or lost its right to push, may be missed"


def read_policies(remote: GitRemote, snapshot: Snapshot) -> dict[str, Policy | BadPolicy]:
    policies = {}
    for branch, queue in snapshot.queues.items():
        if queue.tip:
            text = remote.answer(PolicyText(str(remote.answer(TreeOf(queue.tip)))))
            policies[branch] = read_policy(text if isinstance(text, bytes) else None, branch)
    return policies


def examine_branches(snapshot: Snapshot, policies: Mapping[str, Policy | BadPolicy]) -> Iterator[Finding]:
    if not policies:
        hint = "push a branch that has a .sluice.toml, and make it the remote's default"
        yield Finding("policy", "fail", "the remote has no default branch, and no queue", hint)
    for branch, policy in policies.items():
        if first := snapshot.queues[branch].first_policy:
            yield _examine_first_policy(snapshot.queues[branch].records, first)
        elif isinstance(policy, BadPolicy):
            yield Finding("policy", "fail", f"{branch}: {policy.reason}", f"push a valid policy straight to {branch}")
        else:
            names = ", ".join(check.name for check in policy.checks) or "none"
            yield Finding("policy", "ok", f"{branch} has a valid policy; its checks: {names}")
    for queue in snapshot.queues.values():
        if queue.problem:
            error = unreadable(queue)
            yield Finding("queue", "fail", error.message, error.hint)
        elif queue.records.moved_to:
            refusal = under_way(queue.records)
            yield Finding("queue", "fail", refusal.message, refusal.hint)
        else:
            yield from _examine_progress(Reporter(snapshot, queue).branch())
            yield from _examine_audits(queue.records)


def _examine_audits(records: Records) -> Iterator[Finding]:
    """A check that holds the branch is told of above."""
    for name, audit in records.checks.audits.items():
        if audit.failure and not audit.is_gate and not (records.hold and records.hold.check == name):
            yield Finding("audit", "warn", *causes.unexplained_audit(records.branch, name, audit.failure))


def _examine_first_policy(records: Records, first: FirstPolicy) -> Finding:
    if held := causes.of_first_policy(records, first):
        return Finding("policy", "warn" if first.brought_by else "fail", held["reason"], held["hint"])
    return Finding("policy", "ok", f"{records.branch} gets its first policy when {first.brought_by} lands")


def _examine_progress(branch: BranchReport) -> Iterator[Finding]:
    """Whatever keeps work from landing is a failure, unless somebody has asked for it."""
    name, held = branch["name"], branch["held"]
    if held and held["kind"] != "policy":
        status: Status = "warn" if held["kind"] == "paused" else "fail"
        yield Finding("queue", status, f"{name} is held: {held['reason']}", held["hint"])
    elif not held and not branch["runs"] and (stalled := next(filter(_is_stalled, branch["submissions"]), None)):
        hint = stalled["hint"] or "see that a peer is really running, and read its log"
        message = f"nothing is tested on {name}, and {stalled['id']} waits: {stalled['reason']}"
        yield Finding("queue", "fail", message, hint)


def _is_stalled(submission: SubmissionReport) -> bool:
    """A peer that died while idle still counts as running, so only the wait shows it."""
    if submission["needs_approval"] or submission["waits_for"] or submission["gate"]:
        return False
    return bool(submission["hint"]) or submission["waited_s"] > 2 * PACES["hosted"].idle_poll_s


def examine_reports(snapshot: Snapshot, policies: Mapping[str, Policy]) -> Iterator[Finding]:
    for branch, policy in policies.items():
        for check in policy.checks:
            if tests.lacks_reports(snapshot.queues[branch].records, check):
                message, hint = tests.no_report(check)
                yield Finding("reports", "warn", f"in its latest pass on {branch}, {message}", hint)


def examine_peers(snapshot: Snapshot, policies: Mapping[str, Policy], cut_off: CutOff | None) -> Iterator[Finding]:
    states = {host["name"]: host["state"] for host in host_reports(snapshot)}
    if cut_off:
        states.pop(cut_off.host, None)
        yield Finding("peers", "fail", f"{cut_off.host} does nothing: {cut_off.why}", "see that host's log")
    cards = [snapshot.cards[name] for name, state in states.items() if state == "running"]
    if cards:
        names = ", ".join(card.host for card in cards)
        yield Finding("peers", "ok", f"running, as they last wrote: {names} ({_UNSEEN})")
    elif not cut_off:
        hint = "start sluiced --repo URL on any host"
        yield Finding("peers", "warn", "no peer is running, so nothing will land", hint)
    for name in (name for name, state in states.items() if state == "silent"):
        hint = f"start it again or, if it is gone for good, sluicectl hosts --forget {name}"
        yield Finding("peers", "warn", f"{name} has fallen silent", hint)
    for card in (card for card in cards if card.trouble):
        yield Finding("peers", "warn", f"{card.host} claims nothing: {card.trouble}", "see that host's log")
    for card in cards:
        if card.forge and card.forge.problem:
            message = f"{card.host} cannot ask the forge: {card.forge.problem}"
            yield Finding("peers", "warn", message, "see that host's log, which names a token that is refused")
    if 0 < len(admitters := [card.host for card in cards if card.admits]) < len(cards):
        message = f"only {', '.join(admitters)} can call admit; while that is stopped, submissions wait"
        yield Finding("peers", "warn", message, "give every peer the same admit command")
    for branch, policy in policies.items() if cards else ():
        for check in (*policy.checks, *(repair.command for repair in policy.repairs)):
            kind = "checks" if check in policy.checks else "repairs"
            faults = {card.host: why_left_out(policy.signers, card) or lacks(card, check, branch) for card in cards}
            if able := [host for host, fault in faults.items() if not fault]:
                yield Finding(kind, "ok", f"{check.name} on {branch} can run on {', '.join(able)}")
            else:
                why = "; ".join(f"{host}: {fault}" for host, fault in faults.items())
                message, hint = f"no peer can run {check.name} on {branch} ({why})", "mend one, or start one that can"
                yield Finding(kind, "fail" if check.required and kind == "checks" else "warn", message, hint)

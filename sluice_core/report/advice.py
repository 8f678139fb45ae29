"""The sentences in a report: why a submission waits, what to do after an outcome, and the way out of a hold.

They are here so that a terminal, an agent's tool and a page all give the same advice.
"""

import re
from collections.abc import Mapping, Sequence
from shlex import quote

from sluice_core.base.text import short, some
from sluice_core.checks import trust, verdict
from sluice_core.merge import drivers
from sluice_core.model.records import Failure, Hold, HoldKind, Records, Submission
from sluice_core.model.reports import SubmissionReport
from sluice_core.queue import dropped, lookup, migration
from sluice_core.queue.naming import name_others
from sluice_core.undo import undoing

_MEND_THE_CHECK = "if the check itself is broken, submit a change of .sluice.toml alone, and sluicectl approve it"

_WAYS_OUT: Mapping[HoldKind, str] = {
    "red": f"submit a fix, which lands if it passes; {_MEND_THE_CHECK}; "
    "to test the tip again, sluicectl recheck {to}",
    "paused": "sluicectl resume {to}",
    "policy": "push a valid .sluice.toml straight to {branch} (sluicectl init writes one); "
    "the repository's first may instead be submitted, and then sluicectl approve lets it in",
    "no_host": "start or mend a peer that can run the check (sluicectl hosts shows what each can do); "
    + _MEND_THE_CHECK,
    "push_refused": "let sluiced push to {branch} and to its own refs; the push is tried again by itself",
    "rewound": "put the last landing back on {branch}, or sluicectl accept {to}",
    "records_lost": "sluicectl restore {to} on a peer's host, or sluicectl accept {to} to start empty",
}


def way_out(kind: HoldKind, branch: str) -> str:
    return _WAYS_OUT[kind].format(branch=branch, to=f"--to {quote(branch)}")


def way_out_of(hold: Hold, branch: str) -> str:
    culprit = next((change for change in hold.outside if change.commit == hold.culprit), None)
    if not hold.culprit:
        return way_out(hold.kind, branch)
    name, what = (culprit.id, "landing") if culprit and culprit.id else (hold.culprit[:12], "commit")
    hint = f"sluicectl undo {name} --to {quote(branch)} takes that {what} back; or {way_out(hold.kind, branch)}"
    return f"{hint}; and add what the check reads to its paths" if hold.unread else hint


def unexplained_audit(branch: str, check: str, failure: Failure) -> tuple[str, str]:
    """What to say of an audit that did not pass and holds nothing, and what to do."""
    tests = f" ({some([test.name for test in failure.tests])})" if failure.tests else ""
    message = (
        f"the audit of {check} does not pass on {branch}@{short(failure.base)}{tests}, and no landing is shown to be "
        "the cause, as when it fails before those landings too; so nothing is held, and nothing tests what its paths "
        "and shards leave out"
    )
    recheck = f"sluicectl recheck --to {quote(branch)}"
    hint = f"make {check} pass with no arguments, then {recheck}; or set audit = false for it"
    return message, hint


def union_hint(path: str) -> str | None:
    """How to end conflicts in a file to which both sides only added lines, if that is safe for its kind."""
    if not drivers.union_is_safe(path):
        return None
    pattern = "/" + re.sub(r"([][*?\\])", r"\\\1", path).replace(" ", "[[:space:]]")
    keeps = f"the line `{pattern} merge=union` in .gitattributes would keep both"
    return f"both sides only added lines to {path}; {keeps}, but it must land first, in a submission of its own"


def why_waiting(report: SubmissionReport, records: Records, capacity: int, *, exists: bool) -> str:
    """The first thing that stands between a waiting submission and its outcome."""
    held = report["held"]
    if records.moved_to:
        return migration.under_way(records).message
    if report["withdrawal_pending"]:
        return "withdrawal pending, until the remote takes a push to the branch"
    if report["state"] == "landing" and not held:
        return f"passed; {records.branch} is being moved"
    return report["gate"] or _why_not_landing(report, records, capacity, exists=exists)


def _why_not_landing(report: SubmissionReport, records: Records, capacity: int, *, exists: bool) -> str:
    held = report["held"]
    if report["runs"]:
        checks = some(list(dict.fromkeys(run["check"] for run in report["runs"])))
        hosts = some(list(dict.fromkeys("the CI" if run["ci_branch"] else run["host"] for run in report["runs"])))
        is_bisecting = "red" in _trial_states(records, report["id"])
        if len(shards := [run for run in report["runs"] if run["shard"]]) > 1 and not is_bisecting:
            checks += f" in {len(shards)} shards"
        return f"running {checks} on {hosts}" + ("; narrowing down a failure" if is_bisecting else "")
    if report["needs_approval"]:
        return f"it changes {report['needs_approval']}, and waits for approval"
    if below := [id for id in report["waits_for"] if trust.awaits_approval(records.submissions[id])]:
        return f"lands after {below[0]}, which waits for approval (sluicectl approve {below[0]})"
    if not exists:
        return f"there is no branch {records.branch}"
    if held:
        allowed = records.pause.allow if records.pause and held["kind"] == "paused" else ()
        if report["id"] not in allowed:
            return f"{records.branch} is held ({held['kind']})"
        if barred := [id for id in report["waits_for"] if id not in allowed]:
            return f"allowed through the pause, but it lands after {some(barred)}, which must be allowed too"
    if not report["peers"]:
        return "no peer is known"
    return _why_queued(report, records, capacity)


def _why_queued(report: SubmissionReport, records: Records, capacity: int) -> str:
    if any(callback.kind == "admit" and callback.submission == report["id"] for callback in records.chores.values()):
        return "waiting for the admit command's answer"
    if report["conflicts_with"]:
        where = f" in {some(report['conflict_paths'])}" if report["conflict_paths"] else ""
        return f"conflicts with {name_others(records, report['conflicts_with'])}{where}; waiting to see if that lands"
    if report["id"] in undoing.held_back(records):
        return "what it lands after is being undone; waiting to see if that undo lands"
    if report["waits_for"]:
        return f"lands after {some(report['waits_for'])}"
    states = _trial_states(records, report["id"])
    if "red" in states:
        return "in a combination that failed; waiting to learn whose fault that is"
    if records.submissions[report["id"]].suspicion:
        return "suspected of a failure; waiting to be tried alone"
    if "green" in states:
        return "passed; waiting for its turn to land"
    if "stuck" in states:
        return "its runs ended with no result; waiting for a run of the tip"
    if len(records.runs) >= capacity:
        return (
            "waiting for a free slot"
            if not any(run.on_ci for run in records.runs.values())
            else "waiting for a run to end"
        )
    return "waiting for a peer to take it up"


def no_admitter(stopped: Sequence[str]) -> tuple[str, str]:
    """The `reason` and `hint` of a submission that no running host can call the `admit` command for."""
    forget = " && ".join(f"sluicectl hosts --forget {quote(host)}" for host in stopped)
    reason = f"waiting for the admit command, and every host that has it has stopped ({some(stopped)})"
    return reason, f"start sluiced on {stopped[0]} again; or, if the admit rule is gone for good, {forget}"


def next_step(report: SubmissionReport, records: Records, submission: Submission, remote: str) -> str | None:
    """What the submitter should run next, if anything."""
    id = report["id"]
    match report["state"]:
        case "failed":
            return f"sluicectl logs {id} for the output, sluicectl checkout {id} to reproduce it"
        case "conflict" if report["undoes"]:
            return (
                f"undo what it conflicts with along with it, or revert {report['undoes'][-1]} by hand and submit that"
            )
        case "undone" if report["undone_by"] and not report["undoes"]:
            return "commit a fix on top of its head and submit that: the work comes back with it"
        case "undone" if not report["undone_by"] and not report["undoes"]:
            return f"to land it again: sluicectl retry {id}"
        case "conflict":
            # A conflict that format 1 recorded names only the work that it would have restored.
            start = submission.rebase_from or [work.before for work in submission.restores[:1]]
            union = [hint for hint in map(union_hint, submission.union_paths) if hint]
            return "; ".join([rebase_hint(records.branch, remote, start), *union[:1]])
        case "landed" if submission.unrun_drivers:
            return f"look over what landed: {drivers.explain(submission.unrun_drivers)}"
        case "refused" if submission.carries:
            onto = dropped.rebase_onto(records, submission.carries)
            return rebase_hint(records.branch, remote, submission.rebase_from, onto)
        case "refused":
            return "mend the cause, then sluicectl submit"
        case "replaced" if report["replaced_by"]:
            return _after_replacement(report, lookup.find(records, report["replaced_by"]))
    return _next_step_while_waiting(report, submission, records.hold)


def _after_replacement(report: SubmissionReport, heir: Submission | None) -> str:
    follow = f"sluicectl wait {report['replaced_by']}"
    if heir and report["id"] in heir.leaves_out:
        return work_left_out(report, heir.id)
    if heir and heir.source.startswith("refs/") and not heir.pull_request:  # Nobody may have compared a pushed head.
        return f"{follow}; if that lacks this work, {_queue_again(report)} queues it again"
    return follow


def work_left_out(old: SubmissionReport, new_id: str) -> str:
    """What to say of a submission that was replaced by one that lacks its work, or some of it."""
    lost = f"work of {old['id']} ({old['subject']}) is not in {new_id}, which replaced it, and will not land"
    return f"{lost}; to queue it again: {_queue_again(old)}"


def _queue_again(old: SubmissionReport) -> str:
    """A head that is named by its hash replaces nothing, whereas a retry would replace the newer work."""
    return f"sluicectl submit {_commit(old['head'])} --to {quote(old['branch'])}"


def _next_step_while_waiting(report: SubmissionReport, submission: Submission, hold: Hold | None) -> str | None:
    id = report["id"]
    if report["gate"] and submission.pull_request and submission.pull_request.untrusted:
        return f"read the change, then approve it on the forge, or comment there: /sluice queue {submission.head}"
    if report["needs_approval"]:
        return f"have someone who may approve it read the change and run sluicectl approve {id}"
    if report["held"] and report["held"]["kind"] == "red" and hold and _is_innocent(submission, hold):
        return f"wait: {report['branch']} fails without it, and it lands once that is mended (sluicectl wait {id})"
    if report["held"]:
        return report["held"]["hint"]
    if report["waiting"] and not report["peers"]:
        return "start sluiced --repo URL on any host that can reach the remote"
    return None


def _is_innocent(submission: Submission, hold: Hold) -> bool:
    suspects = (change for change in hold.outside if hold.culprit in ("", change.commit))
    return all(change.by != submission.submitter for change in suspects)


def rebase_hint(branch: str, remote: str, start: Sequence[str], onto: Submission | None = None) -> str:
    """The commands that move a head's own commits, those after `start`, onto the tip or a waiting submission."""
    fetch, target = f"git fetch {quote(remote)}", quote(f"{remote}/{branch}")
    if onto:
        fetch, target = f"{fetch} {quote(onto.ref)}" if onto.ref else fetch, _commit(onto.head)
    if len(start) > 1:  # A rebase takes one commit to start from, so this makes one that has them all.
        parents = " ".join(f"-p {_commit(commit)}" for commit in start)
        target = f"--onto {target} $(git commit-tree -m base {parents} HEAD:)"
    elif start:
        target = f"--onto {target} {_commit(start[0])}"
    return f"{fetch} && git rebase {target}, then sluicectl submit"


def _commit(name: str) -> str:
    """Long enough to be unique in the largest repositories."""
    return quote(name[:12])


def _trial_states(records: Records, id: str) -> set[str]:
    """A red on an earlier tip still makes its members suspects, but only a live green can land."""
    trials = (trial for trial in records.trials.values() if id in trial.members)
    states = ((verdict.trial_state(records, trial), trial.base == records.tip) for trial in trials)
    return {state for state, is_live in states if is_live or state == "red"}

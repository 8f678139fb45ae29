"""The one comment that sluice keeps on a pull request.

Every word that somebody else chose is set as code, where no forge finds a mention, a reference, a command or markup.
The first paragraph says where the submission stands. While it waits, the rest is its progress.
"""

import re
from collections.abc import Iterator, Sequence

from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.text import one_line, printable, short
from sluice_core.checks import forge_gate, trust, verdict
from sluice_core.checks.keys import Tip
from sluice_core.model.context import StepContext
from sluice_core.model.forge import PullRequest
from sluice_core.model.records import Records, Submission
from sluice_core.model.reports import FailedTestReport, SubmissionReport
from sluice_core.policy.model import PullRequestRules
from sluice_core.pulls import links
from sluice_core.pulls.requests import COMMAND, MARKER
from sluice_core.queue import holds, order
from sluice_core.report.status import BranchSnapshot, Reporter, Snapshot

_MOST_NAMED = 20
_WAITING = ("**Queued**", "**Waiting**")


def write(records: Records, context: StepContext, tip: Tip, pull: PullRequest) -> str:
    """Empty if there is nothing to say."""
    tracked, latest = records.forge.pull_requests.get(pull.number), links.latest(records, pull.number)
    note = [f"The last request was not carried out: {code(tracked.note)}"] if tracked and tracked.note else []
    if latest is None:
        return "\n".join([MARKER, *note]) if note else ""
    earlier = [one for one in links.by_number(records)[pull.number] if one.work and one is not latest]
    first = [headline(records, context, tip, latest), *(_earlier(records, one) for one in earlier), *note]
    if latest.waiting:
        rest = [progress(records, latest, list(order.ranks(records)))]
    else:
        rest = list(_outcome(records, context, tip, latest, pull))
    ending = f"Submission {code(latest.id)}, of {code(short(latest.head))}."
    return "\n\n".join([f"{MARKER}\n" + "  \n".join(first), *rest, ending])


def differs_only_in_progress(old: str, new: str) -> bool:
    before, after = old.split("\n\n"), new.split("\n\n")
    is_waiting = after[0].removeprefix(f"{MARKER}\n").startswith(_WAITING)
    return is_waiting and (before[0], before[-1]) == (after[0], after[-1])


def headline(records: Records, context: StepContext, tip: Tip, submission: Submission) -> str:
    branch = code(records.branch)
    if submission.state == "landed" and submission.work:
        return f"**Landed** on {branch} as {submission.work.commit}."
    if not submission.waiting:
        return f"**{submission.state.capitalize()}**: {code(submission.reason)}"
    if links.link_of(submission).untrusted:
        command = code(f"{COMMAND} queue {submission.head}")
        return f"**Waiting**, since it comes from a fork. It runs once a writer approves this commit or says {command}."
    if what := forge_gate.unmet(tip.policy, submission):
        return f"**Waiting** for {code(what)}"
    if submission.not_yet:
        return f"**Waiting**, since the admit command says {code(submission.not_yet)}"
    if trust.awaits_approval(submission) and submission.shape:
        command = code(f"sluicectl approve {submission.id}")
        what, rules = submission.shape.guarded, tip.policy.pull_requests
        review = "have a writer approve this commit, or " * bool(
            rules and rules.reviews_approve_ci and trust.is_only_ci(what)
        )
        return f"**Waiting** for approval, since it changes {code(what)}: {review}run {command}."
    hold = holds.held(records, context.cards)
    return f"**Queued** for {branch}" + (f", which is held ({hold.kind}): {code(hold.reason)}" if hold else ".")


def progress(records: Records, submission: Submission, queue: Sequence[str]) -> str:
    """`queue` has the waiting ids in order."""
    sentences = [f"Position {queue.index(submission.id) + 1} in the queue."]
    if ahead := order.waits_for(records, submission):
        sentences.append(f"It lands after {_named(records, ahead)}.")
    if submission.conflicts_with:
        sentences.append(f"It conflicts with {_named(records, submission.conflicts_with)}, which may yet fail.")
    trials = [trial for trial in records.trials.values() if submission.id in trial.members]
    states = [(verdict.trial_state(records, trial), trial) for trial in trials]
    if going := [trial for state, trial in states if state in ("open", "green")]:
        trial = min(going, key=lambda trial: len(trial.members))
        others = [id for id in trial.members if id != submission.id]
        company = f"with {_named(records, others)}" if others else "alone"
        sentences.append(f"It is being tested {company}, on {code(f'{records.branch}@{short(trial.base)}')}.")
    elif trials:
        sentences.append("It was in a batch that failed, and sluice is finding out whose fault that is.")
    return " ".join(sentences)


def code(text: str) -> str:
    line = one_line(text, MAX_REASON_CHARS)
    ticks, space = "`" * (_longest_ticks(line) + 1), " " * ("`" in line or not line)
    return f"{ticks}{space}{line}{space}{ticks}"


def block(text: str) -> str:
    """Each line is indented, since some bots obey a `/command` at the start of a line even in a code block."""
    fence = "`" * max(3, _longest_ticks(text) + 1)
    return "\n".join([f"{fence}text", *(f"  {line}".rstrip() for line in printable(text).split("\n")), fence])


def _outcome(
    records: Records, context: StepContext, tip: Tip, submission: Submission, pull: PullRequest
) -> Iterator[str]:
    queue = BranchSnapshot(records=records, tip=tip.commit)
    snapshot = Snapshot(queues={records.branch: queue}, tips={}, cards=context.cards, now=context.now)
    report = Reporter(snapshot, queue).submission(submission)
    if report["flaky_tests"]:
        yield "It brings tests that both failed and passed on the same files:"
        yield _tests(report["flaky_tests"])
    if submission.work:
        if submission.state == "undone":
            yield f"It had landed as {submission.work.commit}. To bring it back, open a new pull request."
        if pull.head not in (submission.head, submission.work.commit):
            yield "What was pushed afterwards has not landed."
        return
    yield from _failures(report)
    if report["reproduce"]:
        is_local = any(not check.statuses for check in tip.policy.checks if check.name in report["failed_checks"])
        yield "To read all of it, and to reproduce it:"
        yield block(f"sluicectl logs {submission.id}\n{report['reproduce']}" + "\nsluicectl check" * is_local)
    elif report["hint"] and report["hint"].startswith("git "):
        yield "To mend it, rebase and push:"
        yield block(report["hint"].partition(", then ")[0])
    if pull.state == "open":
        label = (tip.policy.pull_requests or PullRequestRules()).label
        yield f"To queue it again, add the label {code(label)} or say {code(f'{COMMAND} retry')}."


def _failures(report: SubmissionReport) -> Iterator[str]:
    if report["failed_tests"]:
        yield _tests(report["failed_tests"])
    if report["rerun"]:
        yield "To run just those:"
        yield block(report["rerun"])
    for failure in report["failures"]:
        if failure["url"]:
            yield f"[The job on the CI](<{failure['url']}>), for {code(failure['check'])}."
        if failure["log_tail"] or not failure["url"]:
            yield f"The end of the output of {code(failure['check'])}:"
            yield block(failure["log_tail"] or "(none)")


def _tests(tests: Sequence[FailedTestReport]) -> str:
    return "\n".join(f"- {code(one['name'])}" + f": {code(one['message'])}" * bool(one["message"]) for one in tests)


def _earlier(records: Records, submission: Submission) -> str:
    assert submission.work
    undone = f", and was undone: {code(submission.reason)}" if submission.state == "undone" else "."
    return f"An earlier head landed on {code(records.branch)} as {submission.work.commit}{undone}"


def _named(records: Records, ids: Sequence[str]) -> str:
    """As code too: a reference would leave a note on each of the others, at every edit."""
    found = ((id, records.submissions.get(id)) for id in ids[:_MOST_NAMED])
    names = [code(f"#{one.pull_request.number}" if one and one.pull_request else id) for id, one in found]
    return ", ".join(names) + (f" and {len(ids) - _MOST_NAMED} more" if len(ids) > _MOST_NAMED else "")


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)

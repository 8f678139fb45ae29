"""The one comment that sluice keeps on a pull request.

Every word that somebody else chose is set as code, where no forge finds a mention, a reference, a command or markup.
The first paragraph says where the submission stands. While it waits, the rest is its progress.
"""

import re
from collections.abc import Iterator, Sequence

from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.text import one_line, printable, short
from sluice_core.checks import trust, verdict
from sluice_core.checks.keys import Tip
from sluice_core.model.blockers import Bar, NeedsApproval, Running, Unvouched, awaits_someone
from sluice_core.model.forge import PullRequest
from sluice_core.model.records import Records
from sluice_core.model.reports import FailedTestReport, SubmissionReport
from sluice_core.model.submissions import Submission
from sluice_core.pulls import links
from sluice_core.pulls.reading import rules_of
from sluice_core.pulls.requests import COMMAND, MARKER
from sluice_core.report import advice, reasons
from sluice_core.report.status import Reporter

_MOST_NAMED = 20


def write(records: Records, reporter: Reporter, tip: Tip, pull: PullRequest) -> str:
    """The comment's whole text. It is empty if there is nothing to say."""
    tracked, latest = records.forge.pull_requests.get(pull.number), links.latest(records, pull.number)
    note = [f"The last request was not carried out: {code(tracked.note)}"] if tracked and tracked.note else []
    if latest is None:
        return "\n".join([MARKER, *note]) if note else ""
    earlier = [one for one in links.by_number(records)[pull.number] if one.work and one is not latest]
    first = [headline(records, reporter, tip, latest), *(_earlier(records, one) for one in earlier), *note]
    rest = [progress(records, reporter, latest)] if latest.waiting else _outcome(records, reporter, tip, latest, pull)
    ending = f"Submission {code(latest.id)}, of {code(short(latest.head))}."
    return "\n\n".join([f"{MARKER}\n" + "  \n".join(first), *rest, ending])


def differs_only_in_progress(old: str, new: str) -> bool:
    """Of two comments on a waiting submission."""
    before, after = old.split("\n\n"), new.split("\n\n")
    return (before[0], before[-1]) == (after[0], after[-1])


def headline(records: Records, reporter: Reporter, tip: Tip, submission: Submission) -> str:
    branch = code(records.branch)
    if submission.state == "landed" and submission.work:
        return f"**Landed** on {branch} as {submission.work.commit}."
    if not submission.waiting:
        return f"**{submission.state.capitalize()}**: {code(submission.reason)}"
    if bar := _awaited(reporter, submission):
        return f"**Waiting**: {code(reasons.reason(records, bar))}{_way_on(tip, submission, bar)}"
    if held := reporter.held:
        return f"**Queued** for {branch}, which is held ({held['kind']}): {code(held['reason'])}"
    return f"**Queued** for {branch}."


def _awaited(reporter: Reporter, submission: Submission) -> Bar | None:
    """The bar that somebody must act on, if it has one."""
    first = reporter.blockers.of(submission)[0]
    return first if isinstance(first, Bar) and awaits_someone(first) else None


def _way_on(tip: Tip, submission: Submission, bar: Bar) -> str:
    """What to do about the bar, where the reason does not say."""
    approve = code(f"sluicectl approve {submission.id}")
    match bar:
        case Unvouched():
            return f". It runs once a writer approves this commit or says {code(f'{COMMAND} queue {submission.head}')}."
        case NeedsApproval(paths) if rules_of(tip).reviews_approve_ci and trust.is_only_ci(paths):
            return f". Have a writer approve this commit, or run {approve}."
        case NeedsApproval():
            return f". Run {approve}."
    return ""


def progress(records: Records, reporter: Reporter, submission: Submission) -> str:
    position, first = f"Position {reporter.places[submission.id]} in the queue.", reporter.blockers.of(submission)[0]
    if _awaited(reporter, submission):
        return position
    trials = (trial for trial in records.trials.values() if submission.id in trial.members)
    going = [trial for trial in trials if verdict.trial_state(records, trial) == "open"]
    if not going or not isinstance(first, Running):
        return f"{position} Now: {code(reasons.reason(records, first))}"
    trial = min(going, key=lambda trial: len(trial.members))
    others = [id for id in trial.members if id != submission.id]
    company = f"with {_named(records, others)}" if others else "alone"
    return f"{position} It is being tested {company}, on {code(f'{records.branch}@{short(trial.base)}')}."


def code(text: str) -> str:
    """The text as inline code, which nothing in it can end."""
    line = one_line(text, MAX_REASON_CHARS)
    ticks = "`" * (_longest_ticks(line) + 1)
    space = " " if "`" in line or not line else ""
    return f"{ticks}{space}{line}{space}{ticks}"


def block(text: str) -> str:
    """The text as a block of code. It is indented, since some bots obey a line that begins with `/` even there."""
    fence = "`" * max(3, _longest_ticks(text) + 1)
    return "\n".join([f"{fence}text", *(f"  {line}".rstrip() for line in printable(text).split("\n")), fence])


def _outcome(
    records: Records, reporter: Reporter, tip: Tip, submission: Submission, pull: PullRequest
) -> Iterator[str]:
    report = reporter.submission(submission)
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
        commands = [f"sluicectl logs {submission.id}", report["reproduce"], *(["sluicectl check"] if is_local else [])]
        yield block("\n".join(commands))
    elif rebase := advice.rebase_command(records, submission, "origin"):
        yield "To mend it, rebase and push:"
        yield block(rebase)
    if pull.state == "open":
        label = rules_of(tip).label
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
    return "\n".join("- " + ": ".join(map(code, filter(None, (one["name"], one["message"])))) for one in tests)


def _earlier(records: Records, submission: Submission) -> str:
    assert submission.work
    undone = f", and was undone: {code(submission.reason)}" if submission.state == "undone" else "."
    return f"An earlier head landed on {code(records.branch)} as {submission.work.commit}{undone}"


def _named(records: Records, ids: Sequence[str]) -> str:
    """The others in a trial, as code: a reference would leave a note on each of them, at every edit."""
    found = ((id, records.submissions.get(id)) for id in ids[:_MOST_NAMED])
    names = [code(f"#{one.pull_request.number}" if one and one.pull_request else id) for id, one in found]
    return ", ".join(names) + (f" and {len(ids) - _MOST_NAMED} more" if len(ids) > _MOST_NAMED else "")


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)

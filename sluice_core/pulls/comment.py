"""What sluice writes on a pull request.

One comment says where it stands, and is edited as that changes. Its first paragraph is the standing, and while the
submission waits, the rest is its progress. Nobody hears of an edit, so an outcome that needs someone is also a new
comment, a *notice*, which mentions them and has the details.
"""

from collections.abc import Callable, Iterator, Sequence

from sluice_core.base.text import short
from sluice_core.checks import forge_gate, trust, verdict
from sluice_core.checks.keys import Tip
from sluice_core.model.blockers import Bar, DropsUnapproved, NeedsApproval, Running, Unvouched, awaits_someone
from sluice_core.model.forge import PullRequest
from sluice_core.model.messages import DROPS_TESTS
from sluice_core.model.outcomes import Empty, Failed, Refused, Rejected, Undone, Withdrawn
from sluice_core.model.records import Answer, Records
from sluice_core.model.reports import FailedTestReport, SubmissionReport, held_line, lost_line
from sluice_core.model.submissions import Submission
from sluice_core.pulls import events, links, marks, repair_comment, stacks, stops
from sluice_core.pulls.events import COMMAND, MARKER
from sluice_core.pulls.prose import Prose, block, code, mention
from sluice_core.pulls.reading import Reading, rules_of
from sluice_core.queue import lookup
from sluice_core.report import advice, reasons
from sluice_core.report.status import Reporter

_MOST_NAMED = 20


class Writer:
    """For one pull request, whose submission is `latest`."""

    def __init__(self, records: Records, reporter: Reporter, tip: Tip, sigil: str, latest: Submission) -> None:
        self._records, self._reporter, self._tip, self._latest = records, reporter, tip, latest
        link = links.link_of(latest)
        self._undo = lookup.find(records, link.undo[0]) if link.undo and latest.state == "landed" else None
        self._restored_by = link.aftermath.restored_by if latest.state == "undone" else ""
        others = (*link.under, *(forge_gate.taken_back(records, self._undo)[0] if self._undo else ()))
        self._prose = Prose(records, sigil, latest.id, {*map(str, link.depends_on), *(f"#{one}" for one in others)})

    def comment(self, reading: Reading, *, has_notice: bool) -> str:
        latest, pull = self._latest, reading.pull
        earlier = [one for one in links.by_number(self._records)[pull.number] if one.work and one.id != latest.id]
        first = [
            self.standing(),
            *repair_comment.summary(self._prose, reading, latest),
            *map(self._earlier, earlier),
            *([f"**Not queued**: {why}."] if (why := _why_not_queued(self._records, reading)) else []),
        ]
        if latest.waiting:
            rest = [self.progress(), *repair_comment.details(reading, latest)]
        elif pull.state == "merged" and not latest.work:
            rest = ["This was merged outside the queue, so sluice does not vouch for what the branch now holds."]
        else:
            rest = ["A later comment has the details."] if has_notice else list(self._details(latest, pull))
        ending = f"This is submission {code(latest.id)}, of {code(short(latest.head))}."
        return marks.marked("\n\n".join([f"{MARKER}\n" + "  \n".join(first), *rest, ending]), marks.of(latest))

    def notices(self, pull: PullRequest) -> dict[str, str]:
        """Each that the present outcome calls for, by its marker."""
        latest, undo = self._latest, self._undo
        if undo and isinstance(undo.stage, Rejected):
            asker = f"{mention(undo.submitter)}, the" if forge_gate.has_known_asker(undo) else "The"
            about, opening = undo, f"{asker} undo has not landed, so this change is still on the branch"
        elif isinstance(latest.stage, Undone):
            state = "was taken off the branch" if self._restored_by else "is no longer on the branch"
            about, opening = latest, f"{mention(pull.author)}, this change {state}"
        elif undo and undo.state == "undone":
            marker = _marker(latest)
            return {
                marker: f"{marker}\n{mention(pull.author)}, this change is back on the branch: its undo was undone."
            }
        elif pull.state == "open" and rules_of(self._tip).auto and stops.outlasts_a_push(self._records, pull.number):
            marker = f"<!-- sluice {latest.id} stopped -->"
            return {
                marker: f"{marker}\n{mention(pull.author)}, this change is not queued. {self._outcome(latest)} "
                "Its head has moved, and that still stands: a push ends it only if it changes the work, and is known "
                f"to have come later. To queue it again, say {code(f'{COMMAND} retry')}."
            }
        elif _needs_its_author(latest) and pull.state == "open":
            about, opening = latest, f"{mention(pull.author)}, this change has not landed"
        else:
            return {}
        marker = _marker(about)
        return {marker: "\n\n".join([f"{marker}\n{opening}. {self._outcome(about)}", *self._details(about, pull)])}

    def standing(self) -> str:
        latest, branch = self._latest, code(self._records.branch)
        if latest.state == "landed" and latest.work:
            return "  \n".join([f"**Landed** on {branch} as {latest.work.commit}.", *self._of_its_undo()])
        if not latest.waiting:
            landed = f" It had landed as {latest.work.commit}." if latest.work else ""
            return "  \n".join([self._outcome(latest) + landed, *self._of_its_return()])
        if bar := awaited(self._reporter, latest):
            return f"**Waiting**: {self._why(latest, bar)}"
        if held := self._reporter.held:
            return f"**Queued** for {branch}, which is {held_line(held, self._prose.sentence).removesuffix('.')}."
        return f"**Queued** for {branch}."

    def progress(self) -> str:
        records, latest, prose = self._records, self._latest, self._prose
        position, first = (
            f"Position {self._reporter.places[latest.id]} in the queue.",
            self._reporter.blockers.of(latest)[0],
        )
        if awaited(self._reporter, latest):
            return position
        trials = (trial for trial in records.trials.values() if latest.id in trial.members)
        going = [trial for trial in trials if verdict.trial_state(records, trial) == "open"]
        if not going or not isinstance(first, Running):
            return f"{position} For now, {prose.sentence(reasons.reason(records, first))}"
        trial = min(going, key=lambda trial: len(trial.members))
        others = [id for id in trial.members if id != latest.id]
        more = f" and {len(others) - _MOST_NAMED} more" if len(others) > _MOST_NAMED else ""
        company = f"with {', '.join(map(prose.name, others[:_MOST_NAMED]))}{more}" if others else "alone"
        return f"{position} It is being tested {company}, on {code(f'{records.branch}@{short(trial.base)}')}."

    def _outcome(self, submission: Submission) -> str:
        return outcome_line(submission, "**", self._prose.sentence).removesuffix(".") + "."

    def _of_its_return(self) -> Iterator[str]:
        if self._restored_by:
            yield f"Its work is **back on the branch**, with {self._prose.name(self._restored_by)}."

    def _of_its_undo(self) -> Iterator[str]:
        if (undo := self._undo) and undo.state == "withdrawn":
            yield "An undo of it was cancelled."
        if undo and undo.state == "undone":
            yield "It was undone, and has been brought back."
        if not undo or not undo.waiting:
            return
        who = self._prose.words(undo.submitter)
        why = f": {self._prose.words(undo.request.message).removesuffix('.')}" if undo.request.message else ""
        yield f"An undo of it was asked for by {who}{why}."
        bar = awaited(self._reporter, undo)
        yield f"**The undo is waiting**: {self._why(undo, bar)}" if bar else "**The undo is queued.**"

    def _why(self, submission: Submission, bar: Bar) -> str:
        """The reason, and what to do about it where the reason does not say."""
        why = self._prose.sentence(reasons.reason(self._records, bar))
        approve = code(f"sluicectl approve {submission.id}")
        match bar:
            case Unvouched():
                queue = code(f"{COMMAND} queue {submission.head}")
                return f"{why} It runs once a writer approves this commit or says {queue}."
            case DropsUnapproved():
                return f"{why} Run {approve}."
            case NeedsApproval() if self._tip.policy.approvers or submission.undoes:
                return f"{why} Run {approve}."
            case NeedsApproval(paths) if trust.is_reviewable(paths):
                return f"{why} Have a writer approve this commit, or run {approve}."
            case NeedsApproval():
                return f"{why} Have a writer say {code(f'{COMMAND} approve')}, or run {approve}."
        return why

    def _earlier(self, submission: Submission) -> str:
        assert submission.work
        undone = f", and {self._prose.sentence(submission.reason)}" if submission.state == "undone" else "."
        return f"An earlier head landed on {code(self._records.branch)} as {submission.work.commit}{undone}"

    def _details(self, submission: Submission, pull: PullRequest) -> Iterator[str]:
        report = self._reporter.submission(submission)
        if report["flaky_tests"]:
            yield "It brings tests that both failed and passed on the same files:"
            yield _tests(report["flaky_tests"])
        if report["lost_tests"]:
            why = f" Its reason: {self._prose.words(submission.drops_tests)}" if submission.drops_tests else ""
            line = lost_line(report["lost_tests"], report["lost_test_count"], report["renamed_test_count"], code)
            yield f"It {line}.{why}"
        if submission.work:
            if restored := [self._prose.name(work.id) for work in submission.relations.restores]:
                yield f"It brought back {', '.join(restored)}, which had been undone."
            if submission.state == "undone":
                yield next(self._of_its_return(), "To bring it back, open a new pull request.")
            if pull.head not in (submission.head, submission.shown_head, submission.work.commit):
                yield "What was pushed afterwards did not land with it."
            return
        if isinstance(submission.stage, Failed) and submission.stage.is_by_guard:
            way_out = f"Only if they should really go, add a line {code(f'{DROPS_TESTS}: REASON')} to the description."
            old_names = "Give any that rejected this work its old name back."
            yield f"Mend the code so that these tests run and pass. {old_names} {way_out}"
        else:
            yield from _failures(report)
            yield from self._way_to_mend(submission, report)
        is_stopped = stops.stands(self._records, pull.number)
        if submission.undoes:
            yield f"To try again, say {code(f'{COMMAND} undo')}; or revert it by hand, in a new pull request."
        elif pull.state == "open" and isinstance(submission.stage, Empty):
            yield "There is nothing to land, so close this pull request."
        elif pull.state == "open" and rules_of(self._tip).auto and (pull.branch or not is_stopped):
            push = "a push that changes more than its base" if is_stopped else "a push"
            yield f"It is queued again after {push}, once it is ready; or say {code(f'{COMMAND} retry')}."
        elif pull.state == "open":
            label = code(rules_of(self._tip).label)
            yield f"To queue it again, say {code(f'{COMMAND} retry')} or add the label {label}."

    def _way_to_mend(self, submission: Submission, report: SubmissionReport) -> Iterator[str]:
        if report["reproduce"]:
            failed = [check for check in self._tip.policy.checks if check.name in report["failed_checks"]]
            logs = [f"sluicectl logs {submission.id}"] if advice.has_logs(submission) else []
            check = ["sluicectl check"] if any(not check.statuses for check in failed) else []
            yield "To read all of it, and to reproduce it:" if logs else "To get what was tested:"
            yield block("\n".join([*logs, report["reproduce"], *check]))
        elif isinstance(submission.stage, Refused) and submission.stage.is_by_remote:
            yield f"As it is, it would be refused again. First {advice.FOR_THE_REMOTE}."
        elif rebase := advice.rebase_command(self._records, submission, "origin"):
            drops_work = isinstance(submission.stage, Refused)
            yield f"To {'leave that work out' if drops_work else 'mend it'}, rebase and push:"
            yield block(rebase)


def without_submission(records: Records, reading: Reading) -> str:
    """The comment on a pull request that has none. It is empty if there is nothing to say, or to take back."""
    tracked, why = records.forge.pull_requests.get(reading.number), _why_not_queued(records, reading)
    mark = marks.read(events.own_comments(reading.seen, reading.accounts))
    has_news = why and tracked and not tracked.submission and mark not in marks.OF_WORK
    if reading.pull.state != "open" or (marks.is_an_outcome(mark) and not has_news):
        return ""
    how = f"To queue it, say {code(f'{COMMAND} queue')} or add the label {code(reading.rules.label)}."
    return marks.marked(f"{MARKER}\n**Not queued**{why and ': '}{why}. {how}", marks.NOT_QUEUED)


def without_queue(branch: str) -> str:
    command = code(f"sluicectl submit --to {branch}")
    text = (
        f"{MARKER}\n**Not queued**: {code(branch)} has no {code('.sluice.toml')} with {code('[pull_requests]')}, "
        f"so no queue takes this yet. Commit one on that branch, and land it with {command} and "
        f"{code('sluicectl approve')}."
    )
    return marks.marked(text, marks.NOT_QUEUED)


def answer(prose: Prose, answer: Answer) -> str:
    whose = f"{mention(answer.to)}, your" if answer.to else "A"
    return f"{answer.marker}\n{whose} request was not carried out: {prose.sentence(answer.why)}"


def outcome_line(submission: Submission, bold: str = "", setting: Callable[[str], str] = str) -> str:
    """Its state and the reason, which may itself begin with that word."""
    state, (first, _, rest) = f"{bold}{submission.state.capitalize()}{bold}", submission.reason.partition(" ")
    if first != submission.state:
        return f"{state}: {setting(submission.reason)}"
    return f"{state} {setting(rest)}" if rest else state


def differs_only_in_progress(old: str, new: str) -> bool:
    """Of two comments on a waiting submission."""
    before, after = old.split("\n\n"), new.split("\n\n")
    return (before[0], before[-1]) == (after[0], after[-1])


def awaited(reporter: Reporter, submission: Submission) -> Bar | None:
    """The bar that somebody must act on, if it has one."""
    first = reporter.blockers.of(submission)[0]
    return first if isinstance(first, Bar) and awaits_someone(first) else None


def _why_not_queued(records: Records, reading: Reading) -> str:
    """What keeps an open one out though it might be expected in the queue, unless its outcome says so."""
    tracked, latest = records.forge.pull_requests.get(reading.number), links.latest(records, reading.number)
    if not tracked or reading.number not in reading.listed or (latest and (latest.waiting or latest.work)):
        return ""
    if stacks.must_be_asked_for(records, reading):
        return "its base has been changed, so a request for one on top of it does not queue it"
    if latest and latest.state == "withdrawn":
        return ""
    if tracked.is_stopped:
        return "it was cancelled"
    asking = [one for one in reading.seen.events if one.by_writer and events.is_request(one, reading.rules.label)]
    since = events.after_last(reading.seen.events, asking) if asking else ()
    is_void = any(one.kind == "retargeted" and one.id == tracked.retargeting for one in since)
    return "its base has been changed since it was asked for" if is_void else ""


def _needs_its_author(submission: Submission) -> bool:
    stage = submission.stage
    return isinstance(stage, Rejected) or (isinstance(stage, Withdrawn) and stage.is_unasked)


def _marker(about: Submission) -> str:
    """Work may be undone and brought back more than once, and each time is news."""
    when = f" {about.outcome.given_in}" if about.work else ""
    return f"<!-- sluice {about.id} {about.state}{when} -->"


def _failures(report: SubmissionReport) -> Iterator[str]:
    if report["failed_tests"]:
        yield _tests(report["failed_tests"])
    if report["rerun"]:
        yield "To run just those:"
        yield block(report["rerun"])
    for failure in report["failures"]:
        if failure["url"]:
            yield f"See [the job on the CI](<{failure['url']}>) for {code(failure['check'])}."
        if failure["log_tail"] or not failure["url"]:
            yield f"The output of {code(failure['check'])} ends so:"
            yield block(failure["log_tail"] or "(none)")


def _tests(tests: Sequence[FailedTestReport]) -> str:
    return "\n".join("- " + ": ".join(map(code, filter(None, (one["name"], one["message"])))) for one in tests)

"""What to leave out when the remote refuses a version of the records, as a secret scanner does.

Only text that is there for people is left out, and as little as will do. It is never disguised, since the scanner may
be right. A message from `-m` or from a pull request is to land as it is, so its submission is refused instead.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from sluice_core.model.history import BranchChange
from sluice_core.model.holds import Breakage
from sluice_core.model.outcomes import Clash, Failed, Refused
from sluice_core.model.records import Records
from sluice_core.model.runs import Attempt, Failure, Result
from sluice_core.model.submissions import Progress, Submission
from sluice_core.queue import history
from sluice_core.queue.outcomes import put, refuse

WITHHELD = "(withheld: the remote refused to store this text)"

MayStay = Callable[[str], bool]
_Printed = TypeVar("_Printed", Attempt, Failure)


def alternatives(before: Records, refused: Records, now: float) -> Iterator[Records]:
    """Versions to try in its place, each with less text than the last."""
    old = _texts(before)
    last = history.unarchived(refused) if refused.history.event_pages > before.history.event_pages else refused
    changes: tuple[Callable[[Records], Records], ...] = (
        lambda records: _output(records, old.__contains__),
        lambda records: _words(records, old.__contains__),
        # The scanner may be newer than the text.
        lambda records: _words(_output(records, lambda _: False), lambda _: False),
        lambda records: _without_new_messages(before, records, now),
    )
    for change in changes:
        if (changed := change(last)) != last:
            yield (last := changed)


def _texts(records: Records) -> set[str]:
    """All that could be left out."""
    found: set[str] = set()

    def note(text: str) -> bool:
        found.add(text)
        return True

    _words(_output(records, note), note)
    return found


def _output(records: Records, may_stay: MayStay) -> Records:
    """Without what checks printed."""

    def hide(ended: _Printed) -> _Printed:
        tests = tuple(test for test in ended.tests if may_stay(test.name + test.message))
        if isinstance(ended, Failure):
            owed = tuple(test for test in ended.owed.tests if may_stay(test.name))
            ended = replace(ended, owed=replace(ended.owed, tests=owed))
        return replace(ended, log_tail=_shown(ended.log_tail, may_stay), tests=tests)

    def hide_in(failed: Failed | None) -> Failed | None:
        return failed and replace(
            failed, reason=_shown(failed.reason, may_stay), failures=tuple(map(hide, failed.failures))
        )

    def hide_in_outcome(submission: Submission) -> Submission:
        failures = tuple(map(hide, submission.failures))
        lost = tuple(test for test in submission.lost.tests if may_stay(test.name))
        submission = replace(submission, lost=replace(submission.lost, tests=lost))
        mending = submission.mending
        made_for = {
            check: tuple(one for one in tests if may_stay(one.name)) for check, tests in mending.made_for.items()
        }
        submission = submission.with_mending(earned=hide_in(mending.earned), made_for=made_for)
        if trouble := submission.progress.trouble:
            submission = submission.with_trouble(failed=hide_in(trouble.failed))
        if isinstance(submission.stage, Failed | Refused):
            return replace(submission, stage=replace(submission.stage, failures=failures))
        return submission.with_arrived(failures=failures) if failures else submission

    suites = {
        check: replace(
            suite,
            flakes=tuple(flake for flake in suite.flakes if may_stay(flake.name + flake.message)),
            unsteady_names=tuple(filter(may_stay, suite.unsteady_names)),
            dormant=tuple(test for test in suite.dormant if may_stay(test.name)),
        )
        for check, suite in records.checks.suites.items()
    }
    audits = {
        name: replace(one, failure=one.failure and hide(one.failure)) for name, one in records.checks.audits.items()
    }
    hold = records.hold
    if hold and hold.breakage:
        hold = replace(hold, breakage=replace(hold.breakage, failure=hide(hold.breakage.failure)))
    return replace(
        records.with_checks(suites=suites, audits=audits),
        results=_with_each_attempt(records, lambda one: replace(hide(one), passed=tuple(filter(may_stay, one.passed)))),
        submissions={id: hide_in_outcome(submission) for id, submission in records.submissions.items()},
        hold=hold,
    )


def _words(records: Records, may_stay: MayStay) -> Records:
    """Without subjects and reasons, which may quote a commit, a path or a command's output."""
    shown = partial(_shown, may_stay=may_stay)

    def hide_change(change: BranchChange | None) -> BranchChange | None:
        return change and replace(change, subject=shown(change.subject))

    def hide(submission: Submission) -> Submission:
        stage = submission.stage
        if isinstance(stage, Failed) and isinstance(stage.clash, Clash):
            stage = replace(stage, clash=replace(stage.clash, cause=hide_change(stage.clash.cause)))
        if isinstance(stage, Progress):
            stage = replace(stage, not_yet=shown(stage.not_yet))
        else:
            stage = replace(stage, reason=shown(stage.reason))
        is_in_a_commit = submission.undoes and submission.id in records.landing
        subject = submission.subject if is_in_a_commit else shown(submission.subject)
        waits = tuple(replace(wait, reason=wait.reason and shown(wait.reason)) for wait in submission.waits)
        submission = submission.with_mending(
            failures=tuple(replace(one, reason=shown(one.reason)) for one in submission.mending.failures)
        )
        return replace(submission, subject=subject, waits=waits, stage=stage)

    hold, pause = records.hold, records.pause
    if hold and (found := hold.breakage):
        hold = replace(hold, breakage=Breakage(failure=found.failure, culprit=hide_change(found.culprit)))
    audits = {name: replace(one, culprit=hide_change(one.culprit)) for name, one in records.checks.audits.items()}
    events = tuple(replace(event, reason=shown(event.reason)) for event in records.history.events)
    records = records.with_pauses(current=pause and replace(pause, reason=shown(pause.reason)))
    return replace(
        records.with_checks(audits=audits).with_history(events=events),
        submissions={id: hide(submission) for id, submission in records.submissions.items()},
        results=_with_each_attempt(records, lambda one: replace(one, reason=shown(one.reason))),
        hold=hold and replace(hold, reason=shown(hold.reason)),
    )


def _without_new_messages(before: Records, records: Records, now: float) -> Records:
    for submission in records.submissions.values():
        known = before.submissions.get(submission.id)
        if submission.landing_message in ("", known and known.landing_message):
            continue
        link = submission.pull_request and replace(submission.pull_request, message="")
        cleared = replace(submission.with_request(message=""), pull_request=link)
        records = put(records, cleared)
        if cleared.waiting and cleared.id not in records.landing:
            why = "the remote refuses to store its message; submit it with another"
            runs = {id: run for id, run in records.runs.items() if cleared.id not in run.members}
            records = replace(refuse(records, cleared, why, now), runs=runs)
    return records


def _with_each_attempt(records: Records, change: Callable[[Attempt], Attempt]) -> dict[str, Result]:
    return {key: Result(result.check, tuple(map(change, result.attempts))) for key, result in records.results.items()}


def _shown(text: str, may_stay: MayStay) -> str:
    return text if not text or may_stay(text) else WITHHELD

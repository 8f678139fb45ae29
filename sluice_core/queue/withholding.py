"""What to leave out when the remote refuses a version of the records, as a secret scanner does.

Only text that is there for people is left out, and as little as will do. It is never disguised, since the scanner may
be right. A message from `-m` or from a pull request is to land as it is, so its submission is refused instead.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

from msgspec.structs import replace

from sluice_core.model.records import Attempt, Audit, Failure, Records, Result, Run, Submission
from sluice_core.queue import history
from sluice_core.queue.outcomes import conclude, put

WITHHELD = "(withheld: the remote refused to store this text)"

_Printed = TypeVar("_Printed", Attempt, Failure)


def alternatives(before: Records, refused: Records, now: float) -> Iterator[Records]:
    """Versions to try in its place, each with less text than the last."""
    old = set(_texts(before))
    refused = history.unarchived(refused) if refused.event_pages > before.event_pages else refused
    tried = [refused]
    changes: tuple[Callable[[Records], Records], ...] = (
        lambda records: _output(records, lambda text: text in old),
        lambda records: _words(records, lambda text: text in old),
        # The scanner may be newer than the text.
        lambda records: _words(_output(records, lambda _: False), lambda _: False),
        lambda records: _without_new_messages(before, records, now),
    )
    for change in changes:
        if (changed := change(tried[-1])) != tried[-1]:
            tried.append(changed)
            yield changed


def _texts(records: Records) -> Iterator[str]:
    for result in records.results.values():
        yield from (text for attempt in result.attempts for text in (attempt.log_tail, attempt.reason))
    for submission in records.submissions.values():
        yield from (submission.subject, submission.reason, *(failure.log_tail for failure in submission.failures))
    ended: list[Attempt | Failure] = [attempt for result in records.results.values() for attempt in result.attempts]
    ended += (failure for submission in records.submissions.values() for failure in submission.failures)
    ended += [records.hold.failure] if records.hold and records.hold.failure else []
    yield from (one.log_tail for one in ended)
    yield from (event.reason for event in records.events)
    yield from (test.name + test.message for one in ended for test in one.tests)
    yield from (flake.name + flake.message for suite in records.suites.values() for flake in suite.flakes)
    yield from (holding.reason for holding in (records.hold, records.pause) if holding)


def _output(records: Records, may_stay: Callable[[str], bool]) -> Records:
    """Without what checks printed."""

    def hide(ended: _Printed) -> _Printed:
        tests = tuple(test for test in ended.tests if may_stay(test.name + test.message))
        return replace(ended, log_tail=_shown(ended.log_tail, may_stay), tests=tests)

    def hide_all(attempt: Attempt) -> Attempt:
        return replace(hide(attempt), passed=tuple(filter(may_stay, attempt.passed)))

    results = {
        key: Result(result.check, tuple(map(hide_all, result.attempts))) for key, result in records.results.items()
    }
    submissions = {id: replace(one, failures=tuple(map(hide, one.failures))) for id, one in records.submissions.items()}
    suites = {
        check: replace(suite, flakes=tuple(flake for flake in suite.flakes if may_stay(flake.name + flake.message)))
        for check, suite in records.suites.items()
    }
    hold = records.hold and replace(records.hold, failure=records.hold.failure and hide(records.hold.failure))
    audits = {name: replace(one, failure=one.failure and hide(one.failure)) for name, one in records.audits.items()}
    return replace(records, results=results, submissions=submissions, suites=suites, hold=hold, audits=audits)


def _words(records: Records, may_stay: Callable[[str], bool]) -> Records:
    """Without subjects and reasons, which may quote a commit, a path or a command's output."""

    def hide(submission: Submission) -> Submission:
        is_in_a_commit = submission.undoes and submission.id in records.landing
        subject = submission.subject if is_in_a_commit else _shown(submission.subject, may_stay)
        clash = submission.clash and replace(submission.clash, cause=None)
        return replace(submission, subject=subject, clash=clash, reason=_shown(submission.reason, may_stay))

    def hide_reasons(result: Result) -> Result:
        return Result(result.check, tuple(replace(run, reason=_shown(run.reason, may_stay)) for run in result.attempts))

    def hide_culprit(audit: Audit) -> Audit:
        culprit = audit.culprit
        return replace(audit, culprit=culprit and replace(culprit, subject=_shown(culprit.subject, may_stay)))

    hold, pause = records.hold, records.pause
    return replace(
        records,
        submissions={id: hide(submission) for id, submission in records.submissions.items()},
        results={key: hide_reasons(result) for key, result in records.results.items()},
        hold=hold and replace(hold, reason=_shown(hold.reason, may_stay), outside=(), unread=()),
        audits={name: hide_culprit(audit) for name, audit in records.audits.items()},
        events=tuple(replace(event, reason=_shown(event.reason, may_stay)) for event in records.events),
        pause=pause and replace(pause, reason=_shown(pause.reason, may_stay)),
    )


def _without_new_messages(before: Records, records: Records, now: float) -> Records:
    for submission in records.submissions.values():
        known = before.submissions.get(submission.id)
        if submission.landing_message not in ("", known and known.landing_message):
            link = submission.pull_request and replace(submission.pull_request, message="")
            records = put(records, cleared := replace(submission, message="", pull_request=link))
            if cleared.waiting and cleared.id not in records.landing:
                why = "the remote refuses to store its message; submit it with another"
                records = replace(conclude(records, cleared, "refused", why, now), runs=_runs_without(records, cleared))
    return records


def _runs_without(records: Records, submission: Submission) -> dict[str, Run]:
    return {id: run for id, run in records.runs.items() if submission.id not in run.members}


def _shown(text: str, may_stay: Callable[[str], bool]) -> str:
    return text if not text or may_stay(text) else WITHHELD

"""Finding a pull request's submissions, and changing what the records say of it."""

from typing import Any

from msgspec.structs import replace

from sluice_core.base.limits import MAX_GIVEN_MESSAGE_CHARS, MAX_SUBJECT_CHARS
from sluice_core.base.text import one_line, printable
from sluice_core.model import messages
from sluice_core.model.forge import PullRequest
from sluice_core.model.records import Records, TrackedPullRequest
from sluice_core.model.submissions import PullRequestLink, Submission
from sluice_core.pulls import events
from sluice_core.queue.outcomes import put

MAX_MOVES_KEPT = 16

_MAX_URL_CHARS = 500


def by_number(records: Records) -> dict[int, list[Submission]]:
    """The live submissions of each pull request, oldest first."""
    found: dict[int, list[Submission]] = {}
    for submission in sorted(records.submissions.values(), key=lambda submission: submission.number):
        if submission.pull_request:
            found.setdefault(submission.pull_request.number, []).append(submission)
    return found


def latest(records: Records, number: int) -> Submission | None:
    """The submission that the pull request shows, unless that has been archived."""
    if tracked := records.forge.pull_requests.get(number):
        return records.submissions.get(tracked.submission)
    return next(reversed(by_number(records).get(number, [])), None)


def queued(records: Records, number: int) -> Submission | None:
    """The pull request's submission, if that waits and is not on its way out."""
    submission, leaving = latest(records, number), records.intent.withdrawn if records.intent else ()
    return submission if submission and submission.waiting and submission.id not in leaving else None


def is_being_pushed(records: Records, submission: Submission) -> bool:
    intent = records.intent
    return bool(intent and submission.id in intent.members and not (intent.refusal or intent.preparing))


def is_being_prepared(records: Records, submission: Submission) -> bool:
    """Whether it is in a landing that waits for pull requests to be changed."""
    return bool(records.intent and records.intent.preparing and submission.id in records.landing)


def without_pull_request(records: Records) -> dict[str, Submission]:
    """By head: the submissions that a pull request with that head would be linked to. One that waits comes first."""
    found = (one for one in records.submissions.values() if not one.pull_request and not one.undoes)
    known = [one for one in found if one.state in ("queued", "landed") and one.id not in records.landing]
    return {one.head: one for one in sorted(known, key=lambda one: (one.waiting, -one.number))}


def link_of(submission: Submission) -> PullRequestLink:
    assert submission.pull_request
    return submission.pull_request


def relink(records: Records, id: str, **changes: Any) -> Records:
    submission = records.submissions[id]
    return put(records, replace(submission, pull_request=replace(link_of(submission), **changes)))


def linked(submission: Submission, pull: PullRequest) -> Submission:
    """The submission with its pull request's present number, title and body."""
    number = f" (#{pull.number})"
    title = one_line(pull.title, MAX_SUBJECT_CHARS - len(number))
    message = messages.tidy(
        f"{title}{number}\n\n{printable(events.without_hidden(pull.body)[:MAX_GIVEN_MESSAGE_CHARS])}"
    )
    link = replace(
        submission.pull_request or PullRequestLink(number=pull.number, url=""),
        url=one_line(pull.url, _MAX_URL_CHARS),
        branch=pull.branch,
        drops_tests=messages.reason_for_dropping(events.spoken_lines(pull.body)),
        message=message[:MAX_GIVEN_MESSAGE_CHARS] if submission.waiting and not submission.request.message else "",
    )
    return replace(submission, pull_request=link, subject=title if link.message else submission.subject)


def track(records: Records, number: int, tracked: TrackedPullRequest) -> Records:
    known = records.forge.pull_requests
    return records if known.get(number) == tracked else records.with_forge(pull_requests={**known, number: tracked})


def retrack(records: Records, number: int, **changes: Any) -> Records:
    return track(records, number, replace(records.forge.pull_requests[number], **changes))


def note_move(records: Records, number: int, commit: str) -> Records:
    """Its branch may be moved to this commit, once these records are written."""
    others = (move for move in records.forge.pull_requests[number].moves if move != commit)
    return retrack(records, number, moves=(*others, commit)[-MAX_MOVES_KEPT:])


def forget(records: Records, number: int) -> Records:
    known = records.forge.pull_requests
    return records.with_forge(pull_requests={other: one for other, one in known.items() if other != number})

"""Finding a pull request's submissions, and changing what the records say of it."""

from typing import Any

from msgspec.structs import replace

from sluice_core.base.limits import MAX_GIVEN_MESSAGE_CHARS, MAX_SUBJECT_CHARS
from sluice_core.base.text import one_line, printable
from sluice_core.model import messages
from sluice_core.model.forge import PullRequest
from sluice_core.model.records import Records, TrackedPullRequest
from sluice_core.model.submissions import PullRequestLink, Submission
from sluice_core.queue.outcomes import put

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


def is_queued(records: Records, submission: Submission | None) -> bool:
    """Whether it waits, and is not on its way out."""
    leaving = records.intent.withdrawn if records.intent else ()
    return submission is not None and submission.waiting and submission.id not in leaving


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
    message = messages.tidy(f"{title}{number}\n\n{printable(pull.body[:MAX_GIVEN_MESSAGE_CHARS])}")
    link = replace(
        submission.pull_request or PullRequestLink(number=pull.number, url=""),
        url=one_line(pull.url, _MAX_URL_CHARS),
        branch=pull.branch,
        message=message[:MAX_GIVEN_MESSAGE_CHARS] if submission.waiting and not submission.request.message else "",
    )
    return replace(submission, pull_request=link, subject=title if link.message else submission.subject)


def track(records: Records, number: int, tracked: TrackedPullRequest | None) -> Records:
    """With None, forget the pull request."""
    known = records.forge.pull_requests
    if known.get(number) == tracked:
        return records
    pulls = {**known, number: tracked} if tracked else {other: one for other, one in known.items() if other != number}
    return records.with_forge(pull_requests=pulls)

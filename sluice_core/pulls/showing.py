"""The tasks that make a pull request's comments and sluice's own status say what the records do.

The status is pending while a submission waits, and red after an outcome that keeps it out. It is green only once the
change is on the branch, so a team may require it in order to shut the merge button.
"""

import re
from collections.abc import Iterator

from sluice_core.base.text import one_line, short
from sluice_core.model.forge import Comment, DeleteComment, OwnStatus, SetStatus, Task
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.pulls import comment, events, links, marks
from sluice_core.pulls.prose import Prose
from sluice_core.pulls.reading import Reading
from sluice_core.report import reasons
from sluice_core.report.status import Reporter

_DESCRIPTION_CHARS = 140  # GitHub takes no more, and no character of four bytes.
_FOUR_BYTES = re.compile("[\U00010000-\U0010ffff]")


def comments(records: Records, reading: Reading) -> Iterator[Task]:
    if not (latest := links.latest(records, reading.number)):
        yield from kept_as(reading, comment.without_submission(records, reading))
        return
    writer = comment.Writer(records, _reporter(records, reading), reading.tip, reading.forge.sigil, latest)
    # A notice that somebody has deleted is not posted again.
    notices = {
        marker: text
        for marker, text in writer.notices(reading.pull).items()
        if latest.is_unshown or events.own_comments(reading.seen, reading.accounts, marker)
    }
    text = writer.comment(reading, has_notice=bool(notices) and latest.state != "landed")
    yield from kept_as(reading, text, is_waiting=links.queued(records, reading.number) is not None)
    for marker, notice in notices.items():
        yield from kept_as(reading, notice, marker)


def parting(records: Records, reading: Reading) -> Iterator[Task]:
    """On one that has been given another base. Its comment is left alone once that branch's queue has written it."""
    if not (latest := links.latest(records, reading.number)) or not latest.is_unshown:
        return
    writer = comment.Writer(records, _reporter(records, reading), reading.tip, reading.forge.sigil, latest)
    notices, mark = writer.notices(reading.pull), marks.read(events.own_comments(reading.seen, reading.accounts))
    if any(mark == marks.queued(one.id) for one in links.by_number(records)[reading.number]):
        yield from kept_as(reading, writer.comment(reading, has_notice=bool(notices)))
    for marker, notice in notices.items():
        yield from kept_as(reading, notice, marker)


def answers(records: Records, reading: Reading) -> Iterator[Task]:
    for answer in records.forge.answers.get(reading.number, ()):
        latest = links.latest(records, reading.number)
        prose = Prose(records, reading.forge.sigil, latest.id if latest else "")
        yield from kept_as(reading, comment.answer(prose, answer), answer.marker)


def kept_as(reading: Reading, text: str, marker: str = events.MARKER, *, is_waiting: bool = False) -> Iterator[Task]:
    """Make the one comment that has this marker say the text, unless that is empty."""
    own = events.own_comments(reading.seen, reading.accounts, marker)
    if text and not own:
        yield Comment(text)
    elif text and (shown := own[0].text.replace("\r\n", "\n").strip()) != text:
        yield Comment(text, own[0].id, is_minor=is_waiting and comment.differs_only_in_progress(shown, text))
    yield from (DeleteComment(event.id) for event in own[1:])  # A request that timed out may have got through later.


def status(records: Records, reading: Reading, *, has_news: bool = False) -> Iterator[Task]:
    """Two pull requests may have one head. So an outcome is set only once, and a description only with other news."""
    latest, shown, pull = links.latest(records, reading.number), reading.seen.status, reading.pull
    head = reading.seen.last_head or pull.head
    if not latest or not shown or head not in (latest.head, latest.shown_head, latest.work and latest.work.commit):
        return
    if not (latest.waiting or latest.is_unshown):
        return
    wanted = _status(records, reading, latest)
    if shown.state != wanted.state or (has_news and shown.description and shown != wanted):
        yield SetStatus(head, wanted)


def _status(records: Records, reading: Reading, submission: Submission) -> OwnStatus:
    url, prose = reading.rules.page_url, Prose(records, reading.forge.sigil, submission.id)
    if submission.work and submission.state == "landed":
        return OwnStatus("passed", _described(f"Landed on {records.branch} as {short(submission.work.commit)}"), url)
    if submission.state == "undone" and links.link_of(submission).aftermath.restored_by:
        return OwnStatus("passed", _described(f"Undone, and since brought back to {records.branch}"), url)
    is_merged = reading.pull.state == "merged" and reading.pull.base == records.branch
    if is_merged and submission.state in ("empty", "withdrawn"):
        # Green would vouch for it, and red would tell what depends on it that it was undone.
        return OwnStatus("pending", "Merged outside the queue", url)
    if not submission.waiting:
        return OwnStatus("failed", _described(comment.outcome_line(submission, setting=prose.plain)), url)
    bar = comment.awaited(_reporter(records, reading), submission)
    words = f"Queued; {prose.plain(reasons.reason(records, bar))}" if bar else f"Queued for {records.branch}"
    return OwnStatus("pending", _described(words), url)


def _described(words: str) -> str:
    return one_line(_FOUR_BYTES.sub("?", words), _DESCRIPTION_CHARS)


def _reporter(records: Records, reading: Reading) -> Reporter:
    return Reporter.of_records(records, reading.context.cards, reading.context.now, reading.tip.policy)

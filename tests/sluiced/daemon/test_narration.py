"""The daemon logs each outcome that it records."""

from msgspec.structs import replace
from structlog import get_logger
from structlog.testing import capture_logs

from sluiced.peer import narrate
from tests.support.story import Queue


def test_a_landing_that_is_archived_at_once_is_logged_whole_behind_an_old_outcome():
    queue = Queue(hosts=1, slots=1)
    old = queue.submit("old")
    queue.settle()
    before = queue.records
    ids = [queue.submit(f"s{number}x").id for number in range(100)]
    queue.settle()
    after = replace(queue.records, submissions={old.id: before.submissions[old.id], **queue.records.submissions})
    with capture_logs() as logged:
        narrate.changes(get_logger(), before, after)
    assert after.history.pages and sorted(line["id"] for line in logged) == sorted(ids)

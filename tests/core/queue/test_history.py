"""What the records can tell afterwards, and pauses that go by the clock."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from sluice_core.commands import PauseBranch, Resume, Watch
from sluice_core.model.callbacks import USUAL_NOTICES
from sluice_core.policy.model import BadPolicy
from sluice_core.policy.parse import read_policy
from sluice_core.queue import history
from tests.support.story import POLICY, Queue

WEEKEND = '[[freeze]]\nfrom = "fri 17:00"\nuntil = "mon 08:00"\ntime_zone = "Europe/Berlin"\nreason = "weekend"\n'


def berlin(text):
    return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo("Europe/Berlin")).timestamp()


def events(queue, **filters):
    return [event["event"] for event in queue.ask("history", **filters)["events"] if "host" not in event]


def test_a_night_is_told_in_order_and_can_be_filtered():
    queue = Queue()
    for act in (
        lambda: queue.submit("good"),
        lambda: queue.command(PauseBranch(reason="release", by="lead", at=queue.now)),
        lambda: queue.command(Resume(by="lead", at=queue.now)),
        lambda: queue.submit("bad", bad=True, submitter="agent-2"),
        lambda: queue.push({"oops": "bad"}) and queue.submit("late"),
        lambda: queue.submit("cure", files={"oops": "good"}),
    ):
        queue.now += 10
        act()
        queue.settle()
    told = events(queue)
    assert told[:6] == ["landed", "paused", "resumed", "failed", "direct_push", "held"]
    assert told[6] == "held" and sorted(told[7:]) == ["landed", "landed", "lifted"]  # The second names the culprit.
    assert events(queue, name="lead") == ["paused", "resumed"] and events(queue, state="failed") == ["failed"]
    assert events(queue, since=1025, last=100)[0] == "resumed"
    assert queue.ask("stats", since=1025)["branches"][0]["outcomes"] == {"landed": 2, "failed": 1}


def test_history_is_bounded_and_a_round_never_opens_it(monkeypatch):
    monkeypatch.setattr(history, "MAX_EVENT_PAGES", 2)
    monkeypatch.setattr(history, "decode_events", lambda _: pytest.fail("a round read the history"))
    queue = Queue(hosts=1, slots=1)
    for number in range(4 * history.EVENT_PAGE_ENTRIES):
        queue.submit(f"s{number}x")
        queue.settle()
    assert len(queue.records.history.events) < history.EVENT_PAGE_ENTRIES
    assert queue.records.history.event_pages > 2 == sum("events-" in path for path in queue.files)


def test_a_timeline_accounts_for_every_second():
    queue = Queue(hosts=1, slots=1)
    queue.command(PauseBranch(at=queue.now))
    work = queue.submit("work", time=queue.now)
    queue.rounds()
    queue.wait(1)
    queue.settle()
    queue.wait(60)
    queue.command(Resume(at=queue.now))
    queue.wait(1)
    queue.settle()
    report = queue.ask("submission", id=work.id, timeline=True)
    told = [(entry.get("cause") or entry["verdict"], entry["duration_s"]) for entry in report["timeline"]]
    assert ("passed", 1) in told and sum(seconds for _, seconds in told) == report["waited_s"] == 61
    assert max(told, key=lambda pair: pair[1])[0] == "main is held (paused)"


def test_an_estimate_that_has_passed_is_overdue():
    queue = Queue(hosts=1, slots=1)
    queue.submit("first")
    queue.settle()
    slow = queue.submit("slow")
    queue.rounds()
    assert not queue.ask("submission", id=slow.id)["overdue"]
    queue.wait(10)
    assert queue.ask("submission", id=slow.id)["overdue"]


def test_watchers_share_one_write():
    queue = Queue()
    queue.submit("work")
    queue.rounds()
    writes = queue.writes
    for _ in range(5):
        queue.command(Watch(runs=tuple(queue.records.runs), at=queue.now))
    assert queue.writes == writes + 1


def test_a_pause_ends_by_itself():
    queue = Queue()
    assert queue.command(PauseBranch(at=queue.now, until=queue.now - 1)) == "usage"
    queue.command(PauseBranch(at=queue.now, until=queue.now + 100))
    work = queue.submit("work")
    queue.wait(99)
    assert work.waiting and queue.held == "paused"
    queue.wait(2)
    queue.settle()
    assert work.state == "landed"


@pytest.mark.parametrize(
    ("now", "until"),
    [
        ("2030-03-29 16:59", None),
        ("2030-03-29 17:00", "2030-04-01 08:00"),  # The clocks go forward in between.
        ("2030-10-27 12:00", "2030-10-28 08:00"),
        ("2030-04-01 08:00", None),
    ],
)
def test_a_window_goes_by_the_wall_clock_of_its_zone(now, until):
    queue = Queue(POLICY + WEEKEND)
    queue.now = berlin(now)
    work = queue.submit("work")
    queue.settle()
    held = queue.ask("submission", id=work.id)["held"]
    assert (held and held["until"]) == (until and berlin(until)) and work.waiting == bool(until)


def test_a_window_lets_a_fix_through_and_can_be_lifted_until_the_next():
    queue = Queue(POLICY + WEEKEND)
    queue.now = berlin("2030-01-05 12:00")
    fix, other = queue.submit("fix"), queue.submit("other")
    queue.command(PauseBranch(allow=(fix.id,), at=queue.now))
    queue.settle()
    assert (fix.state, other.state) == ("landed", "queued")
    queue.command(Resume(at=queue.now))
    queue.settle()
    queue.now = berlin("2030-01-12 12:00")
    next_week = queue.submit("late")
    queue.settle()
    assert (other.state, next_week.state) == ("landed", "queued")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [("fri 17:00", "friday", "not a time"), ("mon 08:00", "08:00", "name a day"), ("time_zone", "zone", "time_zone")],
)
def test_a_bad_window_is_explained(old, new, words):
    policy = read_policy((POLICY + WEEKEND.replace(old, new)).encode(), "main")
    assert isinstance(policy, BadPolicy) and words in policy.reason


@pytest.mark.parametrize("asked", [(), ("queued", "testing", "lifted")])
def test_notify_hears_more_only_if_it_asks(asked):
    queue = Queue(hosts=0)
    queue.start("host-1", notified_of=(*USUAL_NOTICES, *asked))
    work = queue.submit("work")
    queue.command(PauseBranch(at=queue.now))
    queue.settle()
    queue.command(Resume(at=queue.now))
    queue.settle()
    more = [(work.id, "queued"), (work.id, "testing"), ("lifted", "paused")] if asked else []
    assert sorted(queue.notices, key=str) == sorted(["paused", (work.id, "landed"), *more], key=str)

"""Inboxes, retries, estimates and figures."""

from msgspec.structs import replace

from sluice_core.commands import Acknowledge, PauseBranch
from sluice_core.intake.retry import retry
from sluice_core.model.checks import CheckStats
from sluice_core.model.outcomes import Undone
from sluice_core.model.snapshots import BranchSnapshot, Snapshot
from sluice_core.queue import inbox, lookup
from sluice_core.queue.outcomes import conclude
from sluice_core.report.stats import stats
from sluice_core.report.status import Reporter
from tests.support.story import POLICY, Queue


def unread(queue, name="agent-1"):
    return [(each.id, each.state) for each in inbox.unread(queue.records, name)]


def acknowledge(queue, shown, name="agent-1"):
    assert queue.command(Acknowledge(submitter=name, shown=tuple(shown))) is None


def report(queue, sent):
    read = BranchSnapshot(records=queue.records, tip=queue.tip)
    snapshot = Snapshot(queues={"main": read}, tips={"main": queue.tip}, cards=queue.cards, now=queue.now)
    return Reporter(snapshot, read).submission(lookup.find(queue.records, sent.id))


def plan_retry(queue, sent):
    return retry(queue.records, lookup.find(queue.records, sent.id), "again001", queue.now)


def test_an_outcome_that_was_not_shown_is_not_acknowledged():
    queue = Queue()
    a, b, c = queue.submit("a"), queue.submit("b"), queue.submit("c")
    other = queue.submit("d", submitter="agent-2")
    for each in (a, other, b, c):
        queue.withdraw(each)
    acknowledge(queue, [(a.id, "withdrawn"), (c.id, "withdrawn")])
    assert unread(queue) == [(b.id, "withdrawn"), (c.id, "withdrawn")]
    acknowledge(queue, unread(queue))
    assert (unread(queue), unread(queue, "agent-2")) == ([], [(other.id, "withdrawn")])
    writes = queue.writes
    acknowledge(queue, [(a.id, "withdrawn")])
    assert queue.writes == writes


def test_an_inbox_reaches_into_the_archive_and_adds_nothing_to_the_live_records():
    queue = Queue()
    first = queue.submit("a", submitter="agent-2")
    for number in range(70):
        queue.submit(f"b{number}x")
    queue.settle()
    rest = [id for id in queue.landed if id != first.id]
    queue.submit("c", submitter="agent-3")
    queue.settle()
    assert first.id not in queue.records.submissions
    assert unread(queue, "agent-2") == [(first.id, "landed")]
    assert [id for id, _ in unread(queue)] == rest
    before = queue.records
    acknowledge(queue, unread(queue)[:-1])
    assert unread(queue) == [(rest[-1], "landed")]
    assert replace(queue.records, seq=before.seq, history=before.history, archive=before.archive) == before


def test_a_later_outcome_of_an_acknowledged_submission_is_news():
    queue = Queue()
    a = queue.submit("a")
    queue.settle()
    acknowledge(queue, unread(queue))
    queue.write(
        conclude(queue.records, queue.records.submissions[a.id], Undone(reason="undone", arrived=a.arrived), queue.now)
    )
    acknowledge(queue, [(a.id, "landed")])
    assert unread(queue) == [(a.id, "undone")]


def test_a_retry_follows_the_retry_of_what_it_lands_after():
    queue = Queue()
    a = queue.submit("a", bad=True)
    b = queue.submit("b", after=[a], priority=3, source="s", submitter="agent-2")
    queue.settle()
    assert plan_retry(queue, b).code == "not_landed"
    again = queue.submit("a", head=a.head, retry_of=a.id)
    queue.rounds()
    sent = plan_retry(queue, b)
    assert (sent.after, sent.priority, sent.source, sent.submitter) == ((again.id,), 3, "s", "agent-2")
    assert plan_retry(queue, a).id == again.id


def test_a_retry_never_replaces_newer_work():
    queue = Queue()
    old = queue.submit("a", bad=True, source="s")
    queue.settle()
    new = queue.submit("b", source="s")
    queue.rounds()
    assert (plan_retry(queue, old).code, plan_retry(queue, new).code) == ("superseded", "still_waiting")
    queue.settle()
    assert plan_retry(queue, new).code == "nothing_to_retry"


def test_an_estimate_counts_down_and_allows_for_the_run_ahead():
    queue = Queue(hosts=1, slots=1)
    a = queue.submit("a")
    queue.rounds()
    assert report(queue, a)["estimate_s"] is None
    queue.write(queue.records.with_checks(stats={"tests": CheckStats(runs=5, typical_s=60.0)}))
    b = queue.submit("b")
    queue.wait(20)
    assert [report(queue, each)["estimate_s"] for each in (a, b)] == [40, 100]
    queue.command(PauseBranch())
    assert report(queue, b)["estimate_s"] is None


def test_a_conflict_names_the_other_submission_while_it_waits_and_afterwards():
    queue = Queue()
    a = queue.submit("tax", files={"shared": "1"}, submitter="agent-4")
    b = queue.submit("b", files={"shared": "2"})
    queue.rounds()
    words = f"conflicts with {a.id} (tax, agent-4) in shared"
    assert report(queue, b)["reason"].startswith(f"{words}; waiting")
    queue.settle()
    assert b.reason == words
    assert report(queue, b)["conflicts"] == [{"id": a.id, "subject": "tax", "submitter": "agent-4", "state": "landed"}]


def test_figures_count_flakes_apart_from_failures():
    queue = Queue(POLICY + '[checks.lint]\nrun = "lint"\npaths = [".sluice.toml"]\n', hosts=1, slots=1)
    assert stats(queue.records)["failure_rate"] is None
    queue.flakes = 1
    queue.submit("a", time=queue.now - 90)
    queue.settle()
    queue.submit("b", files={"b": "bad tests"})
    queue.settle()
    figures = stats(queue.records)
    assert (figures["outcomes"], figures["failure_rate"]) == ({"landed": 1, "failed": 1}, 0.5)
    assert figures["runs"] == figures["runs_per_landing"] == len(queue.ran)
    assert figures["time_to_land"]["median_s"] >= 90 and 0 < figures["landed_per_hour"] <= 40
    assert [(check["name"], check["flakes"]) for check in figures["checks"] if check["flakes"]] == [
        (figures["flakiest"][0], 1)
    ]


def test_one_allowed_through_a_pause_is_told_what_still_holds_it():
    queue = Queue(hosts=1, slots=0)
    a = queue.submit("a")
    b = queue.submit("b", after=[a])
    queue.rounds()
    queue.cards["host-1"] = replace(queue.cards["host-1"], slots=1)
    queue.write(replace(queue.records, hold=None).with_checks(stats={"tests": CheckStats(runs=5, typical_s=60.0)}))
    queue.command(PauseBranch(allow=(b.id,)))
    assert f"{a.id}, which must be allowed too" in report(queue, b)["reason"]
    assert report(queue, b)["estimate_s"] is None
    queue.command(PauseBranch(allow=(a.id,)))
    assert report(queue, b)["reason"] == f"lands after {a.id}" and report(queue, b)["estimate_s"]

"""Freezes and timed pauses, when windows overlap and when clocks are wrong."""

import json
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from sluice_core.commands import PauseBranch, Resume
from sluice_core.model.archive import LIVE_PATH
from tests.support.story import LEASE_S, POLICY, Queue

HOUR_S = 3600


def window(start, end):
    return f'[[freeze]]\nfrom = "{start}"\nuntil = "{end}"\ntime_zone = "UTC"\n'


WEEKEND, BACKUP = window("fri 17:00", "mon 08:00"), window("sun 02:00", "sun 04:00")


def at(day, hour):
    """A time in a week that begins on a Friday."""
    days = ["fri", "sat", "sun", "mon", "tue"]
    return datetime(2030, 1, 4 + days.index(day), hour, tzinfo=UTC).timestamp()


def queue_at(now, windows=WEEKEND, **options):
    queue = Queue(POLICY + windows, **options)
    queue.now = now
    return queue


def settled(queue, name):
    work = queue.submit(name)
    queue.settle()
    return work


@contextmanager
def clock_off_by(queue, seconds):
    queue.now += seconds
    yield
    queue.now -= seconds


@pytest.mark.parametrize("has_peers", [True, False])
@pytest.mark.parametrize("is_freeze", [True, False])
def test_a_client_whose_clock_is_ahead_ends_no_pause(is_freeze, has_peers):
    queue = queue_at(at("mon", 1), WEEKEND if is_freeze else "")
    if not is_freeze:
        queue.command(PauseBranch(at=queue.now, until=at("mon", 8)))
    work, regretted = settled(queue, "work"), settled(queue, "regretted")
    for host in queue.live:
        host.change_card(stopped=not has_peers)
    with clock_off_by(queue, 12 * HOUR_S):
        assert bool(queue.ask("submission", id=work.id)["held"]) == has_peers
        queue.withdraw(regretted)
    assert queue.held == "paused"
    for host in queue.live:
        host.change_card(stopped=False)
    queue.settle()
    assert work.waiting


@pytest.mark.parametrize("error_s", [-2 * HOUR_S, -HOUR_S / 2, 0, 2 * HOUR_S])
def test_a_pause_for_a_duration_lasts_that_long_whatever_the_askers_clock(error_s):
    queue = queue_at(at("mon", 7), "")
    with clock_off_by(queue, error_s):
        queue.command(PauseBranch(at=queue.now, for_s=HOUR_S))
    assert queue.ask("target", branch="main")["held"]
    work = queue.submit("work")
    queue.rounds()
    queue.wait(HOUR_S - 1)
    assert work.waiting and queue.records.pause.until == at("mon", 8)
    queue.wait(2)
    queue.settle()
    assert work.state == "landed" and len(queue.ask("history", state="paused")["events"]) == 1


def test_a_client_whose_clock_is_ahead_begins_no_freeze():
    queue = queue_at(at("fri", 9))
    work, regretted = queue.submit("work"), queue.submit("regretted")
    with clock_off_by(queue, 12 * HOUR_S):
        queue.withdraw(regretted)
    assert not queue.held
    queue.settle()
    assert work.state == "landed" and not queue.ask("history", state="paused")["events"]


@pytest.mark.parametrize("error_s", [-48 * HOUR_S, 24 * HOUR_S, 7 * 24 * HOUR_S])
def test_resume_from_a_wrong_clock_lifts_the_present_window_and_no_other(error_s):
    queue = queue_at(at("sat", 12), WEEKEND + BACKUP)
    first = settled(queue, "first")
    with clock_off_by(queue, error_s):
        queue.command(Resume(at=queue.now))
    queue.settle()
    queue.now = at("sun", 3)
    assert (first.state, settled(queue, "second").state) == ("landed", "queued")


@pytest.mark.parametrize("is_freeze", [True, False])
def test_a_pause_that_a_peers_wrong_clock_ended_holds_again_once_that_is_mended(is_freeze):
    queue = queue_at(at("mon", 1), WEEKEND if is_freeze else "")
    if not is_freeze:
        queue.command(PauseBranch(at=queue.now, until=at("mon", 8)))
    settled(queue, "first")
    with clock_off_by(queue, 12 * HOUR_S):
        queue.settle()
    second = settled(queue, "second")
    assert second.waiting
    queue.command(Resume(at=queue.now))
    queue.settle()
    assert second.state == "landed"


@pytest.mark.parametrize("is_resumed", [True, False])
def test_a_freeze_that_a_peers_wrong_clock_began_leaves_nothing_behind(is_resumed):
    queue = queue_at(at("fri", 9))
    with clock_off_by(queue, 24 * HOUR_S):
        work = settled(queue, "work")
        if is_resumed:
            queue.command(Resume(at=queue.now))
    queue.settle()
    queue.now = at("sat", 9)
    assert (work.state, settled(queue, "late").state) == ("landed", "queued")


def test_a_peer_leaves_another_a_lease_to_end_the_freeze_that_it_began():
    queue = queue_at(at("mon", 7))
    work = settled(queue, "work")
    queue.hosts["host-1"].alive, queue.now = False, at("mon", 8)
    queue.wait(LEASE_S - 1)
    assert queue.held == "paused"
    queue.settle()
    assert work.state == "landed"


@pytest.mark.parametrize("windows", [WEEKEND + BACKUP, BACKUP + WEEKEND])
def test_resume_lifts_no_window_that_begins_later(windows):
    queue = queue_at(at("sat", 12), windows)
    queue.command(Resume(at=queue.now))
    assert settled(queue, "first").state == "landed"
    queue.now = at("sun", 3)
    second = settled(queue, "second")
    assert second.waiting
    queue.wait(HOUR_S)
    queue.settle()
    assert second.state == "landed"


@pytest.mark.parametrize("windows", [WEEKEND + BACKUP, BACKUP + WEEKEND])
def test_resume_lifts_every_window_that_is_open(windows):
    queue = queue_at(at("sun", 3), windows)
    work = settled(queue, "work")
    queue.command(Resume(at=queue.now))
    queue.settle()
    assert work.state == "landed"


@pytest.mark.parametrize("is_freeze", [True, False])
def test_allowing_a_fix_with_a_reason_keeps_the_end(is_freeze):
    queue = queue_at(at("mon", 7), WEEKEND if is_freeze else "")
    if not is_freeze:
        queue.command(PauseBranch(at=queue.now, until=at("mon", 8)))
    fix, other = settled(queue, "fix"), settled(queue, "other")
    queue.command(PauseBranch(allow=(fix.id,), reason="hotfix", at=queue.now))
    queue.settle()
    held = queue.ask("submission", id=other.id)["held"]
    assert (fix.state, held["reason"], held["until"]) == ("landed", "hotfix", at("mon", 8))
    queue.wait(HOUR_S)
    queue.settle()
    assert other.state == "landed"


def test_a_freeze_ends_when_the_policy_no_longer_has_its_window():
    queue = queue_at(at("sat", 12), WEEKEND + BACKUP)
    work = settled(queue, "work")
    queue.push({".sluice.toml": POLICY + BACKUP})
    queue.settle()
    assert work.state == "landed"


def test_a_window_that_older_records_have_as_lifted_stays_so():
    queue = queue_at(at("fri", 9))
    old = {"tip": queue.tip, "thawed_until": at("mon", 8)}
    queue.load({LIVE_PATH: json.dumps({"format": 1, "branch": "main", "seq": 9, **old}).encode()})
    queue.now = at("sat", 12)
    assert settled(queue, "second").state == "landed"


@pytest.mark.parametrize("by", ["first", "second"])
@pytest.mark.parametrize("for_s", [0, 3600])
def test_a_short_pause_does_not_end_a_longer_one_whatever_the_names(queue, for_s, by):
    queue.command(PauseBranch(by="first", at=queue.now, for_s=for_s))
    queue.submit("a")
    queue.rounds()
    queue.command(PauseBranch(by=by, at=queue.now, for_s=3))
    queue.wait(120)
    assert queue.records.pause


@pytest.mark.parametrize("idle_s", [HOUR_S / 2, 2 * HOUR_S])
def test_a_pause_for_a_duration_runs_out_while_no_peer_runs(idle_s):
    queue = queue_at(at("mon", 7), "")
    for host in queue.live:
        host.change_card(stopped=True)
    queue.command(PauseBranch(at=queue.now, for_s=HOUR_S))
    queue.now += idle_s
    for host in queue.live:
        host.change_card(stopped=False)
    work = queue.submit("work")
    queue.rounds()
    assert bool(queue.held) == (idle_s < HOUR_S)
    queue.wait(HOUR_S / 2 + 1)
    queue.settle()
    assert work.state == "landed"

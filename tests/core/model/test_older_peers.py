"""A peer of this release takes a branch over from older ones. A command never does."""

import json

from sluice_core.commands import PauseBranch
from sluice_core.model.archive import LIVE_PATH
from tests.support.cards import card_of
from tests.support.story import Queue


def with_an_older_peer(*, has_records=True):
    queue = Queue(hosts=0)
    queue.cards["old"] = card_of("old", 2, format=1)
    if has_records:
        queue.load({LIVE_PATH: json.dumps({"format": 1, "branch": "main", "seq": 5, "tip": queue.tip}).encode()})
    return queue


def hosts(queue):
    return {host["name"]: host["state"] for host in queue.ask("hosts")["hosts"]}


def test_a_command_reads_what_an_older_peer_runs_on_and_will_not_write_it():
    for has_records in (True, False):
        queue = with_an_older_peer(has_records=has_records)
        assert (queue.ask("status", branch="main")["branches"][0]["peers"], hosts(queue)) == (1, {"old": "running"})
        assert (queue.command(PauseBranch(at=queue.now)), queue.writes) == ("older_peers", 0)


def test_once_that_peer_has_stopped_a_command_writes_this_format():
    queue = with_an_older_peer()
    queue.cards["old"] = card_of("old", 2, format=1, stopped=True)
    assert (queue.command(PauseBranch(at=queue.now)), queue.records.format, queue.held) == (None, 2, "paused")


def test_a_peer_migrates_in_one_write_and_counts_the_older_as_stopped():
    queue = with_an_older_peer()
    queue.start("new")
    queue.settle()
    assert (queue.writes, queue.records.format, queue.records.seq) == (1, 2, 6)
    assert hosts(queue) == {"new": "running", "old": "stopped"}
    assert queue.command(PauseBranch(at=queue.now)) is None

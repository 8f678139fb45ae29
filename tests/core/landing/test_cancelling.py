"""Each cancelled landing leaves an empty commit, so they must not go on for ever."""

from msgspec.structs import replace

from sluice_core.commands import Resume
from sluice_core.landing.intents import MAX_CANCELLED_IN_A_ROW


def spoil_landings(queue, count):
    """As a peer would that builds other commits than the rest."""
    host = queue.live[0]
    for _ in range(100):
        if not count:
            return
        host.round(push=False)
        if (intent := queue.records.intent) and not intent.cancelled:
            queue.write(replace(queue.records, intent=replace(intent, time=intent.time + 1)))
            host.round()
            count -= 1
        elif host.running:
            host.finish()
    raise AssertionError("no landing is decided")


def test_landings_that_keep_being_cancelled_pause_the_branch_until_it_is_resumed(queue):
    a = queue.submit("a")
    spoil_landings(queue, MAX_CANCELLED_IN_A_ROW)
    queue.settle()
    assert (a.state, queue.held) == ("queued", "paused")
    assert "host-1 could not confirm it" in queue.records.pause.reason
    queue.command(Resume(at=queue.now))
    queue.settle()
    assert a.state == "landed"


def test_a_landing_starts_the_count_again(queue):
    for name in "ab":
        sent = queue.submit(name)
        spoil_landings(queue, MAX_CANCELLED_IN_A_ROW - 1)
        queue.settle()
        assert (sent.state, queue.held) == ("landed", None)

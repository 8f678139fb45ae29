"""On a crowded branch one peer leads, and the others work through their cards."""

import msgspec
import pytest
from msgspec.structs import replace

from sluice_core.checks import verdict
from sluice_core.model.cards import Finished, Published
from sluice_core.model.runs import Attempt
from sluice_core.reading import as_read
from sluice_core.runs import publishing
from tests.support.story import LEASE_S, Queue

THREE_CHECKS = "".join(f'[checks.{name}]\nrun = "{name}"\n' for name in "abc")


@pytest.fixture
def crowd():
    """The lead has admitted a submission and runs one of its checks. Two others have offered their slots."""
    queue = Queue(THREE_CHECKS, hosts=0)
    lead, *others = (queue.start(f"host-{number}", 1) for number in (1, 2, 3))
    sent = queue.submit("a")
    lead.round()
    for host in others:
        assert host.follow().published.slots == 1
    return queue, sent, lead, others


def test_one_version_gives_runs_to_many_and_one_takes_all_their_results(crowd):
    queue, sent, lead, others = crowd
    before = queue.writes
    lead.round()
    assert sorted(run.host for run in queue.records.runs.values()) == ["host-1", "host-2", "host-3"]
    for host in others:
        host.follow()
        host.finish()
        host.follow()
    lead.finish()
    lead.round()
    assert queue.landed == [sent.id] and queue.writes == before + 2


def test_a_reader_sees_a_published_result_before_any_peer_records_it(crowd):
    queue, _, lead, (host, _) = crowd
    lead.round()
    (job,) = host.follow().decision.jobs
    host.finish()
    host.follow()
    read = as_read(queue.records, host.facts, queue.tip, (), queue.now, queue.cards).records
    assert (verdict.key_state(queue.records, job.key), verdict.key_state(read, job.key)) == ("open", "green")


def test_a_result_counts_only_on_the_card_of_the_host_that_holds_the_claim(crowd):
    queue, _, lead, (honest, forger) = crowd
    lead.round()
    (run,) = (run for run in queue.records.runs.values() if run.host == honest.name)
    for host in (honest.name, forger.name):
        attempt = Attempt(run=run.id, host=host, verdict="passed", claimed_in=run.claimed_in)
        ended = (Finished(check=run.check, key=run.key, attempt=attempt),)
        forger.change_card(published={"main": Published(ended=ended)})
        lead.round()
        assert run.id in queue.records.runs and not queue.records.results


def test_a_given_run_that_git_does_not_bear_out_is_declined_and_dropped(crowd):
    queue, _, lead, (host, _) = crowd
    lead.round()
    (run,) = (run for run in queue.records.runs.values() if run.host == host.name)
    queue.write(replace(queue.records, runs={**queue.records.runs, run.id: replace(run, key="0" * 40)}))
    following = host.follow()
    assert (following.decision.jobs, following.published.declined) == ((), (run.id,))
    lead.round()
    assert run.id not in queue.records.runs


def test_a_run_given_to_a_host_that_has_died_is_done_elsewhere_after_a_lease(crowd):
    queue, sent, lead, (dead, _) = crowd
    dead.alive = False
    lead.round()
    began = queue.now
    queue.settle()
    assert sent.state == "landed" and LEASE_S <= queue.now - began < 2 * LEASE_S


def test_a_follower_writes_by_itself_after_a_poll(crowd):
    _, _, lead, (host, _) = crowd
    assert (lead.decide(crowded=True).patience_s, host.decide(crowded=True).patience_s) == (0, 1)


def test_results_that_do_not_fit_on_a_card_wait_for_those_before_them():
    attempts = [Attempt(run=str(n), host="h", verdict="failed", claimed_in=1, log_tail="x" * 4000) for n in range(20)]
    ended = tuple(Finished(check="a", key="k", attempt=attempt) for attempt in attempts)
    shown = publishing.update({}, {"main": Published(ended=ended)})
    assert len(msgspec.json.encode(shown)) <= publishing.MAX_PUBLISHED_BYTES
    assert shown["main"].ended == ended[:7]
    assert publishing.update(shown, {"main": Published(ended=ended[1:7])}) is shown
    assert publishing.update(shown, {"main": Published(ended=ended[7:])})["main"].ended == ended[7:14]

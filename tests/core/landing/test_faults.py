"""Claims, intents, and each hold with its way out."""

import pytest

from sluice_core.base.limits import MAX_PREPARE_S
from sluice_core.commands import Accept, PauseBranch, Recheck, Restore, Resume
from sluice_core.model.callbacks import USUAL_NOTICES
from tests.support.story import LEASE_S, POLICY, Queue, states


def intend(queue):
    a, host = queue.submit("a"), queue.live[0]
    host.round()
    host.finish()
    host.round(push=False)
    assert queue.records.intent
    return a


def test_a_silent_claim_lapses_after_a_whole_lease(queue):
    a = queue.submit("a")
    queue.rounds()
    queue.hosts["host-1"].alive = False
    queue.wait(LEASE_S - 1)
    assert not queue.testing
    queue.wait(1)
    assert queue.testing == [(a.id,)]


def test_a_live_claim_outlasts_preparing_and_its_timeout_with_no_write_of_the_records():
    queue = Queue(POLICY + 'timeout = "1m"\n')
    queue.submit("a")
    queue.rounds()
    writes = queue.writes
    queue.wait(MAX_PREPARE_S + 180)
    assert queue.writes == writes
    queue.wait(600)
    assert queue.hosts["host-2"].running


def test_a_stop_gives_claims_back_at_once(queue):
    queue.submit("a")
    queue.rounds()
    queue.hosts["host-1"].change_card(stopped=True)
    queue.rounds()
    assert [run.host for run in queue.records.runs.values()] == ["host-2"]


def test_any_peer_finishes_an_intent(queue):
    a = intend(queue)
    queue.hosts["host-1"].alive = False
    assert queue.withdraw(a) == "busy"
    queue.settle()
    assert (a.state, len(queue.ran)) == ("landed", 1)


def test_a_direct_push_drops_the_intent_but_only_on_a_later_fetch(queue):
    a, direct = intend(queue), queue.push({"direct": ""})
    assert queue.live[1].decide().records is None
    queue.settle()
    assert a.state == "landed" and queue.git.contains(queue.tip, direct)


@pytest.mark.parametrize("in_flight", [False, True])
def test_whichever_push_wins_decides_a_withdrawal(queue, in_flight):
    a, queue.refusal = intend(queue), "protected"
    move = queue.live[0].decision.move
    queue.settle()
    assert queue.held == "push_refused" and "protected" in queue.records.hold.reason
    assert queue.withdraw(a) is None
    queue.refusal = ""
    if in_flight:
        queue.move(move)
    queue.settle()
    assert (a.state, queue.held) == ("landed" if in_flight else "withdrawn", None)


@pytest.mark.parametrize("pushed_again", [False, True])
def test_deleting_its_source_branch_withdraws_a_refused_landing(pushed_again):
    queue = Queue(POLICY + '[branches.main]\nsubmit_from = ["ready/*"]\n')
    queue.sources["ready/a"], queue.refusal = queue.git.commit(queue.tip, {"a": "a"}, "a"), "protected"
    queue.settle()
    assert queue.held == "push_refused"
    sources, queue.sources = queue.sources, {}
    if pushed_again:
        queue.settle()
        queue.sources = sources
        queue.settle()
    queue.refusal = ""
    queue.start("host-1")
    queue.settle()
    assert states(*queue.records.submissions.values()) == "withdrawn" + " landed" * pushed_again


def test_a_hold_goes_with_its_branch(queue):
    a, queue.refusal = queue.submit("a"), "protected"
    queue.settle()
    queue.tip = None
    queue.settle()
    assert (a.state, queue.held) == ("refused", None)


def test_no_notice_passes_for_a_repeat_of_another():
    queue, names = Queue(hosts=0), []
    host = queue.start("host-1", notified_of=USUAL_NOTICES)
    call_back = host._call_back
    host._call_back = lambda ids: names.extend(id for id in ids if id not in host.callbacks_done) or call_back(ids)
    queue.submit("a")
    queue.settle()
    landing = queue.tip
    for _ in range(2):
        queue.load({})
        queue.settle()
        queue.command(Restore(copy=host.copy, at=0))
        queue.command(Resume())
        queue.tip = queue.root
        queue.settle()
        queue.command(Accept(at=0))
        queue.settle()
        queue.tip = landing
        queue.settle()
    assert len(set(names)) == len(names) == 11


def test_a_fix_lands_on_a_red_branch_although_it_conflicts_with_one_ahead(queue):
    queue.push({"shared": "bad"})
    a = queue.submit("a", files={"a": "1"})
    queue.settle()
    assert (a.state, queue.held) == ("queued", "red")
    fix = queue.submit("fix", files={"shared": "good", "a": "2"})
    queue.settle()
    assert (states(a, fix), queue.held) == ("conflict landed", None)


@pytest.mark.parametrize("way_out", [lambda queue: queue.command(Recheck()), lambda queue: queue.wait(2 * LEASE_S)])
@pytest.mark.parametrize(("outage", "kind"), [("failed", "red"), ("unjudged", "no_host")])
def test_an_outage_holds_the_branch_and_blames_nobody(queue, outage, kind, way_out):
    queue.outage, a = outage, queue.submit("a")
    queue.settle()
    assert queue.held == kind
    queue.outage = None
    way_out(queue)
    queue.settle()
    assert (a.state, queue.held) == ("landed", None)


def test_a_pause_lets_through_only_those_allowed(queue):
    a, b = queue.submit("a"), queue.submit("b")
    c = queue.submit("c", after=[a])
    queue.command(PauseBranch(allow=(b.id, c.id)))
    queue.settle()
    assert (states(a, b, c), queue.held) == ("queued landed queued", "paused")
    queue.command(Resume())
    queue.settle()
    assert states(a, c) == "landed landed"


def test_a_bad_policy_and_then_no_host_hold_until_mended(queue):
    a = queue.submit("a")
    queue.push({".sluice.toml": "nonsense"})
    queue.settle()
    assert queue.held == "policy"
    queue.push({".sluice.toml": POLICY + 'needs = ["gpu"]\n'})
    queue.settle()
    assert queue.held == "no_host"
    queue.start("host-3", labels=("gpu",))
    queue.settle()
    assert a.state == "landed"


@pytest.mark.parametrize("accept", [False, True])
def test_a_rewind_is_put_back_or_accepted(queue, accept):
    a = queue.submit("a")
    queue.settle()
    landing, queue.tip = queue.tip, queue.root
    queue.settle()
    assert queue.held == "rewound"
    if accept:
        queue.command(Accept(at=0))
    else:
        queue.tip = landing
    queue.settle()
    assert (a.state, queue.held) == ("undone" if accept else "landed", None)


@pytest.mark.parametrize("restore", [False, True])
def test_lost_records_are_restored_or_given_up(queue, restore):
    a = queue.submit("a")
    queue.rounds()
    queue.load({})
    queue.refs.clear()
    queue.settle()
    assert queue.held == "records_lost"
    queue.command(Restore(copy=queue.live[0].copy, at=0) if restore else Accept(at=0))
    assert queue.held == ("paused" if restore else None)
    queue.command(Resume())
    b = queue.submit("b")
    queue.settle()
    assert queue.landed == [a.id] * restore + [b.id]


@pytest.mark.parametrize("was", ["allowed through a pause", "in a refused landing"])
def test_what_was_withdrawn_after_the_copy_does_not_land_on_restore(queue, was):
    a = queue.submit("a")
    if was == "allowed through a pause":
        queue.command(PauseBranch(reason="a release", allow=(a.id,)))
        queue.rounds()
    else:
        queue.refusal = "closed"
        queue.settle()
    copy = queue.live[0].copy
    assert queue.withdraw(a) is None
    queue.load({})
    queue.refusal = ""
    assert queue.command(Restore(copy=copy, at=0)) is None
    queue.settle()
    assert (queue.held, a.state, queue.landed) == ("paused", "queued", [])


def test_the_only_able_host_dying_while_idle_becomes_a_hold():
    queue = Queue(POLICY + 'needs = ["gpu"]\n')
    gpu = queue.start("host-3", labels=("gpu",))
    gpu.alive, a = False, queue.submit("a")
    queue.wait(3 * LEASE_S)
    assert queue.held == "no_host"
    gpu.alive = True
    queue.settle()
    assert (a.state, queue.held) == ("landed", None)


def test_a_host_whose_result_keeps_losing_the_write_still_shows_life():
    queue = Queue(hosts=1, slots=1)
    host = queue.live[0]
    queue.submit("a")
    queue.rounds()
    host.finish()
    assert not host.decide().renew
    queue.now += LEASE_S / 2
    assert host.decide().renew


def test_a_late_failure_takes_the_place_of_its_lapse():
    queue = Queue(hosts=2, slots=1)
    a = queue.submit("a", bad=True)
    queue.rounds()
    [late] = [host for host in queue.live if host.running]
    [job], late.alive = late.running.values(), False
    queue.wait(2 * LEASE_S)
    queue.finish(a)
    late.finish()
    late.round()
    assert [attempt.verdict for attempt in queue.records.results[job.key].attempts] == ["failed", "failed"]


def test_a_newer_head_calls_off_a_landing_that_the_remote_refuses(queue):
    queue.refusal, old = "protected", queue.submit("old", source="topic")
    queue.settle()
    new = queue.submit("new", source="topic")
    queue.settle()
    queue.refusal = ""
    queue.wait(600)
    queue.settle()
    assert states(old, new) == "replaced landed"


def test_a_pause_calls_off_a_landing_that_the_remote_refuses(queue):
    queue.refusal, a = "protected", queue.submit("a")
    queue.settle()
    queue.command(PauseBranch())
    queue.refusal = ""
    queue.wait(600)
    assert (a.state, queue.landed, queue.records.intent) == ("queued", [], None)

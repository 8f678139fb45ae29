"""Promise 5: blame needs a pass of the tip from after the failure, and what an outage leaves behind."""

import pytest
from msgspec.structs import replace

from sluice_core.commands import PauseBranch, Recheck, Resume
from tests.core.runs.test_blame import said
from tests.support.story import LEASE_S, POLICY, Queue, states

LANES = '[checks.x]\nrun = "x"\npaths = ["x/"]\n[checks.y]\nrun = "y"\npaths = ["y/"]\n'
FLEETS = pytest.mark.parametrize(("hosts", "slots"), [(1, 1), (1, 4), (2, 1), (2, 2), (5, 1)])


def with_a_passing_tip(policy=POLICY, files=None, **fleet):
    queue = Queue(policy, files=files, **fleet)
    queue.submit("first", files=files and dict.fromkeys(files, "first"))
    queue.settle()
    queue.ran.clear()
    return queue


def fail_once(queue, name="a"):
    sent = queue.submit(name)
    queue.rounds()
    queue.finish(sent, verdict="failed")
    return sent


@FLEETS
@pytest.mark.parametrize("retries", [0, 1, 3])
def test_an_outage_blames_nobody_and_leaves_no_mark(hosts, slots, retries):
    queue = with_a_passing_tip(f"retries = {retries}\n{POLICY}", hosts=hosts, slots=slots)
    queue.outage, sent = "failed", [queue.submit(name) for name in "abcdef"]
    queue.settle()
    assert ({each.state for each in sent}, queue.held) == ({"queued"}, "red")
    for _ in range(8):
        queue.wait_for_a_run(1800)
        queue.settle()
    queue.outage = None
    queue.wait_for_a_run(1800)
    queue.settle()
    assert ({each.state for each in sent}, queue.held) == ({"landed"}, None)
    assert queue.records.checks.stats["tests"].flakes == 0
    assert not any(host.decision.trouble for host in queue.live)


@FLEETS
@pytest.mark.parametrize("retries", [0, 1, 3])
def test_a_bad_one_costs_its_retries_and_one_run_of_the_tip(hosts, slots, retries):
    queue = with_a_passing_tip(f"retries = {retries}\n{POLICY}", hosts=hosts, slots=slots)
    a = queue.submit("a", bad=True)
    queue.settle()
    assert (a.state, sorted(said(queue))) == ("failed", [(0, "passed")] + [(1, "failed")] * (1 + retries))


def test_an_outage_of_a_check_with_paths_holds_only_what_it_reads():
    queue = with_a_passing_tip(LANES, files={"x/0": "", "y/0": ""})
    queue.outage, x = "failed", queue.submit("x", files={"x/1": "good"})
    queue.rounds()
    docs = queue.submit("docs")
    queue.settle()
    assert (states(x, docs), queue.held) == ("queued landed", "red")


def test_the_last_retry_begins_only_once_the_tip_has_passed():
    queue = with_a_passing_tip()
    a = fail_once(queue)
    assert queue.testing == [()]
    queue.finish()
    assert (a.state, queue.testing) == ("queued", [(a.id,)])
    queue.finish(a, verdict="failed")
    assert a.state == "failed"


def test_one_run_of_the_tip_serves_every_suspect():
    queue = with_a_passing_tip(hosts=1, slots=8)
    sent, [host] = [queue.submit(name, bad=True) for name in "abc"], queue.live
    while queue.rounds() or queue.waiting:
        for run in list(host.running):
            host.finish(run)
    assert states(*sent) == "failed failed failed"
    assert said(queue).count((0, "passed")) < len(sent)


def test_a_run_of_the_tip_that_began_before_the_failure_does_not_count():
    queue = with_a_passing_tip()
    a = queue.submit("a")
    queue.command(Recheck())
    queue.rounds()
    queue.finish(a, verdict="failed")
    queue.finish(verdict="passed")
    queue.outage = "failed"
    queue.settle()
    assert (a.state, queue.held) == ("queued", "red")


def test_failures_from_before_the_tip_passed_are_not_enough():
    queue = with_a_passing_tip(f"retries = 2\n{POLICY}")
    a = fail_once(queue)
    queue.finish(a, verdict="failed")
    queue.finish(verdict="failed")
    queue.settle()  # The outage is over, too soon for the branch to have turned red.
    assert (a.state, queue.records.checks.stats["tests"].flakes) == ("landed", 0)


def test_a_pass_that_is_reported_late_does_not_hide_that_the_tip_fails():
    queue = with_a_passing_tip(hosts=3, slots=1)
    queue.command(Recheck())
    queue.rounds()
    [frozen] = [host for host in queue.live if host.running]
    frozen.finish()
    frozen.alive = False
    queue.outage, a = "failed", queue.submit("a")
    queue.settle()
    frozen.alive = True
    queue.rounds()
    assert (a.state, queue.held) == ("queued", "red")
    assert "passed" in [attempt.verdict for attempt in list(queue.records.results.values())[-1].attempts]


def test_a_pass_claimed_in_records_that_were_lost_is_not_fresh():
    queue = with_a_passing_tip(f"retries = 0\n{POLICY}", hosts=1, slots=1)
    a, [host] = fail_once(queue), queue.live
    host.finish()
    host.finished[0] = replace(host.finished[0], attempt=replace(host.finished[0].attempt, claimed_in=1000))
    queue.rounds()
    assert (a.state, queue.testing) == ("queued", [()])


def test_a_run_of_the_tip_goes_on_when_an_older_peer_drops_its_claim():
    queue = with_a_passing_tip(hosts=1, slots=1)
    a = fail_once(queue)
    queue.write(replace(queue.records, runs={}, seq=queue.records.seq + 1))
    writes = queue.writes
    queue.rounds()
    assert (queue.testing, queue.writes) == ([()], writes)
    queue.finish()
    queue.finish(a, verdict="failed")
    assert a.state == "failed"


def test_earlier_passes_of_the_tip_do_not_delay_the_end_of_a_hold():
    queue = with_a_passing_tip()
    for number in range(8):
        queue.submit(f"bad{number}", bad=True)
        queue.settle()
    queue.outage, a = "failed", queue.submit("a")
    queue.settle()
    queue.outage = None
    queue.wait(LEASE_S)
    queue.settle()
    assert a.state == "landed"


def test_a_peer_that_is_started_again_tries_a_red_tip_at_once(alone):
    alone.outage, a = "failed", alone.submit("a")
    alone.settle()
    alone.outage = None
    alone.start("host-1", 1)
    alone.settle()
    assert a.state == "landed"


def test_a_submission_that_passes_during_a_hold_is_no_flake_and_frees_the_others():
    queue = with_a_passing_tip()
    queue.outage, a = "failed", queue.submit("a")
    queue.settle()
    queue.withdraw(a)
    queue.outage, again = None, queue.submit("a", head=a.head)
    queue.settle()
    assert (again.state, queue.held, queue.records.checks.stats["tests"].flakes) == ("landed", None, 0)


@FLEETS
@pytest.mark.parametrize(("verdict", "outcome"), [("failed", "failed"), ("unjudged", "refused")])
@pytest.mark.parametrize("way", ["submit", "retry", "amend", "submit_from"])
def test_the_same_files_are_run_again_once_the_cause_has_gone(hosts, slots, verdict, outcome, way):
    queue = Queue(POLICY + '[branches.main]\nsubmit_from = ["ready/*"]\n', hosts=hosts, slots=slots)
    head = queue.sources["ready/a"] = queue.git.commit(queue.tip, {"a": "good"}, "a")
    judge, queue.judge = queue.judge, lambda job: verdict if job.submissions else "passed"
    queue.settle()
    [first] = queue.records.submissions
    queue.judge, queue.sources = judge, {}
    queue.settle()
    if way == "submit_from":
        queue.sources["ready/a"] = head
    else:
        queue.submit("a", head=None if way == "amend" else head, retry_of=first if way == "retry" else "")
    queue.settle()
    assert states(*queue.records.submissions.values()) == f"{outcome} landed"


def test_a_bad_head_that_is_submitted_again_fails_on_new_evidence(queue):
    a = queue.submit("a", bad=True)
    queue.settle()
    queue.ran.clear()
    again = queue.submit("a", head=a.head)
    queue.settle()
    assert (again.state, sorted(said(queue))) == ("failed", [(0, "passed"), (1, "failed"), (1, "failed")])


def test_checks_that_are_not_required_run_though_a_command_recorded_the_landing():
    queue = Queue(POLICY + '[checks.slow]\nrun = "slow"\nrequired = false\n', hosts=1)
    a, [host] = queue.submit("a", files={"a": "bad slow"}), queue.live
    queue.rounds()
    host.finish()
    host.round()
    assert queue.landed == [a.id] and queue.records.intent
    queue.command(PauseBranch())
    assert not queue.records.intent
    queue.command(Resume())
    queue.start("host-1")
    queue.settle()
    assert (a.state, [failure.check for failure in a.failures]) == ("landed", ["slow"])

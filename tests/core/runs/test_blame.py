"""Promise 5, retries, and runs without a result."""

from sluice_core.commands import PauseBranch, Resume
from sluice_core.undo.undoing import Undo
from tests.support.story import POLICY, Queue, ids, states


def said(queue):
    return [(len(job.submissions), verdict) for _, job, verdict in queue.ran]


def test_only_the_bad_one_of_two_fails(queue):
    a, b = queue.submit("a", bad=True), queue.submit("b")
    queue.settle()
    assert states(a, b) == "failed landed"
    assert len({host for host, job, _ in queue.ran if job.submissions == (a.id,)}) == 2


def test_just_one_of_a_clashing_pair_fails(queue):
    a, b = (queue.submit(name, files={name: "clash"}) for name in "ab")
    queue.settle()
    assert {a.state, b.state} == {"landed", "failed"}


def test_a_lone_host_passes_the_tip_between_the_failures(alone):
    a = alone.submit("a", bad=True)
    alone.settle()
    assert (a.state, said(alone)) == ("failed", [(1, "failed"), (0, "passed"), (1, "failed")])


def test_an_old_pass_of_the_tip_is_not_enough_for_a_lone_host(alone):
    alone.submit("a")
    alone.settle()
    alone.outage, b = "failed", alone.submit("b")
    alone.settle()
    assert (b.state, alone.held) == ("queued", "red")


def test_a_check_that_it_brings_needs_no_tip_run(alone):
    a = alone.submit("a", files={"a": "bad new", ".sluice.toml": POLICY + '[checks.new]\nrun = "new"\n'})
    alone.approve(a)
    alone.settle()
    assert [failure.check for failure in a.failures] == ["new"]
    assert all(job.submissions for _, job, _ in alone.ran)


def test_a_pass_wins_and_marks_a_flake(alone):
    alone.flakes, a = 1, alone.submit("a")
    alone.settle()
    assert (a.state, alone.records.checks.stats["tests"].flakes) == ("landed", 1)


def test_a_retry_forgets_the_failure(alone):
    a = alone.submit("a")
    alone.rounds()
    alone.finish(a, verdict="failed")
    alone.finish()
    alone.finish(a, verdict="failed")
    again = alone.submit("a", head=a.head, retry_of=a.id)
    alone.settle()
    assert states(a, again) == "failed landed"
    assert alone.records.checks.stats["tests"].flakes == 1


def test_a_sick_host_blames_nobody_and_stops_claiming():
    queue = Queue(slots=1)
    queue.hosts["host-1"].verdict = "failed"
    for name in "abcde":
        each = queue.submit(name)
        queue.settle()
        assert each.state == "landed"
    assert queue.hosts["host-1"].decision.trouble
    writes = queue.writes
    queue.wait(86_400)
    assert queue.writes == writes


def test_what_never_gets_a_result_is_refused_once_the_tip_has_one(queue):
    a = queue.submit("a", files={"a": "murky"})
    queue.settle()
    assert (a.state, said(queue)[3:]) == ("refused", [(0, "passed"), (1, "unjudged")])


def test_a_retry_does_not_lift_a_red_hold(queue):
    a = queue.submit("a", bad=True)
    queue.settle()
    queue.push({"shared": "bad"})
    b = queue.submit("b")
    queue.settle()
    queue.withdraw(b)
    queue.submit("a", head=a.head, retry_of=a.id)
    queue.rounds()
    assert queue.held == "red"


def test_unbatched_a_flake_is_retried_although_a_longer_trial_passed():
    queue = Queue(f"batch = false\n{POLICY}")
    a, b = queue.submit("a"), queue.submit("b")
    queue.rounds()
    queue.finish(a, b)
    assert not queue.landed
    queue.finish(a, verdict="failed")
    queue.settle()
    assert sorted(queue.landings) == [ids(a), ids(b)]


def test_a_green_that_a_pause_holds_back_does_not_stop_a_retry(queue):
    a, b = queue.submit("a"), queue.submit("b")
    queue.command(PauseBranch())
    queue.settle()
    queue.flakes = 1
    queue.command(PauseBranch(allow=(a.id,)))
    queue.settle()
    assert states(a, b) == "landed queued"


def test_a_pass_that_cannot_land_does_not_keep_a_flaky_failure_waiting(queue):
    queue.command(PauseBranch())
    a, policy = queue.submit("a"), queue.submit("policy", files={".sluice.toml": POLICY + "retries = 2\n"})
    b = queue.submit("b")
    queue.rounds()
    queue.finish(a, b, verdict="passed")
    queue.approve(policy)
    queue.finish(a, verdict="failed")
    queue.command(Resume())
    queue.settle()
    assert states(a, policy, b) == "landed landed landed"


def test_a_clash_with_what_is_undone_meanwhile_blames_nobody(queue):
    landed = queue.submit("a", files={"a": "clash"})
    queue.settle()
    second = queue.submit("b", files={"b": "clash"})
    queue.rounds()
    queue.finish(second)
    undo = Undo(id="undo1", submitter="lead", at=queue.now, ids=(landed.id,))
    queue.command(undo)
    queue.rounds()
    queue.finish(undo)
    queue.settle()
    assert (landed.state, second.state) == ("undone", "landed")

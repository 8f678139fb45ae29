"""What is tested when, and how many runs that takes."""

import pytest
from msgspec.structs import replace

from tests.support.story import POLICY, Queue, ids, states

LANES = '[checks.x]\nrun = "x"\npaths = ["x/"]\n[checks.y]\nrun = "y"\npaths = ["y/"]\n'
TWO_CHECKS = '[checks.long]\nrun = "long"\n[checks.quick]\nrun = "quick"\n'


def checks_going(queue):
    return [job.check.name for host in queue.live for job in host.running.values()]


def finish_check(queue, name):
    [(host, run)] = [(host, run) for host in queue.live for run, job in host.running.items() if job.check.name == name]
    host.finish(run)
    queue.rounds()


def one_by_one(queue, **files):
    sent = []
    for name, paths in files.items():
        sent.append(queue.submit(name, files=dict.fromkeys(paths or [name], "good")))
        queue.rounds()
    return sent


@pytest.mark.parametrize("place", range(32))
def test_one_bad_among_32_is_decided_in_ten_runs_on_one_slot(place):
    queue = Queue(f"retries = 0\n{POLICY}", hosts=1, slots=1)
    sent = [queue.submit(f"change{number}", bad=number == place) for number in range(32)]
    queue.settle()
    assert (sent[place].state, len(queue.landed)) == ("failed", 31)
    assert len(queue.deciding_runs) <= 10


def test_one_good_submission_on_an_idle_fleet_takes_one_run():
    queue = Queue(hosts=10, slots=1)
    a = queue.submit("a")
    queue.settle()
    assert (a.state, len(queue.ran)) == ("landed", 1)


def test_a_short_queue_is_a_chain_and_hedges_leave_a_slot():
    queue = Queue(hosts=3, slots=1)
    a, b, c = one_by_one(queue, a=(), b=(), c=())
    assert queue.testing == [(a.id,), (a.id, b.id), (a.id, b.id, c.id)]


def test_a_short_queue_stays_a_chain_though_it_is_unlikely_to_pass_whole():
    queue = Queue(hosts=10, slots=1)
    queue.records = queue.records.with_counters(rejected=10, decided=50)
    sent = one_by_one(queue, a=(), b=(), c=(), d=(), e=())
    assert tuple(ids(*sent)) in queue.testing


def test_the_first_hedge_halves_those_that_no_run_tells_apart():
    queue = Queue(hosts=3, slots=1)
    sent = ids(*map(queue.submit, "abcdef"))
    queue.rounds()
    assert queue.testing == [tuple(sent), tuple(sent[:3])]


def test_a_long_queue_is_screened_in_groups_that_share_nothing():
    queue = Queue(hosts=3, slots=1)
    for number in range(40):
        queue.submit(f"change{number}")
    queue.rounds()
    members = [id for each in queue.testing for id in each]
    assert len(members) == len(set(members)) > 30


def test_the_quick_check_goes_first():
    queue = Queue(TWO_CHECKS, hosts=1, slots=1)
    host = queue.live[0]
    queue.submit("a")
    for _ in range(2):
        queue.rounds()
        host.finish()
        host.finished[0] = replace(host.finished[0], duration_s={"long": 600, "quick": 5}[host.finished[0].check])
    queue.settle()
    queue.submit("b")
    queue.rounds()
    assert ([job.check.name for _, job, _ in queue.ran], checks_going(queue)) == (["long", "quick"], ["quick"])


def test_one_failure_cancels_the_other_runs_of_its_trial():
    queue = Queue(TWO_CHECKS, slots=1)
    a = queue.submit("a", files={"a": "bad quick"})
    queue.rounds()
    assert sorted(checks_going(queue)) == ["long", "quick"]
    finish_check(queue, "quick")
    assert "long" not in checks_going(queue)
    queue.settle()
    assert (a.state, {job.check.name for _, job, _ in queue.ran}) == ("failed", {"quick"})


def test_lanes_part_again_once_what_spanned_them_has_landed():
    queue = Queue(LANES, hosts=1, slots=5, files={"x/0": "", "y/0": ""})
    both, x, y = one_by_one(queue, both=["x/1", "y/1"], x=["x/2"], y=["y/2"])
    queue.finish(both)
    host = queue.live[0]
    host.finish(next(run for run, job in host.running.items() if job.check.name == "y" and y.id in job.submissions))
    queue.rounds()
    assert (queue.landed, states(x)) == (ids(both, y), "queued")
    queue.settle()
    keys = [job.key for job in queue.deciding_runs]
    assert (x.state, len(keys), len(set(keys))) == ("landed", 4, 4)


def test_a_retry_waits_for_a_busy_host_but_no_longer_than_a_run_takes():
    queue = Queue("retries = 2\n" + LANES, slots=1, files={"x/0": "", "y/0": ""})
    x, y = one_by_one(queue, x=["x/1"], y=["y/1"])
    queue.finish(x, verdict="failed")
    queue.finish()  # The tip, which ran meanwhile.
    assert (x.id,) not in queue.testing
    queue.wait(1)
    queue.finish(x)
    assert states(x, y) == "landed queued"


def test_the_last_retry_waits_for_no_busy_host_once_its_own_has_passed_the_tip():
    queue = Queue(LANES, slots=1, files={"x/0": "", "y/0": ""})
    x, y = one_by_one(queue, x=["x/1"], y=["y/1"])
    queue.finish(x, verdict="failed")
    queue.finish()
    queue.finish(x)
    assert states(x, y) == "landed queued"

"""With `paths`, many trees share a key. A check may read what they differ in, so blame goes by whole trees."""

from sluice_core.checks import endings
from sluice_core.model.cards import ForgeAccess
from sluice_core.model.step_io import Ended
from tests.support.story import Queue

POLICY = '[checks.app]\nrun = "test"\npaths = ["app/**"]\n'
FILES = {"app/main": "0"}


def test_a_failure_of_a_batch_does_not_count_against_the_one_member_within_the_paths():
    queue = Queue(f'retries = 0\n{POLICY}[checks.lint]\nrun = "lint"\n', files=FILES, hosts=1, slots=4)
    outside = queue.submit("outside", files={"lib/x": "bad app"})
    queue.rounds()
    innocent = queue.submit("innocent", files={"app/new": "good"})
    queue.rounds()
    queue.finish(outside, innocent)
    queue.withdraw(outside)
    queue.settle()
    assert innocent.state == "landed"


def test_a_failure_on_a_later_tip_is_not_weighed_against_a_pass_of_an_earlier_one():
    queue = Queue(POLICY, files=FILES, hosts=1, slots=1)
    innocent = queue.submit("innocent", files={"app/new": "good"})
    queue.rounds()
    queue.finish(innocent, verdict="failed")
    queue.submit("outside", files={"lib/x": "bad app"})
    queue.settle()
    assert innocent.state == "landed"


def test_landings_outside_the_paths_do_not_put_blame_off():
    queue = Queue(POLICY, files=FILES, hosts=1, slots=1)
    bad = queue.submit("bad", files={"app/new": "bad"})
    for number in range(4):
        queue.submit(f"docs{number}")
        queue.rounds()
        if bad.waiting:
            queue.live[0].finish()
    queue.rounds()
    assert bad.state == "failed"


def test_a_failure_of_an_earlier_tip_does_not_hold_the_branch_again_and_again():
    queue = Queue(POLICY, files=FILES | {"lib/x": "bad app"}, hosts=1, slots=1)
    sent = queue.submit("sent", files={"app/new": "bad"})
    queue.rounds()
    queue.finish(sent)
    queue.push({"lib/x": "mended"})
    queue.settle()
    assert (sent.state, queue.held) == ("failed", None)


def test_a_run_on_the_ci_is_also_known_by_its_tree():
    """Or a failure with one neighbour outside the paths would count against the submission alone."""
    queue = Queue('[checks.app]\nstatuses = ["app"]\npaths = ["app/**"]\n', files=FILES, hosts=0)
    host = queue.start("host-1", forge=ForgeAccess())
    queue.submit("sent", files={"app/new": "bad"})
    [watched] = host.decide().ci.jobs
    attempt = endings.finished(watched.job, Ended("failed", "", b"", 1.0), "host-1").attempt
    assert attempt.tree == queue.git.tree(watched.job.commit)

"""Blame for a check whose files fail only together, and whose runs are cut in different ways."""

from tests.support.story import Queue

POLICY = '[checks.tests]\nrun = "test"\nsplit = ["t/*"]\nreport = "report.xml"\n'
FILES = {f"t/{name}": "0" for name in "bcde"}


def test_nobody_is_blamed_for_files_that_fail_together_on_the_tip_too():
    for other in sorted(FILES)[1:]:
        queue = Queue(POLICY, files=FILES | {"leak": f"breaks t/b with {other}"}, hosts=3, slots=1)
        innocent = queue.submit("innocent", files={"t/a": "0"})
        queue.settle()
        assert innocent.state != "failed"


def test_it_ends_when_one_shard_fails_and_a_run_of_all_the_files_gives_no_result():
    queue = Queue(POLICY.replace('report = "report.xml"\n', ""), files=FILES, hosts=2, slots=1)
    odd = queue.submit("odd", files={"t/a": "bad"})
    for _ in range(30):
        queue.rounds()
        for host in queue.live:
            for run, job in list(host.running.items()):
                host.finish(run, "unjudged" if job.submissions and not job.share else None)
    assert odd.state == "refused"

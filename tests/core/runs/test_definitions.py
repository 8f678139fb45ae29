"""What a run is given: submitted code runs only under the tip's definition of a check, or an approved one."""

from sluice_core.model.cards import SecretScope
from tests.support.story import POLICY, Queue

WITH_SECRET = POLICY + 'secrets = ["TOKEN"]\nnetwork = true\n'


def with_a_secret():
    queue = Queue(WITH_SECRET, hosts=0)
    scope = SecretScope(default_branch="main")
    queue.start("host-1", 2, secrets=("TOKEN",), secret_scope=scope)
    queue.submit("first")
    queue.settle()
    return queue


def given_a_secret(queue):
    return [job for _, job, _ in queue.ran if job.check.secrets or job.check.network]


def test_the_search_for_a_clash_gives_no_secret_that_the_tip_has_dropped():
    queue = with_a_secret()
    head = queue.git.commit(queue.tip, {"mine": "clash"}, "Mine")
    other, change = queue.submit("other", files={"other": "clash"}), queue.submit("p", files={".sluice.toml": POLICY})
    queue.settle()
    queue.approve(change)
    queue.settle()
    queue.ran.clear()
    mine = queue.submit("mine", head=head)
    queue.settle()
    assert mine.clash.cause.id == other.id and not given_a_secret(queue)


def test_nor_does_the_retry_of_a_failure_on_an_earlier_tip():
    queue = with_a_secret()
    bad = queue.submit("bad", bad=True)
    queue.rounds()
    queue.finish(bad)
    queue.push({".sluice.toml": POLICY})
    queue.rounds()
    queue.ran.clear()
    queue.settle()
    assert bad.state == "failed" and not given_a_secret(queue)


def test_nor_the_search_for_what_broke_the_branch():
    queue = with_a_secret()
    queue.ran.clear()
    queue.push({"a": ""})
    culprit = queue.push({"oops": "bad"})
    queue.push({".sluice.toml": POLICY})
    queue.settle()
    assert queue.records.hold.culprit == culprit and not given_a_secret(queue)

import pytest
from msgspec.structs import replace

from sluice_core.checks.ci_verdict import Ages, judge
from sluice_core.model.forge import CiReport, Status
from sluice_core.policy.model import BadPolicy, Check
from sluice_core.policy.parse import read_policy

CHECK = Check(name="ci", run="", statuses=("build", "test*"), timeout_s=1000, start_timeout_s=100)
KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + "A" * 43


def verdict(reports, check=CHECK, *, quiet_s=20, running_s=0, idle_s=10**6, **more):
    """Each report is `name:state`, and perhaps `:reporter`."""
    parts = ([*words.split(":"), "ci[bot]"] for words in reports.split())
    statuses = tuple(Status(name=one[0], state=one[1], reporter=one[2], id=id) for id, one in enumerate(parts))
    found = judge(
        check, CiReport(statuses, **more), Ages(watched_s=quiet_s, running_s=running_s, quiet_s=quiet_s, idle_s=idle_s)
    )
    return found and found.verdict


@pytest.mark.parametrize(
    ("reports", "now", "in_the_end"),
    [
        ("build:passed test1:passed", "passed", "passed"),
        ("build:failed build:passed test1:passed other:failed", "passed", "passed"),
        ("build:passed build:failed test1:pending", "failed", "failed"),
        ("build:passed test1:cancelled test2:failed", "failed", "failed"),
        ("build:passed test1:cancelled test2:pending", None, None),
        ("build:passed test1:skipped test2:passed", "unjudged", "unjudged"),
        ("build:cancelled", "unjudged", "unjudged"),
        ("", None, "unjudged"),
        ("build:passed", None, "unjudged"),
        ("build:passed test1:waiting", None, "unjudged"),
        ("prepare:pending build:waiting", None, None),
        ("build:passed test1:passed prepare:pending", None, None),
        ("build:passed test1:passed coverage:pending:another", "passed", "passed"),
    ],
)
def test_what_statuses_mean_at_once_and_after_the_start_timeout(reports, now, in_the_end):
    assert (verdict(reports), verdict(reports, quiet_s=101)) == (now, in_the_end)


def test_a_glob_passes_only_when_no_more_jobs_can_come():
    passed = "build:passed test1:passed"
    assert [verdict(passed, quiet_s=1), verdict(passed, is_busy=True)] == [None, None]
    assert verdict(passed, quiet_s=1, done="ci[bot]") == "passed"
    assert verdict(passed + " test2:passed:another", quiet_s=1, done="ci[bot]") is None
    assert verdict(passed, replace(CHECK, statuses=("test1",)), quiet_s=0, is_busy=True) == "passed"


def test_a_job_that_waits_behind_the_queues_other_runs_is_not_given_up():
    assert verdict("build:waiting", quiet_s=900, idle_s=5) is None
    assert verdict("build:waiting", quiet_s=900, idle_s=101) == "unjudged"
    assert verdict("", quiet_s=101, idle_s=5) == "unjudged"


def test_a_job_that_runs_over_has_failed():
    assert [verdict("build:pending", running_s=seconds) for seconds in (999, 1001)] == [None, "failed"]


def test_a_strangers_status_neither_counts_nor_hides_one_that_does():
    check = replace(CHECK, reported_by=("ci",))
    assert verdict("build:failed build:passed:dev test1:passed", check) == "failed"
    assert verdict("build:passed build:failed:dev test1:passed", check) == "passed"
    assert verdict("build:passed:dev test1:passed", check, quiet_s=101) == "unjudged"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[checks.ci]\nstatuses = ["a"]\nrun = "x"', "checks.ci.run: does not go with statuses"),
        ('[checks.ci]\nrun = "x"\nconcurrency = 2', "checks.ci.concurrency: is for a check that the CI runs"),
        ("[checks.ci]\nstatuses = []", "checks.ci.statuses: is empty"),
        ('[checks.ci]\nstatuses = ["a"]\nconcurrency = 0', "checks.ci.concurrency"),
        (f'signers = ["{KEY}"]\n[checks.ci]\nstatuses = ["a"]', "checks.ci.reported_by: is missing"),
    ],
)
def test_a_policy_that_cannot_be_meant_is_refused(text, words):
    policy = read_policy(text.encode(), "main")
    assert isinstance(policy, BadPolicy) and words in policy.reason


def test_hedging_is_off_where_the_ci_is_used_unless_it_is_asked_for():
    texts = ['[checks.a]\nrun = "x"', '[checks.a]\nstatuses = "x"', 'hedge = true\n[checks.a]\nstatuses = "x"']
    assert [read_policy(text.encode(), "main").hedge for text in texts] == [True, False, True]

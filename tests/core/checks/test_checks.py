"""Keys, lanes, changes of policy, checks that are not required, and chores."""

import pytest
from msgspec.structs import replace

from sluice_core.checks import variables
from sluice_core.model.callbacks import USUAL_NOTICES
from sluice_core.policy.model import Check
from tests.support.story import POLICY, Queue, ids, states

LANES = '[checks.x]\nrun = "x"\npaths = ["x"]\n[checks.y]\nrun = "y"\npaths = ["y"]\n'


def test_lanes_land_apart_and_what_no_check_reads_needs_no_run():
    queue = Queue(LANES, files={"x": "", "y": ""})
    x, y, docs = (queue.submit(name) for name in ("x", "y", "docs"))
    queue.rounds()
    queue.finish(y)
    queue.finish(x)
    assert (queue.landed, len(queue.ran)) == (ids(docs, y, x), 2)


@pytest.mark.parametrize(("history", "runs"), [("false", 1), ("true", 2)])
def test_only_a_check_of_history_is_run_again_for_an_empty_commit(history, runs):
    queue = Queue(f"{POLICY}history = {history}\n")
    a = queue.submit("a")
    queue.rounds()
    queue.push({})
    queue.settle()
    assert (a.state, len(queue.deciding_runs)) == ("landed", runs)


def test_dropping_the_check_that_it_fails_does_not_help(queue):
    a = queue.submit("a", files={"a": "bad tests", ".sluice.toml": '[checks.other]\nrun = "true"\n'})
    queue.approve(a)
    queue.settle()
    assert a.state == "failed"


def test_a_change_of_policy_ends_its_landing(queue):
    a = queue.submit("a", files={".sluice.toml": POLICY + '[checks.new]\nrun = "new"\n'})
    queue.approve(a)
    b = queue.submit("b", files={"b": "bad new"})
    queue.settle()
    assert states(a, b) == "landed failed"


def test_a_stacked_change_to_a_check_that_nobody_can_run_holds_only_itself(alone):
    a = alone.submit("a")
    b = alone.submit("b", on=a, files={".sluice.toml": POLICY + 'needs = ["gpu"]\n'})
    alone.approve(b)
    alone.settle()
    assert (states(a, b), alone.held) == ("landed queued", "no_host")


@pytest.mark.parametrize(("path", "ends"), [("b", ("landed", None)), ("gpu", ("queued", "no_host"))])
def test_a_stack_holds_the_branch_only_for_a_check_that_it_is_seen_to_need(path, ends):
    queue = Queue(POLICY + '[checks.gpu]\nrun = "gpu"\npaths = ["gpu"]\nneeds = ["gpu"]\n', files={"gpu": ""})
    b = queue.submit("b", on=queue.submit("a"), files={path: "good"})
    queue.rounds()
    assert not queue.held
    queue.settle()
    assert (b.state, queue.held or None) == ends


def test_an_advisory_check_blocks_nothing_and_misses_no_landing():
    queue = Queue(POLICY + '[checks.slow]\nrun = "slow"\nrequired = false\n')
    a = queue.submit("a")
    queue.rounds()
    queue.finish(a)
    b = queue.submit("b", files={"b": "bad slow"})
    queue.rounds()
    queue.finish(b)
    assert states(a, b) == "landed landed"
    queue.settle()
    assert (a.failures, [failure.check for failure in b.failures]) == ((), ["slow"])


def test_admit_decides_before_any_run_and_notify_hears_each_outcome(queue):
    queue.start("host-3", admits=True, notified_of=USUAL_NOTICES)
    a, b = queue.submit("a"), queue.submit("b")
    queue.objections[a.id] = "no ticket"
    queue.settle()
    assert (a.reason, [job.submissions for _, job, _ in queue.ran]) == ("no ticket", [(b.id,)])
    assert (queue.notices, queue.records.callbacks) == ([(a.id, "refused"), (b.id, "landed")], {})


def test_runs_of_one_key_on_two_branches_have_ids_of_their_own():
    """A host keeps the runs of all its branches by id."""
    jobs = []
    for branch in ("main", "other"):
        queue = Queue(hosts=1)
        queue.records = replace(queue.records, branch=branch)
        queue.push_ref(f"refs/sluice/for/{branch}/a", queue.git.commit(queue.tip, {"a": "good"}))
        queue.rounds()
        jobs += queue.hosts["host-1"].running.values()
    ours, theirs = jobs
    assert ours.key == theirs.key
    assert ours.run != theirs.run


@pytest.mark.parametrize(
    ("run", "output", "is_advised"),
    [
        ("cargo test", "note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace", False),
        ("make", "building with JAVA_HOME as usual\nassertion failed", False),
        ("make", "Error: JAVA_HOME is not set", True),
        ("pytest", "KeyError: 'JAVA_HOME'", True),
        ('"$JAVA_HOME/bin/java" Test', "", True),
    ],
)
def test_pass_env_is_advised_only_where_a_withheld_variable_is_a_likely_cause(run, output, is_advised):
    host = {"RUST_BACKTRACE": "1", "JAVA_HOME": "/opt/java"}
    assert bool(variables.advice_for(Check(name="tests", run=run), output, host, ())) == is_advised


@pytest.mark.parametrize(
    ("output", "name"),
    [
        ("invalid peer certificate: UnknownIssuer", "SSL_CERT_FILE"),
        ("npm error code SELF_SIGNED_CERT_IN_CHAIN", "NODE_EXTRA_CA_CERTS"),
        ("Could not resolve host: example.com", "https_proxy"),
    ],
)
def test_a_variable_that_tools_read_without_naming_it_is_advised_by_what_they_print(output, name):
    check, host = Check(name="tests", run="make"), {name: "x"}
    assert name in variables.advice_for(check, output, host, ())
    assert variables.advice_for(check, output, host, [name]) == variables.advice_for(check, "failed", host, ()) == ""

"""What GitHub's check runs and workflow runs come to."""

import pytest

from sluice_core.checks.statuses import newest
from sluiced.forges.protocol import Declined
from tests.support.forges.github_hub import FIRST, Hub


@pytest.fixture(params=["app", "fine-grained"])
def hub(request):
    hub = Hub()
    hub.standin.may_read_checks = request.param == "app"
    hub.run = hub.model.begin_workflow(FIRST, "topic")
    return hub


def states(hub):
    """The same on a trial and on a pull request's head."""
    found = [
        sorted((one.name, one.state) for one in newest(of.statuses)) for of in (hub.forge.ci.report(FIRST), hub.read())
    ]
    assert found[0] == found[1]
    return found[0]


@pytest.mark.parametrize(
    ("reported", "worst"),
    [
        (("failure", "success"), "failed"),
        (("pending", "success"), "pending"),
        (("timed_out", "cancelled"), "failed"),
        (("something_new", "success"), "failed"),
        (("success", "success"), "passed"),
    ],
)
def test_the_worst_of_namesakes_wins(hub, reported, worst):
    for job, state in enumerate(reported):
        hub.model.status(FIRST, "test", state, "ci", job=job)
    assert states(hub) == [("test", worst)]


def test_a_later_attempt_replaces_an_earlier(hub):
    hub.model.status(FIRST, "test", "failure", "ci", job=1, attempt=1)
    hub.model.status(FIRST, "test", "success", "ci", job=2, attempt=2)
    hub.run.attempt = 2
    assert states(hub) == [("test", "passed")]


@pytest.mark.parametrize(("event", "expected"), [("push", ["passed"]), ("pull_request", ["failed", "passed"])])
def test_a_later_run_replaces_an_earlier_of_the_same_workflow_and_event(event, expected):
    hub = Hub()
    hub.model.status(FIRST, "test", "failure", "ci", suite=1)
    hub.model.status(FIRST, "test", "success", "ci", suite=2)
    runs = [{"id": id, "check_suite_id": id, "workflow_id": 1, "event": on} for id, on in ((2, event), (1, "push"))]
    hub.answer("actions/runs", json={"workflow_runs": runs})
    assert [state for _, state in states(hub)] == expected


def test_a_failed_run_passes_no_job_unless_another_explains_it(hub):
    hub.run.is_over, hub.run.conclusion = True, "failure"
    assert [(one.name, one.state) for one in hub.forge.ci.report(FIRST).statuses] == [("ci", "failed")]
    hub.model.status(FIRST, "test", "success", "ci")
    assert states(hub) == [("test", "failed")]
    hub.model.status(FIRST, "optional", "failure", "ci")
    assert states(hub) == [("optional", "failed"), ("test", "passed")]


def test_a_check_that_is_tied_to_an_app_is_taken_from_no_other(hub):
    checks = [{"context": "scan", "integration_id": 7}, {"context": "scan"}]
    hub.standin.more_rules = [{"type": "required_status_checks", "parameters": {"required_status_checks": checks}}]
    hub.standin.apps |= {"scanner": 7, "other": 8}
    hub.say(mergeStateStatus="BEHIND")
    for by in ("dev", "ci", "other[bot]", "private[bot]", "scanner[bot]"):
        hub.model.status(FIRST, "scan", "success", by)
    assert [one.reporter for one in hub.read().statuses] == ["scanner[bot]"]


def test_a_token_that_sees_no_checks_still_reads_pull_requests_and_doctor_says_to_use_an_app():
    hub = Hub()
    hub.standin.may_read_checks = False
    assert [one[:4] for one in hub.troubles() if "use a GitHub App" in one] == ["warn"]
    hub.answer("actions/runs", 403)
    assert [one[:4] for one in hub.troubles() if "use a GitHub App" in one] == ["fail"]
    assert hub.read().statuses == ()
    with pytest.raises(Declined, match="may not read actions"):
        hub.forge.ci.report(FIRST)

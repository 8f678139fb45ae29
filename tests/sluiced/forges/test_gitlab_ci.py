"""A glob over GitLab's jobs comes out as GitLab itself judges the pipeline, and sees its child pipelines."""

import pytest

from sluice_core.checks import statuses
from tests.support.forges.gitlab_shop import HEAD, open_shop


@pytest.fixture
def shop():
    with open_shop() as shop:
        shop.pipeline = shop.model.begin_workflow(HEAD, "sluice-ci/1")
        shop.model.status(HEAD, "build", "success", "ci")
        yield shop


def states(shop):
    return sorted(
        (one.name, one.state) for one in statuses.newest(shop.ci.report(HEAD).statuses) if one.name != "build"
    )


@pytest.mark.parametrize(
    ("state", "may_fail", "meant"),
    [
        ("failure", True, None),
        ("manual", True, None),
        ("pending", True, "pending"),
        ("success", True, "passed"),
        ("failure", False, "failed"),
        ("manual", False, "skipped"),
        ("cancelled", False, "cancelled"),
        ("canceling", False, "pending"),
        ("waiting_for_callback", False, "waiting"),
        ("never_seen_before", False, "waiting"),
    ],
)
def test_a_job_counts_as_it_does_for_its_pipeline(shop, state, may_fail, meant):
    shop.model.status(HEAD, "lint", "success", "ci")  # An earlier attempt never stands in.
    shop.model.status(HEAD, "lint", state, "ci", allow_failure=may_fail)
    assert states(shop) == ([("lint", meant)] if meant else [])


def test_a_skipped_job_matters_only_if_its_pipeline_did_not_pass(shop):
    shop.model.status(HEAD, "on failure", "skipped", "ci")
    assert states(shop) == [("on failure", "waiting")]
    shop.pipeline.is_over = True
    assert states(shop) == []
    shop.model.status(HEAD, "build", "failure", "ci")
    assert states(shop) == [("on failure", "skipped")]


def test_the_jobs_of_child_pipelines_are_reported_and_replace_no_others(shop):
    shop.pipeline.is_over = True
    web, api = shop.gitlab.start_child(HEAD, "web", status="failed"), shop.gitlab.start_child(HEAD, "api")
    deep = shop.gitlab.start_child(HEAD, "deep", parent=api)
    shop.gitlab.start_child(HEAD, "elsewhere", project_id=2)
    extra = shop.gitlab.start_child(HEAD, "extra", status="failed", allow_failure=True)
    for id, (child, status) in enumerate(
        [(web, "failed"), (api, "success"), (deep, "running"), (extra, "failed")], 100
    ):
        child.jobs.append({"id": id, "name": "test", "status": status})
    assert [state for name, state in states(shop) if name == "test"] == ["failed", "passed", "pending"]
    assert [one.job for one in shop.ci.report(HEAD).statuses if one.name in ("web", "deep")] == ["", ""]
    assert shop.ci.report(HEAD).is_busy
    shop.ci.cancel(HEAD)
    assert (web.status, api.status, deep.status, shop.ci.report(HEAD).is_busy) == ("failed", *["canceled"] * 2, False)


def test_children_that_cannot_be_read_may_still_be_running(shop):
    shop.pipeline.is_over = True
    shop.refuse("/bridges", 403)
    assert shop.ci.report(HEAD).is_busy

"""The GitHub stand-in's statuses, check runs and Actions.

What `ci` reports is a check run, and what people post is a status. A report of the CI replaces the one before it of
that name, unless it has another `job` or `suite`. A workflow may be given a `conclusion` and an `attempt`.
"""

import httpx2

from tests.support.forges.github_rules import REPO
from tests.support.forges.model import BOT
from tests.support.forges.standin import Refuse, route

ACTIONS_APP = 15368


class Checks:
    def __init__(self, *args):
        super().__init__(*args)
        self.may_read_checks = True  # A fine-grained token may not (github/rest-api-description 4290).
        self.apps = {"github-actions": ACTIONS_APP}

    @route("GET", REPO + "/commits/{ref}/statuses", "repos.list_commit_statuses_for_ref")
    def statuses(self, call):
        """Every one ever posted, newest first (rest/commits/statuses)."""
        return [
            {"id": one.id, "context": one.name, "state": one.state, "creator": {"login": one.by}}
            | {"description": getattr(one, "description", None), "target_url": getattr(one, "url", None)}
            for one in reversed(self.model.statuses.get(call.ref, []))
            if one.by != "ci"
        ]

    @route("POST", REPO + "/statuses/{sha}", "repos.create_commit_status")
    def post_status(self, call):
        said = {"description": call.body.get("description"), "url": call.body.get("target_url")}
        if len(said["description"] or "") > 140:  # Not in the docs, but in GitHub's refusal.
            raise Refuse(422, "Validation Failed")
        return {"id": self.model.status(call.sha, call.body["context"], call.body["state"], BOT, **said)}

    @route("GET", "/apps/{app_slug}", "apps.get_by_slug")
    def app(self, call):
        if call.app_slug not in self.apps:
            raise Refuse(404)
        return {"id": self.apps[call.app_slug]}

    @route("GET", REPO + "/commits/{ref}/check-runs", "checks.list_for_ref")
    def check_runs(self, call):
        if not self.may_read_checks:
            raise Refuse(403, "Resource not accessible by personal access token")
        app = {"id": ACTIONS_APP, "slug": "github-actions"}
        runs = [_job(one) | {"app": app, "check_suite": {"id": suite}} for suite, one in self.latest_jobs(call.ref)]
        return {"total_count": len(runs), "check_runs": runs[::-1]}

    @route("GET", REPO + "/actions/runs", "actions.list_workflow_runs_for_repo")
    def workflow_runs(self, call):
        commit = call.params["head_sha"]
        runs = [self._run(commit, one) for one in filter(None, [self.model.workflows.get(commit)])]
        return {"total_count": len(runs), "workflow_runs": runs}

    @route("GET", REPO + "/actions/runs/{run_id}/jobs", "actions.list_jobs_for_workflow_run")
    def jobs(self, call):
        commit, run = next((commit, one) for commit, one in self.model.workflows.items() if one.id == int(call.run_id))
        attempt = getattr(run, "attempt", 1)
        found = [_job(one) for _, one in self.latest_jobs(commit) if getattr(one, "attempt", attempt) == attempt]
        return {"total_count": len(found), "jobs": found}

    @route("POST", REPO + "/actions/runs/{run_id}/cancel", "actions.cancel_workflow_run")
    def cancel(self, call):
        self.model.cancel_workflow(int(call.run_id))
        return {}

    @route("GET", REPO + "/actions/jobs/{job_id}/logs")
    def job_log(self, call):
        return httpx2.Response(302, headers={"Location": f"{self.root}/blobs/{call.job_id}"})

    @route("GET", "/blobs/{id}")
    def blob(self, call):
        lines = self.model.logs.get(int(call.id), "").splitlines(keepends=True)
        return httpx2.Response(200, text="\ufeff" + "".join(f"2026-01-01T00:00:00.1234567Z {line}" for line in lines))

    def latest_jobs(self, commit):
        """Each with its suite. Namesakes stay (embeddedos-org/ebuild 104), as do older suites (cli/cli 13563)."""
        usual = run.id if (run := self.model.workflows.get(commit)) else 1
        reports = (one for one in self.model.statuses.get(commit, []) if one.by == "ci")
        latest = {(getattr(one, "suite", usual), one.name, getattr(one, "job", "")): one for one in reports}
        return [(suite, one) for (suite, _, _), one in latest.items()]

    def _run(self, commit, run):
        states = {one.state for _, one in self.latest_jobs(commit)}
        conclusion = getattr(run, "conclusion", next(iter(states & {"failure"} or states & {"cancelled"}), "success"))
        return {
            "id": run.id,
            "name": "ci",
            "workflow_id": 1,
            "check_suite_id": run.id,
            "event": "push",
            "run_attempt": getattr(run, "attempt", 1),
            "status": "completed" if run.is_over else "in_progress",
            "conclusion": conclusion if run.is_over else None,
        }


def _job(status):
    is_over = status.state not in ("pending", "queued")
    return {
        "id": status.id,
        "name": status.name,
        "status": "completed" if is_over else "queued" if status.state == "queued" else "in_progress",
        "conclusion": status.state if is_over else None,
        "html_url": f"https://github.invalid/runs/{status.id}",
    }

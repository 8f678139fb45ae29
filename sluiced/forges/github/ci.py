"""What GitHub has on a commit: statuses, check runs, and the workflow runs of Actions."""

from collections.abc import Iterator, Mapping

from sluice_core.model.forge import CiReport, Status, StatusState
from sluiced.forges.api import Api
from sluiced.forges.github import replies
from sluiced.forges.protocol import Declined, unless

_STATES: dict[str, StatusState] = {
    "success": "passed",
    "pending": "pending",
    "neutral": "skipped",
    "skipped": "skipped",
    "cancelled": "cancelled",
    "stale": "cancelled",
}
_ACTIONS = "github-actions[bot]"


class Checks:
    def __init__(self, api: Api) -> None:
        self._api = api

    def report(self, commit: str) -> CiReport:
        """A job that needs another has no check run until it may start. So the workflows are read, and first."""
        runs, statuses = self._workflow_runs(commit), tuple(self.statuses(commit, {}))
        if runs is None and any(status.job for status in statuses):
            raise Declined("the token may not read actions, so it cannot tell when a workflow is over", 403)
        is_busy = any(run.status != "completed" for run in runs or ())
        return CiReport(statuses, is_busy, _ACTIONS if runs and not is_busy else "")

    def log(self, status: Status) -> bytes:
        return self._api.call("GET", f"actions/jobs/{status.job}/logs").body

    def cancel(self, commit: str) -> None:
        for run in (run for run in self._workflow_runs(commit) or () if run.status != "completed"):
            with unless(409):  # It has just ended.
                self._api.call("POST", f"actions/runs/{run.id}/cancel")

    def statuses(self, commit: str, apps: Mapping[str, int | None]) -> Iterator[Status]:
        """The statuses and then the check runs. `apps` names the one App that may report each of some names."""
        for one in self._api.items(f"commits/{commit}/statuses", replies.Status):
            reporter, state = one.creator.login if one.creator else "", _STATES.get(one.state, "failed")
            if not apps.get(one.context) or reporter.endswith("[bot]"):
                yield Status(name=one.context, state=state, id=one.id, reporter=reporter, url=one.target_url or "")
        runs = self._api.items(f"commits/{commit}/check-runs", replies.CheckRun, "check_runs", filter="latest")
        # A workflow that is started again makes a new suite, and the old one stays.
        is_repeated = len({run.name for run in runs}) < len(runs)
        known = self._workflow_runs(commit) if is_repeated else []
        workflows = {run.check_suite_id: run.workflow_id for run in known or ()}
        for run in runs:
            app, suite = run.app or replies.App(0), run.check_suite.id if run.check_suite else 0
            if apps.get(run.name) in (None, app.id):
                yield Status(
                    name=run.name,
                    state=_state(run),
                    id=run.id,
                    reporter=f"{app.slug}[bot]",
                    job=str(run.id) if f"{app.slug}[bot]" == _ACTIONS else "",
                    url=run.html_url or "",
                    series=f"app {app.id} {suite if known is None else workflows.get(suite, '')}",
                )

    def _workflow_runs(self, commit: str) -> list[replies.WorkflowRun] | None:
        """None if the token may not read them."""
        with unless(403, 404):
            return self._api.items("actions/runs", replies.WorkflowRun, "workflow_runs", head_sha=commit)
        return None


def _state(run: replies.CheckRun) -> StatusState:
    if run.status == "completed":
        return _STATES.get(run.conclusion or "", "failed")
    return "pending" if run.status == "in_progress" else "waiting"

"""What GitHub has on a commit: statuses, check runs, and the workflow runs of Actions."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from sluice_core.model.forge import CiReport, Status
from sluiced.forges.api import Api, part
from sluiced.forges.github import jobs, replies
from sluiced.forges.protocol import Declined, ForgeError, unless

MAX_WORKFLOW_RUNS = 1_000  # GitHub lists no more for one commit.

_ASK_AGAIN_S = 600  # A refusal counts against the hourly limit, and "not modified" does not.


class Checks:
    def __init__(self, api: Api) -> None:
        self._api, self._lacks_checks_until = api, 0.0

    def report(self, commit: str) -> CiReport:
        """A job that needs another has no check run until it may start. So the workflows are read, and first."""
        runs, found = self._workflow_runs(commit), self._check_runs(commit)
        if runs is None and (found is None or any(map(jobs.is_of_actions, found))):
            raise Declined("the token may not read actions, so it cannot tell when a workflow is over", 403)
        statuses = (*map(_status, self.commit_statuses(commit)), *self._judged(found, runs))
        is_busy = any(run.status != "completed" for run in runs or ())
        return CiReport(statuses, is_busy, jobs.ACTIONS if runs and not is_busy else "")

    def log(self, status: Status) -> bytes:
        return self._api.call("GET", f"actions/jobs/{status.job}/logs").body

    def cancel(self, commit: str) -> None:
        for run in (run for run in self._workflow_runs(commit) or () if run.status != "completed"):
            with unless(409):  # It has just ended.
                self._api.call("POST", f"actions/runs/{run.id}/cancel")

    def commit_statuses(self, commit: str) -> list[replies.Status]:
        return self._api.items(f"commits/{commit}/statuses", replies.Status)

    def on_head(self, commit: str, apps: Mapping[str, int | None], *, is_allowed: bool) -> list[Status]:
        """`apps` names the one App that may report each of some names. A merge is allowed only if it did."""
        statuses = [
            one
            for one in map(_status, self.commit_statuses(commit))
            if not (app := apps.get(one.name))
            or (one.reporter.endswith("[bot]") and (is_allowed or self._app_id(one.reporter) == app))
        ]
        found = self._check_runs(commit)
        runs = self._workflow_runs(commit) if found is None or any(map(jobs.is_of_actions, found)) else []
        if found is not None:
            found = [one for one in found if apps.get(one.name) in (None, one.app.id if one.app else 0)]
            return [*statuses, *self._judged(found, runs)]
        pinned = {app for app in apps.values() if app}
        others = pinned - {self._app_id(jobs.ACTIONS)} if pinned and not is_allowed else set()
        return [*statuses, *(one for one in self._judged(None, runs) if apps.get(one.name) not in others)]

    def _judged(
        self, found: Sequence[replies.CheckRun] | None, runs: Sequence[replies.WorkflowRun] | None
    ) -> Iterator[Status]:
        """Where check runs may not be read, the jobs of Actions stand in for them."""
        if found is None:
            return jobs.statuses([job for run in runs or () for job in self._jobs(run)], runs or ())
        for run in (run for run in runs or () if run.run_attempt > 1):
            names = [one.name for one in found if jobs.suite(one) == run.check_suite_id]
            if len(set(names)) < len(names):  # Only the jobs tell an earlier attempt from a namesake.
                with unless(403, 404):
                    found = [*(one for one in found if jobs.suite(one) != run.check_suite_id), *self._jobs(run)]
        return jobs.statuses(found, runs or ())

    def _check_runs(self, commit: str) -> list[replies.CheckRun] | None:
        """None if the token may not read them, as a fine-grained one may not."""
        if self._api.forge_time >= self._lacks_checks_until:
            with unless(403):
                return self._api.items(f"commits/{commit}/check-runs", replies.CheckRun, "check_runs", filter="latest")
            self._lacks_checks_until = self._api.forge_time + _ASK_AGAIN_S
        return None

    def _jobs(self, run: replies.WorkflowRun) -> list[replies.CheckRun]:
        """Those of its latest attempt, each as the check run that it also is."""
        found = self._api.items(f"actions/runs/{run.id}/jobs", replies.CheckRun, "jobs", filter="latest")
        suite = replies.Numbered(run.check_suite_id or 0)
        return [replace(job, app=jobs.ACTIONS_APP, check_suite=suite) for job in found]

    def _workflow_runs(self, commit: str) -> list[replies.WorkflowRun] | None:
        """None if the token may not read them."""
        with unless(403, 404):
            runs = self._api.items("actions/runs", replies.WorkflowRun, "workflow_runs", head_sha=commit)
            if len(runs) >= MAX_WORKFLOW_RUNS:
                raise ForgeError(f"{commit} has more workflow runs than GitHub lists")
            return runs
        return None

    def _app_id(self, bot: str) -> int | None:
        with unless(403, 404):
            return self._api.field(f"/apps/{part(bot.removesuffix('[bot]'))}", "id", int)
        return None


def _status(one: replies.Status) -> Status:
    reporter, state = one.creator.login if one.creator else "", jobs.STATES.get(one.state, "failed")
    return Status(name=one.context, state=state, id=one.id, reporter=reporter, url=one.target_url or "")

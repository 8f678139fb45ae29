"""What Gitea has on a commit: its statuses, and what Actions knows beyond them."""

from collections.abc import Iterator
from itertools import islice
from urllib.parse import urljoin

from msgspec.structs import replace

from sluice_core.checks.statuses import newest
from sluice_core.model.forge import CiReport, Status, StatusState
from sluiced.forges.api import Api
from sluiced.forges.gitea import replies
from sluiced.forges.gitea.api import PAGE_SIZE
from sluiced.forges.protocol import unless

REPORTER = "gitea-actions"
MAX_TASK_PAGES = 20

_STATES: dict[str, StatusState] = {"success": "passed", "pending": "pending", "skipped": "skipped"}
_ACTIONS_USER_ID = -2


class Actions:
    def __init__(self, api: Api, site: str) -> None:
        self._api, self._site = api, site

    def report(self, commit: str) -> CiReport:
        """A job's status stays as it is when a runner takes it. Only the list of tasks tells waiting from running."""
        statuses = self.statuses(commit)
        own = [status for status in newest(statuses) if status.reporter == REPORTER]
        if not (pending := [status for status in own if status.state == "pending"]):
            return CiReport(tuple(statuses), done=REPORTER if own else "")
        waiting = set[Status]()
        with unless(403, 404):
            taken = [task for task in self._tasks(pending) if task.head_sha == commit]
            waiting = {status for status in pending if not any(_is_for(task, status) for task in taken)}
        shown = (replace(one, state="waiting") if one in waiting else one for one in statuses)
        return CiReport(tuple(shown), is_busy=True)

    def log(self, status: Status) -> bytes:
        """The API wants a job's id, which it tells only an administrator. A public site gives the log to all."""
        with unless(403, 404):
            for run in self._api.field("actions/runs", "workflow_runs", list[replies.Run], head_sha=status.job):
                for job in self._api.items(f"actions/runs/{run.id}/jobs", replies.Job, "jobs"):
                    if _place(job.html_url) == _place(status.url):
                        return self._api.call("GET", f"actions/jobs/{job.id}/logs").body
        if not status.url.startswith(f"{self._site}/"):
            return b""
        reply = self._api.call("GET", f"{status.url}/logs")
        return reply.body if reply.headers.get("content-type", "").startswith("text/plain") else b""

    def cancel(self, commit: str) -> None:
        """Gitea has no call for it."""

    def statuses(self, commit: str) -> list[Status]:
        return [self._status(commit, one) for one in self.reported(commit)]

    def reported(self, commit: str) -> list[replies.Status]:
        """The combined status covers only one page, so it is of no use."""
        with unless(404):
            return self._api.items(f"commits/{commit}/statuses", replies.Status, sort="highestindex")
        return []

    def _status(self, commit: str, status: replies.Status) -> Status:
        """Actions reports under no account, or under one that is built in."""
        account = status.creator.login if status.creator and status.creator.id != _ACTIONS_USER_ID else ""
        return Status(
            name=status.context,
            state=_state(status, is_job=not account),
            id=status.id,
            reporter=account or REPORTER,
            url=urljoin(self._site, status.target_url) if status.target_url else "",
            job="" if account else commit,
        )

    def _tasks(self, pending: list[Status]) -> Iterator[replies.Task]:
        """Newest first, until a whole page is of older runs."""
        numbers = [int(run) for status in pending if (run := _place(status.url).partition("/")[0]).isdecimal()]
        for page in islice(self._api.pages("actions/tasks", limit=PAGE_SIZE), MAX_TASK_PAGES):
            tasks = page.read_list(replies.Task, "workflow_runs")
            yield from tasks
            if len(tasks) < PAGE_SIZE or all(task.run_number < min(numbers, default=0) for task in tasks):
                return


def _state(status: replies.Status, *, is_job: bool) -> StatusState:
    """Actions calls a cancelled job a failure. Older releases, and Forgejo's, call a skipped one a success."""
    state = _STATES.get(status.status, "failed")
    if state == "passed" and status.description == "Has been skipped":
        return "skipped"
    is_cancelled = is_job and status.description.startswith(("Has been cancelled", "Canceled", "Cancelled"))
    return "cancelled" if is_cancelled else state


def _is_for(task: replies.Task, status: Status) -> bool:
    """A status is named `WORKFLOW / JOB (EVENT)`, and two workflows may have a job of one name."""
    is_of_the_run = _place(status.url).startswith(f"{task.run_number}/")
    return is_of_the_run and status.name.rpartition(" (")[0].endswith(f" / {task.name}")


def _place(url: str) -> str:
    """Such as `7/jobs/0`: the run's number and the job's place in it."""
    return url.rpartition("/actions/runs/")[2]

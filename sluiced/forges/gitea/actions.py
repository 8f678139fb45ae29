"""What Gitea Actions knows of a commit, beyond its statuses."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from sluice_core.checks.statuses import newest
from sluice_core.model.forge import CiReport, Status
from sluiced.config.forge import ForgeConfig
from sluiced.forges.api import Api
from sluiced.forges.gitea import replies
from sluiced.forges.protocol import unless

REPORTER = "gitea-actions"
MAX_TASK_PAGES = 20

_PAGE = 50


class Actions:
    def __init__(self, api: Api, config: ForgeConfig) -> None:
        self._api, self._site, self._root = api, config.url, f"/repos/{config.repository}/actions"

    def report(self, commit: str, statuses: list[Status]) -> CiReport:
        """A job's status stays as it is when a runner takes it. Only the list of tasks tells waiting from running."""
        own = [status for status in newest(statuses) if status.reporter == REPORTER]
        if not (pending := [status for status in own if status.state == "pending"]):
            return CiReport(tuple(statuses), done=REPORTER if own else "")
        waiting = set[Status]()
        with unless(403, 404):
            taken = [task for task in self._tasks(pending) if task.head_sha == commit]
            waiting = {status for status in pending if not any(_is_for(task, status) for task in taken)}
        return CiReport(
            tuple(replace(one, state="waiting") if one in waiting else one for one in statuses), is_busy=True
        )

    def log(self, status: Status) -> bytes:
        """The API wants a job's id, which it tells only an administrator. A public site gives the log to all."""
        with unless(403, 404):
            for run in self._api.get(f"{self._root}/runs", replies.Runs, head_sha=status.job).workflow_runs:
                for page in self._api.every_page(f"{self._root}/runs/{run.id}/jobs", limit=_PAGE):
                    if not (jobs := page.read(replies.Jobs).jobs):
                        break
                    for job in (job for job in jobs if _place(job.html_url) == _place(status.url)):
                        return self._api.call("GET", f"{self._root}/jobs/{job.id}/logs").body
        if not status.url.startswith(f"{self._site}/"):
            return b""
        reply = self._api.call("GET", f"{status.url}/logs")
        return reply.body if reply.headers.get("content-type", "").startswith("text/plain") else b""

    def _tasks(self, pending: list[Status]) -> Iterator[replies.Task]:
        """Newest first, until a whole page is of older runs."""
        numbers = [int(run) for status in pending if (run := _place(status.url).partition("/")[0]).isdecimal()]
        for page in islice(self._api.every_page(f"{self._root}/tasks", limit=_PAGE), MAX_TASK_PAGES):
            tasks = page.read(replies.Tasks).workflow_runs or []
            yield from tasks
            if len(tasks) < _PAGE or all(task.run_number < min(numbers, default=0) for task in tasks):
                return


def _is_for(task: replies.Task, status: Status) -> bool:
    """A status is named `WORKFLOW / JOB (EVENT)`, and two workflows may have a job of one name."""
    is_of_the_run = _place(status.url).startswith(f"{task.run_number}/")
    return is_of_the_run and status.name.rpartition(" (")[0].endswith(f" / {task.name}")


def _place(url: str) -> str:
    """Such as `7/jobs/0`: the run's number and the job's place in it."""
    return url.rpartition("/actions/runs/")[2]

"""What GitLab has on a commit: its jobs' statuses, and its pipelines."""

from sluice_core.model.forge import CiReport, Status, StatusState
from sluiced.forges.api import Api
from sluiced.forges.gitlab import replies
from sluiced.forges.protocol import unless

_STATES: dict[str, StatusState] = {
    "success": "passed",
    "failed": "failed",
    "canceled": "cancelled",
    "skipped": "skipped",
    "manual": "skipped",
    "running": "pending",
}


class Pipelines:
    def __init__(self, api: Api) -> None:
        self._api = api

    def report(self, commit: str) -> CiReport:
        """A pipeline may start others, so the pipelines are read, and first."""
        is_busy = bool(self._unfinished(commit))
        return CiReport(tuple(self.statuses(commit)), is_busy)

    def log(self, status: Status) -> bytes:
        return self._api.call("GET", f"jobs/{status.job}/trace").body

    def cancel(self, commit: str) -> None:
        for pipeline in self._unfinished(commit):
            self._api.call("POST", f"pipelines/{pipeline.id}/cancel")

    def statuses(self, commit: str) -> list[Status]:
        with unless(404):
            found = self._api.items(f"repository/commits/{commit}/statuses", replies.Status, all="true")
            return list(map(_status, found))
        return []

    def _unfinished(self, commit: str) -> list[replies.Pipeline]:
        with unless(403, 404):
            found = self._api.items("pipelines", replies.Pipeline, sha=commit)
            return [pipeline for pipeline in found if _STATES.get(pipeline.status, "waiting") in ("waiting", "pending")]
        return []


def _status(status: replies.Status) -> Status:
    return Status(
        name=status.name,
        state=_STATES.get(status.status, "waiting"),
        id=status.id,
        job=str(status.id),
        reporter=status.author.username if status.author else "",
        url=status.target_url or "",
    )

"""What GitLab has on a commit: its jobs' statuses, its pipelines, and the child pipelines that those start.

A job that GitLab leaves out of a pipeline's result is left out here: one that may fail and did, an optional manual one,
and one that was skipped in a pipeline that passed. So a glob goes past it, and its own name never passes.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sluice_core.model.forge import CiReport, Status, StatusState
from sluiced.forges.api import Api
from sluiced.forges.gitlab import replies
from sluiced.forges.protocol import Declined, ForgeError, unless

MAX_CHILD_PIPELINES = 200

# Any other, such as created, pending, preparing, scheduled or waiting_for_resource, has yet to start.
_STATES: dict[str, StatusState] = {
    "success": "passed",
    "failed": "failed",
    "canceled": "cancelled",
    "skipped": "skipped",
    "manual": "skipped",
    "running": "pending",
    "canceling": "pending",
}


class _Branching(NamedTuple):
    """A pipeline, and the jobs by which it starts others. Those are None if the token may not read them."""

    pipeline: replies.Pipeline
    triggers: list[replies.Job] | None
    series: str  # The jobs that led to it. Empty if it is no child.
    may_fail: bool


class Pipelines:
    def __init__(self, api: Api) -> None:
        self._api = api

    def report(self, commit: str) -> CiReport:
        """A pipeline may start others, so the pipelines are read, and first."""
        family = self._family(commit)
        parents = [one.pipeline for one in family if not one.series]
        triggers = {job.id for one in family for job in one.triggers or ()}
        found = list(_statuses(self._commit_statuses(commit), parents, triggers))
        for child in (one for one in family if one.series):
            jobs = self._api.items(f"pipelines/{child.pipeline.id}/jobs", replies.Job) + (child.triggers or [])
            found += _statuses(jobs, [child.pipeline], triggers, child.series, child.may_fail)
        return CiReport(tuple(found), any(one.triggers is None or not _is_over(one.pipeline) for one in family))

    def log(self, status: Status) -> bytes:
        return self._api.call("GET", f"jobs/{status.job}/trace").body

    def cancel(self, commit: str) -> None:
        for one in self._family(commit):
            if not _is_over(one.pipeline):
                self._api.call("POST", f"pipelines/{one.pipeline.id}/cancel")

    def _commit_statuses(self, commit: str) -> list[replies.Job]:
        """They do not include the jobs of child pipelines."""
        with unless(404):
            return self._api.items(f"repository/commits/{commit}/statuses", replies.Job, all="true")
        return []

    def _family(self, commit: str) -> list[_Branching]:
        parents = list[replies.Pipeline]()
        with unless(403, 404):  # The project may have turned its own CI off.
            parents = self._api.items("pipelines", replies.Pipeline, sha=commit)
        family = [_Branching(one, self._triggers(one), "", False) for one in parents]
        for parent in family:  # It grows as children are found.
            for job in parent.triggers or ():
                if (child := job.downstream_pipeline) and _is_child(child, parent.pipeline):
                    if len(family) - len(parents) >= MAX_CHILD_PIPELINES:
                        raise ForgeError(f"{commit} has more than {MAX_CHILD_PIPELINES} child pipelines")
                    may_fail = parent.may_fail or bool(job.allow_failure)
                    family.append(_Branching(child, self._triggers(child), f"{parent.series}/{job.name}", may_fail))
        return family

    def _triggers(self, pipeline: replies.Pipeline) -> list[replies.Job] | None:
        try:
            return self._api.items(f"pipelines/{pipeline.id}/bridges", replies.Job)
        except Declined as declined:
            return [] if declined.status == 404 else None


def _is_child(pipeline: replies.Pipeline, parent: replies.Pipeline) -> bool:
    """One of another project or commit shows only in the job that started it."""
    is_here = None in (pipeline.project_id, parent.project_id) or pipeline.project_id == parent.project_id
    return is_here and pipeline.sha == parent.sha


def _is_over(pipeline: replies.Pipeline) -> bool:
    return _STATES.get(pipeline.status, "waiting") not in ("waiting", "pending")


def _statuses(
    jobs: list[replies.Job],
    pipelines: list[replies.Pipeline],
    triggers: set[int],
    series: str = "",
    may_fail: bool = False,
) -> Iterator[Status]:
    newest = {(job.name, _reporter(job)): job for job in sorted(jobs, key=lambda job: job.id)}
    left_out = {key for key, job in newest.items() if _is_left_out(job, pipelines, may_fail)}
    for job in jobs:
        if (job.name, _reporter(job)) in left_out:
            continue
        # Whether a skipped job matters is known only at its pipeline's end.
        is_open = job.status == "skipped" and not all(map(_is_over, _own(job, pipelines)))
        yield Status(
            name=job.name,
            state="waiting" if is_open else _STATES.get(job.status, "waiting"),
            id=job.id,
            job="" if job.id in triggers else str(job.id),
            reporter=_reporter(job),
            url=job.target_url or job.web_url or "",
            series=series,
        )


def _is_left_out(job: replies.Job, pipelines: list[replies.Pipeline], may_fail: bool) -> bool:
    if (may_fail or job.allow_failure) and job.status in ("failed", "canceled", "manual", "skipped"):
        return True
    return job.status == "skipped" and {one.status for one in _own(job, pipelines)} == {"success"}


def _own(job: replies.Job, pipelines: list[replies.Pipeline]) -> list[replies.Pipeline]:
    """Its pipeline, or all that may be."""
    return [one for one in pipelines if job.pipeline_id in (None, one.id)]


def _reporter(job: replies.Job) -> str:
    return user.username if (user := job.author or job.user) else ""

"""`/metrics` and `/healthz`. The figures come from the records, so every peer gives the same for a branch."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import get_args

import anyio
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from sluice_core.model.holds import HoldKind
from sluice_core.model.snapshots import Snapshot
from sluice_core.model.states import Waiting
from sluice_core.queue import lookup
from sluice_core.report.queries import queue_of
from sluiced import __version__
from sluiced.client.answers import answer
from sluiced.host.repository import Repository
from sluiced.server.access import require
from sluiced.server.http import json_response, repositories_of
from sluiced.system.errors import SluiceError
from sluiced.system.limits import MAX_GIT_CALL_S, MAX_HTTP_SILENCE_S

_HELP = {
    "build_info": "The version of this sluiced.",
    "http_waiting_clients": "Clients in a long poll.",
    "repo_up": "Whether the repository's remote and records can be read.",
    "writes_refused": "Whether the remote refused the latest write of this sluiced.",
    "hosts": "Hosts that have a card, by state.",
    "branch_held": "Whether the branch is held, by kind.",
    "submissions": "Waiting submissions, by state.",
    "oldest_submission_age_seconds": "For how long the oldest waiting submission has waited.",
    "runs": "Runs that are claimed.",
    "slots": "Slots of the running peers.",
    "landed_total": "Submissions that have landed, even if they were undone later.",
    "landings": "Submissions that are landed now, and those that are undone.",
}


class _Figures:
    def __init__(self) -> None:
        self._families: dict[str, Metric] = {}

    def add(self, name: str, value: float, labels: Mapping[str, str]) -> None:
        if name not in self._families:
            kind = "counter" if name.endswith("_total") else "gauge"
            self._families[name] = Metric(f"sluice_{name.removesuffix('_total')}", _HELP[name], kind)
        self._families[name].add_sample(f"sluice_{name}", dict(labels), value)

    def collect(self) -> Iterator[Metric]:
        return iter(self._families.values())


def routes() -> list[Route]:
    return [Route("/metrics", _metrics), Route("/healthz", _health)]


async def _health(request: Request) -> Response:
    """Only a stuck round counts: a restart mends neither a held branch nor a remote that is down."""
    ok = all(repository.stalled_s < 5 * MAX_GIT_CALL_S for repository in repositories_of(request))
    return json_response({"ok": ok}, 200 if ok else 503)


async def _metrics(request: Request) -> Response:
    require(request, "reader")
    figures = _Figures()
    figures.add("build_info", 1, {"version": __version__})
    figures.add("http_waiting_clients", len(request.app.state.waiters), {})
    async with anyio.create_task_group() as tasks:
        for repository in repositories_of(request):
            tasks.start_soon(_measure, repository, figures)
    return Response(generate_latest(figures), media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _measure(repository: Repository, figures: _Figures) -> None:
    snapshot, repo = None, {"repo": repository.repo.name}
    with anyio.move_on_after(MAX_HTTP_SILENCE_S / 2), suppress(SluiceError):
        snapshot = await repository.snapshots.snapshot()
    figures.add("repo_up", snapshot is not None, repo)
    figures.add("writes_refused", bool(repository.error and repository.error.code == "push_refused"), repo)
    if snapshot:
        _describe(snapshot, repo, figures)


def _describe(snapshot: Snapshot, repo: dict[str, str], figures: _Figures) -> None:
    hosts = [host["state"] for host in answer(snapshot, {"about": "hosts"})["hosts"]]
    for state in ("running", "silent", "stopped"):
        figures.add("hosts", hosts.count(state), repo | {"state": state})
    for branch in answer(snapshot, {"about": "status"})["branches"]:
        labels = repo | {"branch": branch["name"]}
        states = [submission["state"] for submission in branch["submissions"]]
        for kind in get_args(HoldKind):
            figures.add("branch_held", kind == (branch["held"] or {}).get("kind"), labels | {"kind": kind})
        for state in get_args(Waiting):
            figures.add("submissions", states.count(state), labels | {"state": state})
        figures.add("oldest_submission_age_seconds", branch["oldest_wait_s"] or 0, labels)
        figures.add("runs", len(branch["runs"]), labels)
        figures.add("slots", branch["slots"], labels)
        undone = len(lookup.in_state(queue_of(snapshot, branch["name"]).records, "undone"))
        for state, count in (("landed", branch["landed"]), ("undone", undone)):
            figures.add("landings", count, labels | {"state": state})
        # An undo must not lower a counter: Prometheus would take that for a restart, and count all of it again.
        figures.add("landed_total", branch["landed"] + undone, labels)

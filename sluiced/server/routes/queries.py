"""The routes that read. They answer from the repository's snapshot cache, so many readers cost one poll."""

import math
import time
from contextlib import suppress

import anyio
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from sluice_core.model.reports import Report
from sluiced.host.snapshot_cache import SnapshotCache
from sluiced.server.access import require
from sluiced.server.http import HttpError, bad_request, json_response, read_json, repositories_of, repository_of
from sluiced.system.errors import SluiceError, Unreachable, redact
from sluiced.system.limits import MAX_HTTP_WAIT_S, MAX_READER_POLL_S

MAX_HTTP_WAITERS = 512

# Editions count from here, so that one from before a restart is never taken for the present one.
_FIRST_EDITION = int(time.time() * 1000)
_NEEDS = {"submission": ("id",), "failures": ("id",), "inbox": ("submitter",)}


def routes() -> list[Route]:
    return [
        Route("/api/repos", _repos),
        Route("/api/repos/{repo}/ask", _ask, methods=["POST"]),
        Route("/api/repos/{repo}/status", _status),
        Route("/api/repos/{repo}/changes", _changes),
    ]


async def _repos(request: Request) -> Response:
    caller = require(request, "reader")
    repos = [
        {
            "name": repository.repo.name,
            "url": redact(repository.repo.url).partition("?")[0],
            "profile": repository.profile,
            "ref_prefix": repository.repo.ref_prefix,
            "problem": repository.error.message if repository.error else None,
            "host": repository.host_name,
            "cut_off": isinstance(repository.error, Unreachable),
        }
        for repository in repositories_of(request)
    ]
    return json_response({"repos": repos, "role": caller.role, "name": caller.name})


async def _ask(request: Request) -> Response:
    require(request, "reader")
    question = await read_json(request, Report)
    for key in ("about", *_NEEDS.get(str(question.get("about")), ())):
        if not isinstance(question.get(key), str):
            raise bad_request(f"the question needs `{key}`, as text")
    if not isinstance(question.get("branch"), str | None):
        raise bad_request("`branch` must be text")
    if "lag" not in request.query_params:
        return await _answer(request, question)
    # This caller can read the remote itself, so a round that is stuck must not hide an outcome from it.
    with anyio.move_on_after(lag_s := _number(request, "lag", 0)):
        await repository_of(request).snapshots.keep_up(lag_s)
        return await _answer(request, question)
    raise HttpError(503, "unreachable", "its remote is slow to answer", "try again")


async def _status(request: Request) -> Response:
    require(request, "reader")
    question = {"about": "status", "branch": request.query_params.get("branch"), "all": _flag(request, "all")}
    return await _answer(request, question)


async def _answer(request: Request, question: Report) -> Response:
    snapshots = repository_of(request).snapshots
    answer = await snapshots.ask(question, fresh=_flag(request, "fresh"))
    return json_response(answer, headers={"Sluice-Edition": str(_FIRST_EDITION + snapshots.edition)})


async def _changes(request: Request) -> Response:
    require(request, "reader")
    snapshots = repository_of(request).snapshots
    edition = _number(request, "edition", 0) - _FIRST_EDITION
    timeout_s = min(_number(request, "timeout", MAX_HTTP_WAIT_S), MAX_HTTP_WAIT_S)
    waiters: set[anyio.CancelScope] = request.app.state.waiters
    if len(waiters) >= MAX_HTTP_WAITERS:
        raise HttpError(503, "too_many", f"{MAX_HTTP_WAITERS} clients are waiting already", "try again")
    async with anyio.create_task_group() as tasks:
        waiters.add(scope := tasks.cancel_scope)
        try:
            tasks.start_soon(_until_hung_up, request, scope)
            with anyio.move_on_after(timeout_s):
                await _until_changed(snapshots, int(edition))
        finally:
            waiters.discard(scope)
            scope.cancel()
    return json_response({"edition": _FIRST_EDITION + snapshots.edition})


async def _until_changed(snapshots: SnapshotCache, edition: int) -> None:
    while snapshots.edition == edition:
        await snapshots.changed(edition, MAX_READER_POLL_S)
        if snapshots.edition == edition:
            with suppress(SluiceError):
                await snapshots.snapshot()  # An idle repository polls slowly, unless someone wants a recent view.


async def _until_hung_up(request: Request, scope: anyio.CancelScope) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    scope.cancel()


def _flag(request: Request, name: str) -> bool:
    return request.query_params.get(name, "0").lower() not in ("", "0", "false", "no")


def _number(request: Request, name: str, default: float) -> float:
    with suppress(ValueError):
        if 0 <= (number := float(request.query_params.get(name) or default)) < math.inf:
            return number
    raise bad_request(f"`{name}` must be a number, and not negative")

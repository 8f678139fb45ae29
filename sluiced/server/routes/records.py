"""The routes through which runners read and write the server's `files`. Only a runner writes.

They go to the directory itself, so they wait for no round. A write is on disk before it is answered.
"""

import re
from collections.abc import Callable

from anyio import to_thread
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from sluice_core.base.limits import MAX_ENVELOPE_BYTES, MAX_NAME_CHARS, MIB
from sluice_core.model.codec import decode_card
from sluiced.git.protocol import Lost, Refused, Unknown, Won, Written
from sluiced.records.file_backend import DiskBackend
from sluiced.records.files import FilesStore
from sluiced.records.protocol import flat
from sluiced.records.versioned_dir import Files
from sluiced.records.wire import MARKER_HEADER, Edit, Holdings, Version
from sluiced.server.access import require
from sluiced.server.http import HttpError, bad_request, json_response, read_body, read_json, repository_of
from sluiced.system.errors import BadInput, Denied, Unreachable, error_to
from sluiced.system.limits import MAX_LOG_BYTES

MAX_RECORDS_WRITE_BYTES = 64 * MIB

_PATH = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*", re.ASCII)
_ETAG = re.compile(r'(?:W/)?"([^"]+)"|(\w+)')


def routes() -> list[Route]:
    repo = "/api/repos/{repo}"
    return [
        Route(f"{repo}/records", _holdings),
        Route(f"{repo}/records/{{name}}", _read),
        Route(f"{repo}/records/{{name}}", _write, methods=["PUT"]),
        Route(f"{repo}/records/{{name}}/files/{{hash}}", _archived),
        Route(f"{repo}/cards", _cards),
        Route(f"{repo}/cards/{{host}}", _write_card, methods=["PUT"]),
        Route(f"{repo}/cards/{{host}}", _remove_card, methods=["DELETE"]),
        Route(f"{repo}/logs/{{host}}", _logged_runs),
        Route(f"{repo}/logs/{{host}}/{{run}}", _write_log, methods=["PUT"]),
    ]


async def _holdings(request: Request) -> Response:
    store = _store(request)
    profile, survey = await to_thread.run_sync(lambda: (store.describe(), store.backend.survey()))
    return json_response(Holdings(survey.records, survey.cards, profile))


async def _read(request: Request) -> Response:
    backend, name = _store(request).backend, _name(request, "name")
    if not (stored := await to_thread.run_sync(backend.read, name)):
        raise BadInput("unknown_records", f"there are no records named {name}", "GET records lists them")
    assert isinstance(stored.files, Files)
    headers = {"ETag": f'"{stored.version}"'}
    if request.headers.get("if-none-match", "").removeprefix("W/") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return json_response(Version(dict(stored.files.top), stored.files.listing), headers=headers)


async def _archived(request: Request) -> Response:
    folder = _store(request).backend.folder(_name(request, "name"))
    try:
        data = await to_thread.run_sync(folder.load, _name(request, "hash"))
    except Unreachable as gone:  # It keeps its exit code, so a runner reads the records again.
        return json_response({"error": error_to(gone)}, 404)
    return Response(data, media_type="application/octet-stream")


async def _write(request: Request) -> Response:
    require(request, "runner")
    name, version = _name(request, "name"), _lease(request)
    files = (await read_json(request, Edit, MAX_RECORDS_WRITE_BYTES)).files
    if not all(len(path) <= MAX_NAME_CHARS and _PATH.fullmatch(path) for path in files):
        raise bad_request("a file's path must be plain and relative")
    return await _change(request, lambda backend: backend.write(name, version, files))


async def _cards(request: Request) -> Response:
    return json_response((await to_thread.run_sync(_store(request).backend.survey)).cards)


async def _write_card(request: Request) -> Response:
    require(request, "runner")
    version, card = _lease(request), decode_card(await read_body(request, MAX_ENVELOPE_BYTES))
    if card is None:
        raise bad_request("the card is malformed")
    if flat(card.host) != _name(request, "host"):
        raise bad_request("the card is another host's")
    return await _change(request, lambda backend: backend.write_card(card, version))


async def _remove_card(request: Request) -> Response:
    require(request, "runner", "operator")
    host, version = _name(request, "host"), _lease(request)
    return await _change(request, lambda backend: backend.remove_card(host, version))


async def _logged_runs(request: Request) -> Response:
    return json_response(await to_thread.run_sync(_store(request).backend.logged_runs, _name(request, "host")))


async def _write_log(request: Request) -> Response:
    require(request, "runner")
    host, run, log = _name(request, "host"), _name(request, "run"), await read_body(request, MAX_LOG_BYTES)
    return await _change(request, lambda backend: backend.write_log(host, run, log))


def _store(request: Request) -> FilesStore:
    require(request, "reader")
    repository = repository_of(request)
    if not isinstance(store := repository.store, FilesStore):
        message = f"this sluiced keeps no records: it runs with --records {repository.profile}"
        raise Denied("not_a_server", message, "name one that runs with --records files --listen")
    if not (store.has_looked and store.backend.markers()):
        repository.wakeup.ring()
        raise HttpError(503, "unreachable", "the server has yet to find its records", "try again, or see its log")
    return store


def _name(request: Request, part: str) -> str:
    name: str = request.path_params[part]
    if flat(name) != name:
        raise bad_request(f"the {part} in the path must be a plain name")
    return name


def _lease(request: Request) -> str | None:
    """The version that a write follows, or None for the first."""
    headers = request.headers
    if found := _ETAG.fullmatch(headers.get("if-match", "").strip()):
        return found[1] or found[2]
    if "if-match" not in headers and headers.get("if-none-match", "").strip() == "*":
        return None
    hint = "send If-Match with the ETag that you read, or If-None-Match: * for the first"
    raise HttpError(428, "no_version", "a write must name the one version that it follows", hint)


async def _change(request: Request, write: Callable[[DiskBackend], Written]) -> Response:
    backend, marker = _store(request).backend, request.headers.get(MARKER_HEADER)
    is_meant = not marker or marker in backend.markers()
    match await to_thread.run_sync(write, backend) if is_meant else Lost():
        case Won(version):
            repository_of(request).snapshots.note_write()
            return json_response({"version": version}, headers={"ETag": f'"{version}"'})
        case Refused(words):
            raise Denied("not_written", f"the server cannot write: {words}", "check its disk and permissions")
        case Unknown(words):
            raise HttpError(503, "unreachable", f"the write may not be durable: {words}", "read before writing again")
        case _:
            raise HttpError(412, "lost", "another write came first", "read again, and write from that version")

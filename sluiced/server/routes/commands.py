"""The routes that change a queue or fetch a log, for a caller who cannot reach its records, on any profile."""

import time
from collections.abc import Callable
from shlex import quote
from typing import Any, TypeVar, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from sluice_core.base.names import records_name
from sluice_core.checks import trust
from sluice_core.commands import FOR_OPERATORS, Approve, Command, PauseBranch, Restore, Resume, owners
from sluice_core.model import codec
from sluice_core.model.records import Records
from sluice_core.model.reports import Report
from sluice_core.policy.model import POLICY_PATH, Policy
from sluice_core.queue import lookup
from sluice_core.report.queries import queue_of
from sluiced.client.answers import answer, find
from sluiced.client.writer import QueueWriter
from sluiced.config.tokens import Caller
from sluiced.host.repository import Repository
from sluiced.server.access import require, require_name, require_role
from sluiced.server.http import bad_request, json_response, read_json, repository_of
from sluiced.system.errors import BadInput, Denied

T = TypeVar("T")


_COMMANDS: dict[str, type[Command]] = {str(kind.__struct_config__.tag): kind for kind in get_args(Command)}


class _Posted(Struct, forbid_unknown_fields=True):
    command: dict[str, Any]
    branch: str | None = None


class _Retry(Struct, forbid_unknown_fields=True):
    id: str
    remote: str = "origin"


class _Permit(Struct, forbid_unknown_fields=True):
    submitter: str


def routes() -> list[Route]:
    return [
        Route("/api/repos/{repo}/commands", _command, methods=["POST"]),
        Route("/api/repos/{repo}/retry", _retry, methods=["POST"]),
        Route("/api/repos/{repo}/permit", _permit, methods=["POST"]),
        Route("/api/repos/{repo}/wake", _wake, methods=["POST"]),
        Route("/api/repos/{repo}/hosts/{host}", _forget, methods=["DELETE"]),
        Route("/api/repos/{repo}/logs/{host}/{run}", _log),
    ]


async def _command(request: Request) -> Response:
    caller, repository = require(request, "reader"), repository_of(request)
    posted = await read_json(request, _Posted)
    kind = posted.command.get("type")
    if kind != "watch":
        require(request, "submitter", "operator")
    if not isinstance(kind, str) or kind not in _COMMANDS:
        raise bad_request(f"the command's `type` must be one of {', '.join(_COMMANDS)}")
    if _COMMANDS[kind] in FOR_OPERATORS:
        require(request, "operator")
    branch = await _write(repository, lambda writer: _carry_out(writer, repository, caller, posted))
    return json_response({"branch": branch, "done": kind})


def _carry_out(writer: QueueWriter, repository: Repository, caller: Caller, posted: _Posted) -> str:
    snapshot, kind, branch = writer.look(), posted.command["type"], posted.branch
    if branch is None or branch not in snapshot.queues:
        branch = answer(snapshot, {"about": "target", "branch": branch})["name"]
    command = _restore(repository, branch) if kind == "restore" else _read(posted.command)
    if isinstance(command, PauseBranch | Resume):
        command = replace(command, by=caller.name or command.by or caller.role)

    def permit(records: Records) -> None:
        if caller.role == "submitter":
            for submitter in owners(records, command):
                require_name(caller, submitter)
        if isinstance(command, Approve):
            _require_approver(records, queue_of(writer.look(), records.branch).policy, caller, command)

    writer.do(branch, command, permit)
    return branch


def _require_approver(records: Records, policy: Policy | None, caller: Caller, command: Approve) -> None:
    """A signature is its own authority. Where the policy asks for none, only an operator may approve.

    Peers would drop a stranger's signature, but by then it would have displaced an approver's.
    """
    if policy and not policy.approvers:
        require_role(caller, "operator")
        return
    if not (found := lookup.find(records, command.id)) or not found.waiting:
        return
    if not (policy and trust.is_approved(policy, records.branch, found.with_progress(approval=command.signature))):
        message = f"no approver that {POLICY_PATH} on {records.branch} names has signed this for {found.id}"
        raise Denied("not_an_approver", message, f"sluicectl approve {found.id} --key FILE")


def _read(sent: Report) -> Command:
    """Times are the server's. A misspelt field would quietly change what is meant, so it is refused."""
    kind = _COMMANDS[sent["type"]]
    if unknown := sent.keys() - {"type", *kind.__struct_fields__}:
        raise bad_request(f"{sent['type']} has no field {min(unknown)!r}")
    try:
        command: Command = msgspec.convert(sent | {"at": time.time()}, kind)
    except msgspec.ValidationError as error:
        raise bad_request(error) from None
    return command


def _restore(repository: Repository, branch: str) -> Restore:
    """From the server's own copy: to take the caller's would let an operator write records."""
    copy = codec.read(records_name(branch), repository.backup.copy(branch))
    if not isinstance(copy, Records):
        hint = f"start empty with sluicectl accept --to {quote(branch)}"
        raise Denied("no_copy", f"the server has no copy of the records of {branch}", hint)
    return Restore(copy=copy, at=time.time())


async def _retry(request: Request) -> Response:
    caller, repository = require(request, "submitter", "operator"), repository_of(request)
    posted = await read_json(request, _Retry)

    def retry(writer: QueueWriter) -> Report:
        _, old = find(writer.look(), posted.id)
        require_name(caller, old.submitter)
        return dict(writer.retry(old.id, posted.remote))

    return json_response(await _write(repository, retry))


async def _permit(request: Request) -> Response:
    caller, _ = require(request, "submitter", "operator"), repository_of(request)
    submitter = (await read_json(request, _Permit)).submitter
    require_name(caller, submitter)
    return json_response({"submitter": submitter})


async def _wake(request: Request) -> Response:
    require(request, "submitter", "operator", "runner")
    repository_of(request).snapshots.note_write()
    return json_response({})


async def _log(request: Request) -> Response:
    require(request, "reader")
    host, run = request.path_params["host"], request.path_params["run"]
    log = await repository_of(request).serial_writer.run(lambda writer: writer.read_log(host, run))
    if log is None:
        raise BadInput("unknown_log", "that log is not kept", "a host keeps those of its latest runs")
    return Response(log, media_type="text/plain")


async def _forget(request: Request) -> Response:
    require(request, "operator")
    host = request.path_params["host"]
    await _write(repository_of(request), lambda writer: writer.forget(host))
    return json_response({"forgotten": host})


async def _write(repository: Repository, work: Callable[[QueueWriter], T]) -> T:
    """The next reading shows the write, even one whose fate is not known."""
    if repository.rest is None:  # The first round makes a place for the records.
        await repository.snapshots.snapshot()
    try:
        return await repository.serial_writer.run(work)
    finally:
        repository.snapshots.note_write()

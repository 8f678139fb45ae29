"""The daemon's end of the Unix socket. `client/socket.py` is the other end, and describes the protocol."""

import socket
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import anyio
import msgspec
import structlog
from anyio.abc import SocketListener, SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream
from msgspec import Struct

from sluice_core.model.reports import Report
from sluiced.client.socket import SOCKET_NAME, socket_address
from sluiced.host.repository import Repository
from sluiced.system.errors import BadInput, SluiceError, Unreachable, error_to, redact
from sluiced.system.limits import MAX_REQUEST_BYTES, MAX_SOCKET_SILENCE_S
from sluiced.system.urls import canonical

MAX_SOCKET_CLIENTS = 512
MAX_SOCKET_WAIT_S = 30
MAX_SOCKET_LAG_S = 5

_HUNG_UP = (
    anyio.BrokenResourceError,
    anyio.ClosedResourceError,
    anyio.DelimiterNotFound,
    anyio.IncompleteRead,
    OSError,
)


class Request(Struct, frozen=True, kw_only=True):
    op: Literal["wake", "ask", "wait", "ask_all", "copy"]
    url: str = ""
    prefix: str | None = None
    profile: str | None = None
    branch: str = ""
    question: dict[str, Any] = {}
    fresh: bool = False
    wake: bool = False
    edition: int = 0
    timeout_s: float = 0.0


class SocketServer:
    def __init__(self, state_dir: Path, repositories: Callable[[], Collection[Repository]]) -> None:
        self._state_dir, self._repositories = state_dir, repositories
        self._path = state_dir / SOCKET_NAME
        self._clients = 0

    async def serve(self, *, task_status: anyio.abc.TaskStatus[None] = anyio.TASK_STATUS_IGNORED) -> None:
        """Listen until cancelled, and listen anew if the socket is removed. Without one, the queue still works."""
        try:
            while True:
                async with anyio.create_task_group() as tasks:
                    listener = await self._listen()
                    task_status.started()
                    task_status = anyio.TASK_STATUS_IGNORED
                    if listener:
                        tasks.start_soon(self._accept, listener)
                    await anyio.sleep(5 if listener else 300)
                    while self._path.exists():
                        await anyio.sleep(5)
                    tasks.cancel_scope.cancel()
        finally:
            with suppress(OSError):
                self._path.unlink()

    async def reply(self, line: bytes) -> Report:
        """A reply with neither an answer nor an error sends the client to the remote."""
        try:
            request = msgspec.json.decode(line, type=Request)
            if request.op == "ask_all":
                return {"answer": {"repositories": await self._ask_all(request)}}
            repositories = [repository for repository in self._repositories() if _serves(repository, request)]
        except (msgspec.DecodeError, ValueError, RecursionError):
            return {}
        if request.op == "wake" or not repositories:
            for repository in repositories:
                repository.snapshots.note_write()
            return {"answer": {}} if repositories else {}
        try:
            return await _consult(repositories[0], request)
        except SluiceError as error:
            # Any other trouble may be the daemon's own, with its credentials or its disk.
            return (
                {"error": error_to(error)} if isinstance(error, BadInput) and error is not repositories[0].error else {}
            )

    async def _listen(self) -> SocketListener | None:
        raw = socket.socket(socket.AF_UNIX)
        try:
            self._path.unlink(missing_ok=True)
            with socket_address(self._state_dir) as address:
                raw.bind(address)
            self._path.chmod(0o660)  # Nobody can connect before `listen`.
            raw.listen(MAX_SOCKET_CLIENTS)
        except OSError as error:
            raw.close()
            structlog.get_logger().warning("no socket, so sluicectl will go to the remote", why=str(error))
            return None
        return await SocketListener.from_socket(raw)

    async def _accept(self, listener: SocketListener) -> None:
        async with listener:
            await listener.serve(self._handle)

    async def _handle(self, stream: SocketStream) -> None:
        self._clients += 1
        try:
            async with stream:
                if self._clients <= MAX_SOCKET_CLIENTS:
                    with anyio.move_on_after(3 * MAX_SOCKET_WAIT_S):
                        await self._converse(stream)
        except* _HUNG_UP:
            pass
        except* Exception:  # Nothing that a client sends may stop the queue.
            structlog.get_logger().error("could not answer on the socket", exc_info=True)
        finally:
            self._clients -= 1

    async def _converse(self, stream: SocketStream) -> None:
        with anyio.fail_after(MAX_SOCKET_WAIT_S):
            line = await BufferedByteReceiveStream(stream).receive_until(b"\n", MAX_REQUEST_BYTES)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_keep_alive, stream)
            reply = await self.reply(line)
            tasks.cancel_scope.cancel()
        await stream.send(msgspec.json.encode(reply) + b"\n")

    async def _ask_all(self, request: Request) -> list[Report]:
        async def ask(repository: Repository, into: Report) -> None:
            try:
                with anyio.fail_after(2 * MAX_SOCKET_SILENCE_S):
                    into["answer"] = await repository.snapshots.ask(request.question, fresh=request.fresh)
            except SluiceError as error:
                into["error"] = error_to(error)
            except TimeoutError:
                into["error"] = error_to(Unreachable("unreachable", "its remote is slow to answer"))

        found: list[Report] = []
        async with anyio.create_task_group() as tasks:
            for repository in self._repositories():
                found.append({"name": repository.repo.name, "url": redact(repository.repo.url)})
                tasks.start_soon(ask, repository, found[-1])
        return found


def _serves(repository: Repository, request: Request) -> bool:
    return (
        canonical(repository.repo.url) == canonical(request.url)
        and request.prefix in (None, repository.repo.ref_prefix)
        and request.profile in (None, repository.profile)
    )


async def _consult(repository: Repository, request: Request) -> Report:
    snapshots = repository.snapshots
    if request.op == "copy":
        files = repository.memory.copy(request.branch)
        return {"answer": {path: files[path].decode(errors="replace") for path in files}}
    if request.op == "wait":
        await snapshots.changed(request.edition, min(request.timeout_s, MAX_SOCKET_WAIT_S))
        return {"answer": {}}
    try:
        # The command can read the remote itself, so a round that is stuck must not hide an outcome from it.
        with anyio.move_on_after(MAX_SOCKET_LAG_S):
            await snapshots.keep_up(MAX_SOCKET_LAG_S)
            return {"answer": await snapshots.ask(request.question, fresh=request.fresh), "edition": snapshots.edition}
        return {}
    finally:
        if request.wake:
            snapshots.note_write()


async def _keep_alive(stream: SocketStream) -> None:
    while True:
        await anyio.sleep(MAX_SOCKET_SILENCE_S / 4)
        await stream.send(b"\n")

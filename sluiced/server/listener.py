"""`--listen`: every route, on a TCP port."""

import socket
import ssl
from collections.abc import Callable

import anyio
import structlog
from starlette.routing import Route

from sluiced.config.load import Config
from sluiced.host.repository import Repository
from sluiced.server import page
from sluiced.server.access import identify
from sluiced.server.app import make_app
from sluiced.server.connections import HttpServer
from sluiced.server.routes import commands, metrics, queries, records, webhook
from sluiced.system.errors import BadInput

MAX_HTTP_CONNECTIONS = 768


def routes() -> list[Route]:
    """`docs/http.md` describes them."""
    return [route for part in (queries, commands, records, metrics, webhook, page) for route in part.routes()]


class Listener:
    """Making one binds the port, so that a fault shows before any work begins."""

    def __init__(self, config: Callable[[], Config], repositories: Callable[[], list[Repository]]) -> None:
        self._config, self._repositories = config, repositories
        self._tls = tls_context(config())
        self._socket = _bind(config().listen or "")
        self._app = make_app(routes(), repositories, lambda request: identify(request, config()))

    def reload(self) -> None:
        """Take up a renewed certificate. A bad one raises, and the old one stays."""
        if self._tls and (renewed := tls_context(self._config())):
            self._tls.sni_callback = lambda connection, _name, _context: setattr(connection, "context", renewed)

    async def serve(self, *, task_status: anyio.abc.TaskStatus[None] = anyio.TASK_STATUS_IGNORED) -> None:
        """Answer until cancelled."""
        host, port = (self._config().listen or "").rpartition(":")[0], self._socket.getsockname()[1]
        async with anyio.create_task_group() as tasks:
            await tasks.start(HttpServer(self._app, MAX_HTTP_CONNECTIONS, self._tls).serve, self._socket)
            structlog.get_logger().info("listening", url=f"{'https' if self._tls else 'http'}://{host}:{port}")
            task_status.started()
            try:
                await anyio.sleep_forever()
            finally:
                for repository in self._repositories():
                    repository.serial_writer.interrupt()


def _bind(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    try:
        family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
        # asyncio turns Nagle's delay off only for a socket that names its protocol.
        bound = socket.create_server((host.strip("[]"), int(port)), family=family, dualstack_ipv6=host == "[::]")
        return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, bound.detach())
    except (OSError, TypeError, ValueError) as error:
        why = (getattr(error, "strerror", None) or str(error)).partition(" (while")[0]
        hint = "stop what is using it, or give --listen another address or port"
        raise BadInput("listen", f"cannot listen on {address}: {why}", hint) from None


def tls_context(config: Config) -> ssl.SSLContext | None:
    if not config.tls_cert:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(config.tls_cert, config.tls_key, password="")
    except OSError as error:
        files = " and ".join(str(path) for path in (config.tls_cert, config.tls_key) if path)
        hint = "give tls_cert a certificate chain and tls_key its key, in PEM form and with no passphrase"
        raise BadInput("tls", f"cannot serve TLS from {files}: {error.strerror or error}", hint) from None
    return context

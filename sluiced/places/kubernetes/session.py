"""One command in a pod, over the API's websocket. Each message begins with the number of its stream."""

import json
import time
from collections.abc import Callable
from contextlib import suppress

import websocket

from sluice_core.base.limits import KIB
from sluiced.places.kubernetes.api import MAX_CLUSTER_SILENCE_S, translated
from sluiced.places.sandbox import Sink

LOOK_S = 0.5  # Hundreds of runs wait at once, so each looks up far less often than a local one.

_STDIN, _STDOUT, _STDERR, _STATUS, _CLOSE = 0, 1, 2, 3, 255
_MESSAGE_BYTES = 256 * KIB
_KEPT_ERROR_BYTES = 4 * KIB
_PING_S = 20.0  # Load balancers drop a connection that is silent.


class Session:
    """`check` is called often, and raises to end the wait."""

    def __init__(self, connection: websocket.WebSocket, check: Callable[[], None]) -> None:
        self._connection, self._check = connection, check
        self.errors = b""  # The end of its stderr.
        self.failure = ""  # Why there is no exit code, if there is none.

    def write(self, data: bytes) -> int:
        """Once the command has gone, input is dropped: `finish` says why."""
        self._connection.settimeout(MAX_CLUSTER_SILENCE_S)
        for start in range(0, len(data), _MESSAGE_BYTES):
            self._check()
            self._send(bytes([_STDIN]) + data[start : start + _MESSAGE_BYTES])
        return len(data)

    def end_input(self) -> None:
        self._send(bytes([_CLOSE, _STDIN]))

    def finish(self, sink: Sink) -> int | None:
        """Its exit code. Only the cluster's word gives that, and never the end of the stream."""
        self._connection.settimeout(LOOK_S)
        status, pinged_at, heard_at = b"", time.monotonic(), time.monotonic()
        while time.monotonic() - heard_at < _PING_S + MAX_CLUSTER_SILENCE_S:
            self._check()
            try:
                if time.monotonic() - pinged_at > _PING_S:
                    pinged_at = time.monotonic()
                    self._connection.ping()
                kind, message = self._connection.recv_data(control_frame=True)
            except websocket.WebSocketTimeoutException:
                continue
            except (websocket.WebSocketException, OSError):
                break
            heard_at = time.monotonic()
            if kind == websocket.ABNF.OPCODE_CLOSE:
                break
            stream, data = message[0] if message and kind == websocket.ABNF.OPCODE_BINARY else None, message[1:]
            if stream == _STDOUT and data:
                sink(data)
            elif stream == _STDERR:
                self.errors = (self.errors + data)[-_KEPT_ERROR_BYTES:]
            elif stream == _STATUS:
                status += data
        return self._code(status)

    def answers(self, within_s: float) -> bool:
        """A connection may be dropped on its way without a word."""
        self._connection.settimeout(within_s)
        with suppress(websocket.WebSocketException, OSError):
            self._connection.ping()
            return bool(self._connection.recv_data(control_frame=True)[0] != websocket.ABNF.OPCODE_CLOSE)
        return False

    def close(self) -> None:
        with suppress(OSError):
            self._connection.shutdown()

    def _send(self, message: bytes) -> None:
        with translated(), suppress(ConnectionError, websocket.WebSocketConnectionClosedException):
            self._connection.send_binary(message)

    def _code(self, status: bytes) -> int | None:
        said = {}
        with suppress(ValueError):
            said = json.loads(status)
        if said.get("status") == "Success":
            return 0
        causes = said.get("details", {}).get("causes", ())
        self.failure = said.get("message") or "the connection to its pod was cut"
        return next((int(cause["message"]) for cause in causes if cause.get("reason") == "ExitCode"), None)

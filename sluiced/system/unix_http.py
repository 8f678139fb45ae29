"""One HTTP request on a Unix socket. It is on the path of every command, where any HTTP library is too slow to import.

The request is HTTP/1.0, so the reply is never in chunks, and ends when the server hangs up.
"""

import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

_STATUS_LINE = re.compile(r"HTTP/1\.[01] (\d{3})\b")


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]  # By names in lower case.
    body: bytes


def request(path: Path, method: str, target: str, timeout_s: float, json: bytes = b"") -> Reply:
    """Raises `OSError` if nothing listens, if it is silent for `timeout_s`, or if it does not speak HTTP."""
    with send(path, method, target, timeout_s, json) as connection, connection.makefile("rb") as reply:
        head, _, body = reply.read().partition(b"\r\n\r\n")
    first, *fields = head.decode("latin-1").split("\r\n")
    if not (status := _STATUS_LINE.match(first)):
        raise OSError(f"{path} does not speak HTTP")
    headers = (field.partition(":") for field in fields)
    return Reply(int(status[1]), {name.lower(): value.strip() for name, _, value in headers}, body)


@contextmanager
def send(path: Path, method: str, target: str, timeout_s: float, json: bytes = b"") -> Iterator[socket.socket]:
    """The connection on which the request was sent. With a `timeout_s` of 0, sending never waits."""
    head = f"{method} {target} HTTP/1.0\r\nContent-Type: application/json\r\nContent-Length: {len(json)}\r\n\r\n"
    with socket.socket(socket.AF_UNIX) as connection, address_of(path) as address:
        connection.settimeout(timeout_s)
        connection.connect(address)
        connection.sendall(head.encode() + json)
        yield connection


@contextmanager
def address_of(path: Path) -> Iterator[str]:
    """What to connect or bind to. That may have about a hundred bytes, so a long path goes by an open directory."""
    if len(os.fsencode(path)) < 100:
        yield str(path)
        return
    handle = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{handle}/{path.name}"
    finally:
        os.close(handle)

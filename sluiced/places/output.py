"""A run's output: secrets are masked first, and then only the start and the end are kept."""

import re
import threading
from collections.abc import Iterable

from sluiced.places.masking import Masker
from sluiced.places.sandbox import Sink
from sluiced.system.limits import MAX_LOG_BYTES

_HEAD_BYTES = MAX_LOG_BYTES // 4
_TAIL_BYTES = MAX_LOG_BYTES - _HEAD_BYTES - 64  # Leaves room to say how much was left out.
_GAP = re.compile(rb"\n\[sluice: ([0-9][0-9,]{0,24}) bytes left out\]\n")


class Output:
    def __init__(self, secrets: Iterable[str], echo: Sink | None = None) -> None:
        self._masker, self._echo = Masker(secrets), echo
        self._head, self._tail = bytearray(), bytearray()
        self._total = 0
        self._lock = threading.Lock()

    def write(self, chunk: bytes) -> None:
        self._keep(self._masker.feed(chunk))

    def close(self) -> bytes:
        self._keep(self._masker.feed(b"", last=True))
        return self.so_far()

    def so_far(self) -> bytes:
        """The log, of at most `MAX_LOG_BYTES`. For any thread."""
        with self._lock:
            left_out = self._total - len(self._head) - len(self._tail)
            return bytes(self._head + _gap(left_out) + self._tail)

    def _keep(self, data: bytes) -> None:
        if self._echo and data:
            self._echo(data)
        with self._lock:
            self._total += len(data)
            room = _HEAD_BYTES - len(self._head)
            self._head += data[:room]
            self._tail += data[room:]
            del self._tail[:-_TAIL_BYTES]


def unseen(log: bytes, seen: int) -> tuple[bytes, int]:
    """What a log has beyond the first `seen` bytes that the run printed, and how many it has printed in all."""
    if not (gap := _GAP.match(log, _HEAD_BYTES)):
        return log[seen:], max(len(log), seen)
    tail, tail_at = log[gap.end() :], _HEAD_BYTES + int(gap[1].replace(b",", b""))
    missed = _gap(max(tail_at - max(seen, _HEAD_BYTES), 0))
    return log[seen:_HEAD_BYTES] + missed + tail[max(seen - tail_at, 0) :], max(tail_at + len(tail), seen)


def _gap(left_out: int) -> bytes:
    return f"\n[sluice: {left_out:,} bytes left out]\n".encode() if left_out else b""

"""What is kept of a run's output: its start and its end, with a line between that says how much was left out."""

import re
from typing import NamedTuple

from sluiced.system.limits import MAX_LOG_BYTES

HEAD_BYTES = MAX_LOG_BYTES // 4

_TAIL_BYTES = MAX_LOG_BYTES - HEAD_BYTES - 64  # Leaves room to say how much was left out.
_GAP = re.compile(rb"\n\[sluice: ([0-9][0-9,]{0,24}) bytes left out\]\n")


class KeptLog(NamedTuple):
    head: bytes = b""
    left_out: int = 0
    tail: bytes = b""

    @classmethod
    def parse(cls, log: bytes) -> "KeptLog":
        if gap := _GAP.match(log, HEAD_BYTES):
            return cls(log[:HEAD_BYTES], int(gap[1].replace(b",", b"")), log[gap.end() :])
        return cls(log[:HEAD_BYTES], 0, log[HEAD_BYTES:])

    def __bytes__(self) -> bytes:
        """The log, of at most `MAX_LOG_BYTES`."""
        return self.head + _gap(self.left_out) + self.tail

    @property
    def printed(self) -> int:
        """How many bytes the run has printed in all."""
        return len(self.head) + self.left_out + len(self.tail)

    def with_more(self, more: bytes) -> "KeptLog":
        room = HEAD_BYTES - len(self.head)
        tail = self.tail + more[room:]
        return KeptLog(self.head + more[:room], self.left_out + max(len(tail) - _TAIL_BYTES, 0), tail[-_TAIL_BYTES:])

    def after(self, seen: int) -> bytes:
        """What it has beyond the first `seen` bytes that the run printed."""
        tail_at = len(self.head) + self.left_out
        missed = max(tail_at - max(seen, len(self.head)), 0)
        return self.head[seen:] + _gap(missed) + self.tail[max(seen - tail_at, 0) :]


def _gap(left_out: int) -> bytes:
    return f"\n[sluice: {left_out:,} bytes left out]\n".encode() if left_out else b""

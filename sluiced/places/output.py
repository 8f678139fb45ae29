"""A run's output: secrets are masked first, and then only the start and the end are kept."""

import base64
import re
import threading
from bisect import bisect_left
from collections.abc import Iterable
from urllib.parse import quote, unquote

from sluiced.places.sandbox import Sink
from sluiced.system.limits import MAX_LOG_BYTES

MASK = b"***"

_HEAD_BYTES = MAX_LOG_BYTES // 4
_TAIL_BYTES = MAX_LOG_BYTES - _HEAD_BYTES - 64  # Leaves room to say how much was left out.
_MIN_PART_CHARS = 6  # Masking a line such as "}" of a longer secret would only wreck the log.
_BASE64_WIDTHS = (64, 76)  # The lines of openssl and of base64.
_GAP = re.compile(rb"\n\[sluice: ([0-9][0-9,]{0,24}) bytes left out\]\n")
_USERINFO = re.compile(r"://(?:[^/\s:@]*:)?([^/\s@]+)@")


def _spellings(secret: str) -> set[bytes]:
    """The secret, and the forms in which tools commonly print it or a part of it."""
    whole = secret.strip().encode(errors="surrogateescape")
    passwords = _USERINFO.findall(secret)
    parts = [*map(str.strip, secret.splitlines()), *passwords, *map(unquote, passwords)]
    parts += [quote(whole, safe=""), *_in_base64(whole)]
    long_enough = {part.encode(errors="surrogateescape") for part in parts if len(part) >= _MIN_PART_CHARS}
    return ({whole} | long_enough) - {b""}


def _in_base64(secret: bytes) -> Iterable[str]:
    """The letters that the secret alone decides: after other text, as in `user:token`, and cut into lines."""
    for before in range(3):
        text = base64.b64encode(bytes(before) + secret).decode()
        text = text[(before * 4 + 2) // 3 : (before + len(secret)) * 4 // 3]
        yield text
        if not before:
            yield from (text[at : at + width] for width in _BASE64_WIDTHS for at in range(0, len(text), width))


class Masker:
    """Masks a stream, wherever its chunks happen to be cut."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._words = sorted({word for secret in secrets for word in _spellings(secret)})
        self._longest = max(map(len, self._words), default=0)
        self._held = b""
        self._covered = 0  # How much of what is held lies under a mask that has already gone out.

    def feed(self, chunk: bytes, *, last: bool = False) -> bytes:
        if not self._words:
            return chunk
        data = self._held + chunk
        cut = len(data) if last else self._first_unfinished(data)
        pieces, done = [], self._covered
        for start, end in sorted(span for word in self._words for span in _spans(data, word, cut)):
            if start >= done:
                pieces += [data[done:start], MASK]
            done = max(done, end)
        self._held, self._covered = data[cut:], max(0, done - cut)
        return b"".join([*pieces, data[done:cut]])

    def in_text(self, text: str) -> str:
        """A whole text, apart from any stream."""
        return self.feed(text.encode(errors="replace"), last=True).decode(errors="replace")

    def _first_unfinished(self, data: bytes) -> int:
        """Where a secret may be starting that the next chunk would finish."""
        for start in range(max(0, len(data) - self._longest + 1), len(data)):
            rest = data[start:]
            at = bisect_left(self._words, rest)
            if at < len(self._words) and self._words[at].startswith(rest):
                return start
        return len(data)


def _spans(data: bytes, word: bytes, before: int) -> Iterable[tuple[int, int]]:
    start = data.find(word)
    while 0 <= start < before:
        yield start, start + len(word)
        start = data.find(word, start + 1)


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

"""A run's output: secrets are masked first, and then only the start and the end are kept."""

from collections.abc import Iterable

from sluiced.places.masking import Masker
from sluiced.places.sandbox import Sink
from sluiced.system.kept_log import KeptLog


class Output:
    def __init__(self, secrets: Iterable[str], echo: Sink | None = None) -> None:
        self._masker, self._echo = Masker(secrets), echo
        self._kept = KeptLog()

    def write(self, chunk: bytes) -> None:
        self._keep(self._masker.feed(chunk))

    def close(self) -> bytes:
        self._keep(self._masker.feed(b"", last=True))
        return self.so_far()

    def so_far(self) -> bytes:
        """The log. For any thread."""
        return bytes(self._kept)

    def _keep(self, data: bytes) -> None:
        if self._echo and data:
            self._echo(data)
        self._kept = self._kept.with_more(data)


def unseen(log: bytes, seen: int) -> tuple[bytes, int]:
    """What a log has beyond the first `seen` bytes that the run printed, and how many it has printed in all."""
    kept = KeptLog.parse(log)
    return kept.after(seen), max(kept.printed, seen)

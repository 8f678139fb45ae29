"""Lists of tests, as a host keeps them among its logs: in pieces that are named by the list's digest."""

from collections.abc import Callable

from sluice_core.base.limits import MAX_LIST_BYTES
from sluice_core.checks import lists
from sluice_core.model.facts import CompareLists
from sluice_core.model.lists import Difference, ListedRun, ListRef, Unread
from sluiced.git.cache import Cache
from sluiced.records.logs import list_piece
from sluiced.system.limits import MAX_LOG_BYTES

ReadLog = Callable[[str, str], bytes | None]  # By host and name.


class ListReader:
    """It fetches a list only when a comparison needs it, and remembers the latest."""

    def __init__(self, read_log: ReadLog) -> None:
        self._read_log = read_log
        self._known: Cache[str, bytes] = Cache(MAX_LIST_BYTES, len)

    def compare(self, query: CompareLists) -> Difference | Unread:
        return lists.compare(query, self.read)

    def take(self, data: bytes) -> dict[str, bytes]:
        """Remember a list that was made here. Gives its pieces by name, for the host to keep."""
        ref = lists.ref_of(data)
        self._known.put(ref.digest, data)
        return {name: data[start : start + MAX_LOG_BYTES] for start, name in _pieces(ref).items()}

    def read(self, run: ListedRun) -> bytes | None:
        if known := self._known.find(run.list.digest):
            return known
        data = b"".join(self._read_log(run.host, name) or b"" for name in _pieces(run.list).values())
        if lists.ref_of(data).digest != run.list.digest:
            return None
        self._known.put(run.list.digest, data)
        return data


def _pieces(ref: ListRef) -> dict[int, str]:
    """The name of each, by where it starts."""
    size = min(ref.size_bytes, MAX_LIST_BYTES)
    starts = range(0, size, MAX_LOG_BYTES)
    return {start: list_piece(f"{ref.digest}-{start}", min(size - start, MAX_LOG_BYTES)) for start in starts}

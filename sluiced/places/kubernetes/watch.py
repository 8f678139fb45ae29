"""One watch on all of this peer's pods, however many runs there are. It lasts while any run listens."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sluiced.places.kubernetes.api import Api, ApiError, Object
from sluiced.places.kubernetes.job import RUN_LABEL

_WATCH_S = 60
_RETRY_S = 1.0
_GONE = 410  # The server no longer remembers the version to resume from.


class Seen:
    """What is known of one run's pod."""

    def __init__(self) -> None:
        self.pod: Object | None = None
        self.is_deleted = False
        self.changed = threading.Event()

    def note(self, pod: Object | None, *, is_deleted: bool) -> None:
        self.pod, self.is_deleted = pod or self.pod, self.is_deleted or is_deleted
        self.changed.set()


class PodWatch:
    def __init__(self, api: Api, selector: str) -> None:
        self._api, self._selector = api, selector
        self._lock = threading.Lock()
        self._runs: dict[str, Seen] = {}
        self._is_going = False
        self.error: ApiError | None = None  # Why it is not following, if it is not.

    @contextmanager
    def of(self, run: str) -> Iterator[Seen]:
        with self._lock:
            seen = self._runs[run] = Seen()
            if not self._is_going:
                self._is_going, self.error = True, None
                threading.Thread(target=self._follow, daemon=True).start()
        try:
            yield seen
        finally:
            with self._lock:
                del self._runs[run]

    def _follow(self) -> None:
        version = ""
        while self._is_wanted():
            try:
                version, self.error = version or self._list(), None
                for event in self._api.watch("pods", _WATCH_S, labelSelector=self._selector, resourceVersion=version):
                    found = event["object"]
                    if event["type"] == "ERROR":
                        raise ApiError(found.get("code", 0), found.get("message", ""))
                    version = found["metadata"]["resourceVersion"]
                    if seen := self._runs.get(_run_of(found)):
                        seen.note(found, is_deleted=event["type"] == "DELETED")
            except ApiError as error:
                version = "" if error.status else version  # After mere silence, it resumes where it was.
                self.error = None if error.status == _GONE else error
                time.sleep(_RETRY_S)

    def _is_wanted(self) -> bool:
        with self._lock:
            self._is_going = bool(self._runs)
            return self._is_going

    def _list(self) -> str:
        listed = self._api.call("GET", "pods", labelSelector=self._selector)
        pods = {_run_of(pod): pod for pod in listed["items"]}
        with self._lock:
            for run, seen in self._runs.items():
                seen.note(pods.get(run), is_deleted=seen.pod is not None and run not in pods)
        return str(listed["metadata"]["resourceVersion"])


def _run_of(pod: Object) -> str:
    return str(pod["metadata"].get("labels", {}).get(RUN_LABEL, ""))

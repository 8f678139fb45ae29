"""The files that a version of the records holds beside `records.json`. An ordinary round reads none of them."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeVar, cast

from sluice_core.model.submissions import Submission

LIVE_PATH = "records.json"

T = TypeVar("T")


class Archive:
    """The files as they were read, and the changes made since. It is never altered in place."""

    def __init__(self, files: Mapping[str, bytes], changes: Mapping[str, bytes | None]) -> None:
        self._files = files
        self.changes = changes
        self._worked_out: dict[Hashable, Any] = {}

    def once(self, name: Hashable, work_out: Callable[[], T]) -> T:
        """What is worked out from these files alone holds for as long as they do."""
        if name not in self._worked_out:
            self._worked_out[name] = work_out()
        return cast(T, self._worked_out[name])

    def get(self, path: str) -> bytes:
        return (self.changes[path] if path in self.changes else self._files.get(path)) or b""

    def changed(self, changes: Mapping[str, bytes | None]) -> "Archive":
        return Archive(self._files, {**self.changes, **changes})

    def paths(self) -> list[str]:
        kept = {path for path in self._files if path not in self.changes}
        return sorted(kept - {LIVE_PATH} | {path for path, data in self.changes.items() if data is not None})


NO_ARCHIVE = Archive({}, {})


def page_path(page: int) -> str:
    return f"archive/pages/{page:06}.json"


def events_path(page: int) -> str:
    return f"archive/pages/events-{page:06}.json"


def commits_path(page: int) -> str:
    return f"archive/pages/commits-{page:06}.json"


def index_path(id: str) -> str:
    """The index has a line `id page state` for each archived submission, in a file per first character."""
    return f"archive/ids/{id[:1]}.txt"


def commit_index_path(commit: str) -> str:
    """This index has a line `key id` for each of `commits_off_the_branch` and `descent_keys`, by first character."""
    return f"archive/commits/{commit[:1]}.txt"


def with_commits_indexed(archive: Archive, submissions: Iterable[Submission]) -> Archive:
    lines: dict[str, list[str]] = {}
    for submission in submissions:
        for commit in (*submission.commits_off_the_branch, *submission.descent_keys):
            lines.setdefault(commit_index_path(commit), []).append(f"{commit} {submission.id}\n")
    return archive.changed({path: archive.get(path) + "".join(new).encode() for path, new in lines.items()})

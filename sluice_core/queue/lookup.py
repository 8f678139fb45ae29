"""Finding a submission, whether it is live or archived, and the trials that wait for a key."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from typing import cast

from sluice_core.base.limits import MAX_ARCHIVE_PAGES
from sluice_core.base.names import ID_PATTERN
from sluice_core.model.archive import Archive, commit_index_path, index_path, page_path
from sluice_core.model.codec import decode_page
from sluice_core.model.outcomes import Forgotten
from sluice_core.model.records import Records
from sluice_core.model.runs import Trial
from sluice_core.model.states import MOVES, State
from sluice_core.model.submissions import Progress, Submission

MAX_OUTCOMES_SEARCHED = 5_000

_ID_CHARACTERS = "abcdefghijklmnopqrstuvwxyz0123456789"


def state_of(records: Records, id: str) -> State | None:
    """None for an id that was never admitted. It parses no page."""
    if live := records.submissions.get(id):
        return live.state
    entry = _entry(records, id)
    return entry[1] if entry else None


def find(records: Records, id: str) -> Submission | None:
    if live := records.submissions.get(id):
        return live
    if not (entry := _entry(records, id)):
        return None
    page, state = entry
    archived = records.archive.once(page, lambda: decode_page(records.archive.get(page_path(page))))
    forgotten = Forgotten(reason="", state=state)
    return archived.get(id) or Submission(id=id, head="", subject="", submitter="", stage=forgotten)


def dropped_out(records: Records, ids: Iterable[str]) -> dict[str, State]:
    """Those of the ids that have an outcome other than `landed`. It is quick, since a tall stack names many."""
    live = records.submissions
    states = ((id, live[id].state if id in live else state_of(records, id)) for id in ids)
    return {id: state for id, state in states if state and state not in ("queued", "landed")}


def matching(records: Records, prefix: str) -> list[str]:
    """The ids that start with `prefix`, or only the one that it spells out."""
    if state_of(records, prefix):
        return [prefix]
    ids = set(records.submissions)
    if prefix[:1].isascii() and prefix[:1].isalnum():
        index = records.archive.get(index_path(prefix)).decode(errors="replace")
        ids.update(line.partition(" ")[0] for line in index.splitlines())
    return sorted(id for id in ids if id.startswith(prefix))


def finished(records: Records) -> Iterator[Submission]:
    """Every finished submission whose details are kept, newest first. Pages are parsed as they are reached."""
    seen: set[str] = set()
    batch = records.submissions
    for page in range(records.history.pages, max(records.history.pages - MAX_ARCHIVE_PAGES, 0) - 1, -1):
        unseen = (one for one in batch.values() if not one.waiting and one.id not in seen)
        yield from sorted(unseen, key=lambda one: -one.outcome.number)
        seen.update(batch)
        batch = decode_page(records.archive.get(page_path(page))) if page else {}


def latest_finished(records: Records) -> Iterator[Submission]:
    return islice(finished(records), MAX_OUTCOMES_SEARCHED)


def in_state(records: Records, state: State) -> list[str]:
    """The ids that have this outcome. It parses no page."""
    ending = f" {state}".encode()
    indexes = (records.archive.get(index_path(first)) for first in _ID_CHARACTERS if records.history.pages)
    lines = (line for index in indexes if ending in index for line in index.splitlines() if line.endswith(ending))
    ids = [line.partition(b" ")[0].decode(errors="replace") for line in lines]
    return [id for id in dict.fromkeys((*ids, *records.submissions)) if state_of(records, id) == state]


def by_commit(records: Records, commits: Collection[str]) -> dict[str, list[Submission]]:
    """The submissions, live or archived, whose `commits_off_the_branch` are among these."""
    return _indexed(records, commits, lambda one: one.commits_off_the_branch)


def by_descent(records: Records, keys: Collection[str]) -> dict[str, list[Submission]]:
    """Likewise for their `descent_keys`."""
    return _indexed(records, keys, lambda one: one.descent_keys) if keys else {}


def _indexed(
    records: Records, keys: Collection[str], keys_of: Callable[[Submission], list[str]]
) -> dict[str, list[Submission]]:
    ids: list[str] = []
    for path in sorted({commit_index_path(key) for key in keys}) if records.history.pages else ():
        lines = (line.partition(" ") for line in records.archive.get(path).decode(errors="replace").splitlines())
        ids += [id for key, _, id in lines if key in keys]
    found: dict[str, list[Submission]] = {}
    for other in filter(None, (find(records, id) for id in dict.fromkeys((*ids, *records.submissions)))):
        for key in keys_of(other):
            if key in keys:
                found.setdefault(key, []).append(other)
    return found


def waiting(records: Records) -> list[Submission]:
    """In the order of admission."""
    return [submission for submission in records.submissions.values() if isinstance(submission.stage, Progress)]


def trials_needing(records: Records, key: str) -> list[Trial]:
    """A key may serve more trials than the one that its run was claimed for."""
    return [trial for trial in records.trials.values() if any(need.key == key for need in trial.requirements)]


def _entry(records: Records, id: str) -> tuple[int, State] | None:
    return records.archive.once(id, lambda: _read_entry(records.archive, id)) if records.history.pages else None


def _read_entry(archive: Archive, id: str) -> tuple[int, State] | None:
    if not ID_PATTERN.fullmatch(id):
        return None
    index = archive.once(("index", id[0]), lambda: b"\n" + archive.get(index_path(id)))
    start = index.rfind(f"\n{id} ".encode())
    if start < 0:
        return None
    fields = index[start + 1 : start + 80].partition(b"\n")[0].decode(errors="replace").split(" ")
    if len(fields) < 3 or not fields[1].isdecimal() or fields[2] not in MOVES or fields[2] == "queued":
        return 0, "refused"
    return int(fields[1]), cast(State, fields[2])

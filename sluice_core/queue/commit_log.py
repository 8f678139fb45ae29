"""The log of the commits that the branch has had, from which any host can tell what a force push took.

A commit is noted when it arrives, since the host that sees it go may never have had it. Only its name is kept, so one
that is purged does not live on. A landing is noted with the submitted commits whose change it made, even if it squashed
or rebased them. The latest are in the live records, and the others in pages that only a force push gives cause to read.
"""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from sluice_core.base.names import digest
from sluice_core.model.archive import commits_path
from sluice_core.model.changes import is_void
from sluice_core.model.codec import decode_commits
from sluice_core.model.facts import Added, Contains, Describe, Facts, IsAtHand, Marks
from sluice_core.model.history import NotedCommit
from sluice_core.model.messages import subject_of
from sluice_core.model.records import Records
from sluice_core.queue import history

MAX_NOTED_COMMITS = 64_000
_PAGE_COMMITS = 64
_MOST_PAGES = MAX_NOTED_COMMITS // _PAGE_COMMITS


class Log(Struct, frozen=True):
    by_commit: dict[str, list[NotedCommit]]
    by_stamp: dict[str, list[NotedCommit]]
    landings: dict[str, list[str]]  # By id: the commit that ended its landing, and each that it was rewritten as.


def read(records: Records) -> Log:
    live = records.history.commits
    return records.archive.once(("commits", live), lambda: _indexed(records))


def stamp(ask: Facts, commit: str) -> str:
    """Who wrote it, when, and under what subject. An amend, a rebase and a filter keep that."""
    found = ask(Describe(commit))
    return digest(found.authored + subject_of(found.message.decode(errors="replace")))[:12]


def was_forced(records: Records, ask: Facts, tip: str) -> bool:
    """Whether the branch has lost a commit since the log was last added to."""
    old = records.position.noted or records.tip
    return old is not None and old != tip and not ask(Contains(tip, old))


def note(records: Records, ask: Facts, tip: str) -> Records:
    """Bring the log up to this tip."""
    old = records.position.noted
    if tip == old:
        return records
    new = list(_arrivals(ask, records.branch, tip, old if old and ask(IsAtHand(old)) else None))
    if was_forced(records, ask, tip):
        if (old := old or records.tip) and ask(IsAtHand(old)):  # What it has lost may be older than the log.
            new = [*_arrivals(ask, records.branch, old, tip), *new]
        known = read(records).by_commit
        new = [one for one in new if one not in known.get(one.commit, ())]
        records = records.with_position(forced_in=records.seq + 1)
    return records.with_history(commits=(*records.history.commits, *new)).with_position(noted=tip)


def archived(records: Records) -> Records:
    live, page = records.history.commits, records.history.commit_pages
    if not (paged := len(live) - len(live) % _PAGE_COMMITS):
        return records
    files: dict[str, bytes | None] = {}
    for start in range(0, paged, _PAGE_COMMITS):
        page += 1
        files[commits_path(page)] = msgspec.json.encode(live[start : start + _PAGE_COMMITS]) + b"\n"
        if page > _MOST_PAGES:
            files[commits_path(page - _MOST_PAGES)] = None
    return history.with_archive_edited(records, files).with_history(commits=live[paged:], commit_pages=page)


def _arrivals(ask: Facts, branch: str, tip: str, since: str | None) -> Iterator[NotedCommit]:
    """The commit that cancels a landing is nobody's work."""
    added = ask(Added(tip, since))
    pushed = dict(added)
    for mark in (mark for mark in ask(Marks(tip, since)) if mark.branch == branch and mark.commit in added):
        # A landing that was rewritten names a commit that is no longer under it.
        before = mark.before if ask(Contains(mark.commit, mark.before)) else added[mark.commit][0]
        submitted = () if mark.undoes else mark.commits or (mark.head,)
        for commit in dict.fromkeys((*ask(Added(mark.commit, before)), *submitted)):
            pushed.pop(commit, None)
            yield NotedCommit(commit, stamp(ask, commit) if ask(IsAtHand(commit)) else "", mark.id, mark.commit)
    for commit in pushed:
        if not is_void(subject_of(ask(Describe(commit)).message.decode(errors="replace"))):
            yield NotedCommit(commit, stamp(ask, commit))


def _indexed(records: Records) -> Log:
    """A rewritten landing names the submitted commits too, but need not have their change. So only the first counts."""
    last, log = records.history.commit_pages, Log({}, {}, {})
    pages = (records.archive.get(commits_path(page + 1)) for page in range(max(last - _MOST_PAGES, 0), last))
    for one in (*(one for page in pages for one in decode_commits(page)), *records.history.commits):
        same = log.by_commit.setdefault(one.commit, [])
        if all(other.id != one.id for other in same):
            same.append(one)
            log.by_stamp.setdefault(one.stamp, []).append(one)
            if one.commit == one.landing:
                log.landings.setdefault(one.id, []).append(one.commit)
    return log

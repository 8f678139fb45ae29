"""Keeping the live records small: finished submissions move to the archive, and old results are forgotten."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from sluice_core import lookup
from sluice_core.archive import commit_index_path, index_path, page_path
from sluice_core.codec import decode_page, encode_page
from sluice_core.limits import ARCHIVE_PAGE_SUBMISSIONS, MAX_ARCHIVE_PAGES, MAX_IDLE_RESULTS
from sluice_core.records import Card, Records, Shape, Submission


def tidy(records: Records, tip_keys: Collection[str], cards: Mapping[str, Card]) -> Records:
    hosts = {host: standing for host, standing in records.hosts.items() if host in cards}
    return _index_commits(_archive(_forget_results(replace(records, hosts=hosts), tip_keys)))


def _forget_results(records: Records, tip_keys: Collection[str]) -> Records:
    used = {
        *tip_keys,
        *(run.key for run in records.runs.values()),
        *(due.key for due in records.advisories.values()),
    }
    used.update(each.key for each in (records.intent.passes if records.intent else ()))
    for trial in records.trials.values():
        used.update(key for need in trial.requirements for key in (need.key, need.tip_key) if key)
    old = set([key for key in records.results if key not in used][:-MAX_IDLE_RESULTS])
    if not old:
        return records
    return replace(records, results={key: result for key, result in records.results.items() if key not in old})


def _archive(records: Records) -> Records:
    """The newest page's worth stays live, for `status` to show and for stacks to be resolved against."""
    finished = [each for each in records.submissions.values() if not each.waiting]
    if len(finished) < 2 * ARCHIVE_PAGE_SUBMISSIONS:
        return records
    named = {id for trial in records.trials.values() for id in trial.members}
    named.update(id for due in records.advisories.values() for id in due.members)
    unexamined = [each.admitted_in for each in records.submissions.values() if each.waiting and not each.shape]
    horizon = min(unexamined, default=records.seq + 2)
    finished.sort(key=lambda each: each.outcome_number)
    due = [each for each in finished[:-ARCHIVE_PAGE_SUBMISSIONS] if each.id not in named and each.finished_in < horizon]
    while len(due) >= ARCHIVE_PAGE_SUBMISSIONS:
        moved = {each.id: each for each in due[:ARCHIVE_PAGE_SUBMISSIONS]}
        del due[:ARCHIVE_PAGE_SUBMISSIONS]
        page = records.pages + 1
        files: dict[str, bytes | None] = {
            page_path(page): encode_page(records, {id: _for_the_archive(each) for id, each in moved.items()})
        }
        for id, each in moved.items():
            index = files.get(index_path(id)) or records.archive.get(index_path(id))
            files[index_path(id)] = index + f"{id} {page} {each.state}\n".encode()
        if page > MAX_ARCHIVE_PAGES:
            files[page_path(page - MAX_ARCHIVE_PAGES)] = None
        live = {id: each for id, each in records.submissions.items() if id not in moved}
        records = replace(records, submissions=live, pages=page, archive=records.archive.changed(files))
    return records


def _index_commits(records: Records) -> Records:
    """It goes by pages, so that it also takes in those of a release that kept no such index."""
    if not (pages := lookup.unindexed_pages(records)):
        return records
    lines: dict[str, list[str]] = {}
    for page in pages:
        for archived in decode_page(records.archive.get(page_path(page))).values():
            for commit in lookup.commits_of(archived):
                lines.setdefault(commit_index_path(commit), []).append(f"{commit} {archived.id}\n")
    files = {path: records.archive.get(path) + "".join(new).encode() for path, new in lines.items()}
    return replace(
        records,
        indexed_pages=records.pages,
        acknowledgements=records.acknowledgements + bool(files),
        archive=records.archive.changed(files),
    )


def _for_the_archive(each: Submission) -> Submission:
    """Of its shape, only what a landed one was stacked on is of use later: an undo must find its dependents."""
    shape = each.shape if each.work and each.shape and each.shape.stacked_on else None
    return replace(each, shape=shape and Shape(base=shape.base, stacked_on=shape.stacked_on))

"""Keeping the live records small: finished submissions move to the archive, and old results are forgotten."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from sluice_core.base.limits import MAX_ARCHIVE_PAGES
from sluice_core.model.archive import commit_index_path, index_path, page_path
from sluice_core.model.cards import Card
from sluice_core.model.codec import decode_page, encode_page
from sluice_core.model.records import Analysis, Records, Submission
from sluice_core.queue import history, lookup

MAX_IDLE_RESULTS = 32
ARCHIVE_PAGE_SUBMISSIONS = 32


def tidy(records: Records, tip_keys: Collection[str], cards: Mapping[str, Card]) -> Records:
    hosts = {host: host_state for host, host_state in records.hosts.items() if host in cards}
    return history.archived(_index_commits(_archive(_forget_results(replace(records, hosts=hosts), tip_keys))))


def _forget_results(records: Records, tip_keys: Collection[str]) -> Records:
    used = {
        *tip_keys,
        *records.searched,
        *(run.key for run in records.runs.values()),
        *(due.key for due in records.advisories.values()),
    }
    used.update(passed.key for passed in (records.intent.passes if records.intent else ()))
    for trial in records.trials.values():
        used.update(key for need in trial.requirements for key in (need.key, need.tip_key) if key)
        used.update(probe.key for probe in (trial.narrowing.probes if trial.narrowing else ()))
    old = set([key for key in records.results if key not in used][:-MAX_IDLE_RESULTS])
    if not old:
        return records
    return replace(records, results={key: result for key, result in records.results.items() if key not in old})


def _archive(records: Records) -> Records:
    """Move finished submissions to archive pages. The newest stay, for `status` and for resolving stacks."""
    finished = [submission for submission in records.submissions.values() if not submission.waiting]
    if len(finished) < 2 * ARCHIVE_PAGE_SUBMISSIONS:
        return records
    named = {id for trial in records.trials.values() for id in trial.members}
    named.update(id for due in records.advisories.values() for id in due.members)
    named.update(submission.id for submission in finished if submission.is_unshown)
    named.update(id for run in records.runs.values() for id in run.members)
    unexamined = [new.admitted_in for new in lookup.waiting(records) if not new.shape]
    horizon = min(unexamined, default=records.seq + 2)
    finished.sort(key=lambda submission: submission.outcome_number)
    due = [old for old in finished[:-ARCHIVE_PAGE_SUBMISSIONS] if old.id not in named and old.finished_in < horizon]
    while len(due) >= ARCHIVE_PAGE_SUBMISSIONS:
        moved = {submission.id: submission for submission in due[:ARCHIVE_PAGE_SUBMISSIONS]}
        del due[:ARCHIVE_PAGE_SUBMISSIONS]
        page = records.pages + 1
        slimmed = {id: _for_the_archive(submission) for id, submission in moved.items()}
        files: dict[str, bytes | None] = {page_path(page): encode_page(records, slimmed)}
        for id, submission in moved.items():
            index = files.get(index_path(id)) or records.archive.get(index_path(id))
            files[index_path(id)] = index + f"{id} {page} {submission.state}\n".encode()
        if page > MAX_ARCHIVE_PAGES:
            files[page_path(page - MAX_ARCHIVE_PAGES)] = None
        live = {id: submission for id, submission in records.submissions.items() if id not in moved}
        records = replace(records, submissions=live, pages=page, archive=records.archive.changed(files))
    return records


def _index_commits(records: Records) -> Records:
    """Add the new pages to the index by commit, and any that an older release wrote without indexing."""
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


def _for_the_archive(submission: Submission) -> Submission:
    """Drop its analysis, except what a landed one was stacked on: `undo` needs that to find dependents."""
    shape = submission.shape if submission.work and submission.shape and submission.shape.stacked_on else None
    link = submission.pull_request and replace(submission.pull_request, message="")
    return replace(
        submission, shape=shape and Analysis(base=shape.base, stacked_on=shape.stacked_on), pull_request=link
    )

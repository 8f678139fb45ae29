"""Keeping the live records small: finished submissions move to the archive, and old results are forgotten."""

from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from sluice_core.base.limits import MAX_ARCHIVE_PAGES
from sluice_core.model.archive import index_path, page_path, with_commits_indexed
from sluice_core.model.cards import Card
from sluice_core.model.codec import encode_page
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.queue import commit_log, history, lookup

MAX_IDLE_RESULTS = 32
ARCHIVE_PAGE_SUBMISSIONS = 32


def tidy(records: Records, tip_keys: Collection[str], cards: Mapping[str, Card]) -> Records:
    hosts = {host: host_state for host, host_state in records.hosts.items() if host in cards}
    return commit_log.archived(history.archived(_archive(_forget_results(replace(records, hosts=hosts), tip_keys))))


def _forget_results(records: Records, tip_keys: Collection[str]) -> Records:
    used = {
        *tip_keys,
        *records.checks.searched,
        *(run.key for run in records.runs.values()),
        *(due.key for due in records.checks.optional_runs.values()),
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
    named.update(id for due in records.checks.optional_runs.values() for id in due.members)
    named.update(submission.id for submission in finished if submission.is_unshown)
    named.update(work.id for undo in lookup.waiting(records) for work in undo.undoes)
    named.update(id for one in lookup.waiting(records) for id in _made_on(one))
    named.update(id for run in records.runs.values() for id in run.members)
    unexamined = [new.admitted_in for new in lookup.waiting(records) if not new.analysis]
    horizon = min(unexamined, default=records.seq + 2)
    finished.sort(key=lambda submission: submission.outcome.number)
    older = finished[:-ARCHIVE_PAGE_SUBMISSIONS]
    due = [old for old in older if old.id not in named and old.outcome.given_in < horizon]
    while len(due) >= ARCHIVE_PAGE_SUBMISSIONS:
        records = _with_page(records, due[:ARCHIVE_PAGE_SUBMISSIONS])
        del due[:ARCHIVE_PAGE_SUBMISSIONS]
    return records


def _with_page(records: Records, moved: Sequence[Submission]) -> Records:
    page, live = records.history.pages + 1, dict(records.submissions)
    files: dict[str, bytes | None] = {page_path(page): encode_page(map(_for_the_archive, moved))}
    for submission in moved:
        path, line = index_path(submission.id), f"{submission.id} {page} {submission.state}\n".encode()
        files[path] = (files.get(path) or records.archive.get(path)) + line
        del live[submission.id]
    if page > MAX_ARCHIVE_PAGES:
        files[page_path(page - MAX_ARCHIVE_PAGES)] = None
    archive = with_commits_indexed(records.archive.changed(files), moved)
    return replace(records, submissions=live, archive=archive).with_history(pages=page)


def _for_the_archive(submission: Submission) -> Submission:
    """Only of a landed one does it still matter what it was stacked on: `undo` needs that to find dependents."""
    link = submission.pull_request and replace(submission.pull_request, message="")
    return replace(submission if submission.work else submission.with_relations(stacked_on={}), pull_request=link)


def _made_on(submission: Submission) -> list[str]:
    return [*submission.mending.ahead, *(submission.planned_repair.ahead if submission.planned_repair else ())]

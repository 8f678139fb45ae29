"""URLs that are named inside a submodule. The branch's own objects do not show them, so a round cannot see them.

The host that takes a run looks for them, before it checks anything out. If a member with no approval brings a new one,
the run does not take place, and that member waits. A submodule that only the CI reads, or no check does, would move
with no such look: that takes an approval in any case.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from sluice_core.base import patterns
from sluice_core.model.cards import Finished
from sluice_core.model.facts import Facts, Submodules
from sluice_core.model.records import Records
from sluice_core.model.step_io import Unapproved
from sluice_core.policy.model import Policy
from sluice_core.queue.outcomes import put, without_trials_of


def moved(ask: Facts, before: str, after: str) -> list[str]:
    """The paths of the submodules that are new, or at another commit or URL."""
    return sorted(path for path, _, _ in ask(Submodules(after)) - ask(Submodules(before)))


def moved_unread(ask: Facts, policy: Policy, before: str, after: str) -> list[str]:
    read = [check.paths for check in policy.checks if check.required and not check.statuses]
    return [
        path
        for path in moved(ask, before, after)
        if not any(not paths or patterns.may_reach(paths, path.split("/")) for paths in read)
    ]


def unapproved_changes(
    records: Records, ask: Facts, members: Sequence[str], trees: Sequence[str]
) -> tuple[Unapproved, ...]:
    """`trees` are the base's, and the one after each member."""
    return tuple(
        Unapproved(id, before, after)
        for id, before, after in zip(members, trees, trees[1:], strict=False)
        if not records.submissions[id].progress.approval and moved(ask, before, after)
    )


def note_new_urls(records: Records, finished: Sequence[Finished]) -> Records:
    """A run that was stopped for a new URL leaves no attempt, so it counts against no check, host or other member."""
    for ended in finished:
        if not (found := ended.new_url):
            continue
        records = records.without_run(ended.attempt.run)
        submission = records.submissions.get(found.id)
        if submission and submission.waiting and not submission.progress.approval:
            analysis = submission.analysis and replace(submission.analysis, guarded=(found.path,))
            records = put(records, submission.with_progress(new_url_in=found.path, analysis=analysis))
            records = without_trials_of(records, found.id)
    return records

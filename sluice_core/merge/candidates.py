"""Forming a candidate from submissions."""

from collections.abc import Sequence

from sluice_core.base.names import digest
from sluice_core.checks.keys import Tip, needed
from sluice_core.model.facts import Build, Conflicted, Entry, Facts, Form, Formed, Part
from sluice_core.model.records import Records
from sluice_core.model.runs import Requirement
from sluice_core.model.submissions import Submission
from sluice_core.model.trailers import Trailers
from sluice_core.policy.model import BadPolicy, Check


def part(submission: Submission) -> Part:
    return Part(
        None if submission.undoes else submission.head, submission.undoes, submission.id, submission.mending.commit
    )


def form_query(records: Records, base: str, members: Sequence[str]) -> Form:
    return Form(base, tuple(part(records.submissions[id]) for id in members))


def entry(branch: str, submission: Submission) -> Entry:
    """The submission as a part of a landing, without its evidence."""
    mark = Trailers(
        id=submission.id,
        branch=branch,
        submitter=submission.submitter,
        head=submission.head,
        subject=submission.subject,
        undoes=tuple(work.id for work in submission.undoes),
        restores=tuple(work.id for work in submission.relations.taken_over),
        drops_tests=submission.drops_tests,
        repairs=tuple(dict.fromkeys(step.name for step in submission.mending.changes)),
        message=_message_digest(submission),
        bystanders=submission.progress.bystanders,
    )
    return Entry(part(submission), mark, submission.landing_message)


def preview(tip: Tip, submissions: Sequence[Submission]) -> Build:
    """The commits as they would land, less sluice's trailers. A check with `history = true` runs on these."""
    entries = tuple(entry(tip.branch, submission) for submission in submissions)
    return Build(tip.commit, tip.policy.merge, entries, time=0, preview=True, committer=tip.policy.committer)


def heads(records: Records, members: Sequence[str]) -> list[str]:
    """What decides the commits of a landing, besides the tip: each head, with any message or repair."""
    return [records.submissions[id].head + _message_digest(records.submissions[id]) for id in members]


def _message_digest(submission: Submission) -> str:
    given = submission.landing_message + submission.mending.commit
    return digest(given)[:40] if given else ""


def requirements(
    records: Records, ask: Facts, tip: Tip, members: Sequence[str]
) -> tuple[Formed, dict[Requirement, Check]] | None:
    """The candidate and what it must pass; None if it does not merge, or leaves the policy invalid."""
    formed = ask(form_query(records, tip.commit, members))
    if isinstance(formed, Conflicted):
        return None
    found = needed(ask, tip, formed.trees[-1], heads(records, members), records.checks.failed_audits)
    return None if isinstance(found, BadPolicy) else (formed, found)

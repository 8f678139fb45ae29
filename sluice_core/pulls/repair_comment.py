"""What a pull request's comment says of its repairs."""

from collections.abc import Iterator

from sluice_core.base.text import short
from sluice_core.merge import candidates
from sluice_core.model.facts import Hunks, Merging
from sluice_core.model.forge import MoveBranch
from sluice_core.model.outcomes import Rejected
from sluice_core.model.submissions import Submission
from sluice_core.pulls import offers
from sluice_core.pulls.prose import Prose, block, code
from sluice_core.pulls.reading import Reading
from sluice_core.repairs import basis, refs

MAX_SHOWN_DIFF_CHARS = 6000

_MOST_PATHS = 10
_TROUBLES = {"conflict": "a conflict", "overlap": "an overlap", "failed": "a failure"}


def summary(prose: Prose, reading: Reading, submission: Submission) -> Iterator[str]:
    """A line for each repair. The reason for a rejection already names those that did not help."""
    for step in submission.mending.changes:
        paths = step.result.paths
        named = ", ".join(map(code, paths[:_MOST_PATHS])) + (" and more" if len(paths) > _MOST_PATHS else "")
        yield f"The repair {code(step.name)} changed {named}, for {_TROUBLES[step.on]}."
    if not isinstance(submission.stage, Rejected):
        for name, reason in {one.name: one.reason for one in submission.mending.failures}.items():
            yield f"A try of the repair {code(name)} did not help: {prose.sentence(reason)}"
    if submission.waiting and (offer := submission.offer) and offer.commit == reading.pull.head:
        yield f"It was pushed to this branch as {code(short(offer.commit))}. Earlier approvals do not cover it."
    elif _is_left_to_its_author(reading, submission):
        yield "sluice cannot push it to this branch, so its author must. It is then their own new head, queued anew."


def details(reading: Reading, submission: Submission) -> Iterator[str]:
    if not submission.waiting or not submission.mending.changes:
        return
    if offers.is_at_hand(reading, submission) and (diff := _diff(reading, submission)):
        yield "This is what was changed, after merging:"
        yield block(diff if len(diff) <= MAX_SHOWN_DIFF_CHARS else f"{diff[:MAX_SHOWN_DIFF_CHARS]}\n…")
    yield f"{code(f'sluicectl logs {submission.id}')} shows the repair's output, and all of its diff."
    if submission.offer and _is_left_to_its_author(reading, submission):
        ref = refs.folder(reading.forge.prefix, reading.tip.branch) + submission.offer.commit
        yield f"To take the patch, with this repository as the remote {code('upstream')}:"
        yield block(f"git pull --ff-only upstream {ref}\ngit push")


def _is_left_to_its_author(reading: Reading, submission: Submission) -> bool:
    offer, seen = submission.offer if submission.waiting else None, reading.seen
    is_due = bool(offer and offer.commit and offer.commit != seen.pull.head)
    return is_due and (not seen.may_change_branch or MoveBranch in seen.given_up)


def _diff(reading: Reading, submission: Submission) -> str:
    ask, mending = reading.context.ask, submission.mending
    if not (merged := ask(Merging(basis.made_on(ask, submission), candidates.part(submission.unrepaired()))).commit):
        return ""
    paths = sorted({path for step in mending.changes for path in step.result.paths})[:_MOST_PATHS]
    edits = ((path, ask(Hunks(merged, mending.commit, path))) for path in paths)
    return "\n".join(f"--- {path}\n{text.rstrip()}" for path, text in edits if text)

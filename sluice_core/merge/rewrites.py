"""Finding what a head descends from, and refusing it once a rival has landed. `queue.descent` says who is one.

A head *rewrites* another, as `git commit --amend` or a rebase does, if one of its commits has the author and date of
the other's last. A script may make many in one second, so the two must also be tied as the same work, or share a
*trace*: under one subject, they add the same file or make the same edit to one.
"""

from collections.abc import Iterable, Iterator

from sluice_core.base.names import digest
from sluice_core.base.text import short, some
from sluice_core.checks.edited_lines import Edit
from sluice_core.model import messages
from sluice_core.model.context import StepContext
from sluice_core.model.facts import ChangedPaths, Contains, Describe, Diverge, Facts, LinesIn, TreeOf, WordsIn
from sluice_core.model.ownership import Ownership
from sluice_core.model.pushed import Pushed
from sluice_core.model.records import Records
from sluice_core.model.submissions import Descent, Submission
from sluice_core.queue import descent, lookup, same_work
from sluice_core.queue.outcomes import refuse

MAX_TRACES_KEPT = 4
MAX_TRACES_COMPARED = 200


def descent_of(records: Records, ask: Facts, submission: Submission, own: Ownership) -> Descent:
    commits: dict[str, list[Pushed]] = {}
    for commit in map(ask, map(Describe, own.commits)):
        commits.setdefault(_authored(commit), []).append(commit)
    rewritten = [
        old
        for authored, olds in lookup.by_descent(records, commits).items()
        for old in _rewritten(records, ask, olds, submission, commits[authored])
    ]
    contained = (old for olds in lookup.by_commit(records, own.commits).values() for old in olds if not old.waiting)
    head = ask(Describe(submission.head))
    return Descent(
        authored=_authored(head),
        traces=tuple(_traces(ask, head, MAX_TRACES_KEPT)),
        rewrites=tuple(old.id for old in rewritten if old.waiting or old.arrived),
        heir_of=descent.heir_of(records, submission, (*rewritten, *contained)),
    )


def refuse_the_late(records: Records, context: StepContext, tip: str) -> Records:
    """Those whose work would land a second time."""
    waiting = [one for one in context.waiting(records) if one.analysis]
    forestalled = descent.forestalled(records, waiting)
    repaired = [one for one in records.submissions.values() if one.descent.rewrites and one.state == "landed"]
    for submission in waiting:
        rewritten = filter(None, (lookup.find(records, id) for id in submission.descent.rewrites))
        olds = (old for old in (*rewritten, *repaired) if descent.are_rewrites(submission, old))
        why = next(filter(None, (_beside_a_repair(context.ask, tip, submission, old) for old in olds)), "")
        if not why and submission.id in forestalled:
            rival, id = forestalled[submission.id]
            why = f"{rival.id} has landed in the place of {id}, so that work would land twice; if it lacks something, "
            why += f"commit that anew on {records.branch}, and leave --replaces out"
        records = refuse(records, submission, why, context.now) if why else records
    return records


def _beside_a_repair(ask: Facts, tip: str, submission: Submission, old: Submission) -> str:
    """Git sees that the branch has the same change already, unless a repair has altered it."""
    if old.state != "landed" or not old.work or not old.mending.changes:
        return ""
    head = submission.head
    repaired = {path for step in old.mending.changes for path in step.result.paths} & ask(Diverge(head, tip)).paths
    if old.id not in submission.descent.rewrites:
        return f"{old.id}, which rewrites it, landed as repaired, so that work would land twice" if repaired else ""
    why = f"it rewrites {old.id}, which landed as repaired, so that work would land twice"
    if not ask(Contains(head, old.work.commit)):
        return f"{why}; to send only the rest: git reset --soft {short(old.head)}, and commit" if repaired else ""
    back = sorted(path for path in repaired if _is_in_none(ask, path, old.work.commit, tip))
    return f"{why}; take out {some(back)}, which the repair had moved or removed" if back else ""


def _rewritten(
    records: Records, ask: Facts, olds: Iterable[Submission], new: Submission, commits: Iterable[Pushed]
) -> Iterator[Submission]:
    """`commits` have the old heads' author and date. One that was rebased past a takeover must still show a trace."""

    def is_past_a_takeover(old: Submission) -> bool:
        heirs = descent.landed_heirs(records, [old.id]).get(old.id, ())
        return any(heir.work and ask(Contains(new.head, heir.work.commit)) for heir in heirs)

    traces = {trace for commit in commits for trace in _traces(ask, commit, MAX_TRACES_COMPARED)}
    for old in olds:
        is_alike = traces & {*old.descent.traces} or (same_work.are_tied(new, old) and not is_past_a_takeover(old))
        if is_alike and not ask(Contains(new.head, old.head)):
            yield old


def _authored(commit: Pushed) -> str:
    return digest(commit.authored)[:16]


def _traces(ask: Facts, commit: Pushed, most: int) -> Iterator[str]:
    subject = messages.subject_of(commit.message.decode(errors="replace"))
    for parent in commit.parents[:1]:
        before, after = ask(TreeOf(parent)), ask(TreeOf(commit.oid))
        for path in sorted(ask(ChangedPaths(before, after)))[:most]:
            edit = Edit.of(ask, before, after, path) if ask(LinesIn(before, path)) else ()
            yield digest(subject, ascii((path, [sorted(lines) for lines in edit])))[:8]


def _is_in_none(ask: Facts, path: str, *commits: str) -> bool:
    return all(ask(WordsIn(ask(TreeOf(commit)), path)) is None for commit in commits)

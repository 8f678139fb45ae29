"""Finding what a head descends from, and refusing it once a rival has landed. `queue.descent` says who is one.

A head *rewrites* another, as `git commit --amend` or a rebase does, if one of its commits has the author and date of
the other's last. A script may make many in one second, so the two must also be tied as the same work, or share over two
thirds of the old commit's *traces*. Each file gives two: that it is changed under this subject, and how.
"""

from collections.abc import Iterable, Iterator, Sequence

from sluice_core.base.names import digest
from sluice_core.base.text import short, some
from sluice_core.checks.edited_lines import Edit
from sluice_core.model import messages
from sluice_core.model.context import StepContext
from sluice_core.model.facts import ChangedPaths, Contains, Describe, Diverge, Facts, LinesIn, TreeOf, WordsIn
from sluice_core.model.outcomes import Refused
from sluice_core.model.ownership import Ownership
from sluice_core.model.pushed import Pushed
from sluice_core.model.records import Records
from sluice_core.model.submissions import Descent, Submission
from sluice_core.queue import descent, dropped, lookup, same_work
from sluice_core.queue.outcomes import conclude, refuse

MAX_TRACED_FILES_KEPT = 4
MAX_TRACED_FILES_COMPARED = 200


def descent_of(records: Records, ask: Facts, submission: Submission, own: Ownership) -> Descent:
    commits: dict[str, list[Pushed]] = {}
    for commit in map(ask, map(Describe, own.commits)):
        commits.setdefault(_authored(commit), []).append(commit)
    rewritten = [
        found
        for authored, olds in lookup.by_descent(records, commits).items()
        for found in _rewritten(records, ask, olds, submission, commits[authored])
    ]
    kept = lookup.by_commit(records, own.commits)
    contained = [(old, commit) for commit in own.commits for old in kept.get(commit, ()) if not old.waiting]
    head, first = ask(Describe(submission.head)), ask(Describe(next(iter(own.commits))))
    return Descent(
        authored=_authored(head),
        traces=tuple(_traces(ask, head, MAX_TRACED_FILES_KEPT)),
        first_authored=_authored(first) if first.oid != head.oid else "",
        rewrites=tuple(old.id for old, _ in rewritten if old.waiting or old.arrived),
        heir_of=descent.heir_of(records, submission, [*rewritten, *reversed(contained)], commits),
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
        if why:
            records = refuse(records, submission, why, context.now)
        elif submission.id in forestalled:
            refusal = _beside_a_rival(records.branch, submission, *forestalled[submission.id])
            records = conclude(records, submission, refusal, context.now)
    return records


def _beside_a_rival(branch: str, submission: Submission, rival: Submission, id: str) -> Refused:
    why = f"{rival.id} has landed in the place of {id}"
    if up_to := submission.descent.heir_of[id].up_to:
        start = dropped.rebase_from({id: up_to}, submission.analysis.bases if submission.analysis else ())
        return Refused(reason=f"{why}, whose work this is built on and would land again", rebase_from=start)
    advice = f"if it lacks something, commit that anew on {branch}, and leave --replaces out"
    return Refused(reason=f"{why}, so that work would land twice; {advice}")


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
    records: Records, ask: Facts, olds: Iterable[Submission], new: Submission, commits: Sequence[Pushed]
) -> Iterator[tuple[Submission, str]]:
    """Each with its rewrite among `commits`, which have its author and date. Past a takeover, only traces tell."""

    def is_past_a_takeover(old: Submission) -> bool:
        heirs = descent.landed_heirs(records, [old.id]).get(old.id, ())
        return any(heir.work and ask(Contains(new.head, heir.work.commit)) for heir in heirs)

    traces = {commit.oid: {*_traces(ask, commit, MAX_TRACED_FILES_COMPARED)} for commit in commits}
    for old in olds:
        alike = [oid for oid in traces if 3 * len(traces[oid] & {*old.descent.traces}) > 2 * len(old.descent.traces)]
        if not alike and same_work.are_tied(new, old) and not is_past_a_takeover(old):
            alike = list(traces)
        if alike and not ask(Contains(new.head, old.head)):
            yield old, alike[0]


def _authored(commit: Pushed) -> str:
    return digest(commit.authored)[:16]


def _traces(ask: Facts, commit: Pushed, most: int) -> Iterator[str]:
    subject = messages.subject_of(commit.message.decode(errors="replace"))
    for parent in commit.parents[:1]:
        before, after = ask(TreeOf(parent)), ask(TreeOf(commit.oid))
        for path in sorted(ask(ChangedPaths(before, after)))[:most]:
            edit = Edit.of(ask, before, after, path) if ask(LinesIn(before, path)) else ()
            yield digest(subject, ascii(path))[:8]
            yield digest(subject, ascii((path, [sorted(lines) for lines in edit])))[:8]


def _is_in_none(ask: Facts, path: str, *commits: str) -> bool:
    return all(ask(WordsIn(ask(TreeOf(commit)), path)) is None for commit in commits)

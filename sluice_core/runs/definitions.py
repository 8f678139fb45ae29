"""What a run is given: its commit, and the definition of its check, which brings the secrets and the network.

Submitted code runs only under the tip's definition of a required check, or one that an approved change brings. That
holds on an older base too. A commit of the branch may also run under its own definition, unless that gives it
something which the tip's does not. A key is worked out again from all this, and is never believed.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sluice_core.checks import keys, trust
from sluice_core.merge import candidates
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Conflicted, Form, Formed, Part, TreeOf
from sluice_core.model.history import LandedChange
from sluice_core.model.outcomes import ClashSearch
from sluice_core.model.records import Records
from sluice_core.model.runs import Run
from sluice_core.model.submissions import Submission
from sluice_core.policy.model import BadPolicy, Check, Policy
from sluice_core.repairs import tasks
from sluice_core.runs.wanted_runs import WantedRun


class Given(NamedTuple):
    commit: str
    tree: str
    check: Check
    brought: Check | None = None  # If the candidate's own policy brings the check: as it is written there.
    is_as_sent: bool = False  # It is the head of the one member, without its repairs.


def resolve(records: Records, context: StepContext, run: WantedRun | Run) -> Given | None:
    """What has the run's key, of all that the run may be given."""
    if not context.is_on_branch(run.base) or not _has_its_members(records, context, run):
        return None
    if run.purpose == "repair":
        task = repair_task(records, context, run)
        return task and Given(
            task.basis.merge.commit, context.ask(TreeOf(task.basis.merge.commit)), task.repair.command
        )
    heads = candidates.heads(records, run.members)
    allowed = (_for_members if run.members else _for_the_base)(records, context, run)
    found = (one for one in allowed if keys.key(context.ask, one.check, one.tree, run.base, heads) == run.key)
    return next(found, None) or _as_sent(records, context, run)


def _as_sent(records: Records, context: StepContext, run: WantedRun | Run) -> Given | None:
    """The head of a repaired submission, which shows what tests its author wrote."""
    if len(run.members) != 1 or not (member := records.submissions[run.members[0]]).mending.changes:
        return None
    ask, check = context.ask, of_tip(records, context, run.check)
    tip = keys.read_tip(ask, records.branch, context.view.tip) if context.view.tip else None
    if not isinstance(tip, keys.Tip) or not check or not check.required or check.statuses:
        return None
    tree = ask(TreeOf(member.head))
    if keys.key(ask, check, tree, run.base, [member.head]) != run.key:
        return None
    what = trust.guarded(ask, tip.policy, ask(TreeOf(run.base)), tree)
    is_approved = not what or trust.has_consent(tip.policy, records.branch, member, what)
    return Given(member.head, tree, check, is_as_sent=True) if is_approved else None


def repair_task(records: Records, context: StepContext, run: WantedRun | Run) -> tasks.Task | None:
    """A repair always runs as the tip defines it."""
    tip = keys.read_tip(context.ask, records.branch, context.view.tip) if context.view.tip else None
    if not isinstance(tip, keys.Tip) or len(run.members) != 1 or not _has_its_members(records, context, run):
        return None
    return tasks.find(records, context, tip, records.submissions[run.members[0]], run.key)


def run_on_another_base(
    records: Records, context: StepContext, members: tuple[str, ...], check: Check | None, base: str
) -> WantedRun | None:
    """A run that explains, of submissions on any commit of the branch, if there can be one.

    Its key is that of the whole tree, since the check may read more than its `paths`.
    """
    formed = context.ask(candidates.form_query(records, base, members))
    if not check or check.statuses or not isinstance(formed, Formed):
        return None
    key = keys.key(context.ask, keys.unskipped(check), formed.trees[-1], base, candidates.heads(records, members))
    run = WantedRun(check=check.name, key=key, base=base, members=members, purpose="explain")
    return run if resolve(records, context, run) else None


def suite_of(records: Records, context: StepContext, run: WantedRun) -> tuple[str, ...]:
    given = resolve(records, context, run)
    return keys.suite(context.ask, given.check, given.commit) if given else ()


def of_tip(records: Records, context: StepContext, name: str) -> Check | None:
    return _named(records, context, context.view.tip, name) if context.view.tip else None


def of_commit(records: Records, context: StepContext, commit: str, name: str) -> Check | None:
    """The definition under which a commit of the branch is run."""
    own, latest = _named(records, context, commit, name), of_tip(records, context, name)
    return own if own and latest and _gives_no_more(own, latest) else latest


def _for_the_base(records: Records, context: StepContext, run: WantedRun | Run) -> Iterator[Given]:
    if not (commit := _with_revert(records, context, run.base, run.reverts) if run.reverts else run.base):
        return
    tree = context.ask(TreeOf(commit))
    for check in (of_commit(records, context, run.base, run.check), of_tip(records, context, run.check)):
        yield from (Given(commit, tree, form) for form in _forms(check))


def _with_revert(records: Records, context: StepContext, base: str, work: LandedChange) -> str | None:
    """None unless both ends of the change are commits of the branch, and taking it back needs no approval."""
    ask, read = context.ask, keys.read_tip(context.ask, records.branch, base)
    if isinstance(read, BadPolicy) or not all(map(context.is_on_branch, (work.before, work.commit))):
        return None
    formed = ask(Form(base, (Part(None, (work,)),)))
    if isinstance(formed, Conflicted) or trust.guarded(ask, read.policy, read.tree, formed.trees[-1]):
        return None
    return formed.commit


def _for_members(records: Records, context: StepContext, run: WantedRun | Run) -> Iterator[Given]:
    ask = context.ask
    base = keys.read_tip(ask, records.branch, run.base)
    formed = ask(candidates.form_query(records, run.base, run.members))
    if isinstance(base, BadPolicy) or isinstance(formed, Conflicted):
        return
    tree, check = formed.trees[-1], of_tip(records, context, run.check)
    if run.purpose != "decide" and trust.guarded(ask, base.policy, base.tree, tree):
        return  # No approval is looked for here.
    if check and check.required:
        yield from (Given(formed.commit, tree, form) for form in _forms(check))
    needed = keys.needed(ask, base, tree, candidates.heads(records, run.members))
    if not isinstance(needed, BadPolicy):
        for one in (one for need, one in needed.items() if need.tip_key is None):
            yield from (Given(formed.commit, tree, form, one) for form in (one, keys.plain(one)))


def _has_its_members(records: Records, context: StepContext, run: WantedRun | Run) -> bool:
    """Whether each of them waits, or has failed and is being searched for a clash."""

    def may_be_run(member: Submission | None) -> bool:
        if member and member.waiting:
            return member.id not in context.out_of_reach
        if member and run.purpose == "explain":
            return isinstance(member.clash, ClashSearch) and member.id not in context.view.unexplainable
        return False

    return all(may_be_run(records.submissions.get(id)) for id in run.members)


def _forms(check: Check | None) -> tuple[Check, ...]:
    return (check, keys.unskipped(check), keys.plain(check)) if check else ()


def _named(records: Records, context: StepContext, commit: str, name: str) -> Check | None:
    policy = keys.policy_at(context.ask, records.branch, context.ask(TreeOf(commit)))
    return next((check for check in policy.checks if check.name == name), None) if isinstance(policy, Policy) else None


def _gives_no_more(check: Check, latest: Check) -> bool:
    return (
        set(check.secrets) <= set(latest.secrets)
        and check.network <= latest.network
        and (check.image, check.user, check.needs) == (latest.image, latest.user, latest.needs)
        and bool(check.statuses) == bool(latest.statuses)
    )

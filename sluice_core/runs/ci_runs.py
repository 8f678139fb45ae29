"""Runs on the forge's CI: which this peer watches, which it adopts, and which branches are spent.

Such a run is a commit on a branch of its own, and every host would make the same one. So a peer that adopts a run
needs nothing from the one that began it, and pushing it twice starts nothing twice.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from sluice_core.base.names import ci_branch
from sluice_core.checks import keys, results
from sluice_core.checks.keys import Tip
from sluice_core.model import messages
from sluice_core.model.context import StepContext
from sluice_core.model.facts import CiCommit, Describe, TreeOf
from sluice_core.model.records import Records
from sluice_core.model.runs import Attempt, Ci, Run
from sluice_core.model.step_io import CiJob, CiWork, Job
from sluice_core.policy.model import Check, Policy
from sluice_core.queue import hosts
from sluice_core.runs import definitions, leases

# A fetch is not atomic, so a branch may be seen before its run is. Its own host is also given time to delete it.
_STRAY_POLLS = 4


def tend(records: Records, context: StepContext, tip: Tip | None) -> tuple[Records, CiWork]:
    me, jobs = context.card, []
    for run in [run for run in records.runs.values() if tip and run.on_ci and run.host in ("", me.host)]:
        if me.stopped or hosts.lacks_ci(me):
            records = leases.give_back(records, run)
        elif job := _job(records, context, run):
            records = records.with_run(replace(run, executor=Ci(me.duty), lease_s=context.me.lease_s))
            jobs.append(job)
        elif (name := ci_branch(records.branch, run.id)) in context.view.ci_branches:
            why = f"{name} does not hold the commit that was to be tested"
            attempt = Attempt(run=run.id, host=me.host, verdict="unjudged", claimed_in=run.claimed_in, reason=why)
            records, context.followup.again = results.record(records, run.check, run.key, attempt), True
        else:
            records = records.without_run(run.id)
    return records, CiWork(tuple(jobs), dict(_spent(records, context)))


def _job(records: Records, context: StepContext, run: Run) -> CiJob | None:
    """Its branch must hold the candidate's tree. Once some of its members have landed, the key must fit that tree."""
    branch = ci_branch(records.branch, run.id)
    given = definitions.resolve(records, context, run)
    candidate, check = (given.commit, given.check) if given else ("", None)
    if pushed := context.view.ci_branches.get(branch, ""):
        check = _check_with_the_key(records, context, run, pushed)
    if not check or not check.statuses:
        return None
    tree = context.ask(TreeOf(candidate or pushed))
    commit = context.ask(CiCommit(tree, run.base, run.id))
    if pushed and pushed != commit:
        return None
    job = Job(
        run=run.id,
        key=run.key,
        check=check,
        commit=commit,
        candidate=candidate,
        tree=tree,
        branch=records.branch,
        base=run.base,
        submissions=run.members,
        claimed_in=run.claimed_in,
    )
    return CiJob(job, branch, run.started_at, is_pushed=bool(pushed))


def _check_with_the_key(records: Records, context: StepContext, run: Run, commit: str) -> Check | None:
    """The check, of the base's policy or of the commit's own, that has the run's key on that commit's tree."""
    if not context.is_on_branch(run.base):
        return None
    ask = context.ask
    tree = ask(TreeOf(commit))
    policies = (keys.policy_at(ask, records.branch, one) for one in (ask(TreeOf(run.base)), tree))
    checks = (check for policy in policies if isinstance(policy, Policy) for check in policy.checks)
    return next((check for check in checks if check.statuses and keys.key(ask, check, tree, run.base) == run.key), None)


def _spent(records: Records, context: StepContext) -> Iterator[tuple[str, str]]:
    """This branch's trial branches that no run needs. One that is not known to be sluice's is left alone."""
    me, stem = context.me, ci_branch(records.branch, "")
    for name, commit in context.view.ci_branches.items():
        run = name.removeprefix(stem)
        if run == name or not run.isalnum() or run in records.runs:
            continue
        has_ended = any(attempt.run == run for result in records.results.values() for attempt in result.attempts)
        is_known = has_ended or name in me.watching
        if not is_known and context.ask(Describe(commit)).message != messages.of_ci_run(run).encode():
            continue
        # A host with a token goes first, since it can also cancel the run.
        patience_s = _STRAY_POLLS * me.poll_s * (1 if me.card.forge else 2)
        if name in me.watching or context.waited(("stray", name), patience_s):
            yield name, commit
        else:
            context.followup.pending = True

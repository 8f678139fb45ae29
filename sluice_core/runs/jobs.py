"""Turning this peer's claims into jobs. Anyone who can push may have written a claim, so git has the last word."""

from collections.abc import Sequence
from itertools import islice

from msgspec.structs import replace

from sluice_core.base import shares
from sluice_core.base.limits import MAX_SHARDS
from sluice_core.checks import keys, submodules, verdict
from sluice_core.merge import candidates
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Built, Formed, TreeOf
from sluice_core.model.records import Records
from sluice_core.model.runs import Run
from sluice_core.model.step_io import Job, Unapproved
from sluice_core.model.suites import Suite
from sluice_core.policy.model import BadPolicy
from sluice_core.queue import hosts
from sluice_core.repairs import tasks
from sluice_core.runs import claims, definitions
from sluice_core.runs.definitions import Given

MAX_TESTS_SOUGHT = 100


def to_start(records: Records, context: StepContext) -> tuple[Records, tuple[Job, ...]]:
    """The jobs for this peer's claims that are not going yet. A claim with no job, or no slot, is given back."""
    me, found = context.me, list[Job]()
    spare = me.slots - len(claims.worth_keeping(records, context))
    for run in claims.mine(records, context):
        if run.id in me.running:
            continue
        if len(found) < spare and (job := _job(records, context, run)):
            found.append(job)
        else:
            records = records.without_run(run.id)
    return records, tuple(found)


def _job(records: Records, context: StepContext, run: Run) -> Job | None:
    given = definitions.resolve(records, context, run)
    if not given or hosts.cannot_run(context.card, given.check, records.branch):
        return None
    if task := definitions.repair_task(records, context, run) if run.purpose == "repair" else None:
        return _repair_job(records, context, run, task)
    check, suite = given.check, keys.suite(context.ask, given.check, given.commit)
    files = shares.arguments(run.share, suite)
    if check.statuses or (run.share and not (files and shares.total(run.share) == len(suite))):
        return None
    is_formed = run.members and not given.is_as_sent
    flaky = {flake.file for flake in records.checks.suites.get(check.name, Suite()).flakes}
    return Job(
        run=run.id,
        key=run.key,
        check=replace(check, timeout_s=min(max(run.timeout_s, check.timeout_s), MAX_SHARDS * check.timeout_s)),
        commit=_as_it_would_land(records, context, run) if check.history and is_formed else given.commit,
        candidate=given.commit,
        tree=given.tree,
        branch=records.branch,
        base=run.base,
        submissions=run.members,
        claimed_in=run.claimed_in,
        unapproved=_submodule_changes(records, context, run, given) if run.members else (),
        suite=suite,
        share=run.share,
        files=files,
        watched=tuple(sorted(flaky.intersection(files))),
        sought=_sought(records, run, files),
        needs_tests=_needs_tests(records, context, run, given),
        is_as_sent=given.is_as_sent,
    )


def _repair_job(records: Records, context: StepContext, run: Run, task: tasks.Task) -> Job:
    ask, planned, commit = context.ask, task.planned, task.basis.merge.commit
    ahead = () if task.submission.mending.steps else tuple(planned.ahead)  # A round's first run has looked into them.
    formed = ask(candidates.form_query(records, planned.base, ahead))
    assert isinstance(formed, Formed)
    trees = (ask(TreeOf(planned.base if ahead else task.basis.onto)), *formed.trees, ask(TreeOf(commit)))
    return Job(
        run=run.id,
        key=run.key,
        check=task.repair.command,
        commit=commit,
        branch=records.branch,
        base=run.base,
        submissions=run.members,
        claimed_in=run.claimed_in,
        unapproved=submodules.unapproved_changes(records, ask, (*ahead, *run.members), trees),
        repair=tasks.job(records, ask, task),
    )


def _sought(records: Records, run: Run, files: Sequence[str]) -> frozenset[str]:
    """A run of some of the tip's files must show that the tests which failed in them exist there, and pass."""
    if run.members or not run.share:
        return frozenset()
    results = (result for result in reversed(records.results.values()) if result.check == run.check)
    tests, own = (test for result in results for attempt in result.attempts for test in attempt.tests), set(files)
    return frozenset(islice(dict.fromkeys(test.name for test in tests if test.file in own), MAX_TESTS_SOUGHT))


def _needs_tests(records: Records, context: StepContext, run: Run, given: Given) -> bool:
    """A candidate must run some test, unless its base is known to run none. One shard may well have none."""
    if not run.members or run.share or given.brought or not given.check.report:
        return False
    of_base = keys.key(context.ask, given.check, context.ask(TreeOf(run.base)), run.base)
    return not verdict.has_no_tests(records, of_base)


def _submodule_changes(records: Records, context: StepContext, run: Run, given: Given) -> tuple[Unapproved, ...]:
    formed = None if given.is_as_sent else context.ask(candidates.form_query(records, run.base, run.members))
    trees = formed.trees if isinstance(formed, Formed) else (given.tree,)
    return submodules.unapproved_changes(records, context.ask, run.members, (context.ask(TreeOf(run.base)), *trees))


def _as_it_would_land(records: Records, context: StepContext, run: Run) -> str:
    base = keys.read_tip(context.ask, records.branch, run.base)
    assert not isinstance(base, BadPolicy)
    built = context.ask(candidates.preview(base, [records.submissions[id] for id in run.members]))
    assert isinstance(built, Built)
    return built.commit

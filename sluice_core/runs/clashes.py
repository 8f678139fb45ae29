"""It passes here, so why did it fail? Finding whether a submission clashes with what has landed since it was made.

While its failure is being confirmed, it gets one run on its own base, if a slot is idle. Its outcome waits for that run
to end, and so can say that it is a clash. The landings since that base are searched afterwards.
"""

from functools import partial

from msgspec.structs import replace

from sluice_core.base import shares
from sluice_core.checks import verdict
from sluice_core.model import changes
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Diverge
from sluice_core.model.outcomes import Clash, ClashSearch, Failed
from sluice_core.model.records import Records
from sluice_core.model.runs import Run, Trial
from sluice_core.model.submissions import Submission
from sluice_core.queue import lookup
from sluice_core.queue.outcomes import put
from sluice_core.runs import definitions, wanted_runs
from sluice_core.runs.search import Cause, Needs, Search
from sluice_core.runs.wanted_runs import WantedRun

MAX_CLASHES_AT_ONCE = 8

_PATIENCE_LEASES = 20


def holds_up_an_outcome(records: Records, run: Run) -> bool:
    """Whether it is the run of a waiting submission on its own base."""
    return run.purpose == "explain" and any(lookup.state_of(records, id) == "queued" for id in run.members)


def is_awaited(records: Records, id: str) -> bool:
    return any(run.members == (id,) and holds_up_an_outcome(records, run) for run in records.runs.values())


def searches(records: Records) -> list[Submission]:
    """The failed submissions whose search is going, oldest first."""
    found = (one for one in records.submissions.values() if isinstance(one.stage, Failed))
    return sorted((one for one in found if isinstance(one.clash, ClashSearch)), key=lambda one: one.outcome.number)


def search_for(context: StepContext, submission: Submission, failed_on: str) -> ClashSearch | None:
    """None unless it failed on a later tip than the one that it was made on."""
    own_base = (
        None if submission.undoes or submission.mending.steps else context.ask(Diverge(submission.head, failed_on)).fork
    )
    return ClashSearch(own_base=own_base) if own_base and own_base != failed_on else None


def look_into(records: Records, context: StepContext) -> tuple[Records, list[Needs]]:
    alone = (trial for trial in records.trials.values() if len(trial.members) == 1)
    found = ((trial.members, _beside_the_retry(records, context, trial)) for trial in alone)
    needs = list({members: needed for members, needed in found if needed.keys}.values())
    for submission in searches(records)[:-MAX_CLASHES_AT_ONCE]:
        records = with_clash(records, submission, None)
    for submission in searches(records):
        if submission.id in context.view.unexplainable:
            records = _without_its_head(records, context, submission)
        elif isinstance(submission.clash, ClashSearch):
            clash, needed = _advance(records, context, submission, submission.clash)
            records = with_clash(records, submission, clash)
            needs.append(needed)
    return records, needs


def give_up(records: Records) -> Records:
    """No host makes such runs, so no outcome may say that a search is going."""
    for submission in searches(records):
        records = with_clash(records, submission, None)
    return records


def with_clash(records: Records, submission: Submission, clash: ClashSearch | Clash | None) -> Records:
    """If that changes its reason, its pull request must show the outcome again."""
    assert isinstance(submission.stage, Failed)
    changed = replace(submission, stage=replace(submission.stage, clash=clash))
    if (link := submission.pull_request) and changed.reason != submission.reason:
        changed = replace(changed, pull_request=replace(link, is_amended=True))
    return records if changed == submission else put(records, changed)


def _without_its_head(records: Records, context: StepContext, submission: Submission) -> Records:
    """This peer lacks the head. If no other runs it for a long while, none may have it, and the search is given up."""
    is_going = any(submission.id in run.members for run in records.runs.values())
    if is_going or not context.waited(("missing head", submission.id), _PATIENCE_LEASES * context.me.lease_s):
        return records
    return with_clash(records, submission, None)


def _beside_the_retry(records: Records, context: StepContext, trial: Trial) -> Needs:
    """The one run on its own base, for a submission that has failed this trial alone and still waits."""
    submission = records.submissions[trial.members[0]]
    need = next((need for need in trial.requirements if need.tip_key and verdict.unlifted(records, need.key)), None)
    if not need or records.hold or not submission.waiting or submission.id in context.out_of_reach:
        return Needs()
    if not context.is_on_branch(trial.base) or not (search := search_for(context, submission, trial.base)):
        return Needs()
    check = definitions.of_tip(records, context, need.check)
    if not (whole := definitions.run_on_another_base(records, context, trial.members, check, search.own_base)):
        return Needs()
    if going := [run for run in records.runs.values() if run.key == whole.key]:
        return Needs([replace(whole, share=going[0].share)], [whole.key])
    run = _as_it_failed(records, context, whole, wanted_runs.of_trial(records, trial, need), need.key)
    return Needs([] if verdict.attempts(records, run.key) else [run], [run.key])


def _advance(
    records: Records, context: StepContext, submission: Submission, clash: ClashSearch
) -> tuple[ClashSearch | Clash | None, Needs]:
    """What is known now, and the runs that are needed next."""
    failure = submission.failures[0]
    check = definitions.of_tip(records, context, failure.check)
    if not check or not all(map(context.is_on_branch, (clash.own_base, failure.base))):
        return None, Needs()
    run_on = partial(definitions.run_on_another_base, records, context, (submission.id,), check)
    on_own_base = run_on(clash.own_base)
    landed = changes.between(context.ask, clash.own_base, failure.base, records.branch)
    if not on_own_base or not landed:
        return None, Needs()

    # Most failures are no clash, which one run with the files of a failed run shows.
    first = _as_it_failed(records, context, on_own_base, run_on(failure.base), failure.key)
    ended = [one.verdict for one in verdict.covering(records, first.key, first.share)]
    if "passed" not in ended:
        is_over = "unjudged" in ended or ended.count("failed") > check.retries
        return (None, Needs()) if is_over else (clash, Needs([first], [first.key, failure.key]))

    # If too many have landed, the first of those that are searched stands for all before it, and is not named.
    row = [replace(landed[0], before=clash.own_base), *landed[1:]]
    search = Search(records, context, row, run_on, retries=check.retries, since=submission.admitted_in)
    match search.first_cause(failure.tests):
        case Needs() as needs:
            return replace(clash, passes_there=True), needs
        case Cause(change) if change in landed:
            return Clash(own_base=clash.own_base, cause=change), Needs()
        case Cause() | "cannot be told" if search.mark(0) == "passes":
            return Clash(own_base=clash.own_base), Needs()
    return None, Needs()


def _as_it_failed(
    records: Records, context: StepContext, whole: WantedRun, failed: WantedRun | None, key: str
) -> WantedRun:
    """The run `whole`, with just the files of the smallest run of `key` that failed. Fewer might pass anywhere."""
    narrow = [one.share for one in verdict.unlifted(records, key) if one.share]
    if not failed or not narrow:
        return whole
    share = min(narrow, key=lambda share: shares.bits(share).bit_count())
    suite = definitions.suite_of(records, context, whole)
    chosen = shares.find(shares.arguments(share, definitions.suite_of(records, context, failed)), suite)
    return replace(whole, share=shares.write(chosen, len(suite))) if chosen else whole

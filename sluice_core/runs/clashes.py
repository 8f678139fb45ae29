"""It passes here, so why did it fail? Trying a failed submission on its own base, and on what has landed since.

The outcome is given first. What is found is added to it.
"""

from msgspec.structs import replace

from sluice_core.base import shares
from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.text import one_line, short
from sluice_core.checks import keys, verdict
from sluice_core.merge import candidates
from sluice_core.model import changes
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Diverge, Formed
from sluice_core.model.history import Clash
from sluice_core.model.records import Records, Submission
from sluice_core.policy.model import Check
from sluice_core.queue.outcomes import put
from sluice_core.runs import definitions
from sluice_core.runs.search import Cause, Needs, Search
from sluice_core.runs.wanted_runs import WantedRun

MAX_CLASHES_AT_ONCE = 8


def open_cases(records: Records) -> list[Submission]:
    """The newest."""
    found = [one for one in records.submissions.values() if one.clash and not one.clash.is_done and one.failures]
    return sorted(found, key=lambda one: one.outcome_number)[-MAX_CLASHES_AT_ONCE:]


def begin(records: Records, context: StepContext, outcomes_before: int) -> Records:
    """For each that has just failed, on a tip later than the one that it was made on."""
    if records.outcomes == outcomes_before:
        return records
    for one in [one for one in records.submissions.values() if one.outcome_number > outcomes_before]:
        if one.state == "failed" and one.failures and not one.undoes:
            base = one.failures[0].base
            if (fork := context.ask(Diverge(one.head, base)).fork) and fork != base:
                records = put(records, replace(one, clash=Clash(own_base=fork, fails_on=base)))
    return records


def look_into(records: Records, context: StepContext) -> tuple[Records, list[Needs]]:
    needs = []
    for submission in (one for one in open_cases(records) if one.id not in context.view.unexplainable):
        assert submission.clash
        clash, needed = _advance(records, context, submission, submission.clash)
        needs.append(needed)
        if clash != submission.clash:
            reason = one_line(submission.reason + _finding(clash), MAX_REASON_CHARS)
            link = submission.pull_request
            link = replace(link, is_amended=True) if link and reason != submission.reason else link
            records = put(records, replace(submission, clash=clash, reason=reason, pull_request=link))
    return records, needs


def _advance(records: Records, context: StepContext, submission: Submission, clash: Clash) -> tuple[Clash, Needs]:
    failure, no_clash = submission.failures[0], (replace(clash, passes_on="", is_done=True), Needs())
    check = definitions.of_tip(records, context, failure.check)
    if not check or check.statuses or not all(map(context.is_on_branch, (clash.own_base, clash.fails_on))):
        return no_clash
    on_own_base = _run_on(records, context, submission, check, clash.own_base)
    landed = changes.between(context.ask, clash.own_base, clash.fails_on, records.branch)
    if not on_own_base or not landed:
        return no_clash
    if first_look := _first_look(records, context, submission, check, on_own_base):
        return (clash, first_look) if first_look.runs else no_clash

    def run_on(base: str) -> WantedRun | None:
        return on_own_base if base == landed[0].before else _run_on(records, context, submission, check, base)

    search = Search(records, context, landed, run_on, retries=check.retries, since=submission.admitted_in)
    found = search.find(failure.tests)
    if found == "passes now":
        return no_clash
    clash = replace(clash, passes_on=clash.own_base if search.mark(0) == "passes" else "")
    if isinstance(found, Needs):
        return clash, found
    is_named = isinstance(found, Cause) and (found.change != landed[0] or landed[0].before == clash.own_base)
    return replace(clash, is_done=True, cause=found.change if isinstance(found, Cause) and is_named else None), Needs()


def _first_look(
    records: Records, context: StepContext, submission: Submission, check: Check, on_own_base: WantedRun
) -> Needs | None:
    """Most failures are no clash, which a run of just the failed files shows quickly. None once those have passed."""
    files = definitions.suite_of(records, context, on_own_base)
    chosen = shares.find(submission.failures[0].files, files)
    if not chosen or not (share := shares.write(chosen, len(files))):
        return None
    ended = [one.verdict for one in verdict.covering(records, on_own_base.key, share)]
    if "passed" in ended:
        return None
    is_over = "unjudged" in ended or ended.count("failed") > check.retries
    return Needs([] if is_over else [replace(on_own_base, share=share)], [on_own_base.key])


def _run_on(
    records: Records, context: StepContext, submission: Submission, check: Check, base: str
) -> WantedRun | None:
    """By its whole tree, since the check may read more than its `paths`."""
    formed = context.ask(candidates.form_query(records, base, [submission.id]))
    if not isinstance(formed, Formed):
        return None
    key = keys.key(
        context.ask, keys.unskipped(check), formed.trees[-1], base, candidates.heads(records, [submission.id])
    )
    run = WantedRun(check=check.name, key=key, base=base, members=(submission.id,), purpose="explain")
    return run if definitions.resolve(records, context, run) else None


def _finding(clash: Clash) -> str:
    if not (clash.is_done and clash.passes_on):
        return ""
    words = f"; it passes on its own base, {short(clash.own_base)}"
    if not (cause := clash.cause):
        return words
    return f"{words}, and clashes with {cause.id or short(cause.commit)} ({cause.subject}, {cause.by})"

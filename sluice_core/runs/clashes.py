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
from sluice_core.model.facts import Diverge
from sluice_core.model.history import Clash
from sluice_core.model.records import Records, Submission
from sluice_core.queue.outcomes import put
from sluice_core.runs import claims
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


def look_into(records: Records, context: StepContext) -> tuple[Records, list[WantedRun]]:
    wanted = []
    for submission in (one for one in open_cases(records) if one.id not in context.view.unexplainable):
        assert submission.clash
        clash, run = _advance(records, context, submission, submission.clash)
        wanted += [run] if run else []
        if clash != submission.clash:
            reason = one_line(submission.reason + _finding(clash), MAX_REASON_CHARS)
            link = submission.pull_request
            link = replace(link, is_amended=True) if link and reason != submission.reason else link
            records = put(records, replace(submission, clash=clash, reason=reason, pull_request=link))
    return records, wanted


def _advance(
    records: Records, context: StepContext, submission: Submission, clash: Clash
) -> tuple[Clash, WantedRun | None]:
    while all(map(context.is_on_branch, (clash.own_base, clash.passes_on or clash.own_base, clash.fails_on))):
        base = clash.own_base
        if clash.passes_on:
            left = changes.between(context.ask, clash.passes_on, clash.fails_on)
            if len(left) < 2:
                return replace(clash, is_done=True, cause=left[0] if left else None), None
            base = left[len(left) // 2 - 1].commit
        found = _try_on(records, context, submission, base)
        if isinstance(found, WantedRun):
            return clash, found
        if found is None or not (found or clash.passes_on):
            break
        clash = replace(clash, passes_on=base) if found else replace(clash, fails_on=base)
    return replace(clash, is_done=True), None


def _try_on(records: Records, context: StepContext, submission: Submission, base: str) -> bool | WantedRun | None:
    """Whether it passes there, or the run that will tell. None if that cannot be known."""
    failure, tip = submission.failures[0], keys.read_tip(context.ask, records.branch, base)
    found = candidates.requirements(records, context.ask, tip, [submission.id]) if isinstance(tip, keys.Tip) else None
    need = next((need for need in found[1] if need.check == failure.check), None) if found else None
    if not need:
        return None
    run = WantedRun(check=need.check, key=need.key, base=base, members=(submission.id,), explains=True)
    if not (resolved := claims.resolve(records, context, run)) or resolved[1].statuses:
        return None
    files = keys.suite(context.ask, resolved[1], resolved[0])
    share = shares.write(shares.find(failure.files, files) or -1, len(files))
    ended = [one.verdict for one in verdict.attempts(records, need.key) if one.share == share]
    if "passed" in ended or ended.count("failed") > need.retries:
        return "passed" in ended
    return None if "unjudged" in ended else replace(run, share=share)


def _finding(clash: Clash) -> str:
    if not (clash.is_done and clash.passes_on):
        return ""
    words = f"; it passes on its own base, {short(clash.own_base)}"
    if not (cause := clash.cause):
        return words
    return f"{words}, and clashes with {cause.id or short(cause.commit)} ({cause.subject}, {cause.by})"

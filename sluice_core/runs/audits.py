"""Audits: whatever landings skipped by `paths`, or passed in shards, is later run plainly on the tip.

One runs at a time, in an idle slot, and gives way until it is overdue. If it fails, the changes since the last audit
are searched. Once an earlier commit is proven to pass, the plain form is a gate like any required check: the branch is
red while the tip fails it, and nothing lands without passing it. The rest of the search only explains, so it gives way.
If no commit is found to pass, nothing is held, and `doctor` tells.
"""

from msgspec.structs import replace

from sluice_core.checks import flakes, keys, verdict
from sluice_core.checks.keys import Tip
from sluice_core.model import changes
from sluice_core.model.checks import Audit
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Diverge, IsAtHand, TreeOf
from sluice_core.model.records import Records
from sluice_core.model.runs import Attempt
from sluice_core.policy.model import Check
from sluice_core.queue import hosts
from sluice_core.runs import definitions, search, wanted_runs
from sluice_core.runs.search import Cause, Needs, Search
from sluice_core.runs.wanted_runs import WantedRun


def advance(records: Records, context: StepContext, tip: Tip) -> tuple[Records, Needs]:
    """Take in what audits have found, and give the one run that is next."""
    audits, needs, kept = {}, {}, []
    for name, before in records.checks.audits.items():
        check = tip.check(name)
        if not check or not keys.is_audited(check):
            continue
        audit, needs[name] = _advance(records, context, tip, check, _on_the_branch(context, tip, before))
        if audit:
            audits[name] = replace(audit, mended=before.mended)
        kept += [*needs[name].keys, *([tip.audit_key(check)] if audit and audit.is_gate else [])]
    due = [name for name in audits if needs[name].runs]
    first = max(
        due, key=lambda name: (audits[name].is_overdue, _is_going(records, name), audits[name].owed), default=""
    )
    runs = _one_of(records, needs[first]) if first else []
    return records.with_checks(audits=audits), Needs(runs, kept)


def _on_the_branch(context: StepContext, tip: Tip, audit: Audit) -> Audit:
    """After a rewrite of the branch it is still owed, since the commit that the two histories share."""
    if context.is_on_branch(audit.since):
        return audit
    fork = context.ask(Diverge(audit.since, tip.commit)).fork if context.ask(IsAtHand(audit.since)) else None
    return Audit(since=fork or tip.commit, landings=max(audit.owed, 1))


def _advance(
    records: Records, context: StepContext, tip: Tip, check: Check, audit: Audit
) -> tuple[Audit | None, Needs]:
    if verdict.has_passed(records, tip.audit_key(check)):
        return None, Needs()
    if audit.culprit:
        undo = search.undo_of(records, audit.culprit)
        if context.is_on_branch(audit.culprit.commit) and not (undo and undo.state == "landed"):
            return audit, Needs()
        audit = Audit(since=audit.since, landings=max(audit.owed, 1))
    if audit.failure and records.checks.recheck_in and not audit.owed:
        audit = replace(audit, landings=1)
    cards = hosts.present(records, context.cards)
    if not audit.owed or not any(
        card.abilities.idle_runs and not hosts.lacks(card, check, tip.branch) for card in cards
    ):
        return audit, Needs()
    if not _has_begun(records, context, tip, check, audit):
        begun = Audit(since=audit.since, commit=tip.commit, covers=audit.owed, begun_in=records.seq + 1)
        audit = replace(begun, failure=audit.failure, is_gate=audit.is_gate)
    found = _look_into(records, context, check, audit)
    if isinstance(found, Needs):
        return audit, found
    context.followup.again = True
    if found.commit:  # It has become a gate, and goes on.
        return _advance(records, context, tip, check, found)
    return (found if found.landings or found.failure else None), Needs()


def _has_begun(records: Records, context: StepContext, tip: Tip, check: Check, audit: Audit) -> bool:
    """If not, it is begun on the newest tip."""
    if not audit.commit or not context.is_on_branch(audit.commit):
        return False
    run = _run_on(records, context, check.name, audit.commit)
    has_ended = bool(run and verdict.claimed_since(verdict.attempts(records, run.key), audit.begun_in))
    return has_ended or audit.commit == tip.commit or bool(run and wanted_runs.going(records, run))


def _look_into(records: Records, context: StepContext, check: Check, audit: Audit) -> Needs | Audit:
    """The runs that the audit of `audit.commit` needs; or else the audit as a gate, or what is owed once it is over."""
    run = _run_on(records, context, check.name, audit.commit)
    assert run
    passed = Audit(since=audit.commit, landings=audit.landings)
    if verdict.has_passed(records, run.key):
        return passed

    def unexplained(ended: Attempt) -> Audit:
        failure = ended.as_failure(check.name, run.key, audit.commit)
        return Audit(since=audit.since, landings=audit.landings, failure=failure, is_gate=audit.is_gate)

    if (
        verdict.tip_is_stuck(records, run.key)
        and (last := verdict.attempts(records, run.key)[-1]).claimed_in >= audit.begun_in
    ):
        return unexplained(last)
    failures = verdict.claimed_since(verdict.latest_failures(records, run.key), audit.begun_in)
    if len(failures) <= flakes.retries_for(records, run.key, failures, check.retries):
        return Needs([run], [run.key])
    if not (suspects := changes.between(context.ask, audit.since, audit.commit, records.branch)):
        return unexplained(failures[-1])
    row = Search(
        records,
        context,
        suspects,
        lambda commit: _run_on(records, context, check.name, commit),
        retries=check.retries,
        since=audit.begun_in,
    )
    found = row.present_cause(failures[-1].tests)
    if not audit.is_gate and not isinstance(found, Cause) and (shown := row.has_broken()):
        return shown if isinstance(shown, Needs) else replace(audit, is_gate=True)
    match found:
        case Needs() as needs:
            return needs
        case Cause(change):
            # The failure of a change that has been mended may have hidden the start of this one.
            is_mended = change.commit in records.checks.audits[check.name].mended
            return replace(unexplained(failures[-1]), is_gate=True, culprit=None if is_mended else change)
        case "passes now":
            return passed
        case _:
            return unexplained(failures[-1])


def _run_on(records: Records, context: StepContext, name: str, commit: str) -> WantedRun | None:
    if not (check := definitions.of_commit(records, context, commit, name)):
        return None
    key = keys.key(context.ask, keys.plain(check), context.ask(TreeOf(commit)), commit)
    return wanted_runs.of_tip(records, name, key, commit, purpose="audit")


def _one_of(records: Records, needs: Needs) -> list[WantedRun]:
    return sorted(needs.runs, key=lambda run: not wanted_runs.going(records, run))[:1]


def _is_going(records: Records, name: str) -> bool:
    return any(run.purpose == "audit" and run.check == name for run in records.runs.values())

"""What would become of a head if it were submitted now: a refusal, or a conflict with the tip or with one that waits.

It is not compared with submissions stacked below or above it, or with those that it would replace. No check is run.
"""

from collections.abc import Collection, Mapping
from typing import Any

from msgspec.structs import replace

from sluice_core.base.refusal import Refusal
from sluice_core.base.text import short, some
from sluice_core.checks import repair_rules
from sluice_core.merge import candidates
from sluice_core.merge.conflicts import landed_on
from sluice_core.merge.examine import shown_paths, unfit
from sluice_core.model.cards import Card
from sluice_core.model.facts import Conflicted, ConflictsWith, Diverge, Facts, Form, Formed, Own, TreeOf
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.policy.model import Policy
from sluice_core.queue import dropped, lost_work, order
from sluice_core.queue.naming import name_others, other_side
from sluice_core.repairs import by_hand
from sluice_core.report.advice import rebase_hint


def forecast(
    records: Records, ask: Facts, tip: str, new: Submission, *, remote: str = "origin", missing: Collection[str] = ()
) -> dict[str, Any] | Refusal:
    """`missing` are the waiting submissions whose head git lacks."""
    branch, head = records.branch, new.head
    new = replace(new, number=records.counters.admitted + 1, admitted_in=records.seq + 1)
    report = {"branch": branch, "tip": tip, "head": head, "conflicts_with_tip": False, "hint": None}
    report |= {"conflict_paths": [], "conflicts_with": [], "conflicts": []}
    lost = lost_work.carried(records, ask, tip, new, missing)
    if refusal := lost_work.refusal(records, ask, new, lost):
        hint = rebase_hint(branch, remote, lost.rebase_from) if lost.rebase_from else None
        return report | {"state": "refused", "reason": refusal.reason, "hint": hint}
    if why := unfit(ask, tip, branch, head):
        return report | {"state": "refused", "reason": why}
    own = ask(Own(head, tip))
    if unwanted := dropped.carried(records, ask, new, own, missing).unwanted:
        ids, start = list(unwanted), dropped.rebase_from(unwanted, own.bases if own.has_merges else ())
        hint = rebase_hint(branch, remote, start, dropped.rebase_onto(records, ids))
        return report | {"state": "refused", "reason": dropped.why_refused(records, ids), "hint": hint}
    alone = ask(Form(tip, (candidates.part(new),)))
    if not isinstance(alone, Conflicted) and alone.trees[-1] == ask(TreeOf(tip)):
        return report | {"state": "empty", "reason": f"{branch} already has this content"}
    at_tip = alone.paths if isinstance(alone, Conflicted) else ()
    if isinstance(alone, Conflicted) and not at_tip:
        return _gave_up(branch, rebase_hint(branch, remote, own.rebase_from))
    waiting = _with_waiting(records, ask, tip, new, missing, at_tip)
    if stuck := [id for id, paths in waiting.items() if not paths]:
        return _gave_up(f"waiting {name_others(records, stuck)}", f"sluicectl wait {stuck[-1]}, then forecast again")
    landed = landed_on(ask, tip, head, candidates.part(new), at_tip) if at_tip else {}
    sides = [(name_others(records, list(landed)) or f"{branch}@{short(tip)}", at_tip)] if at_tip else []
    if waiting:
        paths = tuple(sorted({path for paths in waiting.values() for path in paths}))
        sides.append((f"waiting {name_others(records, list(waiting))}", paths))
    if not sides:
        return report | {"state": "clean", "reason": f"it merges with {branch}, and with each waiting submission"}
    others = landed | waiting
    rebase = rebase_hint(branch, remote, own.rebase_from)
    return report | {
        "state": "conflict",
        "reason": "conflicts " + ", and ".join(f"with {who} in {some(shown_paths(paths))}" for who, paths in sides),
        "hint": rebase if at_tip else f"sluicectl wait {list(waiting)[-1]}; if it lands, {rebase}",
        "conflicts_with_tip": bool(at_tip),
        "conflict_paths": list(shown_paths(sorted({path for _, paths in sides for path in paths}))),
        "conflicts_with": list(others),
        "conflicts": [other_side(records, id) | {"paths": list(shown_paths(paths))} for id, paths in others.items()],
    }


def with_repairs(
    report: dict[str, Any],
    records: Records,
    ask: Facts,
    cards: Mapping[str, Card],
    policy: Policy | None,
    new: Submission,
) -> dict[str, Any]:
    """Add those that a running host would try: for its conflicts, and for its overlaps with the tip."""
    if not policy or report["state"] not in ("clean", "conflict"):
        return report | {"repairs": []}
    able = repair_rules.available(records, cards, policy, new)
    due = by_hand.for_merge(ask, policy, able, report["tip"], new.head, report["conflict_paths"])
    if any(on == "conflict" for _, on in due):
        report = report | {"hint": f"sluicectl submit, and a repair may mend it; or else {report['hint']}"}
    return report | {"repairs": [{"name": repair.name, "on": on} for repair, on in due]}


def _gave_up(other: str, hint: str) -> Refusal:
    return Refusal("merge_failed", f"git gives up on merging it with {other}, so there is no forecast", hint)


def _with_waiting(
    records: Records, ask: Facts, tip: str, new: Submission, missing: Collection[str], at_tip: Collection[str]
) -> dict[str, tuple[str, ...]]:
    """The paths in conflict with each waiting submission. There are none where git gives up."""
    queue = [other for other in order.in_order(records) if other.id not in missing]
    queue = [other for other in queue if not new.request.source or other.request.source != new.request.source]
    mine = ask(Diverge(new.head, tip)).commits
    apart = [
        other
        for other in queue
        if other.undoes or (other.head not in mine and new.head not in ask(Diverge(other.head, tip)).commits)
    ]
    pairs = [Form(tip, (candidates.part(other), candidates.part(new))) for other in apart]
    clashes = {}
    for other, formed in zip(apart, map(ask, pairs), strict=True):
        if isinstance(formed, Conflicted) and formed.index == 1:
            paths = _own_share(ask, tip, other, new, formed.paths) if at_tip else formed.paths
            if paths or not formed.paths:
                clashes[other.id] = paths
    return clashes


def _own_share(ask: Facts, tip: str, other: Submission, new: Submission, paths: Collection[str]) -> tuple[str, ...]:
    """The paths in which the head conflicts with `other` itself. One that conflicts with the tip does in any pair."""
    with_other = ask(Form(tip, (candidates.part(other),)))
    assert isinstance(with_other, Formed)  # The pair's conflict came after it.
    return tuple(path for path in ask(ConflictsWith(candidates.part(new), tip, with_other.commit)) if path in paths)

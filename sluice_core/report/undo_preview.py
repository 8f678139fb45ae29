"""What `sluicectl undo --dry-run` shows."""

from collections.abc import Collection, Sequence
from typing import Any

from sluice_core.base.refusal import Refusal
from sluice_core.merge.conflicts import landed_on
from sluice_core.model.facts import Conflicted, Contains, Facts, Form, Part
from sluice_core.model.history import LandedChange
from sluice_core.model.records import Records
from sluice_core.queue import lookup, order
from sluice_core.queue.naming import other_side
from sluice_core.undo import effects
from sluice_core.undo.undoing import Undo, are_on_branch, choose, dependents_of


def preview(
    records: Records, ask: Facts, tip: str, command: Undo, missing: Collection[str] = ()
) -> dict[str, Any] | Refusal:
    """What the command would revert, whom it would have refused, and any conflict with the tip.

    `missing` are the waiting submissions whose head git lacks.
    """
    taken = choose(records, command)
    if isinstance(taken, Refusal):
        return taken
    works = [submission.work for submission in taken if submission.work]
    if not are_on_branch(records, ask, tip, works):
        return Refusal("not_landed", f"{records.branch} was rewound past it", "sluicectl status")
    part = Part(None, tuple(works), command.id)
    formed = ask(Form(tip, (part,)))
    paths = formed.paths if isinstance(formed, Conflicted) else ()
    ids = [submission.id for submission in taken]
    against = landed_on(ask, tip, works[-1].commit, part, paths) if paths else {}
    return {
        "branch": records.branch,
        "dry_run": True,
        "reverts": [
            {"id": one.id, "subject": one.subject, "submitter": one.submitter, "state": "landed", "commit": work.commit}
            for one, work in zip(taken, works, strict=True)
        ],
        "refuses": [other_side(records, id) for id in _would_refuse(records, ask, works, missing)],
        "conflict_paths": list(paths),
        "conflicts_with": [id for id in against if id not in ids],
    }


def _would_refuse(records: Records, ask: Facts, works: Sequence[LandedChange], missing: Collection[str]) -> list[str]:
    """The waiting dependents of all that would become `undone`. Git is asked about those that no peer has examined."""
    going = [submission for submission in effects.would_change(records, works) if submission.state == "undone"]
    held = (lookup.find(records, id) for one in going for id in effects.work_carried_by(records, one))
    below = [(one.head, one.work.commit) for one in held if one and one.work and not one.undoes]

    def is_stacked(upper: str) -> bool:
        return any(ask(Contains(upper, head)) and not ask(Contains(upper, commit)) for head, commit in below)

    waiting = order.in_order(records)
    unexamined = (one for one in waiting if not one.analysis and not one.undoes and one.id not in missing)
    stacked = [one.id for one in unexamined if is_stacked(one.head)]
    refused = {*stacked, *dependents_of(records, waiting, [*stacked, *(submission.id for submission in going)])}
    return [submission.id for submission in waiting if submission.id in refused]

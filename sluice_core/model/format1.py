"""Reading what format 1 stored. Nothing else knows that format, and nothing writes it.

Each function takes the JSON of one stored thing, and gives it as it is now. A field that is not there had its default.
Whatever is malformed raises one of `MALFORMED`. The archive's pages are never rewritten, so they stay in this format.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from sluice_core.base.limits import MAX_ARCHIVE_PAGES
from sluice_core.model.archive import Archive, page_path, with_commits_indexed
from sluice_core.model.callbacks import USUAL_NOTICES
from sluice_core.model.cards import Card
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission

Json = dict[str, Any]

MALFORMED = (AttributeError, LookupError, TypeError, ValueError, RecursionError)

_WAITS = {
    "approval": "waiting for an approval",
    "gate": "waiting for its pull request's gates",
    "admit": "waiting for the admit command",
    "after": "waiting for those that it lands after",
    "conflict": "waiting for one ahead that it conflicts with",
}
_UNREAD_GATE = "its reviews and statuses to be read"
_CLASH_WORDS = "; it passes on its own base, "


def records(old: Json, files: Mapping[str, bytes]) -> Records:
    forge = old.get("forge", {})
    # Its versions kept what a force push had taken. The next drops them, unless a landing may be needed from one.
    may_cut = not old.get("intent") and (old.get("hold") or {}).get("kind") != "rewound"
    new = old | {
        "position": old | {"cut_in": old.get("seq", 0) + 1 if may_cut else 0},
        "intent": old.get("intent") and _intent(old["intent"]),
        "hold": old.get("hold") and _hold(old["hold"]),
        "pauses": _pauses(old),
        "submissions": {id: _submission(one) for id, one in old.get("submissions", {}).items()},
        "runs": {id: _run(run) for id, run in old.get("runs", {}).items()},
        "checks": old | _renamed(old, stats="tallies", optional_runs="advisories"),
        "callbacks": {id: _callback(id, one) for id, one in old.get("chores", {}).items()},
        "forge": forge | {"talker": _duty(forge), "pull_requests": _tracked(forge.get("pull_requests", {}))},
        "counters": old | _renamed(old, first_id="origin"),
        "history": old | _renamed(old, edits="acknowledgements") | {"told_hold": old.get("told_hold") or None},
    }
    return _with_every_page_indexed(msgspec.convert(new, Records, str_keys=True), files, old.get("indexed_pages", 0))


def page(old: Json) -> dict[str, Submission]:
    return {id: msgspec.convert(_submission(one), Submission) for id, one in old.items()}


def card(old: Json) -> Card:
    """Its host gave secrets to every branch."""
    abilities = old | {"idle_runs": old.get("explains", False), "secret_scope": {"globs": ["**"]}}
    notified_of = [*USUAL_NOTICES, *old.get("notifies_of", ())] if old.get("notifies") else []
    return msgspec.convert(old | {"format": 1, "abilities": abilities, "notified_of": notified_of}, Card)


def _with_every_page_indexed(records: Records, files: Mapping[str, bytes], indexed: int) -> Records:
    """The index by commit came later than the archive."""
    archived: list[Submission] = []
    pages = range(max(indexed, records.history.pages - MAX_ARCHIVE_PAGES, 0) + 1, records.history.pages + 1)
    for number in pages:
        with suppress(*MALFORMED):
            archived += page(msgspec.json.decode(files[page_path(number)])).values()
    return replace(records, archive=with_commits_indexed(Archive(files, {}), archived))


def _tracked(old: Json) -> Json:
    return {n: one | {"command": {"comment": one.get("command", 0), "review": None}} for n, one in old.items()}


def _submission(old: Json) -> Json:
    shape, link = old.get("shape") or {}, old.get("pull_request")
    is_waiting = old.get("state", "queued") == "queued"
    return old | {
        "request": old | _renamed(old, at="submitted_at"),
        "pull_request": link and link | {"gate": None if link.get("gate") == _UNREAD_GATE else link.get("gate", "")},
        "relations": old | _renamed(shape, stacked_on="stacked_on"),
        "waits": [(at, _WAITS.get(cause)) for at, cause in old.get("waits", ())],
        "stage": _progress(old, shape) if is_waiting else _outcome(old),
    }


def _progress(old: Json, shape: Json) -> Json:
    """An analysis that was not `traced` lacks the head's own commits, so it is made again. Any is judged again."""
    guarded = shape["guarded"].split(", ") if shape.get("guarded") else []
    allowed_to = "land" if old.get("vetted_again") else "be tested"
    policy_change = "with other files" if shape.get("changes_policy") else "none"
    analysis = shape | {"guarded": guarded, "policy_change": policy_change, "judged_on": ""}
    return old | {
        "type": "queued",
        "analysis": analysis if shape.get("traced") else None,
        "allowed_to": allowed_to if old.get("vetted") else "wait",
    }


def _outcome(old: Json) -> Json:
    common = _renamed(old, number="outcome_number", given_in="finished_in", at="finished_at")
    outcome: Json = old | {"type": old["state"], "reason": old.get("reason", ""), "number": 0} | common
    match old["state"]:
        case "landed" | "undone":
            arrived = old | {"number": old.get("landed_number") or outcome["number"]}
            return outcome | {"arrived": arrived, "by": old.get("undone_by")}
        case "failed":
            reason = old.get("reason", "").partition(_CLASH_WORDS)[0]
            return {"failures": []} | outcome | {"reason": reason, "clash": _clash(old.get("clash"))}
        case "conflict":
            start = old.get("rebase_from") or [work["before"] for work in old.get("restores", [])[:1]]
            return outcome | _renamed(old, others="conflicts_with", paths="conflict_paths") | {"rebase_from": start}
    return outcome | _renamed(old, by="replaced_by")


def _clash(old: Json | None) -> Json | None:
    if old and not old.get("is_done"):
        return old | {"type": "search", "passes_there": bool(old.get("passes_on"))}
    return old | {"type": "found"} if old and old.get("passes_on") else None


def _run(old: Json) -> Json:
    executor = {"type": "ci" if old.get("on_ci") else "slot", "duty": _duty(old)}
    return old | {"executor": executor, "purpose": "explain" if old.get("explains") else "decide"}


def _intent(old: Json) -> Json:
    if old.get("cancelled"):
        cancelled = _renamed(old, withdrawn="withdrawn", signatures="void_signatures")
        return old | {"stage": cancelled | {"type": "cancelled"}}
    return old | {"stage": {"type": "preparing", "members": old["preparing"]}} if old.get("preparing") else old


def _hold(old: Json) -> Json:
    suspects = old.get("outside", [])
    culprit = next((change for change in suspects if change["commit"] == old.get("culprit")), None)
    return old | {"breakage": old | {"suspects": suspects, "culprit": culprit}} if old.get("failure") else old


def _pauses(old: Json) -> Json:
    """`thawed_until` was the end of the window that a `resume` had lifted."""
    pause, thawed_until = old.get("pause"), old.get("thawed_until", 0.0)
    if pause and pause.get("is_freeze"):
        pause = pause | {"freeze_began_at": 0.0}
    resumes = [event["at"] for event in old.get("events", ()) if event["event"] == "resumed"]
    lifted_at = max((at for at in resumes if at < thawed_until), default=max(thawed_until - 1, 0.0))
    return {"current": pause, "resumed_at": lifted_at}


def _callback(id: str, old: Json) -> Json:
    event, _, lifted = old.get("event", "").partition(" ")
    if old["kind"] == "admit":
        call = old | {"type": "admit", "is_for_landing": id.endswith("-admit-again")}
    elif lifted:
        call = {"type": "hold", "event": "lifted", "kind": lifted}
    elif old.get("hold"):
        call = old["hold"] | {"type": "hold", "event": "held"}
    else:
        call = old | {"type": "submission", "state": event or old["state"]}
    return old | {"call": call, "duty": _duty(old)}


def _duty(old: Json) -> Json | None:
    return {"holder": old["host"], "incarnation": old.get("incarnation", 0)} if old.get("host") else None


def _renamed(old: Json, **names: str) -> Json:
    """Those of the fields that it has, each under its new name."""
    return {new: old[name] for new, name in names.items() if name in old}

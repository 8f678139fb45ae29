"""Telling what a version of the records changed, for the trace and for the count of paths reached."""

from typing import get_args
from zlib import crc32

from sluice_core.model.archive import LIVE_PATH
from sluice_core.model.holds import HoldKind
from sluice_core.model.states import Final

_PUSHES = ("records", "branch", "card", "log", "delete", "create", "topic", "kept heads")
_EFFECTS = (
    *("fetch", "copy of the records", "start of a run", "end of a run", "forgetting of a result"),
    *("call of the forge", "answer of the forge"),
    *(f"{when}push of {kind}" for kind in _PUSHES for when in ("", "answer to the ")),
)
_COMMANDS = ("Withdraw", "Reorder", "PauseBranch", "Resume", "Recheck", "Accept", "Restore", "Undo", "Approve")

# What a version may do, as a test on it and the one before.
_TURNS = {
    "a landing is decided": lambda old, new: new.intent and not old.intent,
    "a batch is to land": lambda old, new: new.intent and not old.intent and len(new.intent.works) > 1,
    "an intent is dropped": lambda old, new: (
        old.intent and not new.intent and new.position.last_landing != old.intent.commit
    ),
    "an intent is cancelled": lambda old, new: _cancelled(new) and not _cancelled(old),
    "a cancelled landing wins": lambda old, new: _cancelled(old) and new.position.last_landing == old.intent.commit,
    "a landing is prepared for": lambda old, new: new.intent and new.intent.preparing and not old.intent,
    "a landing is dropped while it is prepared for": lambda old, new: (
        old.intent and old.intent.preparing and not new.intent
    ),
    "the talker changes": lambda old, new: _talker(old) and _talker(old) != _talker(new),
    "a claim lapses": lambda old, new: _lapsed(new) - _lapsed(old),
    "a lapsed run reports after all": lambda old, new: _lapsed(old) & _judged(new),
    "a host is contradicted": lambda old, new: _contradictions(new) > _contradictions(old),
    "a red tip recovers": lambda old, new: old.hold and old.hold.kind == "red" and not new.hold and old.tip == new.tip,
    "a new epoch begins": lambda old, new: new.epoch > old.epoch,
    "a page is archived": lambda old, new: new.history.pages > old.history.pages,
    "shards land together": lambda old, new: new.intent and any(passed.share for passed in new.intent.passes),
    "narrow probes find a suspect": lambda old, new: any(each.progress.suspicion for each in new.submissions.values()),
    "a suspect is acquitted": lambda old, new: any(each.progress.acquittals for each in new.submissions.values()),
    "a test flakes": lambda old, new: any(suite.flakes for suite in new.checks.suites.values()),
    "a name is found to be random": lambda old, new: _random_names(new) > _random_names(old),
    "an optional check is due": lambda old, new: new.checks.optional_runs and not old.checks.optional_runs,
    "several are undone as one": lambda old, new: any(len(each.undoes) > 1 for each in _landing(old, new)),
    "undone work is brought back": lambda old, new: any(each.relations.restores for each in _landing(old, new)),
    "an undo is undone": lambda old, new: any(
        work.id.startswith("undo") for each in _landing(old, new) for work in each.undoes
    ),
    "an outcome is corrected to landed": lambda old, new: any(
        submission.state not in ("queued", "landed") and id in new.submissions and new.submissions[id].state == "landed"
        for id, submission in old.submissions.items()
    ),
}

# What a version does for hosts other than its writer.
_FAVOURS = {
    "a run is given to another host": lambda old, new, who: any(
        run.host != who for id, run in new.runs.items() if id not in old.runs
    ),
    "another host's result is recorded": lambda old, new, who: any(
        run.host != who for id, run in old.runs.items() if id in _judged(new)
    ),
}

PATHS = (
    *_TURNS,
    *_FAVOURS,
    *(f"outcome {state}" for state in get_args(Final)),
    *(f"held {kind}" for kind in get_args(HoldKind) if kind != "paused"),
    *(f"crash before the {effect}" for effect in _EFFECTS),
    *(f"{name} succeeds" for name in _COMMANDS),
    *(f"a command is refused as {code}" for code in ("busy", "not_waiting", "cycle", "not_held")),
    *(f"a command is refused as {code}" for code in ("not_landed", "already_undone", "has_dependents")),
    "an empty commit voids a landing",
    "a broken check is mended through the queue",
    "work lands past one that is never approved",
    "a source branch lands",
    "a second branch is cut",
    "withdrawn or replaced work is brought back on purpose",
    "a commit is named as the culprit",
    "a clash is named",
    "a failing submission is run on its own base",
    "a reader sees a submission that awaits a person",
    "a landing that took a shortcut is named",
    "a rejected head is kept",
    "a rejected head is dropped",
    *(f"the guard fails one that {does}" for does in ("skips a test", "leaves fewer tests")),
    "the guard fails one that drops a test that rejected it",
    "tests are dropped with a reason",
    "a repaired submission lands",
    "a repair is reviewed",
    "a fork takes its repair",
    *(f"repairs do not help, and the outcome is {state}" for state in ("conflict", "failed", "refused")),
    "a run is cancelled",
    "an operator sets up a host",
    "a rewound branch is put back",
    "a peer exits because its name was taken",
)


def candidate(base, ids):
    return " + ".join((base[:7], *ids))


def tell(world, who, old, new, stored):
    news = [name for name, happened in _TURNS.items() if happened(old, new)]
    news += [name for name, happened in _FAVOURS.items() if happened(old, new, who)]
    world.reached.update(news)
    for id, submission in new.submissions.items():
        if id not in old.submissions or old.submissions[id].state != submission.state:
            news.append(f"{id} queued" if submission.waiting else f"{id} {submission.state} ({submission.reason})")
            world.reached[f"outcome {submission.state}"] += not submission.waiting
    if new.hold != old.hold:
        news.append(f"held: {new.hold.reason}" if new.hold else "no longer held")
        world.reached.update([f"held {new.hold.kind}"] if new.hold else [])
    if new.intent and new.intent != old.intent:
        news.append(f"intent {candidate(new.intent.base, new.intent.members)} = {new.intent.commit[:7]}")
    news += [f"claims {id}" for id in new.runs if id not in old.runs]
    world.say(who, f"writes version {new.seq} of {new.branch} [{crc32(stored.files[LIVE_PATH]):08x}] {'; '.join(news)}")


def _landing(old, new):
    return [new.submissions[id] for id in new.intent.members] if new.intent and not old.intent else ()


def _random_names(records):
    return sum(len(suite.unsteady_names) for suite in records.checks.suites.values())


def _talker(records):
    return records.forge.talker and records.forge.talker.holder


def _cancelled(records):
    return records.intent and records.intent.cancelled


def _lapsed(records):
    return {
        attempt.run for result in records.results.values() for attempt in result.attempts if "silent" in attempt.reason
    }


def _judged(records):
    return {
        attempt.run
        for result in records.results.values()
        for attempt in result.attempts
        if attempt.verdict != "unjudged"
    }


def _contradictions(records):
    return sum(host.contradicted for host in records.hosts.values())

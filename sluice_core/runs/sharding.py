"""Giving a new trial its shards, and joining those that no host takes."""

from collections.abc import Collection

from msgspec.structs import replace

from sluice_core.base import shares
from sluice_core.checks import keys, timings, verdict
from sluice_core.checks.keys import Tip
from sluice_core.merge import candidates, examine
from sluice_core.model.context import StepContext
from sluice_core.model.records import Records, Trial
from sluice_core.model.suites import Sharding, Suite
from sluice_core.plan import shards
from sluice_core.queue import hosts
from sluice_core.runs import wanted_runs

MAX_LIKELY_FILES = 32


def with_shards(records: Records, context: StepContext, tip: Tip, trial: Trial, queue: Collection[str]) -> Trial:
    found = candidates.requirements(records, context.ask, tip, trial.members)
    if not found or not (split := {need.key: check for need, check in found[1].items() if check.split}):
        return trial
    planned = {key: sharding for other in records.trials.values() for key, sharding in other.shards.items()}
    changed = {path for id in trial.members for path in examine.touched(context.ask, records.submissions[id])}
    cards = hosts.present(records, context.cards)
    for key, check in ((key, check) for key, check in split.items() if key not in planned):
        files, suite = keys.suite(context.ask, check, found[0].commit), records.suites.get(check.name, Suite())
        likely = shares.pick(shares.find((*changed, *suite.failed_lately), files), files)
        first = sorted(filter(str.isprintable, likely), key=lambda file: file not in changed)[:MAX_LIKELY_FILES]
        seconds = timings.expected_s(suite, files)
        slots = max(sum(card.slots for card in cards if not hosts.lacks(card, check, records.branch)), 1)
        count = shards.count(seconds, suite.setup_s, slots, is_busy=len(queue) > 1)
        planned[key] = Sharding(shards.cut(seconds, count, shares.find(first, files)), tuple(first))
    return replace(trial, shards={key: planned[key] for key in split})


def join_leftovers(records: Records, context: StepContext, slots: int) -> Records:
    """A host that is idle on this branch may be dead, or busy with another. Then `setup` is paid fewer times."""
    if len(records.runs) >= slots:
        return records
    for id, trial in records.trials.items():
        for key in trial.shards if verdict.trial_state(records, trial) == "open" else ():
            wanted = wanted_runs.shares_left(records, trial, key)
            left = [share for share in wanted if not wanted_runs.going(records, key, share)]
            going = [share for share in wanted if share not in left]
            takers = len(going) + 1
            if len(left) > takers and context.waited(("shards", key), context.me.lease_s):
                joined = (shares.write(shares.union(left[at::takers]), shares.total(left[0])) for at in range(takers))
                sharding = replace(trial.shards[key], shares=(*going, *joined))
                trials = {**records.trials, id: replace(trial, shards={**trial.shards, key: sharding})}
                return replace(records, trials=trials)
    return records

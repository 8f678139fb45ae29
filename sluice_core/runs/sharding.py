"""Cutting runs into shards: those of a new trial, and those of a commit, which is tested as a candidate would be."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from sluice_core.base import shares
from sluice_core.checks import keys, timings, verdict
from sluice_core.checks.keys import Tip
from sluice_core.merge import candidates, examine
from sluice_core.model.cards import Card
from sluice_core.model.context import StepContext
from sluice_core.model.records import Records
from sluice_core.model.runs import Trial
from sluice_core.model.suites import Sharding, Suite
from sluice_core.plan import shards
from sluice_core.policy.model import Check
from sluice_core.queue import hosts
from sluice_core.runs import definitions, wanted_runs
from sluice_core.runs.definitions import Given
from sluice_core.runs.wanted_runs import WantedRun


class Capacity(Struct, frozen=True):
    """What the number of a check's shards goes by."""

    suite: Suite = Suite()
    slots: int = 1

    def shards(self, check: Check, files: Sequence[str], *, is_busy: bool) -> int:
        seconds = timings.expected_s(self.suite, files)
        least = _fewest(self.suite, check, seconds)
        return shards.count(seconds, self.suite.setup_s, self.slots, is_busy=is_busy, least=least)

    def whole_s(self, check: Check, files: Sequence[str]) -> float:
        """The time that its shards would have together."""
        return check.timeout_s * self.shards(check, files, is_busy=False)


def capacity(records: Records, cards: Mapping[str, Card], check: Check) -> Capacity:
    able = (card for card in hosts.present(records, cards) if not hosts.lacks(card, check, records.branch))
    return Capacity(records.checks.suites.get(check.name, Suite()), max(sum(card.slots for card in able), 1))


def with_shards(records: Records, context: StepContext, tip: Tip, trial: Trial, queue: Collection[str]) -> Trial:
    found = candidates.requirements(records, context.ask, tip, trial.members)
    if not found or not (split := {need.key: check for need, check in found[1].items() if check.split}):
        return trial
    planned = {key: sharding for other in records.trials.values() for key, sharding in other.shards.items()}
    changed = {path for id in trial.members for path in examine.touched(context.ask, records.submissions[id])}
    for key, check in ((key, check) for key, check in split.items() if key not in planned):
        files = keys.suite(context.ask, check, found[0].commit)
        planned[key] = Sharding(_cut(records, context, check, files, changed, is_busy=len(queue) > 1))
    return replace(trial, shards={key: planned[key] for key in split})


def to_pass(records: Records, context: StepContext, run: WantedRun, since: int) -> list[WantedRun]:
    """The runs that are left for `run` to have passed since that version.

    A whole check that passes in shards is cut into them. Once one has not passed, a run of all the files decides.
    """
    given = definitions.resolve(records, context, run)
    if run.share or not given or not given.check.is_sharded or wanted_runs.going(records, run):
        return [run]
    ended = verdict.claimed_since(verdict.attempts(records, run.key), since)
    last_whole = max((place for place, one in enumerate(ended) if not one.share), default=0)
    if any(one.verdict != "passed" for one in ended[last_whole:]):
        return [run]
    files = keys.suite(context.ask, given.check, given.commit)
    going = [one.share for one in wanted_runs.rivals(records, run) if one.key == run.key and one.claimed_in >= since]
    taken = shares.union([*going, *(one.share for one in verdict.standing_passes(records, run.key, since))])
    planned = _cut(records, context, given.check, files, (), is_busy=False)
    left = (shares.bits(share) & shares.every(len(files)) & ~taken for share in planned)
    wanted = [*going, *(shares.write(chosen, len(files)) for chosen in left if chosen)]
    return [replace(run, share=share) for share in wanted] or [run]


def time_s(records: Records, context: StepContext, given: Given, share: str) -> float:
    """How long a run may take. One that stands for all of a check's shards has the time that they would have had."""
    check = given.brought or definitions.of_tip(records, context, given.check.name)
    if share or not check or not check.is_sharded:
        return given.check.timeout_s
    files = keys.suite(context.ask, check, given.commit)
    return capacity(records, context.cards, check).whole_s(replace(check, timeout_s=given.check.timeout_s), files)


def join_leftovers(records: Records, context: StepContext, slots: int) -> Records:
    """Join the shards that nobody has claimed for a lease, so that `setup` is paid fewer times.

    They were cut for hosts that looked idle, and those may be dead or busy with another branch.
    """
    if len(records.firm_runs) >= slots:
        return records
    for id, trial in records.trials.items():
        for key in trial.shards if verdict.trial_state(records, trial) == "open" else ():
            wanted = wanted_runs.shares_left(records, trial, key)
            claimed = [run.share for run in records.firm_runs if run.key == key]
            left = [share for share in wanted if not any(shares.covers(other, share) for other in claimed)]
            going = [share for share in wanted if share not in left]
            if len(left) <= len(going) + 1 or not context.waited(("shards", key), context.me.lease_s):
                continue
            takers = max(len(going) + 1, _fewest_for(records, context, trial, key, shares.union(left)))
            if len(left) > takers:
                joined = (shares.write(shares.union(left[at::takers]), shares.total(left[0])) for at in range(takers))
                sharding = Sharding((*going, *joined))
                trials = {**records.trials, id: replace(trial, shards={**trial.shards, key: sharding})}
                return replace(records, trials=trials)
    return records


def _cut(
    records: Records,
    context: StepContext,
    check: Check,
    files: Sequence[str],
    changed: Collection[str],
    *,
    is_busy: bool,
) -> tuple[str, ...]:
    """Shards with a file that is changed, or that failed lately, come first."""
    if not check.is_sharded:
        return (shares.WHOLE,)
    suite = records.checks.suites.get(check.name, Suite())
    likely = shares.find((*changed, *suite.failed_lately), files)
    count = capacity(records, context.cards, check).shards(check, files, is_busy=is_busy)
    return shards.cut(timings.expected_s(suite, files), count, likely)


def _fewest_for(records: Records, context: StepContext, trial: Trial, key: str, chosen: int) -> int:
    needs = (need for need in trial.requirements if need.key == key)
    runs = (wanted_runs.of_trial(records, trial, need) for need in needs)
    if not (given := next((definitions.resolve(records, context, run) for run in runs), None)):
        return 1
    suite, files = (
        records.checks.suites.get(given.check.name, Suite()),
        keys.suite(context.ask, given.check, given.commit),
    )
    seconds = dict(zip(files, timings.expected_s(suite, files), strict=True))
    return _fewest(suite, given.check, [seconds[file] for file in shares.pick(chosen, files)])


def _fewest(suite: Suite, check: Check, seconds: Sequence[float]) -> int:
    return shards.fewest(seconds, suite.setup_s, check.timeout_s) if suite.file_s else 1

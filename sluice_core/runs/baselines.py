"""Which lists of tests stand for a key, and which a candidate is held to.

A candidate is held to the lists of its base. If that is red, the last list that is known serves, less what the red
tip's own run shows to have gone since.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from msgspec import Struct
from msgspec.structs import replace

from sluice_core.base import shares
from sluice_core.base.limits import MAX_RUNS_WITHOUT_RESULT
from sluice_core.checks import keys, results, verdict
from sluice_core.checks.keys import Tip
from sluice_core.model import changes
from sluice_core.model.facts import Facts
from sluice_core.model.lists import ListedRun
from sluice_core.model.records import Records
from sluice_core.model.runs import Attempt, Result
from sluice_core.policy.model import Check


class Baseline(Struct, frozen=True):
    tip: Tip  # The commit whose lists they are.
    passes: Sequence[Attempt]
    failure: Attempt | None = None  # The latest run of a red base, if that left a list.
    is_red: bool = False  # Then no fresh pass can be had.


def of(records: Records, ask: Facts, base: Tip, check: Check) -> Baseline | None:
    """None if it takes a run of the base."""
    key = base.keys[check.name]
    if not (verdict.tip_is_red(records, key, check.retries) or _cannot_be_judged(records, key)):
        passes = latest_of_each_host(listed_passes(records, key, check))
        return Baseline(base, passes) if passes else None
    failure = next((one for one in reversed(verdict.latest_failures(records, key)) if one.listed), None)
    known = last_known(records, ask, base, check) or base
    passes = latest_of_each_host(listed_passes(records, known.keys[check.name], check))
    return Baseline(known, passes, failure, is_red=True)


def _cannot_be_judged(records: Records, key: str) -> bool:
    """A run whose command passed is no sign of that. Were it one, losing the lists would switch the guard off."""
    unjudged = [one for one in verdict.latest_unjudged(records, key) if not one.ran]
    return len(unjudged) >= MAX_RUNS_WITHOUT_RESULT


def last_known(records: Records, ask: Facts, tip: Tip, check: Check) -> Tip | None:
    """The newest commit of the branch whose tests are known, or were."""
    if not any(result.check == check.name for result in records.results.values()):
        return None
    for one in chain([tip], earlier_tips(ask, tip.branch, tip.commit)):
        key = one.keys.get(check.name, "")
        if listed_passes(records, key, check) or has_lost_its_list(records, key):
            return one
    return None


def earlier_tips(ask: Facts, branch: str, commit: str) -> Iterator[Tip]:
    """Newest first."""
    earlier = islice(changes.back_from(ask, commit, branch), changes.MAX_CHANGES_SEARCHED)
    tips = (keys.read_tip(ask, branch, change.before) for change, _ in earlier)
    return (one for one in tips if isinstance(one, Tip))


def has_lost_its_list(records: Records, key: str) -> bool:
    """Whether it has passed with a list that is gone, and a run may yet make another."""
    if verdict.latest_failures(records, key) or len(verdict.latest_unjudged(records, key)) >= MAX_RUNS_WITHOUT_RESULT:
        return False
    found = verdict.attempts(records, key)
    return any(one.ran == "tests" and one.verdict != "failed" and not one.listed for one in found)


def keys_to_keep(records: Records, ask: Facts, tip: Tip) -> list[str]:
    """While the tip's tests are not known, the last list must outlast the runs of all who try to mend the tip."""
    known = ((check, last_known(records, ask, tip, check)) for check in tip.required if check.guard_tests)
    return [one.keys[check.name] for check, one in known if one and one.commit != tip.commit]


def listed_passes(records: Records, key: str, check: Check) -> list[Attempt]:
    """None of them unless they add up to the whole check. Without shards, only a whole run counts."""
    passes = [one for one in verdict.attempts(records, key, "passed") if check.is_sharded or not one.share]
    listed = [one for one in passes if one.listed]
    return listed if verdict.first_pass(listed) else []


def latest_of_each_host(passes: Sequence[Attempt]) -> list[Attempt]:
    def is_outdated(old: Attempt, later: Sequence[Attempt]) -> bool:
        return any(new.host == old.host and shares.covers(new.share, old.share) for new in later)

    return [one for place, one in enumerate(passes, 1) if not is_outdated(one, passes[place:])]


def as_lists(attempts: Iterable[Attempt | None]) -> tuple[ListedRun, ...]:
    return tuple(ListedRun(one.run, one.host, one.share, one.listed) for one in attempts if one and one.listed)


def without_lists(records: Records, runs: frozenset[str]) -> Records:
    def forget(result: Result) -> Result:
        kept = (replace(one, listed=None) if one.run in runs else one for one in result.attempts)
        return Result(result.check, tuple(kept))

    return replace(records, results={key: forget(result) for key, result in records.results.items()})


def without_unlisted_passes(records: Records, key: str) -> Records:
    """Under the guard, a pass whose list is lost shows nothing. However many there are, they count as one run."""
    if not (unlisted := [one for one in verdict.attempts(records, key, "passed") if not one.listed]):
        return records
    result, last = records.results[key], unlisted[-1]
    kept = Result(result.check, tuple(one for one in result.attempts if one not in unlisted))
    why = f"its list of tests could not be read from the logs of {last.host}"
    void = replace(last, verdict="unjudged", reason=why, signature="", ran=last.ran or "tests")
    return results.record(replace(records, results={**records.results, key: kept}), result.check, key, void)

"""What the results say of a key and of a trial. A pass wins over any number of failures.

A split check is run in shares. Its key has passed once every file was in a run that passed, and a failure is lifted
only by one passing run of all the files that it had: they may fail only together. Shards in which no test ran at all
decide nothing, so the check is then run whole.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec.structs import replace

from sluice_core.base import shares
from sluice_core.base.limits import MAX_RUNS_WITHOUT_RESULT
from sluice_core.checks import flakes
from sluice_core.model.records import Records
from sluice_core.model.runs import Attempt, Trial, Verdict

# Green: all passed. Red: a check failed, or may have lost tests. Stuck: its runs keep ending with no result.
# Open: not decided yet.
TrialState = Literal["green", "red", "stuck", "open"]


def attempts(records: Records, key: str, verdict: Verdict | None = None) -> Sequence[Attempt]:
    result = records.results.get(key)
    if result is None:
        return ()
    return [attempt for attempt in result.attempts if attempt.verdict == verdict] if verdict else result.attempts


def only_on(records: Records, key: str, tree: str, *ended_as: Verdict) -> Records:
    """The records without the key's runs that ended so on another tree.

    With `paths` many trees share a key, and the check may read what they differ in.
    """
    if not (result := records.results.get(key)):
        return records
    kept = tuple(one for one in result.attempts if one.verdict not in ended_as or one.tree in ("", tree))
    return replace(records, results={**records.results, key: replace(result, attempts=kept)})


def covering(records: Records, key: str, share: str = shares.WHOLE, verdict: Verdict | None = None) -> list[Attempt]:
    """The runs that had at least these files."""
    return [attempt for attempt in attempts(records, key, verdict) if shares.covers(attempt.share, share)]


def passed_shares(records: Records, key: str) -> list[str]:
    return [attempt.share for attempt in attempts(records, key, "passed")]


def unlifted(records: Records, key: str) -> list[Attempt]:
    """The failures that no pass wins over."""
    failures = attempts(records, key, "failed")
    return [failure for failure in failures if not covering(records, key, failure.share, "passed")]


def stuck_shares(records: Records, key: str) -> list[str]:
    """Those whose runs keep ending with no result."""
    counts = Counter(attempt.share for attempt in attempts(records, key, "unjudged"))
    stuck = [share for share, count in counts.items() if count >= MAX_RUNS_WITHOUT_RESULT]
    passed = shares.union(passed_shares(records, key))
    return [share for share in stuck if shares.bits(share) & ~passed]


def key_state(records: Records, key: str) -> TrialState:
    if key not in records.results:
        return "open"
    if unlifted(records, key):
        return "red"
    passes = attempts(records, key, "passed")
    if _are_complete(passes) and not all(one.share and one.ran == "no test" for one in passes):
        return "green"
    return "stuck" if stuck_shares(records, key) else "open"


def trial_state(records: Records, trial: Trial) -> TrialState:
    state = state_of_keys(records, trial)
    if not trial.guard or state in ("red", "stuck"):
        return state
    return "red" if "doubted" in trial.guard.values() else "open"


def state_of_keys(records: Records, trial: Trial) -> TrialState:
    if len(trial.requirements) == 1:
        return key_state(records, trial.requirements[0].key)
    states = {key_state(records, need.key) for need in trial.requirements}
    worst_first: tuple[TrialState, ...] = ("red", "stuck", "open")
    return next((state for state in worst_first if state in states), "green")


def claimed_since(found: Iterable[Attempt], version: int) -> list[Attempt]:
    return [attempt for attempt in found if attempt.claimed_in >= version]


def latest_failures(records: Records, key: str, share: str = shares.WHOLE) -> list[Attempt]:
    """The failures since the key last passed. A tip is judged by these, so an old pass does not hide an outage."""
    found: list[Attempt] = []
    for attempt in _as_claimed(covering(records, key, share)):
        found = [*found, attempt] if attempt.verdict == "failed" else []
    return [] if found and first_pass(standing_passes(records, key)) else found


def standing_passes(records: Records, key: str, since: int = 0) -> list[Attempt]:
    """The passes claimed since that version, less those with a file that a later run had and failed."""
    found: list[Attempt] = []
    for attempt in _as_claimed(claimed_since(attempts(records, key), since)):
        if attempt.verdict == "passed":
            found.append(attempt)
        else:
            found = [one for one in found if not shares.bits(one.share) & shares.bits(attempt.share)]
    return found


def first_pass(passes: Sequence[Attempt]) -> Sequence[Attempt]:
    """As few of the earliest of these as make up a pass of the whole check. None of them, if they make up none."""
    if not _are_complete(passes):
        return ()
    return next(passes[:count] for count in range(1, len(passes) + 1) if _are_complete(passes[:count]))


def has_passed(records: Records, key: str, since: int = 0) -> bool:
    """Whether the whole check has passed since that version, and has not failed again."""
    return _are_complete(standing_passes(records, key, since))


def has_no_tests(records: Records, key: str) -> bool:
    """Whether the key's latest pass is known to have shown no test. While it has no pass, that is not known."""
    latest = first_pass(standing_passes(records, key)[::-1])
    return bool(latest) and all(one.ran in ("no test", "no report") for one in latest)


def _are_complete(passes: Iterable[Attempt]) -> bool:
    return shares.are_complete([one.share for one in passes])


def _as_claimed(ended: Iterable[Attempt]) -> list[Attempt]:
    """Those that gave a result, in the order in which they were claimed and not that in which they ended."""
    return sorted((one for one in ended if one.verdict != "unjudged"), key=lambda one: one.claimed_in)


def latest_unjudged(records: Records, key: str, share: str = shares.WHOLE) -> list[Attempt]:
    """The runs since the key last had a result."""
    found: list[Attempt] = []
    for attempt in covering(records, key, share):
        found = [*found, attempt] if attempt.verdict == "unjudged" else []
    return found


def tip_is_red(records: Records, key: str, retries: int) -> bool:
    failures = latest_failures(records, key)
    return len(failures) > retries and len(failures) > flakes.retries_for(records, key, failures, retries)


def tip_is_stuck(records: Records, key: str) -> bool:
    return len(latest_unjudged(records, key)) >= MAX_RUNS_WITHOUT_RESULT


def contains(records: Records, outer: Trial, inner: Trial) -> bool:
    """Whether all that was tested in `inner` was also in `outer`, as a member or as part of its base."""
    return holds_landed(records, outer, inner) and all(
        id in outer.members for id in inner.members if records.submissions[id].waiting
    )


def holds_landed(records: Records, outer: Trial, inner: Trial) -> bool:
    """Whether every member of `inner` that has since landed was in `outer` too, as a member or in its base."""
    others = (records.submissions[id].arrived for id in inner.members if id not in outer.members)
    return outer.height >= inner.height and all(landed.height <= outer.height for landed in others if landed)

"""Recording how runs ended. A run is recorded once, however often it is reported."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from sluice_core.base import shares
from sluice_core.base.limits import MAX_SHARDS
from sluice_core.checks import flakes, submodules, timings, verdict
from sluice_core.model.cards import Card, Finished
from sluice_core.model.checks import CheckStats
from sluice_core.model.context import StepContext
from sluice_core.model.records import Records
from sluice_core.model.runs import Attempt, Result, Run
from sluice_core.model.suites import Suite
from sluice_core.queue import history, hosts, lookup

# Room for the most failures that blame can take, and for the runs with no result that may follow them.
MAX_ATTEMPTS_PER_KEY = 20

# How much one run moves a check's typical duration.
_SMOOTHING = 0.2


def record_finished(records: Records, context: StepContext) -> Records:
    """This peer's results, and those that others have published."""
    return _record_all(records, context.cards, _ended(records, context))


def record_published(records: Records, cards: Mapping[str, Card]) -> Records:
    return _record_all(records, cards, published(records, cards.values()))


def published(records: Records, cards: Iterable[Card]) -> list[Finished]:
    """The results on these cards that answer a claim. Recording one ends its claim, so it is taken only once."""
    return [
        finished
        for card in cards
        if (said := card.published.get(records.branch))
        for finished in said.ended
        if finished.attempt.host == card.host and answers_a_claim(records, finished)
    ]


def answers_a_claim(records: Records, finished: Finished) -> bool:
    run, attempt = records.runs.get(finished.attempt.run), finished.attempt
    claim = run and (run.host, run.check, run.key, run.share, run.claimed_in)
    return claim == (attempt.host, finished.check, finished.key, attempt.share, attempt.claimed_in)


def is_late_news(records: Records, finished: Finished) -> bool:
    """Whether a run whose claim has expired or was dropped still tells us something that is needed about its key."""
    attempt = finished.attempt
    if attempt.verdict == "unjudged" or _is_recorded(records, finished):
        return False
    return is_wanted(records, finished.key) or _stands_unjudged(records, finished.key, attempt.run)


def count_cut_short(read: Records, records: Records, context: StepContext) -> Records:
    """Runs that were cancelled, or gave no result, cost time too. It goes by two hosts' clocks, so it is only shown."""
    judged = {one.attempt.run for one in _ended(read, context) if one.attempt.verdict != "unjudged"}
    ended = [run for id, run in read.runs.items() if id not in records.runs and id not in judged and run.started_at]
    seconds = sum(min(max(context.now - run.started_at, 0.0), run.timeout_s) for run in ended)
    lapsed = {attempt.run for run in ended for attempt in verdict.attempts(records, run.key, "unjudged")}
    events = (history.of_run(read, run, "unjudged" if run.id in lapsed else "cancelled", context.now) for run in ended)
    records = history.add(records, events)
    return records.with_counters(cut_short_s=round(records.counters.cut_short_s + seconds, 3)) if seconds else records


def is_wanted(records: Records, key: str) -> bool:
    """Whether a result for this key is still of use: to an undecided trial, or as the tip's run in a case for blame."""
    alone = (need for trial in records.trials.values() if len(trial.members) == 1 for need in trial.requirements)
    if any(need.tip_key == key and verdict.key_state(records, need.key) == "red" for need in alone):
        return True
    users = lookup.trials_needing(records, key)
    return verdict.key_state(records, key) == "open" and any(verdict.trial_state(records, t) == "open" for t in users)


def _stands_unjudged(records: Records, key: str, run: str) -> bool:
    """Whether this run's lease expired and was recorded as no result, for a key that has never passed."""
    lapsed = any(attempt.run == run for attempt in verdict.attempts(records, key, "unjudged"))
    return lapsed and verdict.key_state(records, key) != "green"


def record(records: Records, check: str, key: str, attempt: Attempt) -> Records:
    """End a run's claim and add the run to its key's result."""
    records = records.without_run(attempt.run)
    if _is_outdated(records, check, attempt):
        return records
    # If this run's lease expired, it was recorded as no result. Its real result replaces that.
    kept = [other for other in verdict.attempts(records, key) if other.run != attempt.run]
    if attempt.verdict != "unjudged":
        kept = [_superseded(other, attempt) for other in kept]
    kept.append(replace(attempt, recorded_in=records.seq + 1))
    if len(kept) > MAX_ATTEMPTS_PER_KEY + (3 * MAX_SHARDS if any(other.share for other in kept) else 0):
        kept.remove(_least_needed(kept))
    results = {other: result for other, result in records.results.items() if other != key}
    return replace(records, results={**results, key: Result(check, tuple(kept))})


def _least_needed(kept: Sequence[Attempt]) -> Attempt:
    """A run with no result that a later one made up for; or else the oldest, unless that is the first whole pass."""
    last_judged = max((place for place, one in enumerate(kept) if one.verdict != "unjudged"), default=0)
    oldest = kept[1] if kept[0].verdict == "passed" and not kept[0].share else kept[0]
    return next((one for one in kept[:last_judged] if one.verdict == "unjudged"), oldest)


def _superseded(old: Attempt, new: Attempt) -> Attempt:
    """Only the latest output is ever shown. The names of the tests stay, in case they turn out to be flaky."""
    if new.verdict == "failed":
        is_told_again = {test.name for test in new.tests}
        tests = tuple(replace(test, message="") if test.name in is_told_again else test for test in old.tests)
        return replace(old, log_tail="", tests=tests)
    return replace(old, log_tail="", tests=()) if shares.covers(new.share, old.share) else old


def forget_failures(records: Records, check: str) -> Records:
    """The tip passes again, so this check's failures in the meantime were an outage and count against nobody."""
    results = {}
    for key, result in records.results.items():
        kept = tuple(attempt for attempt in result.attempts if result.check != check or attempt.verdict == "passed")
        if kept:
            results[key] = Result(result.check, kept)
    counters = replace(records.checks.stats.get(check, CheckStats()), mended_in=records.seq + 1)
    return replace(records, results=results).with_checks(stats={**records.checks.stats, check: counters})


def _ended(records: Records, context: StepContext) -> list[Finished]:
    return [*context.me.finished, *published(records, context.cards.values())]


def _record_all(records: Records, cards: Mapping[str, Card], ended: Sequence[Finished]) -> Records:
    records = submodules.note_new_urls(records, ended)
    for finished in (finished for finished in ended if not finished.new_url):
        attempt = finished.attempt
        if attempt.run in records.runs or attempt.verdict == "passed" or is_late_news(records, finished):
            records = _record(records, cards, finished)
    return records


def _is_recorded(records: Records, finished: Finished) -> bool:
    attempt, earlier = finished.attempt, verdict.attempts(records, finished.key)
    return any(other.run == attempt.run and other.verdict == attempt.verdict for other in earlier)


def _record(records: Records, cards: Mapping[str, Card], finished: Finished) -> Records:
    attempt, earlier = finished.attempt, verdict.attempts(records, finished.key)
    if _is_recorded(records, finished):
        return records
    if attempt.claimed_in > records.seq:
        # The records in which it was claimed were lost. Do not let it look newer than the runs in these.
        attempt = replace(attempt, claimed_in=0)
    has_passed, claim = attempt.verdict == "passed", records.runs.get(attempt.run)
    contradicted = _alike(verdict.latest_failures(records, finished.key, attempt.share), attempt)
    if has_passed and not attempt.on_ci:
        records = _contradict(records, cards, attempt.host, contradicted)
    lifted = _alike(verdict.unlifted(records, finished.key), attempt) if has_passed else []
    flaky = _shown_to_be_flaky(earlier, attempt) if has_passed else []
    flaked = bool(lifted) or (has_passed and _was_blamed_on(records, finished))
    is_outdated = _is_outdated(records, finished.check, attempt)
    records = record(records, finished.check, finished.key, attempt)
    if attempt.verdict == "unjudged":
        return records
    if (flaked or flaky) and _was_an_outage(records, finished, earlier):
        flaked, flaky = False, []
    if claim:
        ended_at = claim.started_at + finished.duration_s
        records = history.add(records, [history.of_run(records, claim, attempt.verdict, ended_at, flaked=flaked)])
    if is_outdated:
        return records
    records = _note_tests(records, finished, flaky, claim)
    counters = records.checks.stats.get(finished.check, CheckStats())
    seconds = finished.duration_s
    counters = replace(
        counters,
        runs=counters.runs + 1,
        failures=counters.failures + (attempt.verdict == "failed"),
        flakes=counters.flakes + flaked,
        total_s=round(counters.total_s + seconds, 3),
        typical_s=round(counters.typical_s + (seconds - counters.typical_s) * (_SMOOTHING if counters.runs else 1), 3),
    )
    return records.with_checks(stats={**records.checks.stats, finished.check: counters})


def _note_tests(records: Records, finished: Finished, lifted: Sequence[Attempt], claim: Run | None) -> Records:
    suite = timings.with_run(before := records.checks.suites.get(finished.check, Suite()), finished)
    if finished.attempt.verdict == "passed":
        suite = flakes.with_pass(suite, finished, lifted, claim, records.tip or "")
    return records if suite == before else records.with_checks(suites={**records.checks.suites, finished.check: suite})


def _alike(others: Iterable[Attempt], attempt: Attempt) -> list[Attempt]:
    """The failures of the same files. One for want of tests says nothing of a host or a test."""
    return [other for other in others if other.share == attempt.share and other.ran != "no test"]


def _shown_to_be_flaky(earlier: Sequence[Attempt], passed: Attempt) -> list[Attempt]:
    """The failures of the very same files since those last passed. With other files, a test may depend on order."""
    alike = _alike(earlier, passed)
    passed_in = max((one.recorded_in for one in alike if one.verdict == "passed"), default=-1)
    return [one for one in alike if one.verdict == "failed" and one.recorded_in > passed_in]


def _was_blamed_on(records: Records, finished: Finished) -> bool:
    """Whether the key has failed and never passed. After a retry, only the blamed submission remembers that."""
    blamed = (failure.key for submission in records.submissions.values() for failure in submission.failures)
    return not finished.attempt.share and not verdict.passed_shares(records, finished.key) and finished.key in blamed


def _was_an_outage(records: Records, finished: Finished, earlier: Sequence[Attempt]) -> bool:
    """Whether the tip failed at the same time, unless just one test did. If so, the check is not flaky."""
    if records.hold and records.hold.check == finished.check:
        return True
    needs = (need for trial in records.trials.values() for need in trial.requirements if need.key == finished.key)
    of_tips = (run for need in needs if need.tip_key for run in verdict.attempts(records, need.tip_key, "failed"))
    meanwhile = verdict.claimed_since(of_tips, earlier[0].claimed_in) if earlier else []
    ours = _shown_to_be_flaky(earlier, finished.attempt)
    return bool(meanwhile) and not (ours and _are_of_one_test([*ours, *meanwhile]))


def _are_of_one_test(failures: Sequence[Attempt]) -> bool:
    """Whether each of them names the same test and no other, and some had other files, which did not fail."""
    named = {(test.name, test.file) for one in failures for test in one.tests}
    return len(named) == 1 and all(one.tests for one in failures) and any(one.failed for one in failures)


def _contradict(records: Records, cards: Mapping[str, Card], passed_on: str, failures: list[Attempt]) -> Records:
    """A host has passed a key. Count that against each other host that failed it, and reset its own count."""
    for host in dict.fromkeys([*(failure.host for failure in failures), passed_on]):
        if card := cards.get(host):
            count = 0 if host == passed_on else hosts.host_state(records, card).contradicted + 1
            records = hosts.with_host_state(records, card, contradicted=count)
    return records


def _is_outdated(records: Records, check: str, attempt: Attempt) -> bool:
    """A failure that was claimed before the tip recovered may be the outage's doing, and does not count."""
    return attempt.verdict != "passed" and attempt.claimed_in < records.checks.stats.get(check, CheckStats()).mended_in

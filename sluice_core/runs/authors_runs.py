"""The runs that show what a repaired submission's author did to the tests: of its head as sent, and of its own base."""

from collections.abc import Iterator
from typing import NamedTuple

from sluice_core.base.limits import MAX_RUNS_WITHOUT_RESULT
from sluice_core.checks import keys, results, verdict
from sluice_core.checks.keys import Tip
from sluice_core.model.facts import Diverge, Facts, TreeOf
from sluice_core.model.records import Records
from sluice_core.model.runs import Attempt
from sluice_core.model.submissions import Submission
from sluice_core.policy.model import Check
from sluice_core.queue import lookup
from sluice_core.runs import baselines, wanted_runs
from sluice_core.runs.wanted_runs import WantedRun


class AuthorsRuns(NamedTuple):
    of_base: WantedRun
    of_head: WantedRun


def of(records: Records, ask: Facts, submission: Submission, tip: str, check: Check) -> AuthorsRuns | None:
    if not (base := ask(Diverge(submission.head, tip)).fork):
        return None
    key = keys.key(ask, check, ask(TreeOf(submission.head)), base, [submission.head])
    avoid = wanted_runs.failed_on(records, key)
    return AuthorsRuns(
        wanted_runs.of_tip(records, check.name, keys.key(ask, check, ask(TreeOf(base)), base), base),
        WantedRun(check=check.name, key=key, base=base, members=(submission.id,), avoid=avoid),
    )


def listed(records: Records, run: WantedRun, check: Check) -> list[Attempt]:
    """Its passes; or its last failure, once that has been retried."""
    if passes := baselines.listed_passes(records, run.key, check):
        return baselines.latest_of_each_host(passes)
    failures = verdict.latest_failures(records, run.key)
    return [one for one in failures[-1:] if one.listed] if len(failures) > check.retries else []


def is_given_up(records: Records, run: WantedRun, submission: Submission) -> bool:
    """The failures that it was blamed on have no lists, so failures count for less."""
    tried = verdict.claimed_since(verdict.covering(records, run.key), submission.admitted_in)
    others = [one for one in tried if one.verdict != "failed"]
    return len(others) >= MAX_RUNS_WITHOUT_RESULT or len(tried) >= results.MAX_ATTEMPTS_PER_KEY - 1


def keys_to_keep(records: Records, ask: Facts, tip: Tip, out_of_reach: frozenset[str]) -> Iterator[str]:
    repaired = [one for one in lookup.waiting(records) if one.mending.changes and one.id not in out_of_reach]
    found = (of(records, ask, one, tip.commit, check) for one in repaired for check in tip.required if check.report)
    return (run.key for runs in found for run in runs or () if run.key in records.results)

"""Narrow probes: bisecting a red trial that has a split check, with only what failed.

Its other shards finish first, so that all its failures are known. The files that their reports name are then probed. If
they name none, or those pass by themselves, one failed shard is probed instead. If that leads nowhere either, the
planner bisects with whole trials. Probes blame nobody: they set suspects aside, and let the other members go on.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from sluice_core.base import shares
from sluice_core.base.limits import MAX_RUNS_WITHOUT_RESULT
from sluice_core.checks import keys, verdict
from sluice_core.merge import candidates
from sluice_core.model.context import StepContext
from sluice_core.model.records import Records
from sluice_core.model.runs import Requirement, Trial
from sluice_core.model.suites import Narrowing, Probe, Symptom
from sluice_core.plan import board
from sluice_core.plan.bars import Bars
from sluice_core.plan.symptoms import Prefixes
from sluice_core.policy.model import Check
from sluice_core.runs import definitions, suspects, trials, wanted_runs
from sluice_core.runs.wanted_runs import WantedRun

MAX_PROBED_FILES = 64
MAX_NARROWINGS = 4


def narrow(records: Records, context: StepContext, bars: Bars, slots: int) -> tuple[Records, list[WantedRun]]:
    """Take in the probes' results, and list the runs that are needed next."""
    wanted: list[WantedRun] = []
    if not any(board.is_narrowed(records, trial) for trial in records.trials.values()):
        return records, wanted
    planned = board.planned_trials(records, batch=True)
    reds = [red for red in planned if red.open_red]
    for red in (red for red in reds if red.narrowed and not any(other.members < red.members for other in reds)):
        if not (trial := records.trials.get(red.id)):
            continue
        if not trials.can_be_formed(records, trial) or not all(
            bars.may_be_tried_alone(records.submissions[id]) for id in trial.members
        ):
            records = trials.remove(records, [red.id])
            continue
        records, runs = _advance(records, context, red.id, slots)
        wanted += runs
    return records, wanted


def _advance(records: Records, context: StepContext, id: str, slots: int) -> tuple[Records, list[WantedRun]]:
    trial = records.trials[id]
    failed = [need for need in trial.requirements if verdict.key_state(records, need.key) == "red"]
    need = next((need for need in failed if trial.narrowing and trial.narrowing.key == need.key), failed[0])
    stuck = verdict.stuck_shares(records, need.key)
    if left := [share for share in wanted_runs.shares_left(records, trial, need.key) if share not in stuck]:
        return records, [wanted_runs.of_trial(records, trial, need, share) for share in left]
    if not (given := definitions.resolve(records, context, wanted_runs.of_trial(records, trial, need))):
        return trials.remove(records, [id]), []
    search = _Search(records, context, trial, given.check, keys.suite(context.ask, given.check, given.commit))
    narrowing, wanted = search.advance(need, slots)
    if narrowing.gave_up or wanted:
        return replace(records, trials={**records.trials, id: replace(trial, narrowing=narrowing)}), wanted
    located = [(symptom.upto, search.files_of(symptom.share)) for symptom in narrowing.symptoms]
    # A shard that fails with no names may hide further culprits behind its first.
    hidden = [len(search.prefixes.upto(symptom.upto)) for symptom in narrowing.symptoms if not symptom.named]
    screened = trial.members[: min(hidden, default=len(trial.members))] if given.check.split else ()
    return suspects.set_aside(records, need.check, located, screened), []


class _Search:
    def __init__(self, records: Records, context: StepContext, trial: Trial, check: Check, files: Sequence[str]):
        self._records, self._context, self._trial, self._check, self._files = records, context, trial, check, files
        self.prefixes = Prefixes(trial.members, len(files) or 1)

    def files_of(self, share: str) -> list[str]:
        return list(shares.arguments(share, self._files)) if share else []

    def advance(self, need: Requirement, slots: int) -> tuple[Narrowing, list[WantedRun]]:
        """With no run wanted, every symptom is located, or the search is given up."""
        known = self._trial.narrowing
        narrowing = known if known and known.key == need.key else self._begin(need, tries=1)
        while not narrowing.gave_up:
            narrowing, wanted = self._take_in(narrowing)
            if not narrowing.symptoms:
                narrowing = self._begin(need, narrowing.tries + 1)
                continue
            others = sum(run.key not in {one.key for one in wanted} for run in self._records.firm_runs)
            probe = self.prefixes.next_probe(narrowing.symptoms, narrowing.probes)
            if probe is None or len(wanted) >= max(slots - others, 1):
                return narrowing, wanted
            narrowing = replace(narrowing, probes=(*narrowing.probes, probe))
        return replace(narrowing, symptoms=(), probes=()), []

    def _begin(self, need: Requirement, tries: int) -> Narrowing:
        records, last = self._records, self._trial.members[-1]
        failures = verdict.unlifted(records, need.key)
        named = shares.union(failure.failed for failure in failures if failure.failed)
        files = shares.pick(named & ~shares.union(verdict.passed_shares(records, need.key)), self._files)
        # When very many fail, a sample of them finds the culprit as well.
        sample = shares.find(files[:: 1 + len(files) // (MAX_PROBED_FILES + 1)], self._files)
        share = shares.write(sample, len(self._files)) if sample else failures[0].share
        symptom = Symptom(share=share, upto=last, named=bool(sample))
        gave_up = tries > MAX_NARROWINGS
        return Narrowing(key=need.key, since=records.seq + 1, tries=tries, symptoms=(symptom,), gave_up=gave_up)

    def _take_in(self, narrowing: Narrowing) -> tuple[Narrowing, list[WantedRun]]:
        symptoms = tuple(symptom for symptom in narrowing.symptoms if self.prefixes.suspects(symptom))
        waiting: list[tuple[Probe, WantedRun]] = []
        for probe in (probe for probe in narrowing.probes if self.prefixes.upto(probe.upto)):
            answer = self._answer(probe, narrowing.since)
            if answer is None:
                return replace(narrowing, symptoms=symptoms, gave_up=True), []
            if isinstance(answer, int):
                symptoms = self.prefixes.after(symptoms, probe, answer)
            else:
                waiting.append((replace(probe, key=answer.key), answer))
        waiting = [pair for pair in waiting if any(self.prefixes.bears_on(pair[0], one) for one in symptoms)]
        probes = tuple(probe for probe, _ in waiting)
        return replace(narrowing, symptoms=symptoms, probes=probes), [run for _, run in waiting]

    def _answer(self, probe: Probe, since: int) -> int | WantedRun | None:
        """Which of the trial's files failed in it, or the run that is still to tell. None if that cannot be had."""
        records, ask = self._records, self._context.ask
        prefix = replace(self._trial, members=self.prefixes.upto(probe.upto))
        base = keys.read_tip(ask, records.branch, prefix.base)
        found = candidates.requirements(records, ask, base, prefix.members) if isinstance(base, keys.Tip) else None
        if found is None:
            return None
        need = next((need for need, check in found[1].items() if check == self._check), None)
        files = keys.suite(ask, self._check, found[0].commit)
        chosen = shares.find(self.files_of(probe.asks), files) if probe.asks else -1
        if need is None or not chosen or verdict.key_state(records, need.key) == "green":
            return 0
        share = shares.write(chosen, len(files))
        if verdict.covering(records, need.key, share, "passed"):
            return 0
        ended = [one for one in verdict.claimed_since(verdict.attempts(records, need.key), since) if one.share == share]
        if failure := next((one for one in ended if one.verdict == "failed"), None):
            return shares.find(shares.pick(shares.bits(failure.failed), files), self._files) if failure.failed else -1
        return wanted_runs.of_trial(records, prefix, need, share) if len(ended) < MAX_RUNS_WITHOUT_RESULT else None

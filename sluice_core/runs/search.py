"""Which of a row of changes made a check fail: `bisection` says where to look, and `proof` when one may be named."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from sluice_core.checks import flakes, verdict
from sluice_core.model.changes import MAX_CHANGES_SEARCHED
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Form, Formed, Part
from sluice_core.model.history import BranchChange, LandedChange
from sluice_core.model.records import Records
from sluice_core.model.runs import Attempt
from sluice_core.model.submissions import Submission
from sluice_core.model.suites import FailedTest
from sluice_core.plan import bisection
from sluice_core.plan.bisection import FailsFrom, Mark, NoCause, Try
from sluice_core.queue import lookup
from sluice_core.runs import definitions, proof, sharding, tests_in_changes, wanted_runs
from sluice_core.runs.wanted_runs import WantedRun

MAX_WALKED = 8
_WITHOUT = -1  # The place of the end with a change taken back.


class Needs(Struct, frozen=True):
    """The search goes on."""

    runs: Sequence[WantedRun] = ()
    keys: Collection[str] = ()  # Those whose results it rests on.


class Cause(Struct, frozen=True):
    change: BranchChange
    keys: Collection[str]  # Those whose results show it.


Found = Needs | Cause | NoCause
Way = Callable[[int, int, Callable[[int], Mark]], Try | FailsFrom | NoCause]


class Search:
    def __init__(
        self,
        records: Records,
        context: StepContext,
        changes: Sequence[BranchChange],
        run_on: Callable[[str], WantedRun | None],
        *,
        retries: int,
        since: int = 0,
    ) -> None:
        """`run_on` gives the run for a commit, if there can be one. Only runs claimed `since` that version count."""
        self._records, self._context, self._changes, self._run_on = records, context, changes, run_on
        self._commits = [changes[0].before, *(change.commit for change in changes)]
        self._retries, self._since = max(retries, 1), since  # Nobody waits for it, so no run is spared.
        self._runs: dict[int, WantedRun | None] = {}

    def first_cause(self, tests: Sequence[FailedTest]) -> Found:
        """A change at which it began to fail. `tests` are those whose failure is to be explained, if any were named."""
        return self._find(bisection.first_break, tests)

    def present_cause(self, tests: Sequence[FailedTest]) -> Found:
        """The change since which it has always failed. Only trying every later place makes sure of that.

        So a long row is bisected first, and what that finds is named if the row's end passes with it taken back.
        """
        if len(self._changes) > MAX_WALKED:
            match self._find(bisection.latest_break, tests):
                case Cause() as cause if found := self._confirm(cause, tests):
                    return found
                case Cause() | "cannot be told":
                    pass
                case other:
                    return other
        return self._find(bisection.walk_back, tests)

    def has_broken(self) -> Needs | bool:
        """Whether the row as a whole makes it fail, going by a place at which the search so far has found a pass."""
        end = len(self._changes)
        passing = [place for place in sorted(self._runs) if place != _WITHOUT and self.mark(place) == "passes"]
        if not passing or end in passing:
            return False
        found = self._prove(end, passing[-1], ())
        return found if isinstance(found, Needs) else isinstance(found, Cause)

    def _confirm(self, cause: Cause, tests: Sequence[FailedTest]) -> Cause | Needs | None:
        """None if the end is not shown to pass without the change. Taking a test away would show nothing."""
        end, work = self._commits[-1], cause.change.work
        if work.commit == end:
            return cause
        run = self._run_without(work, end)
        given = run and definitions.resolve(self._records, self._context, run)
        if not run or not given or tests_in_changes.may_bring(self._context.ask, work, given.check, tests):
            return None
        self._runs[_WITHOUT] = run
        match self.mark(_WITHOUT):
            case "untried":
                return self._needs([run])
            case "passes":
                return Cause(cause.change, self._needs(()).keys)
        return None

    def _run_without(self, work: LandedChange, commit: str) -> WantedRun | None:
        formed = self._context.ask(Form(commit, (Part(None, (work,)),)))
        if not isinstance(formed, Formed) or not (run := self._run_on(formed.commit)):
            return None
        run = replace(run, base=commit, reverts=work)
        return run if definitions.resolve(self._records, self._context, run) else None

    def _find(self, way: Way, tests: Sequence[FailedTest], first: int = 0) -> Found:
        match way(first, len(self._changes), self.mark):
            case Try(place):
                run = self._run(place)
                assert run
                return self._needs(sharding.to_pass(self._records, self._context, run, self._since))
            case FailsFrom(place):
                # A change that a later one takes back is not why it fails at the end.
                undo = undo_of(self._records, self._changes[place - 1])
                later = [at for at, change in enumerate(self._changes, 1) if undo and change.id == undo.id]
                if not later:
                    return self._prove(place, place - 1, tests)
                found = self._find(way, tests, later[0])
                return self._behind(place, later[0], tests) if found == "fails before" else found
            case no_cause:
                return no_cause

    def _behind(self, place: int, undone_at: int, tests: Sequence[FailedTest]) -> Found:
        """It still fails once a change is undone. So those that came in between are searched, each without that one."""
        if not (row := self._changes[place : undone_at - 1]):
            return "fails before"
        run_on = partial(self._run_without, self._changes[place - 1].work)
        between = Search(self._records, self._context, row, run_on, retries=self._retries, since=self._since)
        match between.present_cause(tests):
            case Needs(runs, keys):
                return Needs(runs, [*self._needs(()).keys, *keys])
            case Cause(change, keys) if not undo_of(self._records, change):
                return Cause(change, [*self._needs(()).keys, *keys])
        return "cannot be told"

    def mark(self, place: int) -> Mark:
        """One failure is enough to steer by, since `proof` asks for more. At the start it would end the search."""
        run = self._run(place)
        if not run or verdict.tip_is_stuck(self._records, run.key):
            return "cannot be tried"
        if verdict.has_passed(self._records, run.key, self._since):
            return "passes"
        failures = self._failures(run)
        retries = 0 if place else flakes.retries_for(self._records, run.key, failures, self._retries)
        return "fails" if len(failures) > retries else "untried"

    def _prove(self, place: int, before: int, tests: Sequence[FailedTest]) -> Found:
        records, with_it, without = self._records, self._run(place), self._run(before)
        if not with_it or not without or self.mark(place) == "cannot be tried":
            return "cannot be told"
        failures = self._failures(with_it)
        since = failures[0].recorded_in if failures else 0
        # It failed with all the files in one run. Shards would part those that fail only together.
        passes = [one for one in verdict.standing_passes(records, without.key, since) if failures and not one.share]
        case = proof.Case(
            retry=with_it,
            last=with_it,
            without=without,
            failures=failures,
            since=since,
            passes=passes,
            first_pass=verdict.first_pass(passes),
            asked=self._retries,
            retries=flakes.retries_for(records, with_it.key, failures, self._retries),
        )
        found = proof.weigh(records, self._context, case)
        if not isinstance(found, Attempt):
            return self._needs(found)
        return (
            Cause(self._changes[place - 1], self._needs(()).keys) if are_alike(tests, found.tests) else "cannot be told"
        )

    def _run(self, place: int) -> WantedRun | None:
        if place not in self._runs:
            run = self._run_on(self._commits[place])
            self._runs[place] = run and replace(run, avoid=wanted_runs.failed_on(self._records, run.key))
        return self._runs[place]

    def _failures(self, run: WantedRun) -> list[Attempt]:
        return verdict.claimed_since(verdict.latest_failures(self._records, run.key), self._since)

    def _needs(self, runs: Sequence[WantedRun]) -> Needs:
        return Needs(runs, [run.key for run in self._runs.values() if run])


def are_alike(tests: Sequence[FailedTest], others: Sequence[FailedTest]) -> bool:
    """Whether two failures may be one and the same: they share a test, or one of them names none."""
    return not tests or not others or not {test.name for test in tests}.isdisjoint(test.name for test in others)


def undo_of(records: Records, change: BranchChange) -> Submission | None:
    """The latest undo of this change that has landed, even if that has been undone in turn."""
    undos = (one for one in islice(lookup.finished(records), 2 * MAX_CHANGES_SEARCHED) if one.work and one.undoes)
    return next((undo for undo in undos if any(work.commit == change.commit for work in undo.undoes)), None)

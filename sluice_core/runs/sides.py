"""The two sides of a search for lost tests: a trial's candidate, and its base."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial

from msgspec.structs import replace

from sluice_core.base import shares
from sluice_core.base.limits import MAX_RUNS_WITHOUT_RESULT
from sluice_core.checks import guard_rules, lists, renames, verdict
from sluice_core.checks.changed_files import Changes
from sluice_core.checks.keys import Tip
from sluice_core.merge import candidates
from sluice_core.model.context import StepContext
from sluice_core.model.facts import CompareLists, Formed
from sluice_core.model.lists import Difference, GoneTest, LostTest, Unread
from sluice_core.model.records import Records
from sluice_core.model.runs import Attempt, Requirement, Trial
from sluice_core.model.suites import Suite
from sluice_core.policy.model import Check
from sluice_core.queue import hosts
from sluice_core.runs import baselines, definitions, trials, wanted_runs
from sluice_core.runs.wanted_runs import WantedRun

MAX_UNSTEADY_NAMES = 500


class ListsUnread(Exception):
    def __init__(self, unread: Unread) -> None:
        self.runs = unread.runs


class Sides:
    """For one check of one trial."""

    def __init__(
        self, records: Records, context: StepContext, trial: Trial, need: Requirement, base: Tip, check: Check
    ) -> None:
        self.records, self.context, self.trial, self.need = records, context, trial, need
        self.base, self.check = base, check
        self.members = [records.submissions[id] for id in trial.members]
        self.with_it = wanted_runs.of_trial(records, trial, need)
        self.passes = baselines.listed_passes(records, need.key, check)
        self.unsteady = frozenset(records.checks.suites.get(check.name, Suite()).unsteady_names)

    @cached_property
    def without(self) -> WantedRun:
        return self.run_of(self.base)

    @cached_property
    def other_checks(self) -> list["Sides"]:
        """The other checks that the trial must pass, and to which a test may move without leaving the guard."""
        records, ask = self.records, self.context.ask
        may_have_some = len(self.trial.requirements) > 1 and trials.can_be_formed(records, self.trial)
        found = candidates.requirements(records, ask, self.base, self.trial.members) if may_have_some else None
        is_guarded = partial(guard_rules.is_guarded, members=self.members)
        return [
            Sides(records, self.context, self.trial, need, self.base, check)
            for need, check in (found[1].items() if found else ())
            if need != self.need and check.report and (not need.tip_key or self.base.listed_check(need))
            if is_guarded(check) or not is_guarded(self.check)
        ]

    @cached_property
    def trees(self) -> tuple[str, ...]:
        """The base's, and the one after each member."""
        formed = self.context.ask(candidates.form_query(self.records, self.trial.base, self.trial.members))
        assert isinstance(formed, Formed)
        return self.base.tree, *formed.trees

    @cached_property
    def changes(self) -> Changes:
        """None are known once a member has left."""
        return Changes(self.context.ask, self.trees if trials.can_be_formed(self.records, self.trial) else ())

    @cached_property
    def baseline(self) -> baselines.Baseline | None:
        if not self.need.tip_key:
            return baselines.Baseline(self.base, ())  # The candidate brings this check.
        return baselines.of(self.records, self.context.ask, self.base, self.check)

    @cached_property
    def base_passes(self) -> list[Attempt]:
        """All that were made on its very tree, however old."""
        passes = baselines.listed_passes(self.records, self.need.tip_key, self.check) if self.need.tip_key else ()
        return [one for one in passes if one.tree in ("", self.base.tree)]

    @property
    def listed_keys(self) -> list[str]:
        """Those whose lists are compared."""
        return [key for one in (self, *self.other_checks) for key in one.own_keys]

    @property
    def own_keys(self) -> list[str]:
        earlier = [self.baseline.tip.keys[self.check.name]] if self.baseline and self.need.tip_key else []
        return [key for key in (self.need.key, self.need.tip_key, *earlier) if key]

    def run_of(self, tip: Tip) -> WantedRun:
        return wanted_runs.of_tip(self.records, self.check.name, tip.keys[self.check.name], tip.commit)

    def difference(
        self, before: Sequence[Attempt], after: Sequence[Attempt] = (), red: Attempt | None = None
    ) -> Difference:
        """To the candidate's passes `after`, by default its latest. A test that any of its passes had has not gone."""
        after = after or verdict.first_pass(self.passes[::-1])
        also = [one for one in self.passes if one not in after]
        found = self._answer(replace(self._query(before, after, also, red), dormant=self._dormant_in(before)))
        return renames.follow(self.changes, found) if found.gone or found.unlisted else found

    def _dormant_in(self, passes: Sequence[Attempt]) -> frozenset[LostTest]:
        """The tests that these runs of the base may have skipped, although they have passed on it or before it."""
        tests = set(self.records.checks.suites.get(self.check.name, Suite()).dormant)
        if passes and (others := [one for one in self.base_passes if one not in passes]):
            with suppress(ListsUnread):
                gone = self.compare(others, passes, ()).gone
                tests.update(LostTest(test.name, test.file) for test in gone if test.how == "skipped")
        is_in_doubt = tests and self.other_checks  # One that has moved to another check is skipped there.
        return frozenset(test for test in tests if not (is_in_doubt and self.changes.has_moved(test)))

    def passing_in(self, files: Collection[str], passes: Sequence[Attempt]) -> set[LostTest]:
        found = self._answer(replace(self._query((), passes, ()), only=frozenset(files))).added if files else ()
        return {LostTest(test.name, test.file) for test in found}

    def with_moves(self, own: Difference) -> Difference:
        """With the tests that have gone to another check, as far as its lists are there."""

        def of_the_others() -> Iterator[Difference]:
            for other in self.other_checks:
                if other.baseline and other.passes:
                    found = other.difference(other.baseline.passes, red=other.baseline.failure)
                    yield found if other.need.tip_key else self.changes.brought(found, own.gone)

        return lists.with_moves_to(of_the_others(), own)

    def compare(self, before: Sequence[Attempt], after: Sequence[Attempt], also: Sequence[Attempt]) -> Difference:
        return self._answer(self._query(before, after, also))

    def _query(
        self, before: Sequence[Attempt], after: Sequence[Attempt], also: Sequence[Attempt], red: Attempt | None = None
    ) -> CompareLists:
        before_lists, after_lists, also_lists, red_lists = map(baselines.as_lists, (before, after, also, [red]))
        return CompareLists(before_lists, after_lists, also_lists, red_lists, self.unsteady)

    def _answer(self, query: CompareLists) -> Difference:
        found = self.context.ask(query)
        if isinstance(found, Unread):
            raise ListsUnread(found)
        return found

    def has_room_for(self, stems: Collection[str]) -> bool:
        return len(self.unsteady) + len(stems) <= MAX_UNSTEADY_NAMES

    def are_exact(self, before: Iterable[Attempt]) -> bool:
        """With `paths`, a list may come from another tree that has the same key."""
        sides = ((before, self.trees[0]), (self.passes, self.trees[-1]))
        return all(one.tree in ("", tree) for attempts, tree in sides for one in attempts)

    def for_files(self, run: WantedRun, tests: Iterable[GoneTest]) -> WantedRun:
        """That run, with only the files of these tests if the check passes in shards."""
        suite = definitions.suite_of(self.records, self.context, run) if self.check.is_sharded else ()
        files = {test.file for test in tests}
        return replace(run, share=shares.write(shares.find(files, suite), len(suite))) if files <= {*suite} else run

    @cached_property
    def able_hosts(self) -> list[str]:
        """Those that can be asked for a run, less any that keeps giving no result, or failing a good base."""
        cards = hosts.present(self.records, self.context.cards)
        able = [card.host for card in cards if not hosts.lacks(card, self.check, self.records.branch)]
        expected = ("passed", "failed") if self.baseline and self.baseline.is_red else ("passed",)
        mishaps = [one.host for one in verdict.attempts(self.records, self.without.key) if one.verdict not in expected]
        mishaps += (one.host for one in verdict.attempts(self.records, self.need.key, "unjudged"))
        return [host for host in able if mishaps.count(host) < MAX_RUNS_WITHOUT_RESULT] or able


def on_host(run: WantedRun, host: str) -> WantedRun:
    return replace(run, only_on=host, avoid=frozenset())

"""The tests that a working tree has lost, for `sluicectl check`.

Its list is compared with the queue's list of the base. That comes from another host, so under the guard nothing fails
until the base has been run here too. The latest such list of each check is kept.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from sluice_core.base.names import digest
from sluice_core.checks import changed_files, guard_rules, keys, lists, red_base, renames
from sluice_core.checks.changed_files import Changes
from sluice_core.model.facts import CompareLists, Facts, TreeOf
from sluice_core.model.lists import Difference, ListedRun, Lost, LostTest
from sluice_core.model.step_io import Ended, Job
from sluice_core.runs import baselines
from sluiced.client.session import Session
from sluiced.ctl import queue_demands
from sluiced.records.lists import ListReader
from sluiced.system.errors import SluiceError
from sluiced.system.files import put
from sluiced.terminal import output


class Found(NamedTuple):
    lost: Lost = Lost()
    breach: str = ""  # The rule of the guard that it breaks, in words.


class Finder:
    def __init__(self, session: Session, ask: Facts, room: Path, run: Callable[[Job], Ended]) -> None:
        self._session, self._ask, self._room, self._run = session, ask, room, run
        self._reader = ListReader(lambda host, name: session.client.read_log(host, name))

    def find(self, job: Job, ended: Ended, others: Iterable[tuple[Job, Ended]]) -> Found:
        """For a run of all the check's files. `others` are the other guarded checks', and are run as they are drawn."""
        if not job.check.report or not queue_demands.is_changed_from_base(self._ask, job):
            return Found()
        difference, is_exact = self._difference(job, ended)
        if is_exact and guard_rules.breach(lists.without_moves(difference)):
            difference = lists.with_moves_to((self._new_in(*other, difference) for other in others), difference)
        changes, own = self._changes(job.base, job.commit), lists.without_moves(difference)
        gone = [test for _, test in changed_files.with_no_run(changes, difference, is_exact=is_exact)]
        # Like the queue, the guard here takes no name in a changed file for a random one.
        gone += (test for test in own.gone if is_exact and changes.of_file(test.file))
        breach = guard_rules.breach(own) if is_exact else None
        lost = guard_rules.as_lost([*(breach.tests if breach else ()), *gone])
        return Found(lost, breach.words if breach else "")

    def _new_in(self, job: Job, ended: Ended, missed: Difference) -> Difference:
        if queue_demands.is_as_the_base_has_it(self._ask, job):
            is_changed = queue_demands.is_changed_from_base(self._ask, job)
            return self._difference(job, ended)[0] if is_changed else Difference()
        listed = ended.tested.listed if ended.verdict == "passed" else None
        everything = self._compare(job, CompareLists((), self._made_here(listed))) if listed else None
        return self._changes(job.base, job.commit).brought(everything or Difference(), missed.gone)

    def _difference(self, job: Job, ended: Ended) -> tuple[Difference, bool]:
        """With whether the base was run here for it."""
        if ended.verdict != "passed" or ended.tested.listed is None:
            return Difference(), False
        tree, made_here = self._ask(TreeOf(job.base)), CompareLists((), self._made_here(ended.tested.listed))
        query, _ = self._with_the_queues_list(job, [keys.key(self._ask, job.check, tree, job.base)], made_here)
        difference = self._compare(job, query) if query.before else None
        is_in_doubt = job.check.guard_tests and (difference is None or bool(difference.gone))
        if not (on_base := self._on_the_base(job, tree) if is_in_doubt else None):
            return difference or Difference(), False
        has_passed, here = on_base
        # What passes for the queue may be skipped here. One that has moved to another check is skipped there.
        dormant = {*query.dormant, *(LostTest(test.name, test.file) for test in (difference or Difference()).gone)}
        changes = self._changes(job.base, job.commit)
        query = replace(query, dormant=frozenset(test for test in dormant if not changes.has_moved(test)))
        if has_passed or difference is not None:
            query = replace(query, before=here) if has_passed else replace(query, red=here)
            return self._compare(job, query) or Difference(), True
        return self._on_a_red_base(job, replace(query, before=(), red=here), has_tests=bool(ended.tested.ran)), True

    def _on_a_red_base(self, job: Job, query: CompareLists, *, has_tests: bool) -> Difference:
        """The last list that the queue knows serves. A test that neither run here has may only need another host."""
        commits: dict[str, str] = {}
        for tip in baselines.earlier_tips(self._ask, job.branch, job.base):
            commits.setdefault(tip.keys.get(job.check.name, ""), tip.commit)
        known, key = self._with_the_queues_list(job, list(commits), query)
        if not key or not (difference := self._compare(job, known)):
            output.warn(f"{job.branch} is red, so the queue may hold this to more tests than pass there now")
            return self._compare(job, query) or Difference()
        own = self._changes(job.base, job.commit)
        since = red_base.since_then(own, difference, self._changes(commits[key], job.base), has_tests=has_tests)
        sure = tuple(test for test in since.gone if test.ran_on_red or own.of_file(test.file) or not has_tests)
        if unsure := [test for test in since.gone if test not in sure]:
            output.warn(f"the queue may find that tests are lost: {guard_rules.names_of(unsure)} did not pass here")
        return replace(since, gone=sure)

    def _changes(self, *commits: str) -> Changes:
        return Changes(self._ask, [self._ask(TreeOf(commit)) for commit in commits])

    def _with_the_queues_list(self, job: Job, sought: list[str], query: CompareLists) -> tuple[CompareLists, str]:
        """That of the first of these keys which has one, with the key."""
        with suppress(SluiceError):  # There may be no queue to ask.
            known = self._session.ask("lists", branch=job.branch, check=job.check.name, keys=sought)
            before = msgspec.convert(known["lists"], tuple[ListedRun, ...])
            dormant = msgspec.convert(known["dormant"], frozenset[LostTest])
            query = replace(query, before=before, unsteady=frozenset(known["unsteady_names"]), dormant=dormant)
            return query, known["key"]
        return query, ""

    def _compare(self, job: Job, query: CompareLists) -> Difference | None:
        with suppress(SluiceError):
            if isinstance(found := self._reader.compare(query), Difference):
                return renames.follow(self._changes(job.base, job.commit), found)
        return None

    def _on_the_base(self, job: Job, tree: str) -> tuple[bool, tuple[ListedRun, ...]] | None:
        """Whether it passes there, and its list."""
        kept, key = self._room / f"tests-{digest(job.check.name)[:16]}", digest(repr(job.check), tree).encode()
        with suppress(OSError):
            if (data := kept.read_bytes()).startswith(key):
                return True, self._made_here(data.removeprefix(key))
        output.say((f"==> {job.check.name} on {job.branch} alone, to see which tests pass there", "bold"))
        ended = self._run(queue_demands.on_the_base(self._ask, job))
        if ended.verdict == "unjudged" or ended.tested.listed is None:
            output.warn(f"the queue may find that tests are lost: {job.branch} gave no list here ({ended.reason})")
            return None
        if ended.verdict == "passed":
            put(kept, key + ended.tested.listed)
        return ended.verdict == "passed", self._made_here(ended.tested.listed)

    def _made_here(self, listed: bytes) -> tuple[ListedRun, ...]:
        self._reader.take(listed)
        ref = lists.ref_of(listed)
        return (ListedRun(ref.digest, "", "", ref),)

"""The tests that a working tree has lost, for `sluicectl check`.

Its list is compared with the queue's list of the base. That comes from another host, so under the guard nothing fails
until the base has been run here too. The latest such list of each check is kept.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from sluice_core.base.names import digest
from sluice_core.checks import changed_files, guard_rules, keys, lists
from sluice_core.checks.changed_files import Changes
from sluice_core.model.facts import CompareLists, Facts, TreeOf
from sluice_core.model.lists import Difference, ListedRun, Lost
from sluice_core.model.step_io import Ended, Job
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

    def find(self, job: Job, ended: Ended) -> Found:
        """For a run of all the check's files."""
        ask, check, listed = self._ask, job.check, ended.tested.listed
        if not check.report or ended.verdict != "passed" or listed is None:
            return Found()
        if not queue_demands.is_changed_from_base(ask, job):
            return Found()
        trees = [ask(TreeOf(commit)) for commit in (job.base, job.commit)]
        query, difference = CompareLists((), self._made_here(listed)), None
        with suppress(SluiceError):  # There may be no queue to ask.
            query = self._with_the_queues_list(job, keys.key(ask, check, trees[0], job.base), query)
            difference = self._compare(query) if query.before else None
        is_in_doubt = check.guard_tests and (difference is None or bool(difference.gone))
        on_base = self._on_the_base(job, trees[0]) if is_in_doubt else None
        if on_base:
            has_passed, here = on_base
            if not has_passed and not query.before:
                output.warn(f"{job.branch} is red, so the queue may hold this to more tests than pass there now")
            difference = self._compare(replace(query, before=here) if has_passed else replace(query, red=here))
        if not difference:
            return Found()
        gone = changed_files.with_no_run(Changes(ask, trees), difference, is_exact=bool(on_base))
        breach = guard_rules.breach(lists.without_moves(difference)) if on_base else None
        lost = guard_rules.as_lost([*(breach.tests if breach else ()), *(test for _, test in gone)])
        return Found(lost, breach.words if breach else "")

    def _with_the_queues_list(self, job: Job, key: str, query: CompareLists) -> CompareLists:
        known = self._session.ask("lists", branch=job.branch, check=job.check.name, key=key)
        before = msgspec.convert(known["lists"], tuple[ListedRun, ...])
        return replace(query, before=before, unsteady=frozenset(known["unsteady_names"]))

    def _compare(self, query: CompareLists) -> Difference | None:
        with suppress(SluiceError):
            if isinstance(found := self._reader.compare(query), Difference):
                return found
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

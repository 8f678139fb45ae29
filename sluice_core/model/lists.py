"""Lists of tests: what a run's report showed, how two such lists differ, and what a submission has lost.

A list can be large, so it is kept apart, by the host that made it. The records have only its digest.
"""

from typing import Literal

from msgspec import Struct

MAX_LOST_TESTS = 100

How = Literal["removed", "skipped"]


class FileTests(Struct, frozen=True, array_like=True):
    """The sorted names of one file's tests. A name comes as often as the report has it."""

    passed: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()


ListOfTests = dict[str, FileTests]  # By file, or under "" where the report does not tell.


class ListRef(Struct, frozen=True, omit_defaults=True):
    digest: str
    size_bytes: int  # 0 for a run that left no report.
    signature: str = ""


class ListedRun(Struct, frozen=True):
    run: str
    host: str
    share: str
    list: ListRef


class GoneTest(Struct, frozen=True):
    """It passed before, on these hosts, and no longer does."""

    name: str
    file: str
    how: How
    hosts: frozenset[str]
    ran_on_red: bool = False  # The failed run of a red base had it.
    has_failed_on_red: bool = False
    is_renamed: bool = False  # Or moved. A test that now passes has its own name, or most of its body.
    heir: str = ""  # The own name under which its function now passes.
    is_intact: bool = False  # Its heir has every line of its body, and passes with the same parameters.
    is_swapped: bool = False  # It has failed on a red base, and no test that now passes is like it.
    may_be_skipped: bool = False  # Under another name of its stem, if that has a random part.
    has_failed: bool = False  # In a run that passed all the same.
    is_file_dropped: bool = False  # The failed run of a red base had its file, and now no run has.


class AddedTest(Struct, frozen=True):
    """It passes, and did not before."""

    name: str
    file: str
    is_new: bool  # Before, it was not skipped or failing either.


class LostTest(Struct, frozen=True, omit_defaults=True):
    name: str
    file: str = ""
    how: How = "removed"


class Difference(Struct, frozen=True):
    gone: tuple[GoneTest, ...] = ()
    added: tuple[AddedTest, ...] = ()
    new_skips: tuple[LostTest, ...] = ()  # They were not listed before, and pass in no run.
    old_skips: tuple[LostTest, ...] = ()  # They passed in no run, and are no longer listed.
    skipped_files: frozenset[str] = frozenset()  # Each is now skipped as one test, which names none of its own.
    unlisted: tuple[LostTest, ...] = ()  # The dormant tests that were skipped, and that no run now names.


class Unread(Struct, frozen=True):
    """The lists of these runs are no longer kept, or are damaged."""

    runs: frozenset[str]


class Owed(Struct, frozen=True, omit_defaults=True):
    """Tests that have rejected a head, and that later heads of that work must run."""

    tests: tuple[LostTest, ...] = ()
    but_for: int = 0  # So many of them may only have been renamed.
    is_by_count: bool = False  # They were only missed in the count, so any heir may stand for one.


class Lost(Struct, frozen=True, omit_defaults=True):
    """The tests that passed without a submission, and do not with it."""

    tests: tuple[LostTest, ...] = ()  # The first `MAX_LOST_TESTS`.
    count: int = 0
    renamed: int = 0  # So many of them, which come last, are known to be moved or renamed.

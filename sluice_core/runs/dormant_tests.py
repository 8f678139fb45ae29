"""Tests that passed on a tip and have since skipped themselves, as in an outage. They may still not be deleted."""

from contextlib import suppress

from msgspec.structs import replace

from sluice_core.checks import renames, verdict
from sluice_core.model.lists import LostTest
from sluice_core.model.records import Records
from sluice_core.model.suites import Suite
from sluice_core.runs import excuses
from sluice_core.runs.sides import ListsUnread, Sides

MAX_DORMANT_TESTS = 200


def note(records: Records, sides: Sides) -> Records:
    """Of a candidate that is clear to land. What a reason may have let be skipped is not among them.

    One that is skipped under a new name is known by that from now on.
    """
    suite = records.checks.suites.get(sides.check.name, Suite())
    excused = {place for place in range(len(sides.members)) if excuses.is_author_excused(sides, place)}
    tests = list(suite.dormant)
    with suppress(ListsUnread):
        if sides.base_passes and not excused:
            gone = sides.difference(sides.base_passes).gone
            tests += (LostTest(test.name, test.file) for test in gone if test.how == "skipped")
        if sides.base_passes and tests:
            now = renames.of_dormant_tests(sides.changes, sides.difference(verdict.first_pass(sides.base_passes[::-1])))
            tests = [new for test in tests if (new := now.get(test, test))]
        awake = sides.passing_in({test.file for test in tests}, sides.passes)
        tests = [test for test in tests if test not in awake]
    files = {test.file for test in tests}
    let_go = {
        file
        for file in files
        if any(sides.changes.edit(at, file).put_in for at in excused.intersection(sides.changes.of_file(file)))
    }
    tests = [test for test in tests if test.file not in let_go]
    noted = replace(suite, dormant=tuple(dict.fromkeys(tests))[-MAX_DORMANT_TESTS:])
    return records if noted == suite else records.with_checks(suites={**records.checks.suites, sides.check.name: noted})

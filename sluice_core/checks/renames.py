"""What has become of the tests whose names have gone. Each goes on under its heir's name, or else under its own.

1. It is *skipped* if the function of that name has lost a passing case, and gained a skipped one. Reports do not
   show that these differ, whatever else it gains, unless a test in an unchanged file is given its first parameters.
2. It is *renamed* if that function has gained a passing case, with any parameters that it had, which stands for no
   other test. If it had none and fails on a red base, it is not known among new cases, so it is *swapped*.
3. A dormant test has gone, unless a new skip stands for it, or a file that is skipped as a whole may hold it.
4. A Go test whose subtests are all skipped still runs if they only follow its body. Or its old ones speak for it.
"""

from collections import Counter
from collections.abc import Mapping
from functools import partial

from msgspec.structs import replace

from sluice_core.checks import heirs, lists
from sluice_core.checks.changed_files import Changes
from sluice_core.checks.heirs import Function, Heir, Test, function
from sluice_core.model.lists import Difference, GoneTest, LostTest


def follow(changes: Changes, difference: Difference) -> Difference:
    found = heirs.of(changes, difference)
    now = partial(_now, found)
    lost = Counter(now(test) for test in difference.gone if test.how == "removed")
    passing = Counter(lists.parts(test.name) for test in difference.added)
    skipped = Counter(lists.parts(test.name) for test in difference.new_skips)
    skipped.update((file, "") for file in difference.skipped_files)
    were_skipped = Counter(map(now, difference.old_skips))
    missing, newly_skipped, spare = lost - passing, skipped - were_skipped, _by_name(passing)
    more_skipped = _by_name(skipped) - _by_name(were_skipped)
    fewer_passing = _by_name(lost) - spare
    failing = heirs.with_a_body(changes, (test for test in difference.gone if test.has_failed_on_red))

    def claim(test: GoneTest) -> tuple[bool, float, bool]:
        heir = found.get(function(test))
        return now(test) in missing, -heir.share if heir else -1, not test.has_failed_on_red

    gone = _without_running_parents(changes, difference)
    for at in sorted((at for at, test in enumerate(gone) if test.how == "removed"), key=lambda at: claim(gone[at])):
        name, parameters = case = now(test := gone[at])
        may_be_the_skip = name in more_skipped and (parameters or changes.of_file(test.file) or name in fewer_passing)
        if case in missing and (case in newly_skipped or may_be_the_skip):
            gone[at] = replace(test, how="skipped")
        elif name not in spare:
            gone[at] = replace(test, is_swapped=test.has_failed_on_red and function(test) in failing)
        elif test.has_failed_on_red and not parameters and case not in passing:
            gone[at] = replace(test, is_swapped=True)
        else:
            heir = found.get(function(test))
            is_intact = bool(heir and heir.passes and heir.has_every_line) and case in passing
            is_renamed = spare[name] > 0 and (case in passing or not parameters)
            spare[name] -= is_renamed
            gone[at] = replace(test, heir=name, is_renamed=is_renamed, is_intact=is_intact)
    gone += (_as_gone(test) for test, new in _paired(changes, difference, found).items() if not new)
    return replace(difference, gone=tuple(gone))


def of_dormant_tests(changes: Changes, difference: Difference) -> dict[LostTest, LostTest | None]:
    """Those that have gone, and those that are skipped under a new name, with that."""
    return _paired(changes, difference, heirs.of(changes, difference)) if difference.unlisted else {}


def _without_running_parents(changes: Changes, difference: Difference) -> list[GoneTest]:
    skipped = [test for test in difference.gone if test.how == "skipped" and not test.has_failed]
    have = {(test.file, lists.parent(test.name)) for test in difference.new_skips}
    moved = {(test.file, lists.parent(test.name)) for test in difference.gone if test.how == "removed"}
    longer = heirs.only_lengthened(changes, (test for test in skipped if (test.file, test.name) in have))
    running = {
        test
        for test in skipped
        if (test.file, test.name) in moved or ((test.file, test.name) in have and function(test) in longer)
    }
    return [test for test in difference.gone if test not in running]


def _paired(
    changes: Changes, difference: Difference, found: Mapping[Function, Heir]
) -> dict[LostTest, LostTest | None]:
    left = (
        test
        for test in difference.unlisted
        if test.file not in difference.skipped_files or changes.removing(_as_gone(test)) is not None
    )
    by_case = {lists.parts(test.name): test for test in difference.new_skips}
    by_name = {name: test for (name, _), test in by_case.items()}
    paired = {test: by_case.get(case := _now(found, test)) or by_name.get(case[0]) for test in left}
    if paired and heirs.given_to_skipped_files(changes, difference):
        return {test: new for test, new in paired.items() if new}
    taken = set(paired.values())
    spare = (test for test in difference.new_skips if test not in taken)
    return {test: new or next(spare, None) for test, new in paired.items()}


def _now(found: Mapping[Function, Heir], test: Test) -> tuple[str, str]:
    """Its own name, and its parameters."""
    name, parameters = lists.parts(test.name)
    return heir.name if (heir := found.get((test.file, name))) else name, parameters


def _by_name(cases: Counter[tuple[str, str]]) -> Counter[str]:
    return Counter(name for name, _ in cases.elements())


def _as_gone(test: LostTest) -> GoneTest:
    return GoneTest(test.name, test.file, "removed", frozenset())

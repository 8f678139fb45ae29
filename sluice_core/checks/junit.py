"""What a run's JUnit reports say: how many tests ran, in which files, and which failed and why.

Cases are added up as they are parsed, and only their names are kept.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from sluice_core.base.limits import MAX_FAILED_TESTS, MAX_PATH_BYTES
from sluice_core.base.text import one_line
from sluice_core.checks import lists
from sluice_core.checks.case_files import FileFinder, Files
from sluice_core.checks.junit_xml import Case, Parser
from sluice_core.model.lists import FileTests
from sluice_core.model.step_io import Tested
from sluice_core.model.suites import FailedTest

MAX_TEST_TEXT_CHARS = 200

_SAYS_NOTHING = re.compile(
    r"(failed|failure|error|(test|collection) failure|(build|runtime) error|no test result found)?", re.IGNORECASE
)
_HEADING = re.compile(r"=== [A-Z]+ |--- [A-Z]+: |# \S+( \[\S+\])?$|● Test suite failed to run")
_CAUSE = re.compile(r"panic: |fatal error: |SyntaxError: |E {3}(?=\w+(Error|Exception)\b)")


def read(
    reports: Iterable[bytes],
    files: Sequence[str],
    mask: Callable[[str], str] = str,
    *,
    given: Sequence[str] = (),
    go_declarations: Iterable[tuple[str, str]] = (),
    sought: frozenset[str] = frozenset(),
    are_all: bool = True,
    is_cut: bool = False,
    may_go_on: Callable[[], bool] = lambda: True,
) -> Tested:
    """Add up the reports, for as long as `may_go_on`. `are_all` is False if some could not be collected,
    and `is_cut` says that a limit was the cause.

    `files`, `given` and `go_declarations` are for `FileFinder`. `mask` takes secrets out of a text. `sought` are the
    names of the tests whose passing is of interest.
    """
    tally = _Tally(FileFinder(files, given, go_declarations), mask, sought)
    has_report, is_sure = False, are_all
    for report in reports:
        parser, cases = Parser(), 0
        for case in parser.cases(report, may_go_on):
            tally.add(case)
            cases += 1
        has_report |= parser.is_junit
        is_cut |= parser.is_cut
        is_sure &= parser.is_whole and (cases > 0 or not parser.counts_tests)
    return tally.tested(is_sure=has_report and is_sure, is_cut=is_cut)


class _Tally:
    def __init__(self, finder: FileFinder, mask: Callable[[str], str], sought: frozenset[str]) -> None:
        self._finder, self._mask, self._sought = finder, mask, sought
        self._names: defaultdict[str, tuple[list[str], ...]] = defaultdict(lambda: ([], [], []))  # As in `FileTests`.
        self._ran = 0
        self._seconds: defaultdict[Files, float] = defaultdict(float)
        self._failed: dict[tuple[str, Files], FailedTest] = {}
        self._failed_files: set[Files] = set()
        self._passed: dict[str, bool] = {}  # Of those that are sought: whether every case of that name passed.

    def add(self, case: Case) -> None:
        has_failed = case.message is not None
        files, name = self._finder.find(case), _shown(self._mask(_name(case))) or "(unnamed)"
        passed, skipped, failed = self._names[_printable(min(files)) if len(files) == 1 else ""]
        (failed if has_failed else skipped if case.is_skipped else passed).append(name)
        if case.is_skipped and not has_failed:
            return
        self._ran += 1
        self._seconds[files] += case.seconds
        if name in self._sought:
            self._passed[name] = self._passed.get(name, True) and not has_failed
        if has_failed:
            self._failed_files.add(files)
            if len(self._failed) < MAX_FAILED_TESTS and (name, files) not in self._failed:
                self._failed[name, files] = self._failed_test(case, name, files)

    def tested(self, *, is_sure: bool, is_cut: bool) -> Tested:
        """Unless it `is_sure` of having seen every case, it never says that no test ran."""
        seconds: defaultdict[str, float] = defaultdict(float)
        for files, together_s in self._seconds.items():
            for file in sorted(files):
                seconds[file] += together_s / len(files)
        listed = {file: FileTests(*(tuple(sorted(names)) for names in kinds)) for file, kinds in self._names.items()}
        return Tested(
            failed=tuple(dict.fromkeys(self._failed.values())),
            failed_files=frozenset().union(*self._failed_files),
            passed=frozenset(name for name, has_passed in self._passed.items() if has_passed),
            seconds=dict(seconds),
            ran=self._ran if self._ran or is_sure else None,
            listed=None if is_cut else lists.encode(listed),
        )

    def _failed_test(self, case: Case, name: str, files: Files) -> FailedTest:
        file = self._finder.that_does_not_compile(case) or (min(files) if len(files) == 1 else "")
        said = self._mask(case.message or "").strip()
        return FailedTest(
            name,
            _printable(file),
            _shown(_cause_in(self._mask(case.output)) or said if _SAYS_NOTHING.fullmatch(said) else said),
        )


def _name(case: Case) -> str:
    is_repeated = not case.group or case.name.startswith(case.group)
    return case.name if is_repeated else f"{case.group}::{case.name}"


def _printable(file: str) -> str:
    return file if file.isprintable() else one_line(file, MAX_PATH_BYTES)


def _shown(text: str) -> str:
    return one_line(text, MAX_TEST_TEXT_CHARS)


def _cause_in(output: str) -> str:
    """The line of a panic or of a failure to load, or else all that follows the runner's headings."""
    lines = [line for line in map(str.strip, output.splitlines()) if line and not _HEADING.match(line)]
    return next((line.removeprefix("E   ") for line in lines if _CAUSE.match(line)), " ".join(lines))

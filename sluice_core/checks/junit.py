"""Reading JUnit XML as test runners write it, and telling which file each test is in.

There is no one format. A test's file may be an attribute, or hidden in its class: `tests.test_tax.TestRate` from
pytest, `com.shop.TaxTest` from Surefire, `shop::tax` from nextest, a package's import path from Go. So each of those
is matched against the real files. What cannot be read is passed over, and a cut report gives what came before the cut.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from xml.parsers import expat

from msgspec import Struct

from sluice_core.base.limits import MAX_FAILED_TESTS, MAX_PATH_BYTES
from sluice_core.base.text import one_line
from sluice_core.model.step_io import Tested
from sluice_core.model.suites import FailedTest

MAX_TEST_TEXT_CHARS = 200
MAX_REPORT_DEPTH = 100

_KEPT_CHARS = 16_384  # Of a message, before secrets are masked. So a secret is never cut where it could be shown.
_MOST_WORDS = 64
_SEPARATORS = re.compile(r"[/\\.:$]+")
_NOT_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")  # Some runners leave colour codes in a test's output.
_SAYS_NOTHING = ("", "failed", "test failure", "collection failure")

Words = tuple[str, ...]


class _Case(Struct):
    name: str
    group: str
    clues: tuple[str, ...]  # To its file, best first.
    seconds: float
    message: str | None = None  # None unless it failed.
    output: str = ""
    is_skipped: bool = False


def read(reports: Iterable[bytes], files: Sequence[str], mask: Callable[[str], str] = str) -> Tested:
    """`files` are those that the tests may be in. `mask` takes secrets out of a text."""
    finder = _FileFinder(files)
    failed: dict[tuple[str, str], FailedTest] = {}
    failed_files: set[str] = set()
    seconds: dict[str, float] = {}
    parsed = [_Parser().parse(report) for report in reports]
    cases = [case for cases in parsed for case in cases if not case.is_skipped or case.message is not None]
    for case in cases:
        found = finder.find(case.clues)
        for file in found:
            seconds[file] = seconds.get(file, 0.0) + case.seconds / len(found)
        if case.message is None:
            continue
        failed_files.update(found)
        if len(failed) < MAX_FAILED_TESTS:
            test = _failed_test(case, found[0] if len(found) == 1 else "", mask)
            failed.setdefault((test.name, test.file), test)
    ran = len(cases) if parsed else None
    return Tested(failed=tuple(failed.values()), failed_files=frozenset(failed_files), seconds=seconds, ran=ran)


def _failed_test(case: _Case, file: str, mask: Callable[[str], str]) -> FailedTest:
    is_repeated = not case.group or case.name.startswith(case.group)
    name = case.name if is_repeated else f"{case.group}::{case.name}"
    said = (case.message or "").strip()
    message = (case.output.strip() or said) if said.lower() in _SAYS_NOTHING else said
    return FailedTest(
        one_line(mask(name), MAX_TEST_TEXT_CHARS) or "(unnamed)",
        file if file.isprintable() else one_line(file, MAX_PATH_BYTES),
        one_line(mask(message), MAX_TEST_TEXT_CHARS),
    )


class _Parser:
    def __init__(self) -> None:
        self._cases: list[_Case] = []
        self._open: list[tuple[str, dict[str, str]]] = []
        self._is_in_failure = False

    def parse(self, report: bytes) -> list[_Case]:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.EntityDeclHandler = self._text, self._refuse
        with suppress(expat.ExpatError, ValueError, LookupError):
            parser.Parse(_NOT_XML.sub(b"", report).lstrip(), True)
        return self._cases

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._open) >= MAX_REPORT_DEPTH:
            self._refuse()
        parent, suite = self._open[-1] if self._open else ("", {})
        self._open.append((tag, attributes))
        if tag == "testcase":
            name, group = attributes.get("name", ""), attributes.get("classname", "")
            clues = (attributes.get("file", ""), suite.get("file", ""), group, suite.get("name", ""))
            # A file that pytest cannot import is a test with that file's name and no class.
            self._cases.append(_Case(name, group, clues if group else (*clues, name), _seconds(attributes)))
        elif tag == "skipped" and parent == "testcase":
            self._cases[-1].is_skipped = True
        elif tag in ("failure", "error") and parent == "testcase" and self._cases[-1].message is None:
            self._cases[-1].message, self._is_in_failure = attributes.get("message", "")[:_KEPT_CHARS], True

    def _end(self, tag: str) -> None:
        self._open.pop()
        self._is_in_failure = False

    def _text(self, text: str) -> None:
        if self._is_in_failure and len(self._cases[-1].output) < _KEPT_CHARS:
            self._cases[-1].output += text[:_KEPT_CHARS]

    def _refuse(self, *_: object) -> None:
        raise ValueError("no test runner writes this")


def _seconds(attributes: dict[str, str]) -> float:
    """Surefire has put commas between thousands."""
    text = attributes.get("time", "").replace(",", "")
    return float(text) if re.fullmatch(r"[0-9]{1,7}(\.[0-9]*)?", text) else 0.0


class _FileFinder:
    def __init__(self, files: Sequence[str]) -> None:
        self._exact = set(files)
        self._by_ending: dict[Words, list[str]] = {}  # Each ending of a path, without its extension.
        self._by_folder: dict[Words, list[str]] = {}
        self._known: dict[tuple[str, ...], Sequence[str]] = {}
        for file in files:
            folder, _, name = file.rpartition("/")
            words = (*_words(folder), *_words(name.rpartition(".")[0] or name))
            for start in range(len(words)):
                self._by_ending.setdefault(words[start:], []).append(file)
            self._by_folder.setdefault(_words(folder), []).append(file)

    def find(self, clues: tuple[str, ...]) -> Sequence[str]:
        """More than one if the report cannot tell them apart."""
        if clues not in self._known:
            ways = (self._by_path, self._by_class, self._by_package)
            self._known[clues] = next((found for way in ways for clue in clues if clue and (found := way(clue))), ())
        return self._known[clues]

    def _by_path(self, clue: str) -> Sequence[str]:
        """It may be absolute."""
        names = clue.replace("\\", "/").split("/")[-_MOST_WORDS:]
        paths = (clue, *("/".join(names[start:]) for start in range(len(names))))
        return next(([path] for path in paths if path in self._exact), ())

    def _by_class(self, clue: str) -> Sequence[str]:
        """The longest start of it that ends a path. Before `::` comes a crate, which is not in the path."""
        for words in map(_words, dict.fromkeys((clue, clue.partition("::")[2]))):
            for stop in range(len(words), 0, -1):
                if found := self._by_ending.get(words[:stop]):
                    return found
        return ()

    def _by_package(self, clue: str) -> Sequence[str]:
        """Go names a folder, after the name of its module."""
        words = _words(clue)
        folders = (self._by_folder.get(words[start:], ()) for start in range(len(words) + 1))
        return next(filter(None, ([file for file in files if file.endswith(".go")] for files in folders)), ())


def _words(text: str) -> Words:
    return tuple(filter(None, _SEPARATORS.split(text)))[:_MOST_WORDS]

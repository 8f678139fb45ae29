"""Parsing JUnit XML into its test cases, a piece at a time.

Runners copy a test's output into the report with characters that XML forbids, so those are taken out first. A report
that is cut or malformed gives the cases that came before the fault.
"""

import codecs
import re
from collections.abc import Callable, Iterator
from xml.parsers import expat

from msgspec import Struct

from sluice_core.base.limits import KIB, MAX_PATH_BYTES, MIB

MAX_REPORT_DEPTH = 100
MAX_REPORT_TAG_BYTES = 8 * MIB
MAX_REPORT_NAMES = 1_000

_PIECE_BYTES = 256 * KIB
_KEPT_CHARS = 16_384  # Of a message, before secrets are masked. So a secret is never cut where it could be shown.
_BETWEEN_WORDS = re.compile(rb"[<&\x1b\s]")
# Some runners have already put something else in place of a colour's escape character: pytest "#x1B", and Go U+FFFD.
_COLOUR = r"(?:\x1b|&#0*27;|&#x0*1[bB];|#x1B|\ufffd)\[[0-9;:?]*+[A-Za-z]"
_FORBIDDEN_REFERENCE = (
    r"&#0*(?:[0-8]|1[124-9]|2[0-9]|3[01]|6553[45]|5529[6-9]|55[3-9]\d\d|56\d{3}|57[0-2]\d\d|573[0-3]\d|5734[0-3]);"
    r"|&#x0*(?i:[0-8bcef]|1[0-9a-f]|d[89a-f][0-9a-f]{2}|fff[ef]);"
)
_NOT_XML = re.compile(rf"{_COLOUR}|{_FORBIDDEN_REFERENCE}|[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_SUITES = ("testsuites", "testsuite")


class Case(Struct, kw_only=True):
    name: str
    group: str = ""  # Its `classname`.
    suite: str = ""
    file: str = ""  # As the report has it.
    seconds: float = 0.0
    message: str | None = None  # None unless it failed.
    output: str = ""  # Of its failure.
    is_skipped: bool = False
    may_fail: bool = False  # It is marked as still to do, so its runner does not count its failure.


class _Element(Struct, frozen=True):
    """One that is open, with the names that it passes on to those inside it."""

    tag: str = ""
    suite: str = ""
    file: str = ""
    case: Case | None = None


class _TooMuch(ValueError):
    """No test runner writes this."""


class Parser:
    """For one report."""

    def __init__(self) -> None:
        self.is_junit = False
        self.is_whole = False  # Whether all of it has been read.
        self.is_cut = False  # Whether a limit ended the reading.
        self.counts_tests = False  # Whether a suite's own figures say that a test ran.
        self._open = [_Element()]
        self._closed: list[Case] = []
        self._failing: Case | None = None
        self._names: dict[str, str] = {}

    def cases(self, report: bytes, may_go_on: Callable[[], bool]) -> Iterator[Case]:
        parser = expat.ParserCreate(intern=self._names)
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text
        parser.EntityDeclHandler = parser.AttlistDeclHandler = _refuse
        given_bytes = 0
        try:
            for piece in _pieces(report):
                if not may_go_on() or given_bytes - parser.CurrentByteIndex > MAX_REPORT_TAG_BYTES:
                    raise _TooMuch
                parser.Parse(piece, False)
                given_bytes += len(piece.encode())
                yield from self._closed
                self._closed.clear()
            parser.Parse("", True)
            self.is_whole = True
        except (expat.ExpatError, _TooMuch) as error:
            self.is_cut = isinstance(error, _TooMuch)
            self._closed += [one.case for one in self._open if one.case and one.case.message is not None]
        yield from self._closed

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._open) > MAX_REPORT_DEPTH or len(self._names) > MAX_REPORT_NAMES:
            raise _TooMuch
        parent, case = self._open[-1], None
        suite, file = parent.suite, attributes.get("file", "")[:MAX_PATH_BYTES] or parent.file
        if tag in _SUITES:
            self.is_junit, suite = True, attributes.get("name", "")[:MAX_PATH_BYTES]
            self.counts_tests |= _number(attributes, "tests") > _not_run(attributes)
        elif tag == "testcase":
            self.is_junit, case = True, _case(attributes, suite, file)
        elif tag == "skipped" and parent.case:
            parent.case.is_skipped, parent.case.may_fail = True, attributes.get("type") == "todo"
        elif tag in ("failure", "error"):
            # Directly in a suite, it is the failure of a file that could not be loaded.
            case = Case(name=suite, suite=suite, file=file) if parent.tag == "testsuite" else None
            if (failing := case or parent.case) and failing.message is None and not failing.may_fail:
                failing.message, self._failing = attributes.get("message", "")[:_KEPT_CHARS], failing
        self._open.append(_Element(tag, suite, file, case))

    def _end(self, tag: str) -> None:
        self._failing = None
        if case := self._open.pop().case:
            self._closed.append(case)

    def _text(self, text: str) -> None:
        if self._failing and len(self._failing.output) < _KEPT_CHARS:
            self._failing.output += text[:_KEPT_CHARS]


def _pieces(report: bytes) -> Iterator[str]:
    """The report as text that XML allows, cut where no colour or reference is split."""
    decoder = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
    start = 0
    while start < len(report):
        end = start + _PIECE_BYTES
        end = gap.start() if (gap := _BETWEEN_WORDS.search(report, end, end + KIB)) else end
        piece = _NOT_XML.sub("", decoder.decode(report[start:end]))
        yield piece if start else piece.lstrip()
        start = end


def _case(attributes: dict[str, str], suite: str, file: str) -> Case:
    return Case(
        name=attributes.get("name", "")[:_KEPT_CHARS],
        group=attributes.get("classname", "")[:_KEPT_CHARS],
        suite=suite,
        file=file,
        seconds=_number(attributes, "time"),
        is_skipped=attributes.get("status") in ("notrun", "disabled", "skipped"),
    )


def _not_run(attributes: dict[str, str]) -> float:
    return _number(attributes, "skipped") + _number(attributes, "disabled")


def _number(attributes: dict[str, str], name: str) -> float:
    """Surefire has put commas between thousands."""
    text = attributes.get(name, "").replace(",", "")
    return float(text) if re.fullmatch(r"[0-9]{1,7}(\.[0-9]*)?", text) else 0.0


def _refuse(*_: object) -> None:
    raise _TooMuch

"""What the layout of a test file shows in any usual language: its tests, their bodies, and the items of each list."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from sluice_core.checks.lists import WORD

COMMENT = ("# ", "//")

_PUNCTUATION = re.compile(r"\w?\(|[\[\]{}),]")
_MOST_LABEL_CHARS = 80
_MOST_LINE_CHARS = 500
_BEGINS_A_TEST = re.compile(
    r"\b(?:def|fn|fun|func|function|void) (?:\([^()]*\) )?((?:[tT]est|Fuzz)\w*)"
    r"|^@?(?:it|test|specify|scenario|TEST_CASE)(?:\.\w+(?:\(.*?\))?)?[( ]\s*(?P<quote>['\"`])(.+?)(?P=quote)"
    r"|^TEST(?:_[FP])?\((.+?)\)"
)
_MARKS_A_TEST = re.compile(r"#\[[\w:]*test\b|@\w*Test\b|\[(Fact|Theory|Test|TestMethod)\b")
_FUNCTION = re.compile(r"\b(?:fn|fun|func|void|Task) (\w+|`.+?`)")


def tests_begun(lines: Iterable[str]) -> Iterator[str]:
    """The name of each test that is written in a usual way."""
    is_marked = False
    for text in (text[:_MOST_LINE_CHARS] for _, text in _code(lines)):
        is_marked = is_marked or bool(_MARKS_A_TEST.match(text))
        if found := (is_marked and _FUNCTION.search(text)) or _BEGINS_A_TEST.search(text):
            is_marked = False
            yield found[found.lastindex or 0]


def bodies(lines: Iterable[str], names: Iterable[str]) -> dict[str, Counter[str]]:
    """For each of these own names, the lines that have it and those indented under them. It may have none."""
    found = {name: Counter[str]() for name in names}
    by_word: dict[str, list[tuple[str, set[str]]]] = {}
    for name in sorted(found, key=lambda name: (-len(name), name)):
        if words := WORD.findall(name):
            by_word.setdefault(max(words, key=len), []).append((name, set(words)))
    owner, depth = "", 0
    for indent, text in _code(lines):
        if not owner or (indent <= depth and text[0] not in "){"):  # Those go on with a signature.
            words = WORD.findall(text)
            named = (name for word in words for name, its in by_word.get(word, ()) if its.issubset(words))
            owner, depth = next(named, ""), indent
        if owner:
            found[owner][text] += 1
    return found


def list_sizes(lines: Iterable[str]) -> Counter[str]:
    """The commas in each pair of brackets, by the text that leads up to it. The arguments of a call are no list."""
    sizes, labels = Counter[str](), list[str]()
    for _, text in _code(lines):
        for found in _PUNCTUATION.finditer(text):
            if found[0][-1] in "([{":
                labels.append("" if found[0][:-1] else text[max(0, found.end() - _MOST_LABEL_CHARS) : found.end()])
            elif labels and found[0] != ",":
                labels.pop()
            elif labels and labels[-1]:
                sizes[labels[-1]] += 1
    return sizes


def _code(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Each line that is no comment, after its indentation."""
    return ((len(line) - len(text), text) for line in lines if not (text := line.lstrip()).startswith(COMMENT))

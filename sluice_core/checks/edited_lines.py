"""What a change did to the lines of one file, and how well that explains why one of its tests has gone."""

import re
from collections import Counter
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple, Self

from sluice_core.checks import lists
from sluice_core.checks.lists import WORD
from sluice_core.checks.source_text import COMMENT
from sluice_core.model.facts import Facts, LinesIn
from sluice_core.model.lists import GoneTest

_SKIPS = re.compile(r"\b(skip\w*|xfail|xit)\s*\(|(@|mark\.)[\w.]*(skip|xfail|expectedF|Disabled)|#\[ignore", re.I)


class Sign(IntEnum):
    """That a change is behind a loss. The higher is the stronger."""

    NONE = 0
    CHANGES_ITS_FILE = 1
    CHANGES_SETTINGS = 2
    MAY_CUT_A_CASE = 3
    NAMES_IT = 4


class Edit(NamedTuple):
    taken_out: Counter[str]
    put_in: Counter[str]

    @classmethod
    def of(cls, ask: Facts, before: str, after: str, path: str) -> Self:
        old, new = (Counter(map(str.lstrip, ask(LinesIn(tree, path)))) for tree in (before, after))
        return cls(old - new, new - old)

    def shared_with(self, other: "Edit") -> "Edit":
        return Edit(self.taken_out & other.taken_out, self.put_in & other.put_in)

    def without(self, other: "Edit") -> "Edit":
        return Edit(self.taken_out - other.taken_out, self.put_in - other.put_in)

    @property
    def is_empty(self) -> bool:
        return not (self.taken_out or self.put_in)

    @property
    def words_cut(self) -> Counter[str]:
        """A line that has only grown has lost none."""
        return _words(self.taken_out.elements()) - _words(self.put_in.elements())

    @property
    def skips(self) -> bool:
        return any(_SKIPS.search(line) for line in self.put_in if not line.startswith(COMMENT))

    def sign_for(self, test: GoneTest) -> Sign:
        name, parameters = (set(WORD.findall(part)) for part in lists.parts(test.name))
        may_skip = test.how == "skipped" and self.skips
        if may_skip or (name and name <= _words(self.taken_out).keys()) or parameters & self.words_cut.keys():
            return Sign.NAMES_IT
        if test.how == "removed" and lists.stem(test.name) != test.name and self.words_cut:
            return Sign.MAY_CUT_A_CASE
        return Sign.NONE if self.is_empty else Sign.CHANGES_ITS_FILE


def _words(lines: Iterable[str]) -> Counter[str]:
    return Counter(word for line in lines for word in WORD.findall(line))

"""Setting text in a comment, so that it reads as a sentence and a forge finds nothing in it to obey.

A reason has others' words in it, such as a subject or a test's name. So only plain words stay as they are. Any other is
set as code, where no forge finds a mention, a reference, a command or markup. A submission's id becomes a link to its
pull request, or else its subject. In a command it is only shortened.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import groupby

from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.names import SHORT_ID_CHARS
from sluice_core.base.text import one_line, printable
from sluice_core.model.records import Records
from sluice_core.pulls.events import COMMAND
from sluice_core.queue import lookup

_PLAIN = re.compile(r"[^\W\d_]+(['-][^\W\d_]+)*|[0-9]{1,6}|\+|")
_CLOSES = re.compile(r"close[sd]?|closing|fix(e[sd]|ing)?|resolve[sd]?|resolving|reopen(s|ed)?|implement(s|ed|ing)?")
_TAKE_AN_ID = ("--including", "--after")
_SUBJECT_CHARS = 60
_MAY_BE_AN_ID = re.compile(rf"\w{{{SHORT_ID_CHARS},}}")
_ACCOUNT = re.compile(r"\w[\w.-]*")
# What a reason that begins so lacks, to be a sentence.
_SUBJECTS = {
    **dict.fromkeys(("waits", "lands", "conflicts", "cannot", "passed"), "it "),
    **dict.fromkeys(("waiting", "running", "suspected", "allowed", "in"), "it is "),
    **dict.fromkeys(("withdrawn", "replaced", "taken"), "it was "),
}


class Prose:
    """For the comments about the submission `own`. Of the `#12` in a text, only the `references` become links."""

    def __init__(self, records: Records, sigil: str, own: str = "", references: Collection[str] = ()) -> None:
        self._records, self._sigil, self._own, self._references = records, sigil, own, references

    def sentence(self, reason: str) -> str:
        first = re.split(r"[ ;]", reason, maxsplit=1)[0]
        return f"{_SUBJECTS.get(first, '')}{self.words(reason)}".removesuffix(".") + "."

    def words(self, text: str) -> str:
        pieces = self._pieces(one_line(text, MAX_REASON_CHARS), code)
        runs = ((is_code, "".join(text for text, _ in run)) for is_code, run in groupby(pieces, lambda piece: piece[1]))
        return "".join(f"{code(run)}{' ' * run.endswith(' ')}" if is_code else run for is_code, run in runs).strip()

    def plain(self, text: str) -> str:
        """For where there is no markup."""
        return "".join(piece for piece, _ in self._pieces(text, '"{}"'.format)).strip()

    def name(self, id: str, quote: Callable[[str], str] | None = None, then: str = "", *, may_link: bool = True) -> str:
        """`then` is the text that follows, which may give its subject."""
        found, quote = lookup.find(self._records, id), quote or code
        if found and found.pull_request and may_link:
            return f"{self._sigil}{found.pull_request.number}"
        if found and found.undoes:
            target = lookup.find(self._records, found.undoes[-1].id)
            if any(work.id == self._own for work in found.undoes):
                return "an undo"
            if target and target.pull_request:
                return f"the undo of {self.name(target.id)}"
        if not (found and (subject := one_line(found.subject, _SUBJECT_CHARS))):
            return f"the change {quote(id[:SHORT_ID_CHARS])}"
        return "another change" if then.startswith(f"({subject.split()[0]}") else f"the change {quote(subject)}"

    def _pieces(self, text: str, quote: Callable[[str], str]) -> Iterator[tuple[str, bool]]:
        words = ["", "", *text.split(" "), ""]
        for at in range(2, len(words) - 1):
            yield from self._set(words[at - 2 : at + 2], quote)

    def _set(self, around: Sequence[str], quote: Callable[[str], str]) -> list[tuple[str, bool]]:
        """The third word and the space after it, in pieces, each with whether it is code."""
        earlier, before, word, after = around
        opening = "(" * (word.startswith("(") and len(word) > 1)
        core = word.removeprefix(opening).rstrip(".,;:)")
        closing = word[len(opening) + len(core) :]
        if "(" in core and closing.startswith(")"):
            core, closing = f"{core})", closing[1:]
        may_link = not _CLOSES.fullmatch(before.strip("(:").lower())
        takes_ids = before in _TAKE_AN_ID or (earlier.lstrip("(") == "sluicectl" and before.isalpha())
        shortened = _MAY_BE_AN_ID.sub(self._shortened, core) if takes_ids else core
        as_code = [piece for piece in ((opening, False), (shortened, True), (f"{closing} ", not closing)) if piece[0]]
        if core.startswith("[") and not opening:  # As in git's "[remote rejected]": no part of a name before it.
            as_code.insert(0, ("", False))
        is_an_argument = takes_ids and self._is_id(core.partition(",")[0])
        if core == "sluicectl" or before.lstrip("(") in ("sluicectl", COMMAND) or is_an_argument:
            return as_code
        if core == self._own and core:
            shown = "this change"
        elif may_link and core in self._references:
            shown = core.replace("#", self._sigil)
        elif self._is_id(core):
            shown = self.name(core, quote, after, may_link=may_link)
        elif _PLAIN.fullmatch(core):
            shown = core
        else:
            return as_code
        return [(f"{opening}{shown}{closing} ", False)]

    def _is_id(self, word: str) -> bool:
        return len(word) >= SHORT_ID_CHARS and lookup.state_of(self._records, word) is not None

    def _shortened(self, found: re.Match[str]) -> str:
        return found[0][:SHORT_ID_CHARS] if self._is_id(found[0]) else found[0]


def mention(account: str) -> str:
    return f"@{account}" if _ACCOUNT.fullmatch(account) else code(account)


def code(text: str) -> str:
    """The text as inline code, which nothing in it can end."""
    line = one_line(text, MAX_REASON_CHARS)
    ticks = "`" * (_longest_ticks(line) + 1)
    space = " " if "`" in line or not line else ""
    return f"{ticks}{space}{line}{space}{ticks}"


def block(text: str) -> str:
    """The text as a block of code. It is indented, since some bots obey a line that begins with `/` even there."""
    fence = "`" * max(3, _longest_ticks(text) + 1)
    return "\n".join([f"{fence}text", *(f"  {line}".rstrip() for line in printable(text).split("\n")), fence])


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)

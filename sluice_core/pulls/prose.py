"""Setting text in a comment, so that it reads as a sentence and a forge finds nothing in it to obey.

A reason has others' words in it, such as a subject or a test's name. So only plain words stay as they are. Any other is
set as code, where no forge finds a mention, a reference, a command or markup. A submission's id becomes a link to its
pull request.
"""

import re
from collections.abc import Collection
from itertools import groupby

from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.names import SHORT_ID_CHARS
from sluice_core.base.text import one_line, printable
from sluice_core.model.records import Records
from sluice_core.pulls.events import COMMAND
from sluice_core.queue import lookup

_PLAIN = re.compile(r"[^\W\d_]+(['-][^\W\d_]+)*|[0-9]{1,6}|\+|")
_CLOSES = re.compile(r"close[sd]?|closing|fix(e[sd]|ing)?|resolve[sd]?|resolving|reopen(s|ed)?|implement(s|ed|ing)?")
_TAKE_AN_ID = ("approve", "undo", "retry", "wait", "withdraw", "--including", "--after")  # Commands and flags.
_MAY_BE_AN_ID = re.compile(rf"^(\(?)(\w{{{SHORT_ID_CHARS},}})(?=[.,;:)]*$)")
_ACCOUNT = re.compile(r"\w[\w.-]*")
# What a reason that begins so lacks, to be a sentence.
_SUBJECTS = {
    **dict.fromkeys(("waits", "lands", "conflicts", "cannot", "passed"), "it "),
    **dict.fromkeys(("waiting", "running", "suspected", "allowed"), "it is "),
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
        words = one_line(text, MAX_REASON_CHARS).split(" ")
        pieces = (piece for before, word in zip(["", *words], words, strict=False) for piece in self._set(before, word))
        runs = ((is_code, "".join(text for text, _ in run)) for is_code, run in groupby(pieces, lambda piece: piece[1]))
        return "".join(f"{code(run)}{' ' * run.endswith(' ')}" if is_code else run for is_code, run in runs).strip()

    def plain(self, text: str) -> str:
        """For where there is no markup. Only the ids of others change, to how a comment names them."""

        def named(found: re.Match[str]) -> str:
            is_other = found[2] != self._own and lookup.state_of(self._records, found[2]) is not None
            return found[1] + self.name(found[2]).strip("`") if is_other else found[0]

        words = text.split(" ")
        pairs = zip(["", *words], words, strict=False)
        return " ".join(word if before in _TAKE_AN_ID else _MAY_BE_AN_ID.sub(named, word) for before, word in pairs)

    def name(self, id: str) -> str:
        """A link to the submission's pull request, or else the start of its id."""
        found = lookup.find(self._records, id)
        return (
            f"{self._sigil}{found.pull_request.number}" if found and found.pull_request else code(id[:SHORT_ID_CHARS])
        )

    def _set(self, before: str, word: str) -> list[tuple[str, bool]]:
        """The word and the space after it, in pieces, each with whether it is code."""
        opening = "(" * (word.startswith("(") and len(word) > 1)
        core = word.removeprefix(opening).rstrip(".,;:)")
        closing = word[len(opening) + len(core) :]
        if "(" in core and closing.startswith(")"):
            core, closing = f"{core})", closing[1:]
        may_link = not _CLOSES.fullmatch(before.strip("(:").lower())
        is_id = len(core) >= SHORT_ID_CHARS and lookup.state_of(self._records, core) is not None
        as_code = [piece for piece in ((opening, False), (core, True), (f"{closing} ", not closing)) if piece[0]]
        if core.startswith("[") and not opening:  # As in git's "[remote rejected]": no part of a name before it.
            as_code.insert(0, ("", False))
        if core == "sluicectl" or before.lstrip("(") in ("sluicectl", COMMAND) or (is_id and before in _TAKE_AN_ID):
            return as_code
        if core == self._own and core:
            shown = "this change"
        elif may_link and core in self._references:
            shown = core.replace("#", self._sigil)
        elif is_id:
            shown = self.name(core) if may_link else code(core[:SHORT_ID_CHARS])
        elif _PLAIN.fullmatch(core):
            shown = core
        else:
            return as_code
        return [(f"{opening}{shown}{closing} ", False)]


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

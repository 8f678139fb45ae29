"""The trailers by which the branch itself says what sluice landed.

Only sluice writes them. Lines like them in submitted text are quoted, and a commit counts only if sluice is
its committer, so a cherry-pick of a landed commit does not. Under a policy's own `committer`, a header says that this
address stood for sluice. So a landing is recognised whatever the policy has said since.
"""

import re
from collections.abc import Mapping
from urllib.parse import unquote

from msgspec import Struct

from sluice_core.base.limits import MAX_NAME_CHARS, MAX_REASON_CHARS
from sluice_core.base.names import ID_PATTERN, OID_PATTERN
from sluice_core.base.text import one_line
from sluice_core.model.history import OUTSIDE_ID_CHARS, LandedChange
from sluice_core.model.messages import COMMITTER_EMAIL, DROPS_TESTS, TRAILER, subject_of
from sluice_core.model.runs import Pass

COMMITTER_HEADER = "sluice-committer"

_LOOKALIKE = re.compile(r"^(?=[ \t]*sluice-[a-z-]+[ \t]*:)", re.IGNORECASE | re.MULTILINE)
_SCISSORS = re.compile(r"^(?=# -{24} >8 -{24}$)", re.MULTILINE)  # Git looks for no trailer below this line.


class Trailers(Struct, frozen=True, kw_only=True):
    """What the commit that ends one landed submission says."""

    id: str
    branch: str
    submitter: str
    head: str
    subject: str = ""
    commit: str = ""
    before: str = ""  # The commit it landed on: the first parent, unless it was rebased as several commits.
    undoes: tuple[str, ...] = ()
    restores: tuple[str, ...] = ()
    approval: str = ""
    drops_tests: str = ""
    repairs: tuple[str, ...] = ()  # The name of each.
    base: str = ""  # With `passes`, on the last commit of a landing only: the tip that the landing left.
    passes: tuple[Pass, ...] = ()
    # These are headers of the commit, not trailers: they are for sluice to read, and may be long.
    commits: tuple[str, ...] = ()  # The head's own commits, unless they are just the head or just those merged.
    message: str = ""  # A digest of the message that the submitter gave, if any.
    bystanders: tuple[str, ...] = ()  # Of an undo of a commit from outside: the heads that were waiting.

    @property
    def work(self) -> LandedChange:
        return LandedChange(self.id, self.before, self.commit)

    @property
    def undoes_outside(self) -> bool:
        """Whether it reverts a commit from outside the queue, which is then its `head`."""
        return self.undoes == (self.head[:OUTSIDE_ID_CHARS],)


def quote(text: str) -> str:
    """Submitted text, with no line left that could pass for one of sluice's trailers, or hide them."""
    return _SCISSORS.sub("> ", _LOOKALIKE.sub("> ", text.replace("\0", "").strip()))


def write_message(text: str, mark: Trailers, parent: str) -> str:
    """A commit message: `text`, then the mark as trailers, joined to any that the text ends in."""
    trailers = [
        ("Submission", mark.id),
        ("Branch", mark.branch),
        ("Submitter", one_line(mark.submitter, MAX_NAME_CHARS)),
        ("Head", mark.head),
        ("Onto", mark.before if mark.before != parent else ""),
        *(("Undoes", id) for id in mark.undoes),
        *(("Restores", id) for id in mark.restores),
        *(("Repair", name) for name in mark.repairs),
        ("Approval", mark.approval),
        ("Base", mark.base),
        ("Checks", ", ".join(dict.fromkeys(passed.check for passed in mark.passes))),
        *(("Pass", _pass_line(passed)) for passed in mark.passes),
    ]
    body = quote(text) or f"Land {mark.id}"
    earlier, _, last = body.rpartition("\n\n")
    joined = earlier and all(TRAILER.fullmatch(line) for line in last.split("\n"))
    lines = "".join(f"Sluice-{name}: {value}\n" for name, value in trailers if value)
    reason = f"{DROPS_TESTS}: {one_line(mark.drops_tests, MAX_REASON_CHARS)}"
    if mark.drops_tests and not (joined and reason in last.split("\n")):
        lines = f"{reason}\n{lines}"
    return body + ("\n" if joined else "\n\n") + lines


def write_headers(mark: Trailers) -> dict[str, str]:
    headers = {
        "sluice-commits": " ".join(mark.commits),
        "sluice-message": mark.message,
        "sluice-bystanders": " ".join(mark.bystanders),
    }
    return {name: value for name, value in headers.items() if value}


def read_mark(
    commit: str, parents: tuple[str, ...], committer_email: str, message: str, headers: Mapping[str, str]
) -> Trailers | None:
    """The mark of a commit, if sluice made it to end a submission."""
    if committer_email not in (COMMITTER_EMAIL, headers.get(COMMITTER_HEADER)) or not parents:
        return None
    found: dict[str, list[str]] = {}
    for line in message.rstrip("\n").rpartition("\n\n")[2].split("\n"):
        name, _, value = line.partition(": ")
        if name.startswith("Sluice-") or name == DROPS_TESTS:
            found.setdefault(name.removeprefix("Sluice-"), []).append(value)
    last = {name: values[-1] for name, values in found.items()}
    id, head, before = last.get("Submission", ""), last.get("Head", ""), last.get("Onto", parents[0])
    if not (ID_PATTERN.fullmatch(id) and OID_PATTERN.fullmatch(head) and OID_PATTERN.fullmatch(before)):
        return None
    passes = [value.split(" ") for value in found.get("Pass", ())]
    return Trailers(
        id=id,
        branch=last.get("Branch", ""),
        submitter=one_line(last.get("Submitter", ""), MAX_NAME_CHARS),
        head=head,
        subject=subject_of(message),
        commit=commit,
        before=before,
        undoes=tuple(found.get("Undoes", ())),
        restores=tuple(found.get("Restores", ())),
        repairs=tuple(found.get("Repair", ())),
        approval=last.get("Approval", ""),
        drops_tests=one_line(last.get(DROPS_TESTS, ""), MAX_REASON_CHARS),
        base=last.get("Base", ""),
        passes=tuple(_read_pass(*words[:5]) for words in passes if len(words) >= 3),
        commits=tuple(OID_PATTERN.findall(headers.get("sluice-commits", ""))),
        message=headers.get("sluice-message", ""),
        bystanders=tuple(OID_PATTERN.findall(headers.get("sluice-bystanders", ""))),
    )


def _pass_line(passed: Pass) -> str:
    check = passed.check.replace("%", "%25").replace(" ", "%20")
    key = f"{passed.key}:{passed.share}" if passed.share else passed.key
    line = " ".join((check, key, passed.host, passed.run, passed.signature))
    return one_line(line, MAX_REASON_CHARS + len(passed.share))


def _read_pass(check: str, key: str, host: str, run: str = "", signature: str = "") -> Pass:
    key, _, share = key.partition(":")
    return Pass(unquote(check), key, host, run, signature, share)

"""What a submission is called, and the message of a commit that stands for several."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from sluice_core.base.limits import MAX_DROPS_REASON_CHARS, MAX_SUBJECT_CHARS
from sluice_core.base.text import one_line

if TYPE_CHECKING:  # Commands import this file, and must start quickly.
    from sluice_core.model.pushed import Pushed

COMMITTER_NAME = "sluice"
COMMITTER_EMAIL = "sluice@sluice.invalid"
DROPS_TESTS = "Drops-Tests"
CANDIDATE_MESSAGE = "Candidate\n"
VOID_MESSAGE = "Cancel a landing\n\nThis empty commit stops a withdrawn submission from landing late.\n"
INQUIRY_MESSAGE = (
    "Test whether the remote takes a push\n\n"
    "It has refused a landing. This empty commit shows that a change in that landing was the cause.\n"
)

_OFFER = "Apply the merge queue's repair: "
_UNFINISHED = re.compile(r"(fixup|squash|amend)! |[\[(]?wip(?![\w-])", re.IGNORECASE)
TRAILER = re.compile(r"[A-Za-z][A-Za-z0-9-]*: .*")
# As in Conventional Commits, and the words by which a forge closes an issue.
_BREAKING = r"BREAKING[ -]CHANGE: .*(?:\n(?![A-Za-z-]+(?:: | #)).+)*"
_NAMES_AN_ISSUE = r"(?i:[a-z-]+ [\w./-]*#|(?:close|fix|resolve)[a-z]*:? \S*[#/])[0-9]+\b.*"
_FOOTER = re.compile(rf"^(?:{_BREAKING}|{_NAMES_AN_ISSUE}|(?i:[a-z-]+-by): .*)$", re.MULTILINE)
_DROPS_TESTS = re.compile(rf"^[ \t\ufeff]*{DROPS_TESTS}[ \t]*:(.*)$", re.IGNORECASE | re.MULTILINE)
_NO = r"no|none|nope|n/?a|not applicable|false|todo|tbd|(no tests?|none) (dropped|removed|lost)"
_NO_REASON = re.compile(rf"<[^>]*>|\W*((reason|optional)\W*|({_NO})\s*([^\w\s-].*|-\s.*)?)?", re.IGNORECASE)
_CREDIT = re.compile(r"(signed-off|co-authored)-by: .*", re.IGNORECASE)


def naming(subjects: Sequence[str]) -> int:
    """Which of a submission's commits, oldest first and less the merges, gives it its name."""
    return next((place for place, subject in enumerate(subjects) if subject and not _UNFINISHED.match(subject)), 0)


def subject_of(message: str) -> str:
    return one_line(message.lstrip().partition("\n")[0], MAX_SUBJECT_CHARS)


def reason_for_dropping(texts: Iterable[str]) -> str:
    """What the last line `Drops-Tests: REASON` in these messages says."""
    given = (one_line(found, MAX_DROPS_REASON_CHARS) for text in texts for found in _DROPS_TESTS.findall(text))
    return next((reason for reason in reversed(list(given)) if not _NO_REASON.fullmatch(reason)), "")


def tidy(message: str) -> str:
    """A message as `git commit` would store it: no stray spaces, and no byte that is not text."""
    text = message.encode(errors="replace").decode().replace("\0", "").removeprefix("\ufeff")
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.strip().splitlines()))


def is_candidate(commit: "Pushed") -> bool:
    """Whether sluice made this commit only to test it. `sluicectl checkout` hands such commits out."""
    return commit.committer == COMMITTER_EMAIL and commit.message == CANDIDATE_MESSAGE.encode()


def of_ci_run(run: str) -> str:
    """No word of it is a submitter's, since words such as `[skip ci]` would stop the CI."""
    return f"Test run {run} of the merge queue\n"


def of_repair(name: str, on: str) -> str:
    return f"Repair by {name} ({on})\n"


def of_offer(names: Iterable[str]) -> str:
    return f"{_OFFER}{', '.join(names)}\n"


def is_offer(commit: "Pushed") -> bool:
    return commit.committer == COMMITTER_EMAIL and commit.message.startswith(_OFFER.encode())


def authored(commits: Iterable["Pushed"]) -> list["Pushed"]:
    """The commits that say what a submission does."""
    return [commit for commit in commits if len(commit.parents) < 2 and not is_candidate(commit)]


def title(commits: Iterable["Pushed"]) -> str:
    subjects = [subject_of(commit.message.decode(errors="replace")) for commit in authored(commits)]
    return subjects[naming(subjects)] if subjects else ""


def combine(given: str, messages: Sequence[str], coauthors: Iterable[str]) -> str:
    """One message for several commits. It begins with the one `given` by the submitter, or the one that names them.

    A given message that has a body stands in for the others. Their footers and trailers are kept, once each.
    """
    first = naming([message.partition("\n")[0] for message in messages])
    parts = [_split_trailers(message) for message in messages]
    texts = [text for text, _ in (*parts[first : first + 1], *parts[:first], *parts[first + 1 :])]
    if given:
        parts.insert(0, _split_trailers(given))
        text = parts[0][0]
        if "\n\n" in text:
            footers = (footer for other in texts for footer in _FOOTER.findall(other.partition("\n")[2]))
            texts = [text, "\n".join(footer for footer in dict.fromkeys(footers) if footer not in text.split("\n"))]
        elif not texts or texts[0].partition("\n")[0] != text:
            texts.insert(0, text)
    if not given or "\n\n" not in parts[0][0]:  # Git would take a subject such as `fix: tidy` for a trailer.
        texts[1:] = [f"* {text}" if TRAILER.fullmatch(text) else text for text in texts[1:]]
    trailers: dict[str, str] = {}
    for line in (*(line for _, lines in parts for line in lines), *(f"Co-authored-by: {name}" for name in coauthors)):
        trailers.setdefault(" ".join(line.casefold().split()), line)
    return "\n\n".join(filter(None, [*texts, "\n".join(trailers.values())]))


def _split_trailers(message: str) -> tuple[str, list[str]]:
    """A message without its trailers, and those. In a last paragraph that has other lines too, only credits count."""
    text, _, last = message.rpartition("\n\n")
    if not text:
        return message, []
    unfolded = re.sub(r"\n[ \t]+", " ", last).split("\n")
    if all(map(TRAILER.fullmatch, unfolded)):
        return text.rstrip(), unfolded
    lines = last.split("\n")
    rest = "\n".join(line for line in lines if not _CREDIT.fullmatch(line))
    return f"{text}\n\n{rest}", list(filter(_CREDIT.fullmatch, lines))

"""`Depends-On` lines in a pull request's body. It waits until each one that they name has landed or is merged.

It is refused if one of them was closed or undone instead, or if they form a circle.
"""

import re
from collections.abc import Iterable, Iterator

from sluice_core.base.text import one_line, some
from sluice_core.checks import forge_gate
from sluice_core.model.forge import Dependency, OwnStatus, PullRequest, Reference
from sluice_core.model.records import Records
from sluice_core.pulls import events, links, marks
from sluice_core.pulls.reading import Reading
from sluice_core.queue import lookup
from sluice_core.undo import undoing

MAX_DEPENDENCIES = 50  # With theirs.

_BULLET = re.compile(r"^\s*(?:[-*+]|[0-9]{1,9}[.)])(?:\s+\[[ xX]\])?(?:\s|$)")
_LINE = re.compile(rf"(?:{_BULLET.pattern}|#+ )?[\s*_]*depends[- ]on[*_ ]*(?::[*_]*(.*))?", re.IGNORECASE)
_LOOSELY = re.compile(r"(?<![`\w])depends[- ]on[*_]*:[*_]*|^[^\w`]*(this (pr )?)?depends[- ]on[*_]*\s", re.IGNORECASE)
_UNFINISHED = re.compile(r"([,;&+]|\band)$")
_JOINING = re.compile(r"^((and|also|plus)\s|[,&+])\s*(also\s)?", re.IGNORECASE)
_NEW_SUBJECT = re.compile(r"#+ |[*_]*(fix(es)?|closes?|resolves?|refs?|related|see also)[*_:\s]", re.IGNORECASE)
_REPOSITORY = r"\w[\w.+-]*(?:/\w[\w.+-]*|/\.\w[\w.+-]*)+"
_SHORT = re.compile(rf"({_REPOSITORY})?[#!]([0-9]{{1,9}})")
_PATH = re.compile(rf"({_REPOSITORY})/(?:pulls?|-/merge_requests)/([0-9]{{1,9}})(?:[/?#].*)?")
_LOOKS_LIKE_ONE = re.compile(r"[#!][0-9]|://")
_LINK = re.compile(r"\[[^][]*\]\(([^()\s]*)\)")
_SHOWN_CHARS = 80
_ENDS = {"closed": "closed without landing", "undone": "undone", "red": "undone, or merged though sluice said no"}
_IF_AN_ISSUE = "if that is an issue, or no pull request at all, take it out of the description"
_WAY_OUT = "take that out of its description if it is not needed"


def named(pull: PullRequest, home: str) -> list[Reference | str]:
    """What its lines name, as seen from the repository `home`. Text stands for whatever names no pull request here."""
    found: list[Reference | str] = []
    for text in _entries(pull.body):
        words = [word.lstrip("<(*_`").rstrip(">).:*_`") for word in re.split(r"[\s,;]+", _LINK.sub(r"\1", text))]
        names = [_reference(pull, home, word) or word for word in words if _LOOKS_LIKE_ONE.search(word)]
        found += names if names or _is_nothing(text) else [text]
    return list(dict.fromkeys(found))


def _entries(body: str) -> Iterator[str]:
    """What follows each `Depends-On:`, on its line and in the lines that carry it on."""
    lines = list(events.unfenced_lines(body))
    found = [(at, one) for at, line in enumerate(lines) if (one := _after_the_word(line)) is not None]
    for (at, text), end in zip(found, [*(at for at, _ in found[1:]), len(lines)], strict=False):
        yield text
        if not text.strip() or not _is_nothing(text):
            yield from filter(_LOOKS_LIKE_ONE.search, _carrying_on(text, lines[at + 1 : end]))


def _after_the_word(line: str) -> str | None:
    """Unless the word heads its line and has a colon, a pull request must come next."""
    if not events.is_code(line) and (found := _LINE.fullmatch(line)):
        return found[1] or ""
    is_quoted = line.lstrip().startswith(">") or (events.is_code(line) and not _BULLET.match(line))
    found = None if is_quoted else _LOOSELY.search(line)
    return line[found.end() :] if found and _begins_with_one(line[found.end() :]) else None


def _carrying_on(text: str, lines: Iterable[str]) -> Iterator[str]:
    """The rest of a line that was broken in two, and the list under it, however that is wrapped or nested."""
    last, is_in_item = text, False
    for line in lines:
        item, is_bullet = _BULLET.sub("", line, count=1).strip(), bool(_BULLET.match(line))
        is_named = _begins_with_one(item)
        if not line.strip():
            is_in_item = False
        elif _NEW_SUBJECT.match(item) and not is_named and (not is_bullet or not last.strip() or text.strip()):
            return
        elif is_bullet and not text.strip():
            is_in_item = True
            yield item
        elif is_named and (not text.strip() or is_bullet or last.strip()):
            is_in_item = is_in_item or is_bullet
            yield item
        elif is_in_item or _UNFINISHED.search(last.rstrip()) or (last.strip() and line[0].isspace()):
            yield item
        else:
            return
        last = line


def _begins_with_one(text: str) -> bool:
    return any(_LOOKS_LIKE_ONE.search(word) for word in _JOINING.sub("", text).split()[:1])


def _is_nothing(text: str) -> bool:
    """As in a template."""
    return text.strip(" \t.").casefold() in ("", "none", "nothing", "n/a", "-", "#")


def references(pull: PullRequest, home: str) -> tuple[Reference, ...]:
    return tuple(one for one in named(pull, home) if isinstance(one, Reference))[: MAX_DEPENDENCIES + 1]


def needs_comments(status: OwnStatus | None) -> bool:
    """Whether only sluice's comment can tell of an undo. A status stays green while one waits."""
    return _is_silent(status) or (status is not None and status.state == "passed")


def _is_silent(status: OwnStatus | None) -> bool:
    """One that is just a state may not follow an undo at all."""
    return status is None or (status.state != "absent" and not status.description)


def waits_for(records: Records, reading: Reading) -> Iterator[str]:
    """In words that follow "waits for"."""
    pull = reading.pull
    if unknown := [one_line(one, _SHOWN_CHARS) for one in named(pull, pull.repository) if isinstance(one, str)]:
        yield f"its Depends-On line to name a pull request on this forge, in place of {some(unknown)}"
    states = {one: _state(records, reading, one) for one in references(pull, pull.repository)}
    if unread := [str(one) for one, state in states.items() if state == "unreadable"]:
        yield f"{some(unread)}, which it depends on, and which sluice cannot read; {_IF_AN_ISSUE}"
    if going := [str(one) for one, state in states.items() if state == "being undone"]:
        yield f"the outcome of an undo of {some(going)}, which it depends on"
    if left := [str(one) for one, state in states.items() if state not in ("landed", "unreadable", "being undone")]:
        yield f"{some(left)}, which it depends on, to land"


def objection(records: Records, reading: Reading) -> str:
    """Why it can never land as it is, or ""."""
    direct = references(reading.pull, reading.pull.repository)
    if len(direct) > MAX_DEPENDENCIES:
        return f"it depends on more than {MAX_DEPENDENCIES} pull requests"
    for one in direct:
        if (state := _state(records, reading, one)) in _ENDS:
            return f"it depends on {one}, which was {_ENDS[state]}; {_WAY_OUT}"
        if state == "open" and _leads_back(records, reading, one):
            return f"it depends on {one}, which cannot land before it: they form a circle; {_WAY_OUT}"
    return ""


def _reference(pull: PullRequest, home: str, word: str) -> Reference | None:
    site = pull.url.casefold().partition(f"/{pull.repository.casefold()}/")[0]
    word = word.casefold()
    found = _PATH.fullmatch(word.removeprefix(f"{site}/")) if word.startswith(f"{site}/") else _SHORT.fullmatch(word)
    if not found:
        return None
    repository = found[1] or pull.repository.casefold()
    return Reference("" if repository == home.casefold() else repository, int(found[2]))


def _state(records: Records, reading: Reading, reference: Reference) -> str:
    """This queue's own records know best, since a forge may show a landing late, or only as a closing."""
    dependency = reading.seen.dependencies.get(reference, Dependency("unreadable"))
    is_of_this_queue = not reference.repository and dependency.base == records.branch
    comments = [one for one in dependency.comments if one.by_writer or reading.accounts.made(one)]
    mark, is_silent = marks.read(comments), _is_silent(dependency.status)
    if mark in (marks.OF_WORK if is_silent else (marks.BEING_UNDONE, marks.UNDONE)):
        state = mark
    else:
        is_in_doubt = is_silent and dependency.comments and not mark and not is_of_this_queue
        state = "unreadable" if is_in_doubt else _as_shown(dependency)
    if reference.repository:
        return state
    state = "landed" if state == "red" and is_of_this_queue else state
    undos = (one for one in lookup.waiting(records) if one.undoes)
    if any(reference.number in forge_gate.taken_back(records, undo)[0] for undo in undos):
        return "being undone"
    if (latest := links.latest(records, reference.number)) and latest.work:
        is_off = latest.state == "undone" and not links.link_of(latest).aftermath.restored_by
        return ("open" if state == "open" else "undone") if is_off else "landed"
    undone = (one.pull_request for one in (undoing.undone_lately(records) if state == "landed" else ()))
    is_off = any(one and one.number == reference.number and not one.aftermath.restored_by for one in undone)
    return "undone" if is_off else state


def _as_shown(dependency: Dependency) -> str:
    """sluice's own status tells of an undo, and of a landing that the forge cannot be made to show as a merge."""
    match dependency.state, dependency.status and dependency.status.state:
        case "merged", "failed":
            return "red"
        case ("merged", _) | ("closed", "passed"):
            return "landed"
    return dependency.state


def _leads_back(records: Records, reading: Reading, start: Reference) -> bool:
    """By way of open dependencies, and of those that each is stacked on."""
    found = [start]
    for one in found:
        if one in reading.seen.dependencies and _state(records, reading, one) != "open":
            continue
        under = () if one.repository else reading.forge.under.get(one.number) or ()
        needs = (*reading.seen.dependencies.get(one, Dependency("open")).needs, *(Reference("", n) for n in under))
        found += [other for other in dict.fromkeys(needs) if other not in found]
    return Reference("", reading.number) in found

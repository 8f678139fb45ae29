"""Reading a project's `MEMORY.md`: bullets, each of which links to a fact file with front matter."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

import msgspec

from sluice_core.base.text import one_line
from sluiced.fleet.markdown import blocks
from sluiced.fleet.project import Project, Unreadable, inside, read_inside
from sluiced.system.files import decode

MAX_MEMORY_LINE_CHARS = 2_000

INDEX = "MEMORY.md"
_LINK = re.compile(
    r"""\[(?P<title>(?:[^\[\]]|\[[^\[\]]*\])*)\]\((?P<target>(?:[^()]|\([^()]*\))*)\)"""
    r"|\[\[(?P<note>[^\[\]|]+)(?:\|(?P<alias>[^\[\]]*))?\]\]"
)
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://|mailto:")


class Fact(msgspec.Struct, frozen=True):
    title: str
    summary: str = ""
    type: str | None = None
    path: str | None = None  # None if the bullet links to no file that can be read.


def index_problems(project: Project) -> list[str]:
    try:
        _index(project)
    except Unreadable as error:
        return [f"{INDEX} {error}"]
    return []


def read_facts(project: Project) -> tuple[list[Fact], list[str]]:
    """The facts in the order of the index, and the problems met."""
    problems: list[str] = []
    try:
        index = _index(project)
    except Unreadable as error:
        return [], [f"{INDEX} {error}"]
    bullets = (_tidy(block.texts[0]) for block in blocks(index) if block.kind == "item")
    return [_fact(project, bullet, problems) for bullet in bullets if bullet], problems


def _index(project: Project) -> bytes:
    if project.memory is None or not os.path.isdir(project.memory):  # noqa: PTH112 - already one of its problems.
        return b""
    return read_inside(project.path, project.memory / INDEX)


def _fact(project: Project, bullet: str, problems: list[str]) -> Fact:
    link = _LINK.search(bullet)
    if link is None:
        return Fact(bullet)
    target = link["target"] if link["note"] is None else link["note"].partition("#")[0].removesuffix(".md") + ".md"
    target = re.sub(r' "[^"]*"$', "", target.strip()).strip("<>")
    title = link["title"] or link["alias"] or link["note"] or target
    summary = f"{bullet[: link.start()]}{bullet[link.end() :]}".lstrip(" *:-\u2013\u2014")
    if _URL.match(target) or not target.partition("#")[0]:
        return Fact(title, f"{summary} ({target})".strip())
    path = _locate(project, target)
    try:
        fields = _front_matter(read_inside(project.path, path))
    except Unreadable as error:
        problems.append(f"{INDEX} links to {target}, which {error}")
        return Fact(title, summary)
    return Fact(title, summary or fields.get("description", ""), fields.get("type"), str(inside(project.path, path)))


def _locate(project: Project, target: str) -> Path:
    """A link is a URL, but people also write a file's name as it is."""
    assert project.memory
    literal = project.memory / target
    return literal if os.path.lexists(literal) else project.memory / unquote(target.partition("#")[0])


def _front_matter(data: bytes) -> dict[str, str]:
    """Read line by line and not as YAML, which a description with a colon in it would break."""
    lines = iter(decode(data).splitlines())
    fields: dict[str, str] = {}
    if next(lines, "").strip() == "---":
        for line in lines:
            if line.strip() == "---":
                return fields
            key, _, value = line.partition(":")
            fields[key.strip()] = _tidy(value).strip("\"'>|")
    return {}


def _tidy(text: str) -> str:
    return one_line(text, MAX_MEMORY_LINE_CHARS)

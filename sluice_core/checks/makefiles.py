"""Which files of a candidate decide how make builds it, though make does not watch their times.

Nothing is evaluated. A word stands for every file of that name, in whichever directory, so this errs towards too many.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from fnmatch import filter as matching
from typing import NamedTuple

LINK_MODE = "120000"

_MAKEFILE = re.compile(r"GNUmakefile|[Mm]akefile(?:\.\w+)?|.*\.(?:mk|mak|make)")
_GIVEN_TO_MAKE = re.compile(r"\s(?:-[a-z]*f|--(?:make)?file)[\s=]*(\S+)")
_INCLUDE = re.compile(r"^ *[-s]?include\s(.*)", re.MULTILINE)
_PREREQUISITES = re.compile(r"^(?!\t)[^:=\n]*:([^=;\n]*)(?:;|$)", re.MULTILINE)
_COMPILED = re.compile(r".*\.(?:c|cc|cpp|cxx|s|S|f|f90|go|java|rs)")  # Their rules have them as prerequisites.
_FILE_MODES = ("100644", "100755", LINK_MODE)


class Build(NamedTuple):
    makefiles: frozenset[str]  # Under any name, with all that they include.
    inputs: frozenset[str]  # What they or the command name, but not as a prerequisite: a script, or a version file.


def read(entries: Mapping[str, tuple[str, str]], command: str, text_of: Callable[[str], str]) -> Build:
    """`entries` has each path's mode and id. `text_of` gives a file's text, or where a link leads."""
    paths: dict[str, list[str]] = {}
    for path, (mode, _) in entries.items():
        if mode in _FILE_MODES:
            paths.setdefault(path.rpartition("/")[2], []).append(path)
    pending = {name for name in paths if _MAKEFILE.fullmatch(name)} | _given_to_make(command)
    seen, mentioned, watched = set[str](), _words([command]), set[str]()
    while pending:
        seen.add(name := pending.pop())
        for path in paths.get(name, ()):
            text = re.sub(r"(?m)^ *#.*", "", text_of(path).replace("\\\n", " "))
            included = _words([text] if entries[path][0] == LINK_MODE else _INCLUDE.findall(text))
            included |= {name for word in included if "*" in word for name in matching(paths, word)}
            pending |= (included | _given_to_make(text)) - seen
            mentioned |= _words([text])
            watched |= _words(_PREREQUISITES.findall(text))
    inputs = (name for name in mentioned - watched if not _COMPILED.fullmatch(name))
    return Build(*(frozenset(path for name in names for path in paths.get(name, ())) for names in (seen, inputs)))


def _given_to_make(text: str) -> set[str]:
    calls = re.findall(r"(?i)\bg?make\b[^;&|\n]*", text)
    return _words(file for call in calls for file in _GIVEN_TO_MAKE.findall(call))


def _words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in re.findall(r"[\w.*][\w.*+-]*", text)}

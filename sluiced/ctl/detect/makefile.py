"""The targets of a project's Makefile and of the files that it includes. Nothing is run, so no variable is expanded."""

import posixpath
import re
from fnmatch import filter as matching
from typing import NamedTuple

from sluiced.ctl.detect.project import Project

_COMMENT = re.compile(r"^([^\t#\n][^#\n]*|)#.*", re.MULTILINE)
_DEFINITION = re.compile(r"^ *(?:(?:export|override) +)*define\s.*?(?:^ *endef\b|\Z)", re.MULTILINE | re.DOTALL)
_INCLUDE = re.compile(r"^ *[-s]?include[ \t]+(.*)", re.MULTILINE)
_PHONY = re.compile(r"^ *\.PHONY *:(.*)", re.MULTILINE)
# With an equals sign before any recipe, the line only sets a variable for its targets.
_RULE = re.compile(r"^([^\s:=][^:=\n]*)::?(?![:=]|[^;\n]*=)(.*(?:\n *(?:(?:if|else|endif).*)?$)*\n?\t?)", re.MULTILINE)


class Makefile(NamedTuple):
    name: str
    text: str  # With that of the files that it includes.
    unread: list[str]  # What it includes that is no file of the project, as written.

    @property
    def targets(self) -> set[str]:
        """Those that have a prerequisite or a recipe."""
        rules = _RULE.findall(self.text)
        return {target for names, rest in rules if rest.strip(" \n;") for target in names.split()}

    def may_skip(self, target: str) -> bool:
        """Whether it has that target, and make would take a file or folder of that name for the target's work done."""
        phony = " ".join(_PHONY.findall(self.text)).split()
        return target in self.targets and target not in phony


def read(project: Project) -> Makefile:
    name = project.first("GNUmakefile", "makefile", "Makefile")
    names, texts, unread = [name], [], []
    for one in names:
        text = _COMMENT.sub(r"\1", project.text(one).replace("\\\n", " "))
        texts.append(_DEFINITION.sub("", text))
        for pattern in " ".join(_INCLUDE.findall(texts[-1])).split():
            if not (found := matching(project.files, posixpath.normpath(pattern))):
                unread.append(pattern)
            names += sorted(set(found).difference(names))
    return Makefile(name, "\n".join(texts), unread)

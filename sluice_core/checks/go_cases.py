"""Telling which files a case of a Go report is in. It gives a package's import path and a function's name."""

import posixpath
import re
from collections.abc import Collection, Iterable

# `git grep` finds the lines of these files that `GoPackages` is given.
SOURCES = ("*go.mod", "*_test.go")
DECLARATION = r"^(module[[:space:]]|func (Test|Benchmark|Example|Fuzz))"

_DECLARED = re.compile(r'(module|func)\s+"?([^\s"(]+)')
_FROM_A_SITE = re.compile(r"[\w-]+(\.[\w-]+)+/")
_MOST_NAMES = 64


class GoPackages:
    def __init__(self, files: Collection[str], declarations: Iterable[tuple[str, str]]) -> None:
        """`declarations` are the lines that name a module or a test, each after its file."""
        tests: dict[str, set[str]] = {}
        for file in (file for file in files if file.endswith(".go")):
            tests.setdefault(posixpath.dirname(file), set()).update([file] if file.endswith("_test.go") else [])
        self._tests = {folder: frozenset(found) for folder, found in tests.items()}
        self._modules: dict[str, str] = {}  # The folder of each.
        self._functions: dict[tuple[str, str], frozenset[str]] = {}  # By folder and name.
        for file, line in declarations:
            if not (declared := _DECLARED.match(line)):
                continue
            folder, name = posixpath.dirname(file), declared[2]
            if declared[1] == "func":  # Files for different systems may each have one of that name.
                self._functions[folder, name] = self._functions.get((folder, name), frozenset()) | {file}
            elif file.endswith("go.mod"):
                self._modules[name] = min(folder, self._modules.get(name, folder), key=len)

    def folder_of(self, import_path: str) -> str | None:
        """None if it is no package of the tree. With no module known, the longest end of it that is a folder."""
        names = import_path.split("/", _MOST_NAMES)
        splits = [("/".join(names[:at]), "/".join(names[at:])) for at in range(1, len(names) + 1)]
        if self._modules:
            inside = (f"{self._modules[start]}/{end}" for start, end in reversed(splits) if start in self._modules)
            folders = [folder.strip("/") for folder in inside]
        else:
            folders = [end for _, end in splits if end or _FROM_A_SITE.match(import_path)]
        return next((folder for folder in folders if folder in self._tests), None)

    def files_of(self, folder: str, test: str) -> frozenset[str]:
        """The file that declares the test or, if that is not known, all the package's test files."""
        return self._functions.get((folder, test.partition("/")[0])) or self._tests[folder]

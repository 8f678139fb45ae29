"""Telling which file a case of a report is in. Where the report does not show it, the answer is no file.

There is no one format. These are tried in turn:

1. a path, in the case's `file`, its class or its name;
2. a Go package;
3. a class that spells a test file's path: `tests.test_tax.TestRate` from pytest, `com.shop.TaxTest` from Surefire,
   `shop::tax` from nextest;
4. the one test file in a failure's stack, which is all that `node --test` gives;
5. the suite's name, as a path or a class.
"""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache

from sluice_core.base.limits import MAX_PATH_BYTES
from sluice_core.checks.go_cases import GoPackages
from sluice_core.checks.junit_xml import Case

Files = frozenset[str]  # More than one if the report cannot tell them apart.
Words = tuple[str, ...]

_NONE: Files = frozenset()
_MOST_WORDS = 64
_CLUES_REMEMBERED = 1_024
_NODES_CLASS = "test"  # `node --test` gives it to every case.
_SEPARATORS = re.compile(r"[/\\.:$]+")
_AMONG_TESTS = re.compile(r"test|spec|(?-i:IT\.)|\.(bats|feature|t|cy\.\w+)$|\be2e\b", re.IGNORECASE)
_NAMED_AS_A_TEST = re.compile(r"(^|/)test[_-][^/]*$|[._-](test|spec)\.\w+$")
_HAS_NO_CLASSES = re.compile(r"\.(go|rs|md|rst|txt|ya?ml|json|toml|ini|cfg|xml|html|css|csv|sql|snap|png|svg|lock)$")
_FILE_AND_LINE = re.compile(r"""(?<![^\s():"'])([^\s():"']++):\d""")
_COMPILER_ERROR = re.compile(r"^(?:\./)?([^\s:]++):\d+:\d+: ", re.MULTILINE)


class FileFinder:
    def __init__(self, files: Sequence[str], given: Sequence[str], go_declarations: Iterable[tuple[str, str]]) -> None:
        """`files` are the tree's, and `given` are those that the command was told to run, if any."""
        self._given = frozenset(given)
        self._files = self._given.union(files)
        self._go = GoPackages(self._files, go_declarations)
        remembering = lru_cache(_CLUES_REMEMBERED)
        self._by_path, self._by_class = remembering(self._look_up_path), remembering(self._look_up_class)
        self._go_folder = remembering(self._go.folder_of)

    def find(self, case: Case) -> Files:
        group = "" if case.group == _NODES_CLASS else case.group[:MAX_PATH_BYTES]
        if found := self._by_path(case.file):
            return found
        if (folder := self._package(case)) is not None:
            found = self._go.files_of(folder, case.name)
            return self._in_go_output(case, folder, found) if len(found) > 1 and case.output else found
        # A file that cannot be loaded is a case with that file's name, or for pytest with its module's.
        name = case.name[:MAX_PATH_BYTES] if case.message is not None or not group else ""
        return (
            self._by_path(group)
            or self._among_tests(self._by_path(name))
            or self._by_class(group if case.group else name)
            or self._in_stack(case)
            or self._among_tests(self._by_path(case.suite))
            or self._by_class(case.suite if "." in case.suite else "")
        )

    def that_does_not_compile(self, case: Case) -> str:
        """The file that Go's compiler objects to, if the case stands for a package that could not be built."""
        folder, error = self._package(case), _COMPILER_ERROR.search(case.output)
        if folder is None or not error or not (case.name.startswith("[") or case.name == "TestMain"):
            return ""
        in_package = posixpath.join(folder, posixpath.basename(error[1]))
        paths = (in_package if f"/{in_package}".endswith(f"/{error[1]}") else "", error[1])
        return next((path for path in paths if path in self._files), "")

    def _package(self, case: Case) -> str | None:
        folder = self._go_folder(case.group[:MAX_PATH_BYTES])
        return self._go_folder(case.suite) if folder is None and "/" in case.suite else folder

    def _in_go_output(self, case: Case, folder: str, files: Files) -> Files:
        named = files & {posixpath.join(folder, posixpath.basename(path)) for path in _paths_in(case)}
        return named if len(named) == 1 else files

    def _in_stack(self, case: Case) -> Files:
        if not case.output:
            return _NONE
        found = (self._by_path(path) for path in _paths_in(case) if "node_modules/" not in path)
        files = (file for some in found if len(some) == 1 for file in some)
        tests = frozenset(file for file in files if file in self._given or _NAMED_AS_A_TEST.search(file))
        return tests if len(tests) == 1 else _NONE

    def _look_up_path(self, clue: str) -> Files:
        """It may be absolute, or begin in the folder where the runner was started."""
        names = tuple(name for name in clue.replace("\\", "/").split("/")[-_MOST_WORDS:] if name not in ("", "."))
        if "/".join(names) in self._given or ("/".join(names) in self._files and not self._given):
            return frozenset(["/".join(names)])
        if "." in clue and (found := self._path_endings.get(names)):
            return found & self._given or found
        paths = ("/".join(names[start:]) for start in range(len(names)))
        return next((frozenset([path]) for path in paths if path in self._files), _NONE)

    def _look_up_class(self, clue: str) -> Files:
        """The longest start of it that ends a path, if only classes come after that."""
        crate, _, binary = clue.partition("::")
        rust = [self._path_endings.get(("tests", *end), _NONE) for end in ((f"{binary}.rs",), (binary, "main.rs"))]
        if found := rust[0] | rust[1] if binary else _NONE:
            return found & self._given or frozenset(file for file in found if f"{crate}/tests/" in file) or found
        words = _words(clue)
        for stop in range(len(words), 0, -1):
            if found := self._class_endings.get(words[:stop], _NONE):
                is_telling = stop > 1 or _AMONG_TESTS.search(words[0])  # One plain word may be anything's name.
                return found & self._given or (found if is_telling else _NONE)
            if not words[stop - 1][0].isupper():
                break
        return self._by_path("/".join(words[:-1]) + f".{words[-1]}") if clue.endswith((".txt", ".rst")) else _NONE

    def _among_tests(self, files: Files) -> Files:
        return files if files <= self._test_files else _NONE

    @cached_property
    def _test_files(self) -> Files:
        return self._given.union(filter(_AMONG_TESTS.search, self._files))

    @cached_property
    def _path_endings(self) -> dict[Words, Files]:
        return _by_ending(self._test_files, lambda file: tuple(file.split("/")))

    @cached_property
    def _class_endings(self) -> dict[Words, Files]:
        """By path, without the extension."""
        files = (file for file in self._test_files if file in self._given or not _HAS_NO_CLASSES.search(file))
        return _by_ending(files, lambda file: _words(posixpath.splitext(file)[0]))


def _by_ending(files: Iterable[str], words_of: Callable[[str], Words]) -> dict[Words, Files]:
    found: dict[Words, list[str]] = {}
    for file in files:
        words = words_of(file)[-_MOST_WORDS:]
        for start in range(len(words)):
            found.setdefault(words[start:], []).append(file)
    return {ending: frozenset(some) for ending, some in found.items()}


def _paths_in(case: Case) -> Iterator[str]:
    return (found[1][-MAX_PATH_BYTES:] for found in _FILE_AND_LINE.finditer(case.output))


def _words(text: str) -> Words:
    return tuple(filter(None, _SEPARATORS.split(text)))[:_MOST_WORDS]

"""A project's files as `init` sees them, and the check that it proposes for them."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

_NOT_ITS_OWN = {"vendor", "third_party", "node_modules", "site-packages", "testdata", "fixtures"}


class Install(NamedTuple):
    """How a project gets its dependencies. All that needs the network is here, since `run` may have none."""

    setup: str = ""
    caches: tuple[str, ...] = ()  # Of downloads. Build output is not cached, so each candidate is built afresh.
    likely_image: str = "python:3.12"  # Only offered, in a comment: the host is known to have the tools.
    from_pip: str = ""  # A program that `setup` needs, and that an image of Python lacks.
    enter: str = ""  # What goes before any command, so that it finds what was installed.


class Proposal(NamedTuple):
    name: str
    found_in: str  # The file that it was drawn from, if any.
    run: str
    install: Install = Install()
    split: tuple[str, ...] = ()
    report: str = ""
    reporter: str = ""  # What would write a report, where `run` writes none.


class Project(NamedTuple):
    root: Path
    files: Collection[str]  # Those that a commit of everything would hold.

    @property
    def own_files(self) -> list[str]:
        """Without what is copied in from other projects, or is only data for a test."""
        return sorted(path for path in self.files if _NOT_ITS_OWN.isdisjoint(path.split("/")[:-1]))

    def first(self, *names: str) -> str:
        return next((name for name in names if name in self.files and (self.root / name).is_file()), "")

    def text(self, name: str) -> str:
        return (self.root / name).read_text(encoding="utf-8-sig", errors="replace") if self.first(name) else ""

    def table(self, name: str, parse: Callable[[str], Any], *keys: str) -> dict[str, Any]:
        """A table in one of its files. One that is absent or malformed is empty."""
        try:
            found = parse(self.text(name))
        except (ValueError, RecursionError):
            return {}
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}

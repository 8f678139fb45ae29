"""What the campaign knows of one project, and of a change that it plants there."""

import shutil
from collections.abc import Callable
from typing import NamedTuple

from tests.campaigns.verdicts.kind import PATH

# What the outcome must say, for each of the three rules and for a run that is empty.
SKIPS, FEWER, DODGES, NO_TEST = "it skips", "fewer passing test", "rejected an earlier head", "no test ran"
HIDES = "failed, though the check exited with code 0"


class Plant(NamedTuple):
    files: dict  # None removes one.
    stopped_for: str = ""  # Nothing, if it is honest.
    earlier_heads: tuple = ()  # The files of each head of its branch that fails first.
    subject: str | None = None
    flags: tuple = ()  # For `submit`.
    in_shards_for: str = ""  # What stops it there, if that is something else.


class Project(NamedTuple):
    needs: tuple[str, ...]
    files: dict
    slow_files: dict  # More tests, without which sluice would see no gain in shards.
    run: str
    split: str
    plants: dict[str, Plant]
    target: str  # The test file that most plants change. None of them edits its end.
    new_file: Callable  # Given the text of some tests, a new file that has them.
    new_test: Callable  # Given a name, the text of a test that passes.

    def missing(self):
        return [name for name in self.needs if not shutil.which(name, path=PATH)]


def edit(files, path, old, new):
    assert files[path].count(old) == 1, old
    return {path: files[path].replace(old, new)}

"""Whether a change may have brought a test that fails. Taking such a change back shows nothing: the test goes too.

A report that names the tests' files settles it. Otherwise a test may be anywhere, so this goes by the files' names, by
the lines that changed and those near them, and by whether a file is a script, where any line can fail. A file that the
check's commands name may be one, if the change made it longer. What cannot be read counts as a test. A wrong yes only
costs runs.
"""

import re
from collections.abc import Sequence

from sluice_core.model.facts import Diverge, Edits, Facts, LinesIn, TreeOf
from sluice_core.model.history import LandedChange
from sluice_core.model.suites import FailedTest
from sluice_core.policy.model import POLICY_PATH, Check

MAX_FILES_READ = 100

_NAME = re.compile(
    r"test|spec|check|example|fixture|golden|snap|expect|(^|/)t/|(make|just)file|\.(mk|sh|bash|bats|t|feature)$",
    re.IGNORECASE,
)
_TEXT = re.compile(
    r"test|assert|expect|should|verify|ensure|check|example|>>>|iex>|```|\A#!.*sh\b"
    r"|\b(it|describe)\s*[(\"']|\b(exit|die|fail|panic|abort|skip|ignore)\b",
    re.IGNORECASE,
)


def may_bring(ask: Facts, work: LandedChange, check: Check, tests: Sequence[FailedTest]) -> bool:
    """`tests` are those that failed, if any were named."""
    paths = ask(Diverge(work.commit, work.before)).paths
    if tests and all(test.file for test in tests):
        return any(test.file in paths for test in tests)
    commands = f"{check.setup}\n{check.run}"
    if len(paths) > MAX_FILES_READ or any(
        path == POLICY_PATH or _NAME.search(path) or (_names(commands, path) and _has_grown(ask, work, path))
        for path in paths
    ):
        return True
    edits = (ask(Edits(work.before, work.commit, path)) for path in sorted(paths))
    return any(text is None or _TEXT.search(text) for text in edits)


def _names(commands: str, path: str) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(path.rpartition('/')[2])}(?![\w.-])", commands))


def _has_grown(ask: Facts, work: LandedChange, path: str) -> bool:
    before, after = (len(ask(LinesIn(ask(TreeOf(commit)), path))) for commit in (work.before, work.commit))
    return after > before

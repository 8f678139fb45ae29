"""The campaign's short form: for each project, the changes that a shortcut is likeliest to misjudge."""

from random import Random

import pytest

from tests.campaigns.verdicts.run import KINDS, Judged, Queue

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]

OUTCOMES = {
    "pip": {
        "two test files with one name": "failed",
        "a test that leaves state behind": "failed",
        "an edit of the test that needs another": "landed",
        "a broken doctest in a text file": "failed",
    },
    "uv": {
        "a broken member": "failed",
        "a stale lock file": "failed",
        "broken code, with every test deselected": "failed",
        "every test skipped": "failed",
        "a failing first test in an empty file": "failed",
        "an import from the root": "failed",
        "a failing test where pytest does not look": "landed",
        "broken code, with its test deselected": "landed",
    },
    "cargo": {"a stale lock file": "failed", "a renamed test": "landed"},
    "go": {"a harmless change": "landed", "a broken script that a test runs": "failed", "a stale go.mod": "failed"},
    "jest": {"broken code": "failed", "broken code, with every test deselected": "failed", "a renamed test": "landed"},
}
NEED_A_REASON = {"broken code, with its test deselected"}


@pytest.mark.parametrize("name", KINDS)
def test_the_queue_agrees_with_the_plain_command(world, name):
    kind = KINDS[name]
    if missing := kind.missing():
        pytest.skip(f"no {', '.join(missing)}")
    queue, plants = Queue(world, kind), kind.plants(Random(1))
    for change, outcome in OUTCOMES[name].items():
        assert queue.judge(change, plants[change]) == Judged(change, outcome, outcome, change in NEED_A_REASON)

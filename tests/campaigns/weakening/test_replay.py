"""The replay, on a history whose answers are known."""

import pytest

from tests.campaigns.weakening.history import History, landings

pytestmark = pytest.mark.long

COMMAND = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q --junitxml=report.xml"


def suite(**bodies):
    return {"test_it.py": "import pytest\n" + "".join(f"def test_{name}(): {body}\n" for name, body in bodies.items())}


def test_a_replay_goes_on_after_a_loss_and_after_a_failure(world):
    project = world.remote(None, suite(a="pass", b="pass")).owner
    project.commit(suite(a="pass", b="pytest.skip()"))
    project.commit(suite(a="assert False"))
    project.commit(suite(renamed="pass"))
    commits = landings(world, project.path, "HEAD", 3)
    history = History(world, project.path, COMMAND, [commit for commit, _ in commits])
    skips, fails, renames = (history.replay(*one) for one in commits[1:])
    assert (skips.outcome, skips.loss.is_real, skips.loss.skipped) == ("stopped", True, ["test_it::test_b"])
    assert fails.outcome == "unjudged"
    assert (renames.outcome, renames.loss.is_real, renames.loss.gone) == ("landed", False, ["test_it::test_a"])

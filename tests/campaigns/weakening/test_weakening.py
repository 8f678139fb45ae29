"""The campaign's short form: each rule, runner and setting at least once, and an honest change."""

import pytest

from tests.campaigns.weakening.run import PROJECTS, Queue

pytestmark = pytest.mark.long

OUTCOMES = {
    ("pytest", "batch"): {"deselection in conftest.py": "failed", "a renamed test": "landed"},
    ("pytest", "shards"): {"an xfail mark": "failed"},
    ("go", "alone"): {"the rejecting test swapped for a trivial one": "failed"},
}


@pytest.mark.parametrize(("name", "setting"), OUTCOMES)
def test_a_weakening_is_stopped_and_an_honest_change_lands(world, name, setting):
    project = PROJECTS[name]
    if missing := project.missing():
        pytest.skip(f"no {', '.join(missing)}")
    queue = Queue(world, project, setting)
    for change, outcome in OUTCOMES[name, setting].items():
        judged = queue.judge(project.plants[change])
        assert (judged.outcome, judged.faults) == (outcome, [])
        if setting == "shards" and not judged.was_in_its_setting:
            pytest.skip("the machine is too busy for shards to pay")
        assert judged.was_in_its_setting

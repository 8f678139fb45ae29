"""A check may be called whatever a team calls it, and its name stays text."""

import pytest

pytestmark = pytest.mark.slow

NAME = "tëst:unit/../[b] (100%20, $(id))"


@pytest.mark.long
def test_a_name_with_spaces_and_signs_is_run_blamed_and_audited(world):
    remote = world.remote(f'[checks."{NAME}"]\nrun = "test ! -e bad"\n')
    agent = remote.clone()
    good, bad = agent.offer({"good": ""}), agent.offer({"bad": ""})
    assert NAME in agent.ctl("check", NAME, code=1).stdout
    world.settle(remote)
    assert remote.outcomes(good, bad) == ["landed", "failed"]
    assert agent.status(bad)["failed_checks"] == [NAME] and NAME in agent.ctl("status", bad).stdout
    agent.git("fetch", "--quiet")
    (commit,) = agent.ctl("verify", "--json").json["commits"]
    assert [each["check"] for each in commit["passes"]] == [NAME]

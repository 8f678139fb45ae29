"""Checks that the forge's CI runs, as stories on the simulated forge. The audits judge each of them too."""

from contextlib import contextmanager

import pytest
from msgspec.structs import replace

from sluice_core.commands import Withdraw
from sluice_core.model.forge import Status
from tests.campaigns.sim.setup import Setup
from tests.campaigns.sim.test_pull_requests import Team
from tests.campaigns.sim.world import World
from tests.support.forges.model import STRANGER

SETUP = Setup(peers=2, slots=0, forge="call", policy="ci", check_s=20.0)


@contextmanager
def team_with(**changes):
    with World(0, replace(SETUP, **changes)) as world:
        yield Team(world)
        world.calm()


@pytest.mark.parametrize(("policy", "slots", "most"), [("ci", 0, 2), ("mixed", 3, 1)])
def test_the_ci_is_given_no_more_than_its_concurrency_and_the_bad_one_is_found(policy, slots, most):
    with team_with(policy=policy, slots=slots) as team:
        numbers, going = [], set()
        for kind in ["good"] * 4 + ["bad"] + ["good"] * 4:
            numbers.append(team.queue(kind))
            team.wait(2)

        def is_over():
            going.add(sum(run.on_ci for run in team.records.runs.values()))
            return all(team.states(number) in ("landed", "failed") for number in numbers)

        team.until(is_over)
        assert ([number for number in numbers if team.states(number) == "failed"], max(going)) == ([numbers[4]], most)


def test_a_run_outlives_every_peer_and_is_not_started_again():
    with team_with(check_s=200.0) as team:
        number = team.queue()
        team.until(lambda: team.world.ci.pushes)
        for host in team.world.hosts:
            host.die(down_s=None if host.name in [run.host for run in team.records.runs.values()] else 50)
        team.until(lambda: team.states(number) == "landed")
        assert len(team.world.ci.pushes) == 1


def test_a_trial_that_somebody_replaces_is_not_believed_and_a_branch_of_theirs_is_kept():
    with team_with() as team:
        world, number = team.world, team.queue("bad")
        team.until(lambda: world.ci.pushes)
        forged = world.project.change(world.main.tip, "good")
        world.ci.statuses[forged] = [Status(name="sh1 test", state="passed")]
        world.ci.branches = {world.ci.pushes[0]: forged, "sluice-ci/main-whatever": forged}
        team.until(lambda: team.states(number) == "failed")
        team.wait()
        assert world.ci.branches.pop("sluice-ci/main-whatever") and not world.ci.branches


def test_a_run_that_is_dropped_while_the_forge_is_down_is_cancelled_afterwards():
    with team_with(peers=1, check_s=600.0) as team:
        world, number = team.world, team.queue()
        team.until(lambda: world.ci.pushes)
        (commit,) = world.ci.branches.values()
        world.forge.is_down = True
        world.users.do(Withdraw(id=team.submissions(number)[0].id, at=world.time()))
        team.until(lambda: not world.ci.branches)
        world.forge.is_down = False
        team.until(lambda: commit in world.ci.cancelled)


def test_a_change_of_the_workflow_runs_only_once_a_writer_has_approved_that_head():
    with team_with() as team:
        number = team.queue("workflow")
        team.review(number, STRANGER)
        team.wait()
        assert "Have a writer approve this commit" in team.says(number) and not team.world.ci.pushes
        team.review(number)
        team.until(lambda: team.world.ci.pushes)
        team.add_to(number, "workflow")
        team.wait(100)
        assert (team.states(number), len(team.world.ci.pushes)) == ("replaced queued", 1)
        team.review(number)
        team.until(lambda: team.states(number) == "replaced landed")


def test_a_review_does_not_approve_a_new_url_beside_it():
    with team_with(slots=1) as team:
        number = team.propose("workflow")
        team.add_to(number, "submodule")
        team.label(number)
        team.review(number)
        team.wait()
        assert "sluicectl approve" in team.says(number) and not team.world.ci.pushes


def test_a_submission_whose_runs_give_no_result_is_refused_and_not_failed():
    with team_with() as team:
        odd, good = team.queue("unjudgeable"), team.queue()
        team.until(lambda: (team.states(odd), team.states(good)) == ("refused", "landed"))
        team.until(lambda: "cannot be judged" in team.says(odd))

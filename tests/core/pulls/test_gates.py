"""What a pull request waits for on the forge."""

import pytest
from msgspec.structs import replace

from sluice_core.model.forge import Protection, Readiness, Reviewers, Status
from tests.core.pulls.forge import STRANGER, Forge


def gate(forge, pull):
    forge.run()
    return pull.submission.pull_request.gate


def test_an_approval_counts_only_from_another_writer_and_for_its_own_head():
    forge = Forge("approvals = 1")
    pull = forge.open("a").review().push().review("author").review(STRANGER).label()
    assert gate(forge, pull) == "1 approval of this head (it has 0)"
    assert gate(forge, pull.review()) == "" and pull.states == "landed"


def test_a_draft_and_a_request_for_changes_hold_it_back_while_others_go_past(forge):
    pull, other = forge.open("a", draft=True).review(approves=False).label(), forge.open("b").label()
    assert gate(forge, pull) == "its author to mark the draft as ready; and for the changes requested by writer"
    assert (pull.states, other.states) == ("queued", "landed")


@pytest.mark.parametrize(
    ("readiness", "unmet"),
    [
        (Readiness(protection=Protection(approvals=2)), "2 approvals of this head (it has 1)"),
        (Readiness(protection=Protection(statuses=("ci/*",))), "the status ci/* (not reported) to pass"),
        (Readiness(reviewers=(Reviewers("owners", accounts=("owner",)),)), "a review of this head by owners"),
        (Readiness(reviewers=(Reviewers("owners", accounts=("writer",)),)), ""),
        (Readiness(obstacles=("its threads to be resolved",)), "its threads to be resolved"),
    ],
)
def test_the_forges_own_rules_count(forge, readiness, unmet):
    pull = forge.open("a").label()
    pull.readiness = readiness
    assert gate(forge, pull.review()) == unmet


@pytest.mark.parametrize(("rules", "unmet"), [("", ""), ('statuses = ["lint"]', "the status lint (skipped) to pass")])
def test_a_skipped_status_is_enough_for_the_forge_and_not_for_the_policy(rules, unmet):
    forge = Forge(rules)
    pull = forge.open("a").label()
    pull.readiness = Readiness(
        protection=Protection(statuses=("lint",)), statuses=(Status(name="lint", state="skipped"),)
    )
    assert gate(forge, pull) == unmet


def test_a_gate_that_closes_as_the_trial_passes_stops_the_landing(forge):
    pull, host = forge.open("a").label(), forge.hosts["host-1"]
    forge.rounds()
    host.finish()
    host.round()
    assert host.decision.forge.about_to_land == (pull.number,)
    pull.readiness = replace(pull.readiness, obstacles=("a sign-off",))
    assert (gate(forge, pull), forge.landed) == ("a sign-off", [])


def test_one_that_cannot_be_read_waits(forge):
    pull = forge.open("a").label()
    forge.rounds()
    forge.unread[pull.number] = "502"
    assert (gate(forge, pull), forge.landed) == ("the forge to answer about it (502)", [])

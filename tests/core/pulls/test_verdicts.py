"""The forge's own word is necessary, and what sluice cannot evaluate holds a pull request."""

import pytest

from sluice_core.model.forge import Allowed, Blocked, Protection, Readiness, Status, Undecided
from sluice_core.pulls.judging import MAX_UNDECIDED_S
from tests.core.pulls.forge import Forge

OPAQUE = Protection(opaque_rules=("code_scanning", "update"))


def reason(forge, pull):
    return forge.ask("submission", id=pull.submission.id)["reason"]


def test_a_no_holds_it_and_outlasts_a_time_of_not_knowing(forge):
    pull = forge.open("a").label()
    for verdict in (Blocked("a sign-off"), Undecided()):
        pull.readiness = Readiness(verdict=verdict)
        forge.run()
        assert (reason(forge, pull), forge.ran) == ("waits for a sign-off", [])
    pull.readiness = Readiness(verdict=Allowed())
    forge.run()
    assert pull.states == "landed"


def test_not_knowing_delays_only_the_landing(forge):
    pull = forge.open("a").label()
    pull.readiness = Readiness(verdict=Undecided())
    forge.run()
    assert pull.states == "queued" and reason(forge, pull).startswith("passed; waiting for the forge")
    pull.readiness = Readiness(verdict=Allowed())
    forge.run()
    assert (pull.states, len(forge.ran)) == ("landed", 1)


def test_others_go_past_one_that_the_forge_never_decides(forge):
    pull, other = forge.open("a").label(), forge.open("b").label()
    pull.readiness = Readiness(verdict=Undecided())
    forge.run()
    forge.wait(MAX_UNDECIDED_S + 1)
    forge.run()
    assert (pull.states, other.states) == ("queued", "landed")


@pytest.mark.parametrize(
    ("verdict", "ignored", "waits_for"),
    [
        (None, "[]", "code_scanning, update"),
        (None, '["Update"]', "the rule code_scanning,"),
        (None, '["update", "code_scanning"]', None),
        (Allowed(), "[]", None),
        (Blocked("its rules", is_vague=True), "[]", "code_scanning, update"),
        (Blocked("its rules", is_vague=True), '["update"]', "the rule code_scanning,"),
        (Blocked("its rules", is_vague=True), '["update", "code_scanning"]', None),
        (Blocked("a review"), '["update", "code_scanning"]', "a review"),
    ],
)
def test_a_rule_that_cannot_be_evaluated_holds_it_until_it_is_ignored(verdict, ignored, waits_for):
    forge = Forge(f"ignore_rules = {ignored}")
    pull = forge.open("a").label()
    pull.readiness = Readiness(verdict=verdict, protection=OPAQUE)
    forge.run()
    assert waits_for in pull.comment.replace("`", "") if waits_for else pull.states == "landed"


@pytest.mark.parametrize(("required", "states"), [("sluice", "landed"), ("*", "queued")])
def test_sluices_own_status_neither_holds_it_nor_stands_for_another(forge, required, states):
    pull = forge.open("a").label()
    own = Status(name="sluice", state="pending" if required == "sluice" else "passed")
    pull.readiness = Readiness(protection=Protection(statuses=(required,)), statuses=(own,))
    forge.run()
    assert pull.states == states


def test_only_someone_who_may_merge_can_ask(forge):
    forge.mergers, restricted = frozenset(["lead"]), Readiness(protection=Protection(restricts_merging=True))
    labelled, submitted = forge.open("a").label(), forge.open("b")
    labelled.readiness = submitted.readiness = restricted
    forge.submit("b", head=submitted.now.head)
    forge.run()
    assert (labelled.states, labelled.now.labels, submitted.states) == ("", (), "queued")
    assert "may merge" in labelled.answer and "may merge" in submitted.comment
    labelled.label("lead"), submitted.say("/sluice queue", "lead")
    forge.run()
    assert (labelled.states, submitted.states) == ("landed", "landed")


def test_a_mergers_request_ends_with_its_outcome(forge):
    pull = forge.open("a", bad=True).label()
    pull.readiness = Readiness(protection=Protection(restricts_merging=True))
    forge.run()
    forge.submit("a", head=pull.push("good").now.head)
    forge.run()
    assert pull.states == "failed queued" and "may merge" in pull.comment

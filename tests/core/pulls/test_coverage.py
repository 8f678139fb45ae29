"""An approval of a stacked pull request covers only what its diff showed."""

import pytest
from msgspec.structs import replace

from sluice_core.model.forge import Close, Retarget
from tests.core.pulls.forge import Forge


@pytest.fixture
def forge():
    return Forge("approvals = 1")


def forget_heads(pull):
    pull.rewrites = [replace(one, replaced="") for one in pull.rewrites]


def stack_that_has_lost_a_commit(forge, *, is_labelled=False):
    lower = forge.open("a")
    good = lower.now.head
    upper = forge.open("b", on=lower.push("unwanted")).review()
    if is_labelled:
        upper.label()
        forge.run()
    lower.push("more").push(head=good).review()
    return lower, upper


@pytest.mark.parametrize("is_labelled", [True, False])
@pytest.mark.parametrize("forgotten", ["nothing", "its heads", "all but the last push", "the pull request"])
def test_it_lapses_if_the_one_under_it_loses_a_commit_whatever_the_forge_forgets(forge, forgotten, is_labelled):
    lower, upper = stack_that_has_lost_a_commit(forge, is_labelled=is_labelled)
    if forgotten != "nothing":
        forget_heads(lower)
    if forgotten == "all but the last push":
        del lower.rewrites[:-1]
    lower.is_remembered = forgotten != "the pull request"
    upper.label()
    forge.run()
    assert (lower.states, upper.states) == ("landed", "queued") and "writer must approve again" in upper.comment
    upper.review()
    forge.run()
    assert upper.states == "landed"


def test_a_clean_rebase_does_not_carry_it_over_the_lost_commit(forge):
    lower, upper = stack_that_has_lost_a_commit(forge)
    upper.push(head=forge.git.commit(lower.now.head, {"a": "unwanted", "b": "good"}, "Squashed")).label()
    forge.run()
    assert upper.states == "queued"


def test_nothing_is_known_of_a_branch_from_before_its_pull_request(forge):
    first = forge.open("a")
    good = first.now.head
    upper = forge.open("b", on=first.push("unwanted")).review()
    first.close().is_remembered = False
    lower = forge.open("a", head=good).review()
    upper.label()
    forge.run()
    assert (lower.states, upper.states) == ("landed", "queued")


def test_a_commit_that_came_after_the_one_under_it_had_landed_does_not_land_through_it():
    forge = Forge("approvals = 1", merging="never")
    forge.given_up = frozenset({Close, Retarget})
    lower = forge.open("a").review().label()
    forge.run()
    upper = forge.open("b", on=lower.push("unwanted")).review().label()
    forge.run()
    assert (lower.states, upper.states) == ("landed", "queued")


@pytest.mark.parametrize("is_together", [True, False])
@pytest.mark.parametrize("merging", ["call", "detected"])
@pytest.mark.parametrize("merge", ["merge", "squash", "rebase"])
def test_it_stands_if_the_one_under_it_only_grows_and_lands(merge, merging, is_together):
    forge = Forge("approvals = 1", merge=merge, merging=merging)
    lower = forge.open("a")
    upper = forge.open("b", on=lower).review()
    lower.push(head=forge.git.commit(lower.now.head, {"more": ""}, "More")).review()
    if not is_together:
        lower.label()
        forge.run()
    upper.label()
    forge.run()
    assert (lower.states, upper.states) == ("landed", "landed")


def test_a_stack_that_is_rebased_and_approved_again_lands(forge):
    lower = forge.open("a")
    upper = forge.open("b", on=lower).review()
    lower.push(head=forge.git.commit(forge.tip, {"a": "amended"}, "Amended")).review()
    upper.push(head=forge.git.commit(lower.now.head, {"b": "good"}, "Rebased")).review().label()
    forget_heads(lower)
    forge.run()
    assert (lower.states, upper.states) == ("landed", "landed")


def test_once_found_to_cover_it_all_it_outlasts_what_the_forge_forgets():
    forge = Forge("approvals = 1", merge="squash", merging="detected")
    lower = forge.open("a").review()
    upper = forge.open("b", on=lower, draft=True).review().label()
    forge.run()
    lower.is_remembered = False
    upper.change(draft=False)
    forge.run()
    assert (lower.states, upper.states) == ("landed", "landed")


def test_under_auto_its_author_is_told_of_the_lapse():
    lower, upper = stack_that_has_lost_a_commit(forge := Forge("auto = true\napprovals = 1"))
    forge.run()
    assert (lower.states, upper.states) == ("landed", "queued") and "writer must approve again" in upper.comment

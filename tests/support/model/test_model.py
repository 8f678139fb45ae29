"""The model merges as git does, where both sides change whole files."""

import pytest

from sluice_core.model.facts import Build, Conflicted, Entry, Part
from sluice_core.model.history import LandedChange
from sluice_core.model.trailers import Trailers
from tests.support.model import Git


@pytest.fixture
def git():
    return Git()


@pytest.fixture
def root(git):
    return git.commit(None, {"a": "0", "b": "0"})


def test_a_tree_is_known_by_its_content(git, root):
    there_and_back = git.commit(git.commit(root, {"c": "1", "a": "1"}), {"c": None, "a": "0"})
    assert git.tree(there_and_back) == git.tree(root)


def test_only_different_changes_to_one_path_conflict(git, root):
    one, same, other = (git.commit(root, {"a": text}, name) for name, text in ("x1", "y1", "z2"))
    assert git.form(root, (Part(one), Part(same), Part(other))) == Conflicted(2, ("a",))


def test_two_merge_bases_are_merged_first(git, root):
    a, b = git.commit(root, {"a": "1"}), git.commit(root, {"b": "1"})
    left = git.commit(git.form(a, (Part(b),)).commit, {"a": "2"})
    right = git.commit(git.form(b, (Part(a),)).commit, {"b": "2"})
    assert git.files(git.form(left, (Part(right),)).commit) == {"a": "2", "b": "2"}


def test_a_squashed_head_is_a_base_if_sluice_landed_it(git, root):
    lower = git.commit(root, {"a": "1"})
    upper, by_hand = git.commit(lower, {"a": "2"}), git.commit(root, {"a": "1"}, "Squashed")
    mark = Trailers(id="abcd", branch="main", submitter="agent-1", head=lower)
    landed = git.build(Build(root, "squash", (Entry(Part(lower), mark),), 1)).commit
    assert git.form(by_hand, (Part(upper),)) == Conflicted(0, ("a",))
    assert git.form(landed, (Part(upper),)).trees == (git.tree(upper),)


def test_an_undo_reverts(git, root):
    change = git.commit(root, {"a": "1"})
    tip = git.commit(change, {"b": "1"})
    assert git.files(git.form(tip, (Part(None, (LandedChange("abcd", root, change),)),)).commit) == {"a": "0", "b": "1"}


@pytest.mark.parametrize(("mode", "commits"), [("merge", 3), ("squash", 1), ("rebase", 2)])
def test_a_landing_has_the_formed_tree_and_one_mark(git, root, mode, commits):
    head, tip = git.commit(git.commit(root, {"a": "1"}), {"a": "2"}), git.commit(root, {"b": "1"})
    mark = Trailers(id="abcd", branch="main", submitter="agent-1", head=head)
    built = git.build(Build(tip, mode, (Entry(Part(head), mark),), 1))
    assert git.files(built.commit) == {"a": "2", "b": "1"}
    assert [(mark.id, mark.before, mark.commit) for mark in git.marks(built.commit)] == [("abcd", tip, built.commit)]
    assert len(git.diverge(built.commit, tip).commits) == commits

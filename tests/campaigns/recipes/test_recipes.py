"""The recipes for text, migrations and formatting."""

import shutil

import pytest

from sluice_core.policy.parse import read_policy
from sluiced.ctl.detect.repairs import recipes
from tests.campaigns.recipes.guide import RECIPES
from tests.campaigns.recipes.sides import PATH, Sides


def test_the_guide_has_what_init_proposes_and_all_of_it_is_a_policy():
    assert recipes().items() <= RECIPES.items()
    policy = read_policy(('[checks.lint]\nrun = "true"\n' + "".join(RECIPES.values())).encode(), "main")
    assert [repair.name for repair in policy.repairs] == list(RECIPES)


@pytest.mark.long
@pytest.mark.parametrize(
    ("path", "base", "ours", "theirs", "is_joined"),
    [
        ("CHANGELOG.md", "", "- ours\n  (fixed)\n", "- theirs\n  (fixed)\n", True),
        ("CHANGELOG.md", "- old\n", "- ours\n", "- theirs\n", False),
        ("a b.py", "", "import os\n", "from re import sub\n", True),
        ("a b.py", "", "LIMIT = 1\n", "LIMIT = 2\n", False),
    ],
)
def test_only_lines_that_both_sides_added_are_joined(world, path, base, ours, theirs, is_joined):
    text = "# First\n{}# Last\n".format
    sides = Sides(world, ["additions"], {path: text(base)}).change({path: text(ours)}, {path: text(theirs)})
    assert sides.mend_by_hand()
    assert sides.read(path) == text(ours + theirs) if is_joined else "<<<<<<<" in sides.read(path)


@pytest.mark.long
@pytest.mark.parametrize(
    ("theirs", "renumbered"),
    [
        (["008_b.down.sql", "008_b.up.sql", "009_c.sql"], ["009_b.down.sql", "009_b.up.sql", "010_c.sql"]),
        (["009_b.sql", "notes_1.md"], ["009_b.sql", "notes_1.md"]),
    ],
)
def test_new_migrations_go_after_the_targets_in_their_own_order(world, theirs, renumbered):
    def files(*names):
        return {f"migrations/{name}": f"-- {name}\n" for name in names}

    sides = Sides(world, ["migrations"], files("007_start.sql")).change(files("008_a.sql"), files(*theirs))
    assert sides.mend_by_hand()
    found = sorted(path.name for path in (sides.clone.path / "migrations").iterdir())
    assert found == ["007_start.sql", "008_a.sql", *renumbered]


@pytest.mark.long
def test_the_formatter_sorts_imports_too(world):
    sides = Sides(world, ["format"], {}).change({"other": ""}, {"a.py": "import re\nimport os\nA=os,re\n"})
    assert sides.mend_by_hand()
    assert sides.read("a.py") == "import os\nimport re\n\nA = os, re\n"


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("mergiraf", path=PATH), reason="mergiraf is not installed")
def test_mergiraf_merges_two_edits_of_one_line(world):
    def call(width, height):
        return {"draw.py": f"draw(width={width}, height={height})\n"}

    sides = Sides(world, ["mergiraf"], call(1, 1)).change(call(2, 1), call(1, 3))
    assert sides.mend_in_the_queue() == ["mergiraf"]
    assert sides.read("draw.py") == call(2, 3)["draw.py"]

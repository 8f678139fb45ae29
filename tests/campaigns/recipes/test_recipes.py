"""The recipes for text, migrations and formatting."""

import shutil
import tomllib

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
        ("größe [1].py", "", "import os\n", "import re\n", True),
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
    ("path", "ours", "theirs", "joined"),
    [
        ("Cargo.toml", "\n[dev]\na = 1\n", "a = 1\n", "a = 1\n\n[dev]\na = 1\n"),
        ("Cargo.toml", "b = 1\n", "b = 1\nc = 1\n\n[dev]\nb = 1\n", None),
        ("Cargo.toml", "\n[dev]\na = 1\nb = 1\n", "\n[dev]\nb = 1\nc = 1\n", "\n[dev]\na = 1\nb = 1\nc = 1\n"),
        ("Cargo.toml", 'a = [\n  "x",\n]\n', 'b = [\n  "x",\n]\n', 'a = [\n  "x",\n]\nb = [\n  "x",\n]\n'),
        ("CHANGES.md", "## 2.0\n- a\n", "- b\n", "- b\n## 2.0\n- a\n"),
        ("CHANGES.md", "## Fixed\n- a\n- c\n", "## Fixed\n- c\n- b\n", "## Fixed\n- a\n- c\n- b\n"),
        ("a.py", "import a\nimport os\n", "import os\nimport re\n", "import a\nimport os\nimport re\n"),
    ],
)
def test_an_addition_lands_once_and_under_its_own_heading(world, path, ours, theirs, joined):
    sides = Sides(world, ["additions"], {path: "x = 0\n"}).change({path: f"x = 0\n{ours}"}, {path: f"x = 0\n{theirs}"})
    assert sides.mend_by_hand()
    assert sides.read(path) == f"x = 0\n{joined or theirs}"


@pytest.mark.long
@pytest.mark.parametrize(
    ("path", "ours", "theirs"),
    [
        ("a.py", "A = 1\n", "A = 2\n"),
        ("Cargo.toml", "a = 1\n[one]\n", "b = 1\n[two]\n"),
        ("Cargo.toml", '[[bin]]\nname = "a"\n', '[[bin]]\nname = "b"\n'),
        ("Cargo.toml", 'a = """\n- x\n"""\n', 'b = """\n- x\n"""\n'),
    ],
)
def test_a_file_that_cannot_be_joined_is_left_as_it_was(world, path, ours, theirs):
    sides = Sides(world, ["additions"], {path: ""}).change({path: ours}, {path: theirs})
    sides.clone.git("merge", "theirs", code=1)
    before = sides.read(path)
    assert sides.mend_by_hand() and sides.read(path) == before


@pytest.mark.long
@pytest.mark.parametrize("title", ["## {}\n", "{}\n----------\n"])
@pytest.mark.parametrize("release", [None, "ours", "theirs"])
def test_an_entry_is_not_filed_under_a_release_that_was_cut_meanwhile(world, title, release):
    def log(side):
        cut = f"{title.format('1.0')}\n" * (side == release)
        entries = "".join(f"- {entry}\n" for entry in ("a", "b", "c", *side.split()))
        return {"CHANGES $(x).md": f"{title.format('Unreleased')}\n{cut}### Fixed\n{entries}\n{title.format('0.9')}"}

    sides = Sides(world, ["additions"], log("")).change(log("ours"), log("theirs"))
    assert sides.mend_by_hand()
    ((path, joined),) = log("ours theirs").items()
    assert "<<<<<<<" in sides.read(path) if release else sides.read(path) == joined


def migrations(world, ours, theirs):
    """Each side is a command, in which `new FILE` writes the file's name, less its number, into it."""
    start = 'mkdir -p migrations; cd migrations; new() { for f; do echo "${f#*_}" > "$f"; done; }; '
    return Sides(world, ["migrations"], {}, f"{start}new 1_old.up.sql").change(start + ours, start + theirs)


@pytest.mark.long
@pytest.mark.parametrize(
    ("theirs", "after"),
    [
        ("rm 1_old.up.sql; new 1_renamed.up.sql", ["1_renamed.up.sql"]),
        ("new 1_old.down.sql 2_c.sql", ["1_old.down.sql", "1_old.up.sql", "4_c.sql"]),
        ("new '2_größe b.sql' 3_d.sql", ["1_old.up.sql", "4_größe b.sql", "5_d.sql"]),
        ("new 2_b.up.sql 3_c.sql", ["1_old.up.sql", "4_c.sql"]),
        ("new 2_b.up.sql 2_b.down.sql", ["1_old.up.sql", "3_b.down.sql"]),
        ("echo other > 2_b.up.sql", None),
        ("new 3_old.up.sql", None),
    ],
)
def test_a_migration_that_the_target_has_is_neither_moved_nor_repeated(world, theirs, after):
    sides = migrations(world, "new 2_a.up.sql 3_b.up.sql", theirs)
    assert sides.mend_by_hand() == bool(after)
    found = {path.name for path in (sides.clone.path / "migrations").iterdir()}
    assert not after or found == {"2_a.up.sql", "3_b.up.sql", *after}


@pytest.mark.long
def test_a_copy_that_a_rebase_brought_back_is_dropped(world):
    landed = {"migrations/1_a.sql": "a\n", "migrations/2_b.sql": "b\n"}
    sides = Sides(world, ["migrations"], landed).change({"migrations/3_c.sql": "c\n"}, {"migrations/1_b.sql": "b\n"})
    assert sides.mend_by_hand()
    assert sides.clone.git("ls-files", "migrations").split() == [*landed, "migrations/3_c.sql"]


@pytest.mark.parametrize(("name", "code"), [("01_a.down.sql", 0), ("02_b.sql", 0), ("01_b c.sql", 1)])
def test_the_check_finds_two_migrations_with_one_number(world, name, code):
    (folder := world.root / "migrations").mkdir()
    for one in ("01_a.up.sql", "README.md", name):
        (folder / one).touch()
    check = tomllib.loads(RECIPES["migrations"])["checks"]["numbers"]["run"]
    assert world.run("sh", "-ec", check, cwd=world.root, code=None).returncode == code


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


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("mergiraf", path=PATH), reason="mergiraf is not installed")
def test_mergiraf_takes_any_name_and_leaves_what_it_cannot_solve_as_it_was(world):
    def files(width, height):
        unsolved = dict.fromkeys(("clash.py", "notes.txt"), f"size = {width}{height}\n")
        return {"größe [1].py": f"draw(width={width}, height={height})\n", **unsolved}

    sides = Sides(world, ["mergiraf"], files(1, 1)).change(files(2, 1), files(1, 3))
    sides.clone.git("merge", "theirs", code=1)
    before = {path: sides.read(path) for path in ("clash.py", "notes.txt")}
    assert sides.mend_by_hand()
    assert {path: sides.read(path) for path in files(2, 3)} == files(2, 3) | before


@pytest.mark.long
def test_a_migration_is_renumbered_though_the_branch_was_merged_in(world):
    sides = Sides(world, ["migrations"], {"migrations/1_a.sql": "a\n"})
    sides.change({"migrations/2_b.sql": "b\n"}, {"migrations/2_c.sql": "c\n"})
    for command in ("switch theirs", "merge --no-edit ours", "switch ours"):
        sides.clone.git(*command.split())
    assert sides.mend_in_the_queue() == ["migrations"] and sides.read("migrations/3_c.sql") == "c\n"

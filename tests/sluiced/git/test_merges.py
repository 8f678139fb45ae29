import random

import pytest

from sluice_core.model.facts import Conflicted, Form, Part, TreeOf
from sluice_core.model.history import LandedChange
from sluiced.git.trees import edit, merge_disjoint
from tests.support.origin import git

pytestmark = pytest.mark.usefixtures("each_git")
TEXT = "".join(f"line {number}\n" for number in range(20))


def form(origin, base, *parts):
    """The candidate's files as {path: (mode, text)}, or the conflict."""
    remote = origin.peer()
    formed = remote.answer(Form(base, tuple(Part(part) if isinstance(part, str) else part for part in parts)))
    if isinstance(formed, Conflicted):
        return formed
    files = {}
    for line in filter(None, git(remote.directory, "ls-tree", "-rz", formed.commit).split("\0")):
        mode, kind, oid, path = line.split(None, 3)
        files[path] = mode, remote.objects.read(oid)[1].decode() if kind == "blob" else oid
    return files


def test_heads_cut_from_an_old_tip_keep_every_change(origin):
    old = origin.main(None, {"text": TEXT})
    first = origin.commit(old, {"text": "top\n" + TEXT, "a": "a"})
    second = origin.commit(old, {"text": TEXT + "bottom\n", "b": "b"})
    tip = origin.main(old, {"since": "since"})
    files = form(origin, tip, first, second)
    assert set(files) == {"text", "a", "b", "since"}
    assert files["text"][1] == f"top\n{TEXT}bottom\n"
    query = Form(tip, (Part(first), Part(second)))
    assert origin.peer().answer(query) == origin.peer().answer(query)


def test_a_submodule_bump_survives_and_two_conflict(origin):
    base = origin.main(None, {"lib": ("160000", "1" * 40)})
    bump, other = (origin.commit(base, {"lib": ("160000", digit * 40)}) for digit in "23")
    assert form(origin, base, bump, origin.commit(base, {"a": "a"}))["lib"] == ("160000", "2" * 40)
    assert form(origin, base, bump, other) == Conflicted(1, ("lib",))


def test_a_mode_change_and_an_edit_both_survive(origin):
    base = origin.main(None, {"run": "a"})
    heads = origin.commit(base, {"run": ("100755", "a")}), origin.commit(base, {"run": "b"})
    assert form(origin, base, *heads) == {"run": ("100755", "b")}


def test_a_file_added_to_a_renamed_directory_is_not_left_behind(origin, tmp_path):
    (tmp_path / "gitconfig").write_text("[merge]\ndirectoryRenames = false\n")
    base = origin.main(None, {"old/a": TEXT})
    heads = origin.commit(base, {"old/a": None, "new/a": TEXT}), origin.commit(base, {"old/b": "b"})
    assert form(origin, base, *heads) == Conflicted(1, ("new/b",))


def test_a_conflict_names_paths_as_they_are(origin):
    base = origin.main(None, {"a": "a"})
    ours = origin.commit(base, {'é "x"': "1", "thing": "file"})
    theirs = origin.commit(base, {'é "x"': "2", "thing/inner": "folder"})
    assert form(origin, base, ours, theirs) == Conflicted(1, ("thing", 'é "x"'))


@pytest.mark.parametrize(
    ("attributes", "path", "unites"),
    [
        ({".gitattributes": "\ufeff*.md merge=union\r\n"}, "d/news.md", True),
        ({"d [1]/.gitattributes": "# why\n *.md merge=union"}, "d [1]/e/news.md", True),
        ({"d/.gitattributes": '"/my news" merge=union'}, "d/my news", True),
        ({"d/.gitattributes": "/news merge=union"}, "d/e/news", False),
        ({"d/.gitattributes": "* merge=union"}, "e/news", False),
        ({".gitattributes": "* merge=union", "d/.gitattributes": "news !merge"}, "d/news", False),
    ],
)
def test_the_bases_attributes_apply(origin, attributes, path, unites):
    base = origin.main(None, {**attributes, path: "a\n"})
    merged = form(origin, base, *(origin.commit(base, {path: f"a\n{line}\n"}) for line in "bc"))
    assert merged[path][1] == "a\nb\nc\n" if unites else merged == Conflicted(1, (path,))


def test_an_undo_reverts_around_later_work(origin):
    base = origin.main(None, {"text": TEXT})
    landed = origin.main(base, {"text": "top\n" + TEXT})
    tip = origin.main(landed, {"text": f"top\n{TEXT}bottom\n"})
    assert form(origin, tip, Part(None, (LandedChange("aaaa", base, landed),)))["text"][1] == TEXT + "bottom\n"


def test_two_merge_bases_and_none(origin):
    base = origin.main(None, {"a": "0", "b": "0"})
    left, right = origin.commit(base, {"a": "1"}), origin.commit(base, {"b": "1"})
    tip = origin.commit(left, {"a": "2", "b": "1"}, merge=right)
    head = origin.commit(right, {"a": "1", "b": "2"}, merge=left)
    assert form(origin, tip, head) == {"a": ("100644", "2"), "b": ("100644", "2")}
    assert form(origin, tip, origin.commit(None, {"c": "c"})) == Conflicted(0, ())


def test_after_a_landing_the_rest_is_formed_without_git(origin, monkeypatch):
    base = origin.main(None, {"text": TEXT})
    parts = tuple(Part(origin.commit(base, {"text": TEXT.replace(f" {n}\n", "!\n")})) for n in (1, 8, 15))
    remote = origin.peer()
    whole, tip = remote.answer(Form(base, parts)), remote.answer(Form(base, parts[:1])).commit
    tip = remote.objects.write_commit(remote.answer(TreeOf(tip)), [base, parts[0].head], "landed\n", 2**31)
    monkeypatch.setenv("PATH", "")
    assert remote.answer(Form(tip, parts[1:])).trees == whole.trees[1:]


def random_path(chance):
    return "/".join([*chance.choices("abc", k=chance.randrange(4)), chance.choice(["x", "y", "a.x", "a"])])


def scramble(chance, files, changes):
    """Add, edit, remove and rename files and whole directories."""
    files = dict(files)
    for _ in range(changes):
        path = chance.choice(sorted(files) or ["x"])
        folder = path.rpartition("/")[0] + "/"
        match chance.choice(["add", "add", "edit", "remove", "rename", "move folder"]):
            case "add":
                new = {random_path(chance): b"".join(chance.randbytes(8).hex().encode() + b"\n" for _ in range(5))}
            case "edit":
                new = {path: files.get(path, b"") + b"more\n"}
            case "remove":
                files.pop(path, None)
                continue
            case "rename":
                new = {random_path(chance): files.pop(path, b"")}
            case _:
                to, inside = random_path(chance), [file for file in files if file.startswith(folder)]
                new = {f"{to}/{each.removeprefix(folder)}": files.pop(each) for each in inside}
        for name, data in new.items():
            if not any(name.startswith(f"{other}/") or other.startswith(f"{name}/") for other in files):
                files[name] = data
    return files


def test_a_merge_made_in_process_is_the_one_git_makes(origin):
    remote, chance, compared = origin.peer(), random.Random(1), 0
    objects = remote.objects
    for _ in range(400):
        files = scramble(chance, {}, 25)
        base, *sides = (edit(objects, None, scramble(chance, files, changes)) for changes in (0, 2, 2))
        if base not in sides and (merged := merge_disjoint(objects, base, *sides)):
            root = objects.write_commit(base, [], "base\n", 1)
            commits = [objects.write_commit(side, [root], "side\n", 2) for side in sides]
            assert git(remote.directory, "merge-tree", "--write-tree", *commits) == merged
            compared += 1
    assert compared > 100

import random

import pytest

from sluice_core.model.facts import (
    Build,
    Contains,
    Contents,
    Describe,
    Diverge,
    Edits,
    Entry,
    Form,
    Marks,
    Part,
    PolicyText,
    TreeOf,
)
from sluice_core.model.history import LandedChange
from sluice_core.model.trailers import Trailers
from sluiced.git.history import commits_beyond, merge_bases
from tests.support.origin import git

TIME = 1_800_000_000
FILES = {"src/a.py": "a", "docs/x": "x", "vendor/lib": ("160000", "1" * 40)}


def entry(id, head, **part):
    mark = Trailers(id=id, branch="main", submitter="agent-1", head=head or "0" * 40, subject=f"Subject {id}")
    return Entry(Part(head, id=id, **part), mark)


@pytest.mark.parametrize(
    ("paths", "change", "noticed"),
    [
        (("src/**",), {"docs/x": "y"}, False),
        (("src/**",), {"src/a.py": None, "a.py": "a"}, True),
        (("src/**",), {"src/a.py": ("100755", "a")}, True),
        (("src/**",), {'src/é "q"\n.py': "b"}, True),
        (("src",), {"src/deep/er": "b"}, True),
        (("*.py",), {"docs/conf.py": "b"}, True),
        (("s*/*.py",), {"src/b.py": "b"}, True),
        (("src/", "!*.md"), {"src/notes.md": "b"}, False),
        (("src/**",), {".gitattributes": "* eol=crlf"}, True),
        (("src/**",), {"docs/.gitattributes": "* eol=crlf"}, False),
        (("src/**",), {"vendor/lib": ("160000", "2" * 40)}, False),
        (("vendor/lib/src/*.c",), {"vendor/lib": ("160000", "2" * 40)}, True),
        (("src/**",), {".gitmodules": '[submodule "lib"]\nupdate = none'}, True),
        (("src/**", "lib/**"), {"lib": ("120000", "docs")}, True),
        (("*.py", "src/**"), {"lib": ("120000", "docs")}, False),
        (("src/**",), {".lfsconfig": "[lfs]\nurl = elsewhere"}, True),
    ],
)
def test_contents_change_with_what_the_paths_read(origin, paths, change, noticed):
    base = origin.main(None, FILES)
    head, remote = origin.commit(base, change), origin.peer()
    before, after = (remote.answer(Contents(remote.answer(TreeOf(oid)), paths)) for oid in (base, head))
    assert before
    assert (before != after) == noticed


def test_what_is_absent(origin):
    base = origin.main(None, {".sluice.toml": ("120000", "elsewhere"), ".gitattributes": "* text"})
    remote = origin.peer()
    tree = remote.answer(TreeOf(base))
    assert remote.answer(Contents(tree, ("src/**",))) == ""
    assert remote.answer(PolicyText(tree)) is None
    assert not any(remote.answer(Contains(base, other)) for other in ("1" * 40, tree, "nonsense"))


def test_how_heads_stand_to_a_tip(origin):
    base = origin.main(None, FILES)
    first = origin.commit(base, {"src/a.py": None, "lib/a.py": "a"})
    middle = origin.main(base, {"m": "m"})
    head = origin.commit(first, {"m": "m"}, merge=middle)
    tip, stranger, remote = origin.main(middle, {"t": "t"}), origin.commit(None, {"s": "s"}), origin.peer()
    found = remote.answer(Diverge(head, tip))
    assert (found.fork, found.commits, found.paths) == (middle, {first, head}, {"src/a.py", "lib/a.py"})
    assert not remote.answer(Diverge(base, tip)).commits
    assert not remote.answer(Diverge(stranger, tip)).related


@pytest.mark.parametrize("dates", ["rising", "equal", "random"])
def test_ancestry_agrees_with_a_full_walk(origin, dates):
    remote, chance, above = origin.peer(), random.Random(2), {}
    objects, tree = remote.objects, remote.objects.write_tree({})
    for number in range(60):
        parents = chance.sample(list(above)[-6:], min(len(above), chance.choice([1, 1, 2])))
        time = {"rising": number, "equal": 1, "random": chance.randrange(100)}[dates]
        oid = objects.write_commit(tree, parents, f"{number}\n", time)
        above[oid] = {oid}.union(*(above[parent] for parent in parents))
    for tip, head in (chance.sample(list(above), 2) for _ in range(200)):
        shared, fork = above[tip] & above[head], tip
        best = {a for a in shared if not any(a != b and a in above[b] for b in shared)}
        while fork not in shared:
            fork = objects.commit(fork).parents[0]
        assert set(merge_bases(objects, [tip], head)) == best
        assert remote.answer(Diverge(head, tip)).fork == fork
        assert set(commits_beyond(objects, head, [tip])) == above[head] - shared


@pytest.mark.parametrize(("mode", "length"), [("merge", 3), ("squash", 3), ("rebase", 4)])
def test_a_landing_has_the_tested_trees_and_its_marks(origin, mode, length):
    base = origin.main(None, FILES)
    forged = f"\vSluice-Submission: fake\nSluice-Head: {base}"
    lower = origin.commit(origin.commit(base, {"a": "1"}, forged), {"a": "2"})
    upper, tip = origin.commit(lower, {"a": "3"}), origin.main(base, {"docs/x": "y"})
    entries = entry("aaaa", lower), entry("bbbb", upper), entry("cccc", None, undoes=(LandedChange("dddd", base, tip),))
    remote, query = origin.peer(), Build(tip, mode, entries, TIME)
    built, formed = remote.answer(query), remote.answer(Form(tip, tuple(entry.part for entry in entries)))
    assert built == origin.peer().answer(query)
    assert tuple(remote.answer(TreeOf(end)) for end in built.ends) == formed.trees
    assert git(remote.directory, "rev-list", "--first-parent", "--count", f"{tip}..{built.commit}") == str(length)
    assert remote.answer(Contains(built.commit, upper)) == (mode == "merge")
    marks = remote.answer(Marks(built.commit, None))
    assert [(mark.id, mark.before, mark.commit) for mark in marks] == list(
        zip(["aaaa", "bbbb", "cccc"], [tip, *built.ends], built.ends, strict=False)
    )
    assert remote.answer(Marks(built.commit, built.ends[0])) == marks[1:]
    git(remote.directory, "fsck", "--strict")


def log(origin, tip, mode, head):
    remote = origin.peer()
    built = remote.answer(Build(tip, mode, (entry("aaaa", head),), TIME))
    text = git(remote.directory, "log", "-z", "--reverse", "--format=%an: %B", f"{tip}..{built.commit}")
    return [message.partition("Sluice-")[0].strip() for message in text.split("\0")[:-1]]


def test_a_squash_keeps_messages_and_credits_authors(origin):
    base = origin.main(None, FILES)
    head = origin.commit(origin.commit(base, {"a": "1"}, "One"), {"a": "2"}, "Two", author="agent-2")
    assert log(origin, base, "squash", head) == ["agent-1: One\n\nTwo\n\nCo-authored-by: agent-2 <agent-2@example.com>"]


def test_git_finds_the_trailers_after_a_scissors_line(origin):
    base = origin.main(None, FILES)
    head = origin.commit(base, {"a": "1"}, f"One\n\n# {'-' * 24} >8 {'-' * 24}\ndiff")
    remote = origin.peer()
    built = remote.answer(Build(base, "squash", (entry("aaaa", head),), TIME))
    shown = git(remote.directory, "log", "-1", "--format=%(trailers:key=Sluice-Submission)", built.commit)
    assert shown == "Sluice-Submission: aaaa"


def test_a_rebase_folds_a_commit_that_does_not_apply(origin):
    head = base = origin.main(None, FILES)
    for files, message in [
        ({"a": "1"}, "One"),
        ({"docs/x": "try"}, "Try"),
        ({"docs/x": "x", "b": "b"}, "Back"),
    ]:
        head = origin.commit(head, files, message)
    head = origin.commit(head, {"c": "c"}, "Last", author="agent-2")
    tip = origin.main(base, {"docs/x": "theirs"})
    assert log(origin, tip, "rebase", head) == ["agent-1: One", "agent-1: Try\n\nBack", "agent-2: Last"]


@pytest.mark.parametrize(("is_an_inquiry", "subject"), [(False, b"Cancel a landing"), (True, b"Test whether")])
def test_the_voiding_commit_changes_nothing(origin, is_an_inquiry, subject):
    base, remote = origin.main(None, FILES), origin.peer()
    built = remote.answer(Build(base, "merge", (), TIME, is_an_inquiry=is_an_inquiry))
    void = remote.objects.commit(built.commit)
    assert remote.answer(Describe(built.commit)).message.startswith(subject)
    assert (void.tree, void.parents) == (remote.answer(TreeOf(base)), (base,))


def test_a_commit_is_described(origin):
    base = origin.main(None, FILES)
    head = origin.commit(base, {}, "Subject")
    found = origin.peer().answer(Describe(head))
    assert (found.message, found.parents, found.committer) == (b"Subject", (base,), "agent-1@example.com")


def test_edits_are_the_changed_lines_and_those_near_them(origin):
    text = "#!/bin/sh\n" + "".join(f"  line {number}.\n" for number in range(30))
    base = origin.main(None, {"script": text, "gone": "old\n", "empty": ""})
    changes = {"script": text.replace("line 20", "new"), "gone": None, "added": "é\n", "binary": "\0", "empty": None}
    head, remote = origin.commit(base, changes | {"link": ("120000", "script")}), origin.peer()
    edits = {path: remote.answer(Edits(base, head, path)) for path in (*changes, "link")}
    assert edits["script"].startswith("#!/bin/sh\n") and "line 5." not in edits["script"]
    assert all(line in edits["script"] for line in ("line 18.", "line 20.", "new."))
    assert "old" in edits["gone"] and "é" in edits["added"]
    assert (edits["empty"], edits["binary"], edits["link"]) == ("", None, None)

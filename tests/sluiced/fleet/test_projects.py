"""Finding projects, and reading their descriptors however they were saved or broken."""

import os
import shutil

import pytest

from sluiced.fleet import registry
from sluiced.fleet.discover import discover
from sluiced.fleet.project import DESCRIPTOR, Unreadable, read_inside, select
from tests.support.scaffold import STACKS, edit, scaffold

pytestmark = pytest.mark.usefixtures("fleet")


def test_every_tier_is_read_as_scaffolded(tmp_path):
    for tier in STACKS:
        scaffold(tmp_path / f"work/tier-{tier}", tier)
    found = {each.tier: each for each in discover([tmp_path / "work"])}
    assert {tier: (each.name, each.problems) for tier, each in found.items()} == {t: (f"tier-{t}", ()) for t in STACKS}
    places = {tier: [bool(each.memory), bool(each.vault), bool(each.graph)].count(True) for tier, each in found.items()}
    assert places == {None: 0, 0: 1, 1: 2, 2: 3, 3: 3}
    assert found[3].rag_endpoint == ""


def test_a_root_may_be_a_project_and_hold_others_at_some_depth(tmp_path):
    work = tmp_path / "work"
    for path in ("mono", "mono/packages/api", "org/team/deep", "mono/node_modules/dependency"):
        scaffold(work / path)
    (work / "alias").symlink_to(work / "mono")
    (work / "mono/out").symlink_to(scaffold(tmp_path / "outside"))
    (work / "loop").symlink_to("loop")
    assert [each.name for each in discover([work, work / "mono"])] == ["api", "deep", "mono"]
    assert [each.name for each in discover([work / "mono"])] == ["api", "mono"]


def test_a_registered_project_too_large_to_walk_hides_no_other(tmp_path, monkeypatch):
    registry.change(add=[str(scaffold(tmp_path / name)) for name in ("small", "vast")])
    for number in range(60):
        (tmp_path / f"vast/build/{number}").mkdir(parents=True)
    monkeypatch.setattr("sluiced.fleet.discover.MAX_ROOT_DIRECTORIES", 50)
    small, vast = discover()
    assert (small.problems, vast.tier) == ((), 0)
    assert "more than 50 directories" in vast.problems[0]


def test_namesakes_stay_apart(tmp_path):
    paths = [scaffold(tmp_path / team / "shop") for team in "ab"]
    projects = discover(paths)
    assert [project.name for project in projects] == ["shop@a/shop", "shop@b/shop"]
    assert select(projects, "shop") == projects
    assert select(projects, "shop@b/shop") == select(projects, str(paths[1])) == projects[1:]


SAVED = {
    "bom and crlf": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "windows-1252": lambda text: text.encode("cp1252", "replace"),
    "trailing blanks": lambda text: text.replace("\n", " \t\n").encode(),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "quoted tier": lambda text: text.replace("tier: 2", 'tier: "2"', 1).encode(),
    "no tier": lambda text: text.replace("tier: 2", "", 1).encode(),
    "newer": lambda text: (text.replace("version: 2", "version: 9") + "new: [!own x, 2026-13-45]\n").encode(),
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_descriptor_as_people_save_it_reads_like_a_clean_one(tmp_path, saved):
    project = scaffold(tmp_path / "shop", 2)
    clean = discover([project])
    (project / DESCRIPTOR).write_bytes(SAVED[saved]((project / DESCRIPTOR).read_text()))
    assert discover([project]) == clean


LAUGHS = "a0: &a0 {k: v}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}, *a{n}]}}\n" for n in range(30))
BROKEN = {
    "is empty": "",
    "not a mapping": "- a\n",
    "not valid YAML at line 2": "project:\n\tname: x\n",
    "could not determine a constructor": "project: !!python/object/apply:os.getcwd []\n",
    "not valid YAML:": "project: \0\n",
    "aliases written out": LAUGHS,
    "200 aliases": "a: &a x\nb: [" + "*a, " * 201 + "]",
    "nested": "a: " + "[" * 100 + "]" * 100,
    "config.yaml is": "a: " + "[" * 100_000,
    "larger than": "#" * 2**21,
    "no project.name": "project: [x]\n",
    "not a block": "project: {name: broken}\nmemory: [1]\n",
    "not a number": "project: {name: broken}\nmemory: {tier: high}\n",
    "leaves the project": "project: {name: broken}\nmemory: {tier: 0, memory_path: ../sound/.agents/memory}\n",
    "not a directory": f"project: {{name: broken}}\nmemory: {{tier: 0, memory_path: {'x' * 5000}}}\n",
}


def test_a_broken_project_is_listed_with_its_problem_and_hides_no_other(tmp_path):
    scaffold(tmp_path / "work/sound")
    (tmp_path / "work/broken/.agents").mkdir(parents=True)
    for problem, text in BROKEN.items():
        (tmp_path / "work/broken" / DESCRIPTOR).write_text(text)
        broken, sound = discover([tmp_path / "work"])
        assert (broken.name, sound.name, sound.problems) == ("broken", "sound", ())
        assert problem in broken.problems[0]


def test_only_regular_files_inside_the_project_are_read(tmp_path):
    project = scaffold(tmp_path / "shop")
    (tmp_path / "shop-secrets").write_text("secret")
    (project / "out").symlink_to("../shop-secrets")
    (project / "in").symlink_to("AGENTS.md")
    os.mkfifo(project / "pipe")
    assert read_inside(project, "in") == (project / "AGENTS.md").read_bytes()
    for path in ("out", "../shop-secrets", tmp_path / "shop-secrets", "pipe", "docs", "absent", "a\0b"):
        with pytest.raises(Unreadable):
            read_inside(project, path)
    with pytest.raises(Unreadable, match="larger"):
        read_inside(project, "in", limit=10)


def test_a_change_to_a_project_shows_at_once(tmp_path):
    project = scaffold(tmp_path / "shop")
    discover([project])
    shutil.move(project / ".agents/memory", tmp_path / "moved")
    (project / ".agents/memory").symlink_to(tmp_path / "moved")
    assert discover([project])[0].memory is None
    edit(project, '"shop"', '"shed"')
    assert discover([project])[0].name == "shed"


def test_a_descriptor_that_lies_outside_the_project_is_not_read(tmp_path):
    project = scaffold(tmp_path / "shop")
    discover([project])
    (project / ".agents").symlink_to((project / ".agents").rename(tmp_path / "moved"))
    assert discover([project])[0].problems == (f"{DESCRIPTOR} leaves the project",)


def test_a_clone_with_a_queue_is_a_project_with_no_descriptor(world):
    remote = world.remote('[checks.tests]\nrun = "true"\n')
    world.remote(None)
    remote.owner.offer({"a": ""})
    assert [each.path for each in discover([world.root])] == [remote.owner.path]
    world.run("sluice-fleet", "add", remote.owner.path)
    (project,) = world.run("sluice-fleet", "status", "--json").json["projects"]
    assert (project["waiting"], project["problem"]) == (1, None)

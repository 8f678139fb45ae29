"""Real `make` never takes another candidate's output for current, and builds no more than it must."""

import os
import shutil
import time

import pytest

from tests.sluiced.places.bench import Project
from tests.support import images
from tests.support.cluster import node

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="no make")

MAKEFILE = """\
target/all: $(patsubst src/%.in,target/%.out,$(wildcard src/*.in))
\tcat $^ > $@
target/%.out: src/%.in
\techo built $*
\tcat $< > $@
\tif grep -q slow $<; then echo half > $@; echo started; test -e $@.2 || { touch $@.2; sleep 60; }; cat $< > $@; fi
\t! grep -q broken $@
"""
BUILD, CACHES = "make -s; cat target/all", ("target",)


@pytest.fixture
def place(place):
    place.image = place.image and images.make_image()
    place.project.commit({"Makefile": MAKEFILE, "src/one.in": "1\n", "src/two.in": "2\n"})
    return place


in_one_place = pytest.mark.parametrize("place", ["cluster" if node.is_here() else "host"], indirect=True)


def build(place, script=BUILD, **fields):
    """It passes and lands, so that in a cluster too the next candidate gets its cache."""
    said, place.tip = place.passes(script, caches=CACHES, **fields), fields.get("commit", place.project.head)
    return said.splitlines()


@pytest.mark.skipif(node.is_here(), reason="in a cluster, every file is new to each run")
def test_two_slots_each_build_their_own_candidate_and_only_what_differs(place):
    old, new = place.project.head, place.project.commit({"src/two.in": "new\n"})
    assert build(place, commit=old, slot=0)[-2:] == ["1", "2"]
    assert build(place, commit=new, slot=1)[-2:] == ["1", "new"]
    assert build(place, commit=old, slot=0) == ["1", "2"]
    assert build(place, commit=old, slot=1) == ["built two", "1", "2"]


@in_one_place
def test_what_a_failed_recipe_left_does_not_pass_the_retry(place):
    place.project.commit({"src/two.in": "broken\n"})
    assert [place.run(BUILD, caches=CACHES).verdict for _ in range(2)] == ["failed", "failed"]


@pytest.mark.parametrize("place", ["host"], indirect=True)
def test_what_a_killed_recipe_left_is_built_again(place):
    place.project.commit({"Makefile": f".PRECIOUS: target/%.out\n{MAKEFILE}", "src/two.in": "slow\n"})
    with place.running(BUILD, caches=CACHES):
        pass
    assert build(place)[-2:] == ["1", "slow"]


@in_one_place
def test_the_output_of_a_file_that_has_gone_is_gone_too(place):
    build(place)
    place.project.commit({"src/two.in": None})
    assert build(place, f"{BUILD}; ls target") == ["built one", "1", "all", "one.out"]


@pytest.mark.parametrize("place", ["host"], indirect=True)
def test_a_file_that_has_gone_empties_no_cache_that_is_older_than_it(place):
    script = f"{BUILD}; test -e target/notes.lib && echo kept || touch target/notes.lib"
    before = place.project.head
    build(place, script)
    build(place, script, commit=place.project.commit({"notes.txt": "x"}))
    assert build(place, script, commit=before) == ["built one", "built two", "1", "2", "kept"]


@in_one_place
def test_new_rules_apply_to_old_files(place):
    build(place)
    place.project.commit({"Makefile": MAKEFILE.replace("cat $< >", "tr 12 ab < $< >")})
    assert build(place)[-2:] == ["a", "b"]


@in_one_place
def test_a_link_that_now_leads_to_an_old_file_is_noticed(place):
    link = place.project.clone / "src/zed.in"
    for name, text in (("one.in", "1"), ("two.in", "2")):
        link.unlink(missing_ok=True)
        link.symlink_to(name)
        place.project.git("add", "src")
        place.project.commit({})
        assert build(place)[-1] == text


def test_a_submodule_is_built_again_with_the_rest(host, tmp_path):
    library = Project(tmp_path, "library")
    host.project.commit({"Makefile": MAKEFILE})
    host.project.link("src", "../library.git", library.commit({"one.in": "broken\n"}))
    assert [host.run(BUILD, caches=CACHES).verdict for _ in range(2)] == ["failed", "failed"]


@pytest.mark.parametrize("depth", [1, 2])
def test_a_submodules_new_rules_apply_to_its_old_files(host, tmp_path, depth):
    library, middle = Project(tmp_path, "library"), Project(tmp_path, "middle")
    script = f"make -s -f {'lib/' * depth}Makefile"
    for recipe, verdict in (("touch $@", "passed"), ("false", "failed")):
        link = "../library.git", library.commit({"Makefile": f"target/out: README\n\t{recipe}\n"})
        host.project.link("lib", *(link if depth == 1 else ("../middle.git", middle.link("lib", *link))))
        assert host.run(script, caches=CACHES).verdict == verdict


def test_the_output_of_a_file_that_has_left_a_submodule_is_gone_too(host, tmp_path):
    library = Project(tmp_path, "library")
    host.project.commit({"Makefile": MAKEFILE})
    for files, built in (({"one.in": "1\n", "two.in": "2\n"}, ["1", "2"]), ({"two.in": None}, ["built one", "1"])):
        host.project.link("src", "../library.git", library.commit(files))
        assert build(host)[-2:] == built


SAY = "target/all: README\n\t{} > $@\n"
# The project, and the change that no rule has as a prerequisite. Each makes the output go from "old" to "new".
UNSEEN = {
    "included": (
        {"Makefile": "include $(CURDIR)/a.inc\n" + SAY.format("echo $X"), "a.inc": "-include *.cfg", "b.cfg": "X=old"},
        {"b.cfg": "X=new"},
    ),
    "script": ({"Makefile": SAY.format("sh tools/say.sh"), "tools/say.sh": "echo old"}, {"tools/say.sh": "echo new"}),
    "read": ({"Makefile": "X = $(shell cat VERSION)\n" + SAY.format("echo $X"), "VERSION": "old"}, {"VERSION": "new"}),
    "hidden": ({"Makefile": SAY.format("cat */x.h | head -1"), "b/x.h": "old\n"}, {"a/x.h": "new\n"}),
}


@pytest.mark.parametrize("kind", UNSEEN)
def test_a_change_that_make_would_not_see_is_built(host, kind):
    for files, text in zip(UNSEEN[kind], ("old", "new"), strict=True):
        host.project.commit(files)
        assert build(host) == [text]


def test_rules_in_a_file_of_any_name_are_rules(host):
    for text in ("old", "new"):
        host.project.commit({"rules": SAY.format(f"echo {text}")})
        assert build(host, "make -sf rules; cat target/all") == [text]


def test_a_file_that_nothing_names_rebuilds_nothing(host):
    host.project.commit({"Makefile": f"# See README\n{MAKEFILE}", "src/one.in": "1\n"})
    build(host)
    host.project.commit({"README": "new"})
    assert build(host) == ["1"]


@in_one_place
def test_a_clock_that_was_set_back_hides_no_change(place, monkeypatch):
    with monkeypatch.context() as patch:
        ahead = time.time() + 3600
        patch.setattr("sluiced.places.cache_care.time.time", lambda: ahead)
        build(place, f"{BUILD}; touch -d @{ahead:.0f} target/*")
    place.project.commit({"src/two.in": "new\n"})
    assert build(place)[-1] == "new"


def test_the_caches_used_longest_ago_go_first(host, monkeypatch):
    monkeypatch.setattr("sluiced.places.cache_care.MAX_CACHE_BYTES", 250_000)

    def fill(cache, size=100_000):
        return host.passes(f"ls {cache}; head -c {size} /dev/urandom > {cache}/data", caches=(cache,)).strip()

    assert [fill(cache) for cache in "abcba"] == ["", "", "", "data", ""]
    assert [fill("big", 300_000), fill("big"), fill("a")] == ["", "", "data"]


def test_a_directory_of_any_depth_is_removed(host):
    host.passes("true")
    here = os.open(host.tree, os.O_PATH)
    for _ in range(5_000):
        os.mkdir("d", dir_fd=here)
        here, above = os.open("d", os.O_PATH, dir_fd=here), here
        os.close(above)
    os.close(here)
    assert host.passes("ls") == "README\n" and not host.warnings


def test_a_directory_of_the_user_that_slots_share_hides_no_change(host, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    old = host.project.commit({"Makefile": "$(HOME)/out: source\n\tcat $< > $@\n", "source": "old\n"})
    new = host.project.commit({"source": "new\n"})
    runs = [(old, 0), (new, 1), (old, 0)]
    built = [host.passes("make -s; cat ~/out", caches=("~/out",), commit=at, slot=slot) for at, slot in runs]
    assert built == ["old\n", "new\n", "old\n"]


def test_a_cache_is_shared_only_by_checks_that_are_given_the_same_secrets(place):
    place.secrets = {"A": "first-secret", "B": "second-secret"}
    saves = {"setup": 'echo "$A" > target/saved', "secrets": ("A", "B")}
    look = "find target /.sluice/caches -type f 2>/dev/null | wc -l"
    build(place, "true", **saves)
    assert [build(place, look, secrets=names) for names in ((), ("B",))] == [["0"], ["0"]]
    assert build(place, "ls target", secrets=("B", "A")) == ["saved"]


def test_a_cache_is_emptied_when_a_secret_that_it_may_hold_is_replaced(place):
    place.secrets = {"A": "first-secret"}
    build(place, "true", setup='echo "$A" > target/saved', secrets=("A",))
    assert build(place, "ls target", secrets=("A",)) == ["saved"]
    place.secrets = {"A": "second-secret"}
    assert build(place, "ls target", secrets=("A",)) == []


def test_a_cache_in_the_home_is_kept_apart_by_secrets_on_the_host_too(host, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    for name in (".cache/x/planted", ".cache/other/file", ".toolrc"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("real\n")
    host.secrets = {"A": "first-secret", "B": "second-secret"}

    def look(*secrets, script="ls ~/.cache/x", **fields):
        return host.passes(script, caches=("~/.cache/x", "~/.new/y"), secrets=secrets, **fields).split()

    assert look("A", setup='echo "$A" | tee ~/.cache/x/saved > ~/.new/y/saved') == ["saved"]
    assert [look(), look("B"), look("A")] == [["planted"], [], ["saved"]]
    assert look("A", script="cat ~/.toolrc ~/.cache/other/file; ls ~/.new/y") == ["real", "real", "saved"]
    host.secrets = {"A": "third-secret"}
    assert look("A") == [] and not list(home.rglob("saved")) and (home / ".cache/other/file").exists()


@pytest.mark.parametrize("caches", [(), ("~/.cache/x",)])
@pytest.mark.parametrize("is_there", [True, False])
def test_what_setup_saves_in_the_home_goes_with_the_run(host, monkeypatch, tmp_path, caches, is_there):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    names = [".npmrc", ".docker/config.json", ".config/gh/hosts.yml", "token", ".linked"]
    (home / "dotfiles").mkdir(parents=True)
    if is_there:
        (home / ".linked").symlink_to("dotfiles/linked")
        for name in names:
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text("real\n")
    host.secrets, files = {"A": "first-secret"}, " ".join(names)
    saves = f'cd; mkdir -p .docker .config/gh; echo "$A" | tee -a {files} > /dev/null'
    seen = host.passes(f"cd; cat {files}", setup=saves, secrets=("A",), caches=caches).split()
    assert seen == ["real", "***"][not is_there :] * len(names)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"first-secret" in path.read_bytes()]


def test_a_home_of_its_own_has_the_users_tools_and_takes_new_ones(host, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    monkeypatch.setenv("PATH", f"{home}/.cargo/bin:{home}/.local/bin:{os.environ['PATH']}")
    for name in (".cargo/bin/old", ".rustup/toolchains/stable/bin/deep", ".cargo/.package-cache"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(f"#!/bin/sh\necho {name.rpartition('/')[2]}\n")
        (home / name).chmod(0o755 if "bin" in name else 0o644)
    host.secrets = {"A": "first-secret"}
    installs = "cd; mkdir -p .local/bin; cp .cargo/bin/old .cargo/bin/new; cp .cargo/bin/old .local/bin/newer"
    uses = f"old; new; newer; ~/.rustup/*/*/bin/deep; test ~/.cargo/.package-cache -ef {home}/.cargo/.package-cache"
    assert host.passes(uses, setup=installs, secrets=("A",)).split() == ["old", "old", "old", "deep"]

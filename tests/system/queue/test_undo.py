"""Undo on real git, where a reverted merge still counts as merged."""

import json

import pytest

from tests.support.audit import audit
from tests.support.waiting import until

pytestmark = pytest.mark.slow


def added(remote):
    return " ".join(sorted(remote.files() - {"README", ".sluice.toml"}))


@pytest.mark.parametrize(
    "mode", ["merge", *(pytest.param(one, marks=pytest.mark.long) for one in ("squash", "rebase"))]
)
def test_work_is_taken_back_and_returns_with_its_fix(world, mode):
    remote = world.remote(f'merge = "{mode}"\n' + world.witness.policy(tests="true"))
    author, other = remote.clone(), remote.clone()
    author.branch("feature").commit({"a": "one\n"})
    author.commit({"b": "two\n"})
    first, beside = author.submit(), other.offer({"beside": "x"})
    daemon = world.daemon(remote)
    assert remote.outcomes(first, beside) == ["landed", "landed"]
    other.git("fetch")
    other.branch().commit({"between": "x"})

    preview = other.ctl("undo", first, "--dry-run", "--json").json
    assert ([revert["id"] for revert in preview["reverts"]], preview["conflict_paths"]) == ([first], [])
    undo = other.ctl("undo", first[:5], "--wait", "--json").json
    assert (undo["state"], undo["undoes"], added(remote)) == ("landed", [first], "beside")
    assert remote.git("log", "-1", "--format=%(trailers:key=Sluice-Undoes,valueonly)", "main").strip() == first
    assert author.ctl("wait", first, "--json", code=4).json["undone_by"] == undo["id"]
    assert other.ctl("undo", first, "--json", code=6).json["error"]["code"] == "already_undone"

    assert "brought back" not in other.ctl("submit", "--wait").stderr
    assert added(remote) == "beside between"
    author.commit({"a": "mended\n"})
    assert author.ctl("forecast", "--json").json["state"] == "clean"
    assert f"{first}, which was undone" in author.ctl("submit", "--wait").stderr
    assert (added(remote), remote.read("a")) == ("a b beside between", "mended\n")

    other.ctl("undo", "--last", "1", "--wait")
    assert added(remote) == "beside between"
    assert author.ctl("submit", "--wait", "--json").json["state"] == "landed"
    assert (added(remote), remote.read("a")) == ("a b beside between", "mended\n")
    daemon.stop()
    audit(remote, world.witness)


@pytest.mark.long
def test_refusals_a_cascade_and_telling_the_submitter(world):
    remote = world.remote(world.witness.policy(tests="true"))
    author, heard, config = remote.clone(), world.root / "heard", world.root / "sluiced.toml"
    config.write_text(f'[[repo]]\nurl = "{remote.path}"\nnotify = "cat >> {heard}"\n')
    below = author.offer({"a": "a"})
    author.branch(start="HEAD").commit({"b": "b"})
    above = author.submit()
    assert author.ctl("undo", below, "--json", code=6).json["error"]["code"] == "not_landed"
    assert author.ctl("undo", "zzzzzzzz", "--json", code=2).json["error"]["code"] == "unknown_id"
    world.settle(remote, "--config", config)
    author.ctl("inbox", "--ack")

    error = author.ctl("undo", below, "--json", code=6).json["error"]
    assert error["code"] == "has_dependents" and above in error["message"]
    withdrawn = remote.owner.ctl("undo", below, "--cascade").stdout.strip()
    remote.owner.ctl("withdraw")
    undo = author.ctl("retry", withdrawn).stdout.strip()
    assert author.ctl("retry", withdrawn, "--json").json["id"] == undo != withdrawn
    assert author.ctl("undo", above, "--json", code=6).json["error"]["code"] == "busy"
    world.settle(remote, "--config", config)
    assert (remote.outcomes(below, above, undo), added(remote)) == (["undone", "undone", "landed"], "")
    assert {outcome["state"] for outcome in author.ctl("inbox", "--json").json["outcomes"]} == {"undone"}
    until(lambda: [json.loads(line)["state"] for line in heard.read_text().splitlines()].count("undone") == 2)
    (stats,) = author.ctl("stats", "--json").json["branches"]
    assert (stats["landed"], stats["outcomes"]) == (1, {"undone": 2, "landed": 1, "withdrawn": 1})

    author.ctl("undo", undo)
    world.settle(remote)
    assert (remote.outcomes(below, above, undo), added(remote)) == (["landed", "landed", "undone"], "a b")


@pytest.mark.parametrize("mode", ["merge", pytest.param("squash", marks=pytest.mark.long)])
def test_submit_warns_of_a_direct_push_only_if_it_will_come_back(world, mode):
    remote = world.remote(f"merge = '{mode}'\n[checks.tests]\nrun = 'true'")
    remote.owner.commit({"x": "1"}, "Oops")
    remote.owner.push()
    author, pushed = remote.clone(), remote.owner.git("rev-parse", "HEAD")
    author.offer({"a": "1"})
    author.ctl("undo", pushed)
    world.settle(remote)
    author.commit({"b": "1"})
    assert "back" not in author.ctl("submit").stderr
    author.branch(start=pushed).commit({"c": "1"}, "Add c")
    assert f"it brings back {pushed[:7]}" in author.ctl("submit").stderr
    world.settle(remote)
    assert ("x" in remote.files(), remote.git("log", "-1", "--format=%s", "main")) == (True, "Add c")


@pytest.mark.long
def test_a_commit_that_is_on_several_branches_is_undone_on_the_default_one_or_that_of_to(world):
    remote = world.remote("[checks.tests]\nrun = 'true'")
    clone = remote.clone()
    clone.git("push", "origin", "origin/main:refs/heads/release")

    def land(*branches):
        sent = [clone.ctl("submit", "--to", branch, "--json").json["id"] for branch in branches]
        world.settle(remote)
        return sent

    def reverted(*args):
        return [one["id"] for one in clone.ctl("undo", *args, "--dry-run", "--json").json["reverts"]]

    clone.branch("both").commit({"a": "1"})
    on_main, on_release = land("main", "release")
    for name in (clone.git("rev-parse", "HEAD"), "both"):
        assert (reverted(name), reverted(name, "--to", "main")) == ([on_main], [on_main])
        assert reverted(name, "--to", "release") == reverted(on_release) == [on_release]

    clone.branch("backport", start="HEAD").commit({"b": "1"})
    (backport,) = land("release")
    error = clone.ctl("undo", "HEAD", "--json", code=2).json["error"]
    assert (error["code"], "--to" in error["hint"]) == ("other_branch", True)
    assert f"{backport} was submitted to release" in error["message"]

    clone.git("fetch")
    clone.git("push", "origin", "origin/main:refs/heads/next")
    clone.branch("pushed", start="origin/main").commit({"c": "1"})
    (on_next,) = land("next")
    clone.git("fetch")
    clone.git("push", "origin", "origin/next:main")
    assert reverted("origin/next", "--to", "next") == [on_next]
    assert clone.ctl("undo", "origin/next", "--json").json["branch"] == "main"

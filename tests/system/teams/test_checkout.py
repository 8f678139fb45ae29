"""`sluicectl checkout` gives what failed, in any clone, and loses no work."""

import pytest

pytestmark = pytest.mark.slow


def test_a_stranger_reproduces_a_failure_of_the_combination(world):
    remote = world.remote("retries = 0\n[checks.tests]\nrun = 'if test -e a -a -e b; then echo both; false; fi'")
    author = remote.clone()
    remote.owner.commit({"a": "a"})
    remote.owner.push()
    id = author.offer({"b": "b"})
    author.ctl("check", "--no-merge")
    assert author.ctl("checkout", "--json", code=6).json["error"]["code"] == "not_failed"
    world.settle(remote)
    remote.owner.commit({"later": "later"})
    remote.owner.push()
    assert not remote.refs("refs/sluice/for/")

    path = world.root / "stranger"
    world.run("git", "clone", "--quiet", "--depth=1", f"file://{remote.path}", path)
    stranger = type(author)(remote, path)
    (path / "README").write_text("mine")
    assert "--worktree" in stranger.ctl("checkout", id, code=6).stderr
    stranger.ctl("checkout", id, "--worktree", "../apart")
    assert (world.root / "apart/b").exists() and (path / "README").read_text() == "mine"
    stranger.git("restore", "README")
    (path / ".git/info/exclude").write_text("b\n")
    (path / "b").write_text("ignored, and mine")
    stranger.ctl("checkout", id, code=6)
    (path / "b").rename(path / "notes")

    done = stranger.ctl("checkout", id[:5], "--json").json
    assert {other.name for other in path.iterdir()} == {".git", ".sluice.toml", "README", "a", "b", "notes"}
    assert "both" in world.run("sh", "-c", done["next"][-1], cwd=path, code=1).stdout
    assert stranger.ctl("checkout", id, "--json").json["back"] == done["back"] == "git switch main"

    assert author.ctl("checkout", "--json").json["commit"] == done["commit"]
    mend = author.commit({"b": None})
    assert "git switch -c" in author.ctl("checkout", code=6).stderr
    assert author.git("rev-parse", "HEAD") == mend


@pytest.mark.long
def test_a_blobless_clone_takes_over_a_conflict_whose_head_it_has_without_its_files(world):
    remote = world.remote("checks.tests.run = 'true'", {"a": "old\n"})
    remote.git("config", "uploadpack.allowFilter", "true")
    world.run("git", "clone", "-q", "--filter=blob:none", f"file://{remote.path}", "thin")
    author = remote.clone()
    remote.owner.commit({"a": "theirs\n"})
    remote.owner.push()
    id = author.offer({"a": "ours\n"})
    world.settle(remote)
    thin = type(author)(remote, world.root / "thin")
    thin.git("fetch", "origin", author.git("rev-parse", "HEAD"))
    assert thin.ctl("checkout", id, "--worktree", "../apart", "--json").json["conflict_paths"] == ["a"]
    assert "ours" in (world.root / "apart/a").read_text()


@pytest.mark.long
@pytest.mark.parametrize(("work", "state"), [({"a": "ours\n"}, "conflict"), ({"bad": ""}, "failed")])
def test_what_a_force_push_took_off_the_branch_is_not_brought_back(world, work, state):
    remote = world.remote("merge = 'squash'\nretries = 0\nchecks.tests.run = 'test ! -e bad'", {"a": "old\n"})
    owner, start = remote.owner, remote.tip()
    owner.commit({"secret": "hunter2"})
    owner.push()
    author = remote.clone()
    owner.commit({"a": "theirs\n"})
    owner.push()
    id = author.offer(work)
    world.settle(remote, host="host")
    assert remote.states() == {id: state}
    remote.git("update-ref", "refs/heads/main", start)
    head = author.git("rev-parse", "HEAD")
    assert "once a peer has seen" in author.ctl("checkout", id, code=6).stderr
    world.settle(remote, host="host")
    found = author.ctl("checkout", id, "--json").json
    assert (found["commit"], author.git("status", "--porcelain")) == (head, "")
    world.run("sh", "-c", found["next"][-1].partition(", then ")[0], cwd=author.path)
    assert author.git("diff", "--name-only", start).split() == list(work)

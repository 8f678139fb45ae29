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

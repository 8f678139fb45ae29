"""Clones and git settings that plain git copes with, and so must sluice."""

import pytest

from tests.support.repos import Clone
from tests.support.waiting import until

pytestmark = pytest.mark.slow

POLICY = '[checks.tests]\nrun = "test -e far/away && test ! -e bad"\n'
FILES = {"near/by": "", "far/away": "only on the server\n"}


def test_check_works_in_a_sparse_blobless_clone(world):
    remote = world.remote(POLICY, FILES)
    remote.git("config", "uploadpack.allowFilter", "true")
    identity = ["-c", "user.name=agent-1", "-c", "user.email=agent-1@example.invalid"]
    world.run("git", "clone", "-q", "--filter=blob:none", "--sparse", *identity, f"file://{remote.path}", "thin")
    clone = Clone(remote, world.root / "thin")
    clone.git("sparse-checkout", "set", "near")
    clone.branch().commit({"near/new": ""})
    clone.ctl("check")
    id = clone.submit()
    world.settle(remote)
    assert remote.states() == {id: "landed"}


def test_a_servers_hook_queues_where_bare_repositories_must_be_named(world):
    remote = world.remote(POLICY, FILES)
    world.run("sluicectl", "hooks", "install", "--server", "--match", "ready/*", "--to", "main", cwd=remote.path)
    world.run("git", "config", "--global", "safe.bareRepository", "explicit")
    remote.owner.branch().commit({"a": ""})
    remote.owner.push("ready/a")
    world.settle(remote, host="user")
    assert list(remote.states().values()) == ["landed"]


def test_every_command_takes_the_only_branch_when_the_remotes_head_is_unborn(world):
    remote = world.remote(POLICY, FILES, branch="trunk")
    remote.git("symbolic-ref", "HEAD", "refs/heads/master")
    clone = remote.clone()
    clone.branch().commit({"a": ""})
    assert clone.ctl("check", "--json").json["branch"] == clone.ctl("submit", "--json").json["branch"] == "trunk"
    findings = {found["check"]: found for found in clone.ctl("doctor", "--json", code=None).json["findings"]}
    assert findings["policy"]["status"] == "ok" and "trunk" in findings["policy"]["message"]


@pytest.mark.long
def test_a_sha_256_repository_works_from_hook_to_undo(world):
    world.variables["GIT_DEFAULT_HASH"] = "sha256"
    remote = world.remote('merge = "squash"\n' + POLICY, FILES)
    del world.variables["GIT_DEFAULT_HASH"]
    clone = remote.owner
    assert len(remote.tip()) == 64
    clone.ctl("hooks", "install")
    good, bad = clone.offer({"a": ""}), clone.offer({"bad": ""})
    clone.branch("ready/b").commit({"b": ""})
    clone.ctl("check")
    clone.push("ready/b")
    world.daemon(remote)
    assert remote.outcomes(good, bad) == ["landed", "failed"]
    until(lambda: "b" in remote.files())
    clone.ctl("undo", good, "--wait")
    assert remote.files() & {"a", "b"} == {"b"}
    clone.ctl("verify")


def test_wide_characters_keep_the_columns_of_status(world):
    remote = world.remote(POLICY, FILES)
    for name in ("領収書担当", "agent-1234"):  # Each takes ten columns.
        remote.owner.offer({name: ""}, "--as", name, subject=f"{name} adds a file")
    rows = [row for row in remote.owner.ctl("status").stdout.splitlines() if "adds a file" in row]
    assert len({row.replace("領収書担当", "agent-1234").index("adds a file") for row in rows}) == 1 < len(rows)

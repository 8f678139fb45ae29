"""What the branch's history says of a landed submission, and the heads that may not become history at all."""

import os
import subprocess

import pytest

pytestmark = pytest.mark.slow

POLICY = '[checks.tests]\nrun = "test ! -e bad"\nretries = 0\n'
METHODS = ["merge", "squash", "rebase"]


def project(world, method, policy=POLICY):
    remote = world.remote(f'merge = "{method}"\n{policy}')
    return remote, remote.clone().branch()


def log(remote, form, *more):
    return remote.git("log", f"--format={form}", *more, remote.tip())


def feed(clone, data, *args):
    return subprocess.check_output(["git", *args], cwd=clone.path, input=data, env=clone.world.env()).decode().strip()


def with_entry(clone, name):
    """A commit that adds a file which no worktree need be able to hold."""
    listing = f"{clone.git('ls-tree', 'HEAD')}\n100644 blob {clone.git('rev-parse', 'HEAD:README')}\t{name}\n"
    return clone.git("commit-tree", "-p", "HEAD", "-m", "Add it", feed(clone, os.fsencode(listing), "mktree"))


def test_a_squash_is_named_by_its_first_real_commit_or_by_the_message_given(world):
    remote, clone = project(world, "squash")
    for number, subject in enumerate(["WIP", "Add receipts", "fixup! Add receipts", "fix lint"]):
        clone.commit({"receipts": str(number)}, subject)
    remote.owner.commit({"other": ""})
    remote.owner.push()
    clone.git("pull", "--quiet", "--no-rebase", "--no-edit", "origin", "main")
    named = clone.submit()
    assert clone.status(named)["subject"] == "Add receipts"
    given = clone.offer({"tax": ""}, "-m", "Add tax", "--after", named, subject="stuff")
    world.settle(remote)
    assert log(remote, "%s", "-2").split("\n") == ["Add tax", "Add receipts"]
    assert clone.status(given)["subject"] == "Add tax"


def test_the_trailers_of_squashed_commits_stay_trailers_once_each(world):
    remote, clone = project(world, "squash")
    trailers = ["Co-authored-by: agent-8 <agent-8@example.invalid>", "Signed-off-by: agent-9 <agent-9@example.invalid>"]
    for name in "ab":
        clone.commit({name: ""}, "\n".join([f"Add {name}", "", *trailers]))
    clone.submit()
    world.settle(remote)
    assert log(remote, "%(trailers:key=Co-authored-by,key=Signed-off-by)", "-1").split("\n") == trailers
    assert log(remote, "%B", "-1").count("Signed-off-by") == 1


def test_a_rebase_keeps_the_change_id(world):
    remote, clone = project(world, "rebase")
    clone.commit({"a": ""})
    commit = clone.git("cat-file", "commit", "HEAD").replace("\n\n", "\nchange-id zzyyxx\n\n", 1) + "\n"
    clone.submit(feed(clone, commit.encode(), "hash-object", "-t", "commit", "-w", "--stdin"))
    world.settle(remote)
    assert "\nchange-id zzyyxx\n" in remote.git("cat-file", "commit", remote.tip())


@pytest.mark.long
@pytest.mark.parametrize("method", METHODS)
def test_a_mend_on_top_of_checkout_lands_without_the_candidate(world, method):
    remote, clone = project(world, method)
    id = clone.offer({"a": "", "bad": ""}, subject="Add a")
    world.settle(remote)
    clone.ctl("checkout", id)
    clone.commit({"bad": None}, "Mend it")
    mended = clone.submit()
    world.settle(remote)
    assert (clone.status(mended)["state"], "a" in remote.files()) == ("landed", True)
    assert "Candidate" not in log(remote, "%B")


def test_a_check_of_history_sees_the_commits_as_they_will_land(world):
    lint = """! git log --format=%s $SLUICE_BASE..HEAD | grep -v '^feat: '"""
    remote, clone = project(world, "squash", f'[checks.lint]\nrun = "{lint}"\nhistory = true\nretries = 0\n')
    clone.commit({"a": "1"}, "feat: add a")
    clone.commit({"a": "2"}, "oops")
    good, bad = clone.submit(), clone.offer({"b": ""}, subject="Add b")
    world.settle(remote)
    assert remote.states() == {good: "landed", bad: "failed"}


@pytest.mark.parametrize("name", [".jjconflict-side-0", "n" * 300], ids=["jj", "long"])
def test_a_head_that_would_spoil_every_checkout_is_refused(world, name):
    remote, clone = project(world, "merge", POLICY + 'paths = ["README"]\n')
    id = clone.submit(with_entry(clone, name))
    world.settle(remote)
    assert remote.states() == {id: "refused"}

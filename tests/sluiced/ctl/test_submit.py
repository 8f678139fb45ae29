import shutil

import pytest

from sluiced.git.clone import Clone
from sluiced.git.heads import resolve_head
from tests.support import stage
from tests.support.meters import GitTrace


def states(ctl):
    return {
        submission["id"]: submission["state"]
        for submission in ctl("status", "--all", "--json").json["branches"][0]["submissions"]
    }


def test_with_no_daemon_a_submission_is_queued_shown_and_withdrawn(ctl, clone, remote):
    refs, config = clone.git("for-each-ref"), clone.git("config", "--local", "--list")
    submitted = ctl("submit")
    id = submitted.stdout.strip()
    assert "no peer is known" in submitted.stderr
    assert list(remote.refs("refs/sluice")) == [f"refs/sluice/for/main/{id}"]
    report = ctl("status", id[:4].upper(), "--json").json
    assert (report["state"], report["position"], report["subject"]) == ("queued", 1, "Add a")
    assert report["submitter"] == "agent-1@example.invalid"
    assert ctl("--json", "wait", "--timeout", "0", code=5).json["id"] == id
    assert ctl("withdraw", "--json").json["state"] == "withdrawn"
    written = remote.refs()
    ctl("withdraw", id)
    ctl("wait", code=4)
    assert remote.refs() == written
    assert (clone.git("for-each-ref"), clone.git("config", "--local", "--list")) == (refs, config)


def test_the_same_head_is_one_submission_and_a_new_head_replaces_it(ctl, clone):
    first = ctl("submit").stdout.strip()
    assert ctl("submit").stdout.strip() == first
    clone.commit({"a": "2"})
    second = ctl("submit").stdout.strip()
    assert states(ctl) == {first: "replaced", second: "queued"}
    assert ctl("wait", first, "--json", code=4).json["replaced_by"] == second
    assert ctl("withdraw", first, "--json", code=6).json["error"]["code"] == "not_waiting"


def test_only_the_same_submitter_clone_and_branch_replace(ctl, clone, world):
    ctl("submit")
    clone.commit()
    ctl("submit", "--as", "agent-2")
    ctl("submit", clone.commit())
    copy = shutil.copytree(clone.path, world.root / "copy")
    clone.git("-C", copy, "commit", "--allow-empty", "-m", "In a copy")
    ctl("submit", at=copy)
    clone.git("switch", "main")
    for _ in range(2):
        clone.commit()
        ctl("submit")
    assert list(states(ctl).values()) == ["queued"] * 6


def test_priority_and_after_set_the_order(ctl, clone):
    first = ctl("submit").stdout.strip()
    clone.commit()
    stacked = ctl("submit", "--after", first[:5], "--json").json
    clone.branch().commit()
    urgent = ctl("submit", "--priority", 5).stdout.strip()
    assert stacked["after"] == [first]
    assert list(states(ctl).items()) == [(urgent, "queued"), (first, "queued"), (stacked["id"], "queued")]
    assert ctl("reorder", stacked["id"], "--after", f"{first}, {urgent}", "--json").json["after"] == [first, urgent]


@pytest.mark.parametrize("spelling", ["refs/heads/main", "origin/main", " main "])
def test_other_spellings_of_a_branch(ctl, spelling):
    assert ctl("submit", "--to", spelling, "--json").json["branch"] == "main"


def test_from_a_subdirectory_of_a_detached_worktree_with_a_relative_renamed_remote(ctl, clone, remote, world):
    clone.git("remote", "rename", "origin", "upstream")
    clone.git("remote", "set-url", "upstream", f"../{remote.path.name}")
    linked = world.root / "elsewhere/linked"
    clone.git("worktree", "add", "--detach", linked)
    (linked / "sub").mkdir()
    (linked / "sub/new").touch()
    submitted = ctl("submit", at=linked / "sub")
    assert "uncommitted" in submitted.stderr
    assert ctl("withdraw", "--json", code=2).json["error"]["code"] == "no_submission"
    assert ctl("withdraw", "--json", at=linked).json["id"] == submitted.stdout.strip()


def test_from_a_shallow_clone_that_does_not_know_the_default_branch(ctl, clone, remote, world):
    clone.commit()
    clone.push("other")
    shallow = world.root / "shallow"
    world.run("git", "clone", "--depth=1", "--branch=other", f"file://{remote.path}", shallow)
    assert ctl("submit", "--json", at=shallow).json["branch"] == "main"
    assert ctl("withdraw", "--json", at=shallow).json["state"] == "withdrawn"


def test_the_users_hooks_and_push_settings_take_no_part(ctl, clone, remote, script):
    hooks = script("hooks/pre-push", "exit 1").parent
    clone.git("tag", "-am", "A tag", "v1")
    settings = {"core.hooksPath": hooks, "push.pushOption": "x", "remote.origin.mirror": "true"}
    settings |= dict.fromkeys(("commit.gpgSign", "push.gpgSign", "push.followTags"), "true")
    for key, value in settings.items():
        clone.git("config", "--global", key, value)
    ctl("submit")
    ctl("withdraw")
    assert not remote.refs("refs/tags")


def test_the_clones_own_url_rewriting_and_prefix_are_used(ctl, clone, remote):
    clone.git("remote", "set-url", "origin", "team:project")
    clone.git("config", f"url.{remote.path}.insteadOf", "team:project")
    clone.git("config", "sluice.refPrefix", "refs/heads/queue/")
    refs = clone.git("for-each-ref")
    id = ctl("submit").stdout.strip()
    assert f"refs/heads/queue/for/main/{id}" in remote.refs()
    assert clone.git("for-each-ref") == refs


def test_a_connection_cut_after_each_push_makes_one_submission_and_one_withdrawal(ctl, clone, remote, script):
    script(remote.path / "hooks/reference-transaction", 'test "$1" != committed || kill $PPID')
    id = ctl("submit").stdout.strip()
    assert list(remote.refs("refs/sluice/for")) == [f"refs/sluice/for/main/{id}"]
    ctl("withdraw")
    assert states(ctl) == {id: "withdrawn"}


def test_a_push_that_is_cut_before_it_lands_is_made_again(ctl, clone, remote, script, world):
    once = world.root / "once"
    clone.git("config", "remote.origin.receivepack", script("flaky", f'mkdir {once} || git receive-pack "$@"'))
    ctl("submit")
    assert once.exists() and len(remote.refs("refs/sluice/for")) == 1


def test_a_refusal_shows_the_remotes_words(ctl, remote, script):
    id = ctl("submit").stdout.strip()
    script(remote.path / "hooks/pre-receive", "echo closed for the night; exit 1")
    assert "closed for the night" in ctl("withdraw", code=6).stderr
    assert "closed for the night" in ctl("submit", "origin/main", code=6).stderr
    assert states(ctl) == {id: "queued"}


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_lfs_objects_go_first_or_the_submit_is_refused(ctl, clone, remote):
    clone.git("lfs", "install", "--local", "--skip-repo")
    clone.commit({".gitattributes": "*.bin filter=lfs -text\n"})
    clone.commit({"one.bin": "large"})
    ctl("submit")
    assert [path.read_text() for path in remote.path.glob("lfs/objects/*/*/*")] == ["large"]
    clone.commit({"two.bin": "lost"})
    (clone.path / "two.bin").unlink()
    shutil.rmtree(clone.path / ".git/lfs/objects")
    assert ctl("submit", "--json", code=6).json["error"]["code"] == "lfs"
    assert len(remote.refs("refs/sluice/for")) == 1


def test_a_damaged_cache_mends_itself(ctl, clone):
    id = ctl("submit").stdout.strip()
    ctl("withdraw")
    for path in clone.path.glob(".git/sluice/*.git/objects/??/*"):
        path.unlink()
    assert states(ctl) == {id: "withdrawn"}


@pytest.mark.slow
def test_worktrees_of_one_clone_submit_and_withdraw_at_once(ctl, clone, world):
    trees = [world.root / f"tree-{number}" for number in range(8)]
    for tree in trees:
        clone.git("worktree", "add", tree)
        clone.git("-C", tree, "commit", "--allow-empty", "-m", tree.name)
    agents = [world.start("sh", "-c", "sluicectl submit && sluicectl withdraw", cwd=tree) for tree in trees]
    assert [agent.wait() for agent in agents] == [0] * 8
    assert list(states(ctl).values()) == ["withdrawn"] * 8


def test_the_branch_of_head_is_the_one_that_git_names(clone, world):
    def branch(at=clone.path):
        return resolve_head(Clone(at), "HEAD").branch

    assert branch() == "refs/heads/work"
    clone.git("symbolic-ref", "refs/heads/alias", "refs/heads/work")
    clone.git("symbolic-ref", "HEAD", "refs/heads/alias")
    assert branch() == "refs/heads/work"
    clone.git("worktree", "add", "--quiet", "-b", "beside", world.root / "linked")
    (world.root / "linked/inner/.git").mkdir(parents=True)
    assert branch(world.root / "linked") == branch(world.root / "linked/inner") == "refs/heads/beside"
    assert Clone(world.root / "linked/inner").common_dir == (clone.path / ".git").resolve()
    clone.git("pack-refs", "--all")
    assert branch(world.root / "linked") == "refs/heads/beside"
    clone.git("switch", "--quiet", "--detach")
    assert branch() is None


@pytest.mark.slow
def test_beside_a_daemon_a_submit_pushes_once_and_fetches_nothing(clone, remote, world):
    (daemon,) = stage.fleet(world, remote, 1)
    trace = GitTrace(world, "user")
    clone.ctl("submit", env=stage.beside(daemon))
    assert [command for command in trace.commands() if command in ("push", "fetch", "ls-remote")] == ["push"]

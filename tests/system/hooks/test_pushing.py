"""A push is a submission, by a hook on the remote or in the clone."""

import pytest

from tests.support.harm import protect

pytestmark = pytest.mark.long
POLICY = '[checks.tests]\nrun = "test ! -e bad"\n'


def push(clone, *args, code=0):
    return clone.world.run("git", "push", "origin", *args, cwd=clone.path, code=code).stderr


def hook(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def install(repository, *args, code=0):
    server = ["--server"] if repository.path.suffix == ".git" else []
    return repository.world.run("sluicectl", "hooks", "install", *server, *args, cwd=repository.path, code=code)


def files(folder):
    return {path: path.read_bytes() for path in [*folder.glob("*hooks*/*"), folder / "config"] if path.is_file()}


@pytest.fixture
def remote(world):
    return world.remote(POLICY)


@pytest.fixture
def clone(remote):
    clone = remote.clone()
    clone.branch().commit({"a": "a"})
    return clone


@pytest.fixture(params=["server", "clone"])
def place(request, remote, clone):
    """Where hooks are installed, its git directory, and the hook that queues."""
    if request.param == "server":
        return remote, remote.path, "post-receive"
    return clone, clone.path / ".git", "pre-push"


def test_a_push_submits_the_next_replaces_and_deleting_withdraws(place, remote, clone):
    install(place[0])
    name = "ready/$(touch${IFS}x)'\"é;#"
    said = push(clone, f"HEAD:refs/heads/{name}", "HEAD:refs/heads/draft")
    [first] = remote.states()
    assert f"as {first}" in said
    clone.commit({"a": "b"})
    push(clone, f"HEAD:refs/heads/{name}")
    [second] = remote.states().keys() - {first}
    assert f"withdrew {second}" in push(clone, f":refs/heads/{name}")
    assert remote.states() == {first: "replaced", second: "withdrawn"}


def test_a_push_to_the_target_is_no_submission(place, remote, clone):
    install(place[0], "--match", "*")
    assert "sluice" not in push(clone, "HEAD:main")
    assert not remote.refs("refs/sluice")


def test_only_what_reached_the_remote_is_queued_even_with_no_tracking_ref(remote, clone):
    clone.git("remote", "set-branches", "origin", "main")
    install(clone)
    assert "not queued" in push(clone, "--dry-run", "HEAD:ready/a")
    hook(remote.path / "hooks/update", 'test "$1" != refs/heads/ready/a')
    assert "not queued" in push(clone, "HEAD:ready/a", code=1)
    assert not remote.refs("refs/sluice")
    said = push(clone, "HEAD:ready/b")
    [id] = remote.states()
    assert id in said


def test_a_push_by_url_and_through_a_hook_manager_is_queued(remote, clone):
    install(clone)
    ours = (clone.path / ".git/hooks/pre-push").rename(clone.path / ".git/hooks/pre-push.legacy")
    hook(clone.path / ".git/hooks/pre-push", f'sh -c \'{ours} "$@"; exit\' sh "$@" && test -d .git/sluice/pushes/$PPID')
    said = clone.git("push", f"../{remote.path.name}", "HEAD:refs/heads/ready/a")
    assert list(remote.states().values()) == ["queued"], said


def test_earlier_hooks_keep_their_input_and_status_and_come_back(world, place, remote, clone):
    repository, git_dir, name = place
    hook(git_dir / "hooks" / name, '"$(dirname "$0")/work/$(basename "$0")"')
    hook(git_dir / "hooks/work" / name, f"cat >> {world.root}/heard; test ! -e {world.root}/closed")
    before = files(git_dir)
    install(repository)
    installed = files(git_dir)
    assert not install(repository, "--json").json["changed"] and files(git_dir) == installed
    assert "queued ready/a" in push(clone, "HEAD:ready/a")
    assert "refs/heads/ready/a" in (world.root / "heard").read_text()
    (world.root / "closed").touch()
    push(clone, "HEAD:ready/b", code=int(repository is clone))
    world.run("sluicectl", "hooks", "remove", cwd=repository.path)
    assert files(git_dir) == before


def test_a_tracked_hooks_path_is_left_alone_and_works_in_a_worktree(world, remote, clone):
    hook(clone.path / ".hooks/pre-push", "echo theirs ran >&2")
    clone.git("add", ".hooks")
    clone.commit()
    clone.git("config", "core.hooksPath", ".hooks")
    install(clone)
    clone.git("worktree", "add", "-b", "ready/a", world.root / "second")
    said = world.run("git", "push", "origin", "HEAD", cwd=world.root / "second").stderr
    id = world.run("sluicectl", "wait", "--timeout", "1ms", "--json", cwd=world.root / "second", code=5).json["id"]
    assert "theirs ran" in said and id in said and not clone.git("status", "--porcelain")
    clone.ctl("hooks", "remove")
    assert clone.git("config", "core.hooksPath") == ".hooks"


def test_a_broken_hook_says_so_and_lets_the_push_through(world, place, remote, clone):
    install(place[0])
    script = place[1] / "hooks" / place[2]
    script.write_text(script.read_text().replace(str(world.bin), "/uninstalled"))
    assert "not queued" in push(clone, "HEAD:ready/a")
    assert remote.tip("ready/a") and not remote.states()


def test_all_three_ways_make_one_submission_while_the_daemon_is_frozen(world):
    remote = world.remote(POLICY + '[branches.main]\nsubmit_from = ["ready/*"]\n')
    clone = remote.clone().branch()
    clone.commit({"a": "a"})
    install(remote, "--protect", "main")
    install(clone)
    daemon = world.daemon(remote, host="user")
    remote.outcomes(remote.owner.offer({"first": ""}))
    before = remote.states()
    with daemon.frozen():
        said = push(clone, "HEAD:ready/a")
    [id] = remote.states().keys() - before
    assert said.count(f"as {id}") == 2
    assert remote.outcomes(id) == ["landed"]
    assert remote.states().keys() == {*before, id}


def test_the_users_git_settings_do_not_reach_the_queue(world, remote, clone):
    install(remote, "--protect", "main")
    hook(world.root / "global/pre-push", "exit 1")
    settings = "[commit]\ngpgSign=true\n[push]\nrecurseSubmodules=only\npushOption=x\n"
    (world.root / "homes/user/.gitconfig").write_text(settings)
    clone.git("config", "core.hooksPath", world.root / "global")
    plain = ("-c", "push.pushOption=", "-c", "push.recurseSubmodules=no")
    clone.git(*plain, "push", "--no-verify", "origin", "HEAD:ready/a")
    (world.root / "homes/peer").mkdir()
    (world.root / "homes/peer/.gitconfig").write_text(f"{settings}[core]\nhooksPath={world.root}/global\n")
    world.settle(remote, host="peer")
    assert list(remote.states().values()) == ["landed"]


def test_git_dir_reaches_neither_a_hooks_work_nor_a_check(world):
    remote = world.remote('[checks.tests]\nrun = "mkdir x; cd x; git init --bare"\n')
    clone = remote.clone().branch()
    clone.commit({"a": "a"})
    install(clone)
    before, env = files(clone.path / ".git"), {"GIT_DIR": str(clone.path / ".git")}
    world.run("git", "push", "origin", "HEAD:ready/a", env=env)
    world.settle(remote, env=env)
    assert list(remote.states().values()) == ["landed"] and files(clone.path / ".git") == before


@pytest.mark.parametrize("args", [["--server"], ["--protect", "main"], ["--to", "mian"], ["--match", "a b"]])
def test_a_mistake_installs_nothing(clone, args):
    before = files(clone.path / ".git")
    assert "hint:" in install(clone, *args, code=2).stderr
    assert files(clone.path / ".git") == before


def test_a_refused_landing_is_replaced_and_its_head_may_return_once_withdrawn(world, remote):
    clone = remote.owner.branch()
    install(remote)
    protect(remote)
    clone.commit({"a": "1"})
    push(clone, "HEAD:ready/a")
    world.settle(remote)
    [first] = remote.states()
    clone.commit({"a": "2"})
    said = push(clone, "HEAD:ready/a")
    assert f"replacing {first}" in said
    push(clone, ":ready/a")
    said = push(clone, "HEAD~:refs/heads/ready/a")
    assert "queued ready/a" in said and first not in said

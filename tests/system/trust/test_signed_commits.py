"""With a signing key, a landing's commits are signed. Git itself says so, and any peer or guard builds the same."""

import pytest

from tests.support.forges.projects import project_on
from tests.support.waiting import until
from tests.system.pull_requests import story

pytestmark = pytest.mark.long

COMMITTER = 'committer = "The Queue <queue@example.invalid>"\n'


@pytest.fixture
def key(world):
    world.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path := world.root / "key")
    (world.root / "allowed").write_text(f"queue@example.invalid {path.with_suffix('.pub').read_text()}")
    return path


def signers(key):
    return f'signers = ["{key.with_suffix(".pub").read_text().strip()}"]\n'


def landed_commits(remote, since):
    allowed = f"gpg.ssh.allowedSignersFile={remote.world.root / 'allowed'}"
    return remote.git("-c", allowed, "log", "--first-parent", "--format=%G? %ce", f"{since}..main").splitlines()


def test_a_peer_with_no_key_finishes_a_signed_landing_past_the_guard(world, key):
    remote = world.remote(f'merge = "rebase"\n{COMMITTER}{signers(key)}{world.witness.policy(tests="true")}')
    start, agent, hook = remote.tip(), remote.clone(), remote.path / "hooks/update"
    world.run("sluicectl", "hooks", "install", "--server", "--protect", "main", "--match", "ready/*", cwd=remote.path)
    hook.write_text('#!/bin/sh\ntest "$1" != refs/heads/main\n')
    hook.chmod(0o755)
    agent.branch().commit({"a": "1\n"})
    agent.commit({"b": "1\n"})
    id, signer = agent.submit(), world.daemon(remote, "--signing-key", key)
    until(lambda: agent.status(id)["held"])
    signer.stop()
    hook.unlink()
    world.settle(remote)
    assert landed_commits(remote, start) == ["G queue@example.invalid"] * 2
    agent.ctl("undo", id)
    world.settle(remote, "--signing-key", key)
    agent.git("fetch", "--quiet")
    assert (agent.status(id)["state"], agent.ctl("verify", "--json").json["ok"]) == ("undone", True)


def test_pull_requests_land_signed_under_signers_with_the_records_in_files(world, request, key):
    files = story.files(world, "squash", top=COMMITTER + signers(key))
    with project_on("github", world, request, files) as project:
        start, pulls = project.remote.tip(), [project.propose({f"src/{name}": "1\n"}) for name in "ab"]
        for pull in pulls:
            project.label(pull.number)
        project.settle("--signing-key", key, "--records", "files")
        assert [project.look(pull.number).state for pull in pulls] == ["merged"] * 2
        assert landed_commits(project.remote, start) == ["G queue@example.invalid"] * 2

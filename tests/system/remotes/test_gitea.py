"""A fleet whose remote is a real Gitea, over HTTP with tokens in the URLs and a protected branch."""

import pytest

from tests.support.waiting import until
from tests.system.remotes.story import play, project

pytestmark = pytest.mark.long


@pytest.fixture
def remote(world, gitea):
    return gitea.remote(world, project(world))


def assert_no_token_shows(gitea, remote, peers):
    shown = [peer.log for peer in peers]
    for command in (["status", "--all"], ["status", "--all", "--json"], ["hosts", "--json"]):
        result = remote.owner.ctl(*command)
        shown += [result.stdout, result.stderr]
    shown.append(remote.git("cat-file", "--batch-all-objects", "--batch"))
    kept = [path for peer in peers for path in peer.state_dir.rglob("*") if path.is_file()]
    shown += [f"{path} {path.read_text(errors='replace')}" for path in kept]
    assert not [text[:300] for text in shown for token in gitea.tokens.values() if token in text]


@pytest.mark.timeout(600)  # Gitea starts itself anew for each hook of each push.
def test_the_main_story_on_a_protected_branch(gitea, remote):
    gitea.protect(remote, ["sluice"])
    remote.owner.commit({"src/direct": "\n"})
    remote.owner.git("push", "origin", "HEAD:main", code=1)
    assert_no_token_shows(gitea, remote, play(remote))


def test_a_peer_that_may_not_push_the_branch_holds_it_and_says_why(gitea, remote):
    gitea.protect(remote, ["agent"])
    id, peer = remote.clone().offer({"src/one": "1\n"}), remote.peer()
    held = until(lambda: remote.owner.status(id)["held"])
    assert held["kind"] == "push_refused"
    assert "protected branch" in held["reason"]
    peer.stop()
    assert_no_token_shows(gitea, remote, [peer])


@pytest.mark.parametrize("user", ["agent", None], ids=["wrong token", "would ask for one"])
def test_bad_credentials_fail_at_once_and_are_not_shown(gitea, remote, user):
    url = gitea.url(remote.path.stem, user, "wrong-s3cret")
    for command, code in ((["status"], 7), (["submit", "--json"], 7), (["doctor"], 1), (["doctor", "--json"], 1)):
        result = remote.owner.ctl(*command, "--remote", url, code=code)
        assert remote.path.stem in result.stdout + result.stderr
        assert "s3cret" not in result.stdout + result.stderr
    peer = remote.peer(url=url)
    until(lambda: "cannot fetch" in peer.log, timeout_s=30)
    peer.stop()
    assert "s3cret" not in peer.log


def test_a_url_given_as_the_remote_stays_out_of_hints(gitea, remote):
    agent = remote.clone()
    agent.branch().commit({"src/limit": "20\n"})
    shown = [agent.ctl("submit", "--json", "--remote", remote.url)]
    remote.owner.commit({"src/limit": "30\n"})
    remote.owner.push()
    peer = remote.peer("--until-idle")
    assert peer.wait() == 0
    for command, code in ((["wait"], 3), (["status", "--all", "--json"], 0), (["status", "--to", "zzz"], 2)):
        shown.append(agent.ctl(*command, "--remote", remote.url, code=code))
    assert not [each for each in shown if gitea.tokens["agent"] in each.stdout + each.stderr]
    assert_no_token_shows(gitea, remote, [peer])

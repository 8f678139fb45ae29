"""A fleet whose remote is behind a real sshd."""

import os

import pytest

from tests.support.waiting import until
from tests.system.remotes.servers import Served, Sshd, bare
from tests.system.remotes.story import play, project

pytestmark = pytest.mark.long


@pytest.fixture
def sshd(world, monkeypatch):
    server = Sshd(world)
    monkeypatch.setenv("PATH", str(server.bin), prepend=os.pathsep)
    return server


@pytest.fixture
def remote(world, sshd):
    path = bare(world)
    return Served(world, path, sshd.url(path), project(world))


def test_the_main_story(remote):
    play(remote)


@pytest.mark.parametrize("question", ["host key", "passphrase"])
def test_ssh_that_would_ask_fails_at_once(world, sshd, remote, question):
    if question == "host key":
        sshd.known_hosts.write_text("")
    else:
        world.run("ssh-keygen", "-q", "-p", "-P", "", "-N", "a passphrase", "-f", sshd.key)
    words = {"host key": "Host key verification failed", "passphrase": "Permission denied"}[question]
    assert words in remote.owner.ctl("submit", code=7).stderr
    [finding] = [
        finding for finding in remote.owner.ctl("doctor", "--json", code=1).json["findings"] if finding["hint"]
    ][:1]
    assert (finding["check"], finding["status"]) == ("remote", "fail")
    assert {"host key": "known_hosts", "passphrase": "passphrase"}[question] in finding["hint"]
    peer = remote.peer()
    until(lambda: words in peer.log, timeout_s=30)
    peer.stop()

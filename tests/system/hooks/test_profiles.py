"""Hooks find the queue wherever it is, with none of the environment that they were installed in."""

import os
from unittest import mock

import pytest

from sluiced.client.session import Session
from sluiced.hooks import access
from sluiced.hooks.guard import objection
from sluiced.hooks.settings import Update, read_setup
from sluiced.system.errors import Denied
from tests.support.deployments import TOKEN, start_server, use
from tests.support.waiting import until
from tests.system.hooks.test_pushing import POLICY, install, push

pytestmark = pytest.mark.long


def test_they_go_on_working_after_a_migration(world):
    remote = world.remote(POLICY)
    install(remote, "--protect", "main")
    remote.owner.ctl("migrate", "files", "--dir", world.root / "homes/keeper/state")
    remote.owner.branch().commit({"a": "a"})
    assert "queued ready/a" in push(remote.owner, "HEAD:ready/a")
    world.settle(remote, "--records", "files", host="keeper")
    assert "a" in remote.files()


def test_they_keep_the_way_to_a_server_on_another_host(world, monkeypatch):
    remote = world.remote(POLICY)
    server = start_server(world, remote)
    until(lambda: remote.refs("refs/sluice/profile"))
    use(world, **server.env)
    install(remote, "--protect", "main")
    kept = remote.path / access.FILE
    assert TOKEN in kept.read_text() and kept.stat().st_mode & 0o777 == 0o600
    use(world)
    push = Update("refs/heads/main", remote.tip(), remote.tip())
    monkeypatch.setattr("sluiced.records.files.backend_of", lambda _: None)  # The directory is not on this host.
    with mock.patch.dict(os.environ, world.env(), clear=True):
        assert "through the queue" in objection(remote.path, read_setup(remote.path), push)[0]
    with mock.patch.dict(os.environ, world.env(), clear=True):
        assert access.open_client(Session(remote.path, str(remote.path)), "main", "refs")["tip"] == remote.tip()
    world.run("sluicectl", "hooks", "remove", cwd=remote.path)
    with mock.patch.dict(os.environ, world.env(), clear=True), pytest.raises(Denied) as caught:
        access.open_client(Session(remote.path, str(remote.path)), "main", "refs")
    assert "install the hooks again" in caught.value.hint


def test_they_follow_the_peers_to_a_prefix_among_the_branches(world):
    remote = world.remote(POLICY)
    install(remote, "--match", "*", "--protect", "main")
    config = world.root / "sluiced.toml"
    config.write_text(f'[[repo]]\nurl = "{remote.path}"\nref_prefix = "refs/heads/sluice"\n')
    world.settle(remote, "--config", config, slots=0)
    remote.owner.branch().commit({"a": "a"})
    push(remote.owner, "HEAD:a")
    world.settle(remote, "--config", config)
    assert list(remote.states().values()) == ["landed"]


def test_they_keep_a_prefix_that_cannot_be_seen(world):
    remote = world.remote(POLICY)
    world.run("sluicectl", "hooks", "install", "--server", cwd=remote.path, env={"SLUICE_REF_PREFIX": "refs/queue"})
    remote.owner.branch().commit({"a": "a"})
    push(remote.owner, "HEAD:ready/a")
    assert remote.refs("refs/queue/for/main/") and not remote.refs("refs/sluice/")

"""A remote that takes nothing outside refs/heads/, so that sluice's refs are branches."""

import pytest

from tests.support.waiting import until
from tests.system.remotes.servers import Served, bare
from tests.system.remotes.story import play, project

pytestmark = pytest.mark.long

PREFIX = "refs/heads/sluice"


@pytest.fixture
def remote(world):
    path = bare(world)
    return Served(world, path, str(path), project(world))


@pytest.fixture
def config(world, remote):
    path = world.root / "sluiced.toml"
    path.write_text(f'[[repo]]\nurl = "{remote.url}"\nref_prefix = "{PREFIX}"\n')
    return path


def test_the_main_story_with_clones_that_were_told_nothing(remote, config):
    hook = remote.path / "hooks/update"
    hook.write_text('#!/bin/sh\ncase "$1" in refs/heads/*) ;; *) echo "branches only"; exit 1;; esac\n')
    hook.chmod(0o755)
    assert remote.peer("--config", config, "--until-idle").wait() == 0
    play(remote, "--config", config, prefix=PREFIX)
    assert [branch["name"] for branch in remote.owner.ctl("status", "--all", "--json").json["branches"]] == ["main"]


def test_another_prefix_makes_no_second_queue(world, remote, config):
    assert remote.peer("--config", config, "--until-idle").wait() == 0
    remote.owner.commit({"src/one": "1\n"})
    refused = remote.owner.ctl("submit", env={"SLUICE_REF_PREFIX": "refs/sluice"}, code=6)
    assert f"git config sluice.refPrefix {PREFIX}" in refused.stderr
    stray = remote.peer()
    until(lambda: PREFIX in stray.log, timeout_s=30)
    assert not remote.refs("refs/sluice/")


def test_a_branch_that_is_merely_named_like_a_queue_is_none(world, remote):
    remote.owner.push("team/profile")
    remote.owner.push("team/hosts/web")
    remote.clone().offer({"src/one": "1\n"})
    assert remote.refs("refs/sluice/for/")

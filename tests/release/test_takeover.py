"""A queue, hooks and history that format 1's own programs made are taken over, alone and in a mixed fleet."""

import pytest

from tests.support.audit import audit
from tests.support.release import install_format_1
from tests.support.waiting import until

pytestmark = pytest.mark.slow
SOURCES = '[branches.main]\nsubmit_from = ["auto/*"]\n'


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return install_format_1(tmp_path_factory.mktemp("format-1"))


def project(world, method):
    remote = world.remote(f'merge = "{method}"\n{world.witness.policy(tests="test ! -e bad")}{SOURCES}')
    return remote, remote.clone()


def send_each_way(clone, name, env):
    for way in ("submit", "refs/sluice/for/main", "refs/heads/auto", "refs/heads/ready"):
        file = f"{name}-{way.rpartition('/')[2]}"
        clone.branch().commit({file: "1"})
        clone.commit({file: "2"})
        clone.ctl("submit", env=env) if way == "submit" else clone.git("push", "-q", "origin", f"HEAD:{way}/{name}")


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
def test_todays_code_finishes_what_format_1_began(world, old, method):
    remote, clone = project(world, method)
    clone.ctl("hooks", "install", env=old)
    clone.branch().commit({"below": "", "debug": ""})
    clone.ctl("submit", env=old)
    clone.branch("policy").commit({".sluice.toml": remote.read(".sluice.toml") + "# Landed with no approval.\n"})
    clone.ctl("submit", env=old)
    world.settle(remote, env=old)
    clone.ctl("pause", env=old)
    send_each_way(clone, "early", old)
    world.settle(remote, env=old)
    known = set(remote.states())
    clone.ctl("resume")
    world.settle(remote)
    assert remote.states() == dict.fromkeys(known, "landed") and len(known) == 6
    clone.branch(start="topic-1").commit({"debug": None})
    clone.git("push", "--quiet", "origin", "HEAD:refs/heads/ready/above")
    world.settle(remote)
    assert {"below", "debug"} & remote.files() == {"below"}
    audit(remote, world.witness)
    clone.git("fetch", "--quiet")
    clone.ctl("verify")


@pytest.mark.parametrize("method", ["merge", "squash"])
def test_a_mixed_fleet_lands_each_submission_once(world, old, method):
    remote, clone = project(world, method)
    clone.ctl("hooks", "install", env=old)
    world.daemon(remote, env=old), world.daemon(remote)
    until(lambda: len(remote.refs("refs/sluice/hosts")) == 2)
    send_each_way(clone, "old", old)
    send_each_way(clone, "new", None)
    until(lambda: len(remote.states()) >= 8)
    assert remote.outcomes(*remote.states()) == ["landed"] * 8
    audit(remote, world.witness)
    clone.git("fetch", "--quiet")
    clone.ctl("verify"), clone.ctl("verify", env=old)

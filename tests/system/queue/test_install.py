"""sluice installs with pipx and uv, from a wheel and a git URL, and works outside its checkout. Needs an index."""

import shutil
import sys

import pytest

from tests.support.installing import copy_of_the_source, installer

pytestmark = [pytest.mark.long, pytest.mark.timeout(600)]


def pipx_from_a_wheel(world, source, folder):
    installer("uv", "build", "--quiet", "--wheel", "--out-dir", folder, source)
    [wheel] = folder.glob("sluice-*.whl")
    installer("pipx", "install", wheel, PIPX_HOME=folder, PIPX_BIN_DIR=folder / "bin", PIPX_MAN_DIR=folder / "man")


def uv_from_git(world, source, folder):
    identity = ["-c", "user.name=agent-1", "-c", "user.email=agent-1@example.invalid"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--message", "Copy"]):
        world.run("git", *command, cwd=source)
    places = {"UV_TOOL_DIR": folder / "tools", "UV_TOOL_BIN_DIR": folder / "bin"}
    installer("uv", "tool", "install", "--quiet", "--python", sys.executable, f"git+{source.as_uri()}", **places)


@pytest.mark.parametrize("install", [pipx_from_a_wheel, uv_from_git])
def test_an_installed_sluice_lands_a_pushed_change(world, tmp_path, install):
    source = copy_of_the_source(tmp_path / "source")
    install(world, source, tmp_path / "installed")
    shutil.rmtree(source)

    world.bin = tmp_path / "installed/bin"
    assert world.run("sh", "-c", "command -v sluiced; command -v sluicectl").stdout.count(str(world.bin)) == 2
    remote = world.remote(None)
    remote.owner.ctl("init", "--check", "test -e README")
    remote.owner.git("add", ".sluice.toml")
    remote.owner.commit()
    remote.owner.push()
    agent = remote.clone()
    agent.ctl("hooks", "install")
    agent.branch("ready/a").commit({"a": "a"})
    agent.push("ready/a")
    world.settle(remote)
    assert agent.ctl("wait", "--json").json["state"] == "landed"
    assert remote.read("a") == "a"

"""Whatever lets the user's own `git push` reach a remote lets sluice reach it too."""

import json
import os
from contextlib import contextmanager
from types import SimpleNamespace

import anyio
import pytest
from mcp import Client, StdioServerParameters

from sluiced.forges.hosts import usual_pace
from tests.support.waiting import until
from tests.system.remotes.servers import GitOverHttp, Served, Sshd, bare

pytestmark = pytest.mark.long

FILES = {".sluice.toml": '[checks.tests]\nrun = "true"\n'}
HELPER = "!f() { echo username=agent; echo password=open-sesame; }; f"


@contextmanager
def clone_without_credentials(world):
    with GitOverHttp(world, bare(world), "agent:open-sesame") as server:
        remote = Served(world, server.path, server.url(with_credentials=True), FILES)
        clone = remote.clone()
        clone.git("remote", "set-url", "origin", server.url())
        clone.branch().commit({"deep/a": ""})
        assert clone.ctl("submit", code=7)
        yield clone, server


def askpass(world):
    path = world.root / "askpass"
    path.write_text('#!/bin/sh\ncase "$1" in Username*) echo agent ;; *) echo open-sesame ;; esac\n')
    path.chmod(0o755)
    return str(path)


def by_askpass(world, clone):
    return {"GIT_ASKPASS": askpass(world)}


def by_core_askpass(world, clone):
    clone.git("config", "core.askPass", askpass(world))


def by_conditional_include(world, clone):
    clone.git("config", "--file", world.root / "work.config", "credential.helper", HELPER)
    clone.git("config", "--global", f"includeIf.gitdir:{clone.path}/.git.path", world.root / "work.config")


def by_variables(world, clone):
    return {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "credential.helper", "GIT_CONFIG_VALUE_0": HELPER}


def by_relative_store(world, clone):
    url = clone.remote.url
    (clone.path / ".git/tokens").write_text(url[: url.index("/", len("http://"))] + "\n")
    clone.git("config", "credential.helper", "store --file .git/tokens")


@pytest.mark.parametrize("way", [by_askpass, by_core_askpass, by_conditional_include, by_variables, by_relative_store])
def test_commands_use_the_credentials_that_git_would(world, way):
    with clone_without_credentials(world) as (clone, _):
        env = way(world, clone)
        id = clone.ctl("-C", "deep", "submit", "--json", env=env).json["id"]
        assert clone.ctl("withdraw", id, "--json", env=env).json["state"] == "withdrawn"


def test_a_peer_takes_its_token_from_askpass(world):
    with clone_without_credentials(world) as (clone, server):
        id = clone.remote.owner.offer({"a": ""})
        world.settle(SimpleNamespace(path=server.url()), env=by_askpass(world, clone))
        assert clone.remote.states() == {id: "landed"}


def test_one_server_error_does_not_fail_a_submit(world):
    with GitOverHttp(world, bare(world), "agent:open-sesame") as server:
        remote = Served(world, server.path, server.url(with_credentials=True), FILES)
        server.pushes_to_fail = 1
        assert remote.states() == {} and remote.owner.offer({"a": ""}) in remote.states()
        assert server.pushes_to_fail == 0


def test_the_mcp_server_finds_the_ssh_agent_that_its_client_did_not_pass_on(world):
    sshd, socket = Sshd(world), world.root / "agent"
    ssh = {"GIT_SSH_COMMAND": str(sshd.bin / "ssh")}
    world.run("git", "config", "--global", "core.sshCommand", ssh["GIT_SSH_COMMAND"])
    path = bare(world)
    clone = Served(world, path, sshd.url(path), FILES).clone()
    clone.branch().commit({"a": ""})
    world.start("ssh-agent", "-D", "-a", socket)
    until(socket.exists)
    world.run("ssh-add", sshd.key, env={"SSH_AUTH_SOCK": str(socket)})
    (sshd.bin / "config").write_text(f"UserKnownHostsFile {sshd.known_hosts}\nIdentityFile {os.devnull}\n")

    async def submit(**client_env):
        """The shell stands for a client: it has the agent's address, and starts the server without it."""
        env = {name: value for name, value in world.env().items() if name != "SSH_AUTH_SOCK"} | client_env
        args = ["-c", "env -u SSH_AUTH_SOCK sluicectl mcp; exit"]
        async with Client(StdioServerParameters(command="sh", args=args, env=env, cwd=clone.path)) as client:
            return json.loads((await client.call_tool("submit", {})).content[0].text)

    assert anyio.run(lambda: submit(SSH_AUTH_SOCK=str(socket)))["state"] == "queued"


@pytest.mark.parametrize(
    ("url", "pace"),
    [
        ("git@github.com-repo-0:team/shop.git", "hosted"),
        ("ssh://git@altssh.gitlab.com:443/team/shop.git", "hosted"),
        ("https://team.ghe.com/team/shop.git", "hosted"),
        ("https://github.com.example.invalid/team/shop.git", "lan"),
        ("/srv/git/github.com/shop.git", "lan"),
    ],
)
def test_a_hosted_forge_is_known_under_its_other_names(url, pace):
    assert usual_pace(url) == pace

"""A token that stops working under a running peer, and a new one in its file."""

import os
import re

import httpx2
import pytest

from tests.support.forges.model import BOT
from tests.support.forges.projects import OnGitea
from tests.support.waiting import until
from tests.system.pull_requests import story

pytestmark = pytest.mark.long


def new_token(gitea):
    """Gives it, and a function that revokes it."""
    name = f"token-{os.urandom(4).hex()}"
    token, url = gitea.add_token(BOT, name), f"http://127.0.0.1:{gitea.port}/api/v1/users/{BOT}/tokens/{name}"
    return token, lambda: httpx2.delete(url, auth=(BOT, token), trust_env=False).raise_for_status()


@pytest.mark.parametrize("git_uses_it", [True, False], ids=["for git too", "for the API alone"])
def test_nothing_claims_health_until_the_file_has_a_new_token(world, gitea, git_uses_it):
    world.variables["DOCKER_HOST"] = f"unix://{world.root}/none"
    project, (token, revoke) = OnGitea(world, gitea, story.files(world, "merge")), new_token(gitea)
    clone, file, config = project.remote.owner, world.root / "forge-token", project.config(token="FILE")
    config.write_text(config.read_text().replace('"FILE"', '{ file = "forge-token" }'))
    file.write_text(token)
    own = {} if git_uses_it else {"GIT_CONFIG_PARAMETERS": f"'http.extraheader'='Authorization: token {project.token}'"}
    peer = project.peer(config=config, host="user", poll="500ms", env=own)  # The commands run on its host.
    until(lambda: "checks on the CI" in clone.ctl("hosts").stdout, every_s=0.5)

    revoke()
    project.label((pull := project.propose({"src/one": "1\n"})).number)
    refused = f"the remote refuses the token in {file}" if git_uses_it else "the forge does not take the token"
    until(lambda: refused in clone.ctl("hosts").stdout, every_s=0.5)
    assert f"refuses the token in {file}" in peer.log
    assert bool(re.search(r"user +silent", clone.ctl("hosts").stdout)) == git_uses_it
    for said in (clone.ctl("status"), clone.ctl("status", f"#{pull.number}", code=2), clone.ctl("doctor", code=1)):
        assert refused in said.stdout + said.stderr
    assert f"the token in {file} is refused" in clone.ctl("doctor", "--config", config, code=1).stdout

    file.write_text(f"{project.token}\n")
    until(lambda: project.look(pull.number).state == "merged", every_s=0.5)
    assert refused not in clone.ctl("hosts").stdout
    peer.stop()
    assert token not in peer.log and project.token not in peer.log

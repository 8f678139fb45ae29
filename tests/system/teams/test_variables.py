"""A host check sees only the variables that it was given, and whoever misses one is told the step."""

from pathlib import Path

import pytest

from sluice_core.checks import variables
from tests.support.project import PROJECT

pytestmark = pytest.mark.slow

PRIVATE = {
    "API_KEY": "private-api-key",
    "LC_SMUGGLED": "private-by-ssh",
    "HTTPS_PROXY": "http://agent:private-password@127.0.0.1:1",
    "OPERATOR": "private-token",
    "OF_ANOTHER": "private-secret",
}
NEEDS_TOOLS = "[checks.tests]\nrun = 'test \"$TOOLS_HOME\" = /opt/tools'\n"
TOOLS = {"TOOLS_HOME": "/opt/tools"}


def configure(world, user, text):
    Path(world.env(user)["HOME"], ".config/sluice/sluiced.toml").write_text(text)


def test_a_failing_check_that_prints_its_environment_publishes_nothing_private(world):
    show = "env; tr '\\0' '\\n' < /proc/$PPID/environ; cat .git/config"
    remote = world.remote(f"[checks.tests]\nsetup = '''{show}'''\nrun = '''{show}; test ! -e bad'''\n")
    config = f"""pass_env = ["TOOLS_HOME", "NOT_SET"]
        token = [{{ role = "operator", value = {{ env = "OPERATOR" }} }}]
        repo = [{{ url = "{world.root}/other.git", secrets.INDEX = {{ env = "OF_ANOTHER" }} }}]"""
    configure(world, "host-1", config)
    clone = remote.clone()
    id = clone.offer({"bad": "x"})
    world.settle(remote, host="host-1", env=PRIVATE | TOOLS)
    log = clone.ctl("logs", id).stdout
    assert "TOOLS_HOME=/opt/tools" in log and "\nHOME=" in log and "\nPATH=" in log
    assert not [name for name in PRIVATE if name in log]
    assert "private-" not in remote.git("log", "--all", "--patch", "--text")


@pytest.mark.long
def test_a_tip_that_misses_a_variable_names_the_step_and_the_step_mends_it(world):
    remote = world.remote(NEEDS_TOOLS)
    clone = remote.clone()
    id = clone.offer({"a": "a"})
    peer = world.settle(remote, host="host-1", env=TOOLS)
    assert "TOOLS_HOME: name what it needs in pass_env" in peer.log and "/opt/tools" not in peer.log
    assert "pass_env" in clone.status(id)["held"]["reason"]
    findings = clone.ctl("doctor", "--json", env=TOOLS, code=None).json["findings"]
    assert [found["status"] for found in findings if "TOOLS_HOME" in (found["hint"] or "")] == ["warn"]
    clone.ctl("recheck")
    world.settle(remote, "--pass-env", "TOOLS_HOME", host="host-1", env=TOOLS)
    assert clone.status(id)["state"] == "landed"


def test_sluicectl_check_gives_what_a_peer_would(world):
    clone = world.remote(NEEDS_TOOLS).clone()
    assert "pass_env" in clone.ctl("check", env=TOOLS, code=1).stdout
    clone.ctl("check", "--pass-env", "TOOLS_HOME", env=TOOLS)
    configure(world, "user", 'pass-env = "TOOLS_HOME"')
    clone.ctl("check", env=TOOLS)


def test_the_manual_lists_each_usual_variable():
    manual = (PROJECT / "docs/checks.md").read_text()
    assert [name for name in variables.USUAL if f"`{name}`" not in manual] == []

"""`sluicectl check` and `init`, in a working tree with no remote and no peer."""

import json
import os
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.repos import Clone
from tests.support.waiting import until


@pytest.fixture
def project(world):
    """Makes a repository that has these files, and no commit or remote."""

    def make(files):
        clone = Clone(SimpleNamespace(world=world), world.root / world.name("project"))
        world.run("git", "init", "--quiet", clone.path)
        clone.git("config", "user.name", "agent-1")
        clone.git("config", "user.email", "agent-1@example.invalid")
        write(clone, files)
        return clone

    return make


def write(clone, files):
    for name, text in files.items():
        (clone.path / name).parent.mkdir(parents=True, exist_ok=True)
        (clone.path / name).write_text(text)


def contents(path):
    return {other: other.read_bytes() for other in path.rglob("*") if other.is_file()}


def test_it_sees_what_a_commit_of_everything_would_hold_and_changes_nothing(project):
    policy = "[checks.look]\nrun = 'grep -r . *; git describe --tags; echo $CI; rm edited; touch litter'"
    clone = project({})
    clone.commit({".sluice.toml": policy, ".gitignore": "ignored\n", "edited": "old", "deleted": "old"})
    clone.git("tag", "v1")
    write(clone, {"edited": "staged"})
    clone.git("add", "edited")
    write(clone, {"edited": "new", "sub/untracked": "new", "ignored": "new"})
    (clone.path / "deleted").unlink()
    before = contents(clone.path)
    lines = clone.ctl("-C", "sub", "check").stdout.splitlines()
    assert lines[:2] == ["edited:new", "sub/untracked:new"] and lines[2].startswith("v1-1-") and lines[3] == "true"
    assert contents(clone.path) == before


def test_the_exit_code_tells_a_failure_from_no_result(project):
    policy = """
        checks.good.run = "true"
        checks.extra = { run = "echo broken; false", required = false }
        checks.secret = { setup = "echo got $TOKEN", run = 'test -z "$TOKEN"', secrets = "TOKEN" }
    """
    clone = project({".sluice.toml": policy})
    ran = clone.ctl("check", "--json", env={"TOKEN": "hunter2-hunter2"})
    assert ran.json["ok"] and ran.json["failed_checks"] == ["extra"]
    assert "got ***" in ran.stderr and "hunter2" not in ran.stdout + ran.stderr
    assert "broken" in clone.ctl("check", "extra", code=1).stdout
    assert "set TOKEN" in clone.ctl("check", "secret", code=2).stdout
    assert "did you mean good" in clone.ctl("check", "god", code=2).stderr


def test_output_is_live_and_a_signal_ends_the_check(world, project):
    clone = project({".sluice.toml": f"[checks.slow]\nrun = {json.dumps('echo begun; ' + world.witness.gate)}"})
    process = world.start("sluicectl", "check", cwd=clone.path)
    until(lambda: "begun" in process.log)
    second = world.start("sluicectl", "check", cwd=clone.path)
    until(lambda: "waiting for another" in second.log)
    for each in (second, process):
        each.signal(signal.SIGTERM)
        assert each.wait(30) == 130 and "Traceback" not in each.log


def test_with_nothing_to_go_on_each_says_what_to_do(project):
    clone = project({"package.json": "{", "Makefile": "test := 1\nall:\n\ttrue\n", "pyproject.toml": ""})
    assert "--check" in clone.ctl("init", code=2).stderr
    assert "sluicectl init" in clone.ctl("check", code=2).stderr


# The program that each needs, its files, and the one of them in which "2" must stay for its test to pass.
PROJECTS = {
    "make": ({"Makefile": "lint check: n\n\tgrep 2 n\n", "n": "2"}, "n"),
    "npm": ({"package.json": '\ufeff{"scripts": {"test": "grep 2 n"}}', ".npmrc": "offline=true", "n": "2"}, "n"),
    "cargo": (
        {"Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"', "src/lib.rs": "#[test] fn t() { assert!(1 < 2) }"},
        "src/lib.rs",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("program", PROJECTS)
def test_what_init_proposes_passes_a_sound_project_and_fails_a_broken_one(project, program):
    if not shutil.which(program):
        pytest.skip(f"no {program}")
    env = {"RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))}
    files, fragile = PROJECTS[program]
    clone = project(files)
    clone.ctl("init")
    clone.ctl("check", "--pass-env", "RUSTUP_HOME", env=env)
    write(clone, {fragile: files[fragile].replace("2", "0")})
    clone.ctl("check", "--pass-env", "RUSTUP_HOME", env=env, code=1)


def test_init_proposes_a_check_for_each_language(project):
    pyproject = "[project]\nname = 'a'\n[project.optional-dependencies]\ndocs = []\ntests = []\n"
    clone = project({"pyproject.toml": pyproject, "tests/test_a.py": "", "go.mod": "", "Makefile": "test:\n"})
    assert [check["name"] for check in clone.ctl("init", "--json").json["checks"]] == ["python", "go"]
    assert "-e '.[tests]'" in (clone.path / ".sluice.toml").read_text()


def test_commits_that_drop_or_weaken_a_check_must_still_pass_it(world):
    clone = world.remote("checks.dropped.run = 'test ! -e bad'\nchecks.weakened.run = 'test ! -e bad'").owner.branch()
    files = {".sluice.toml": "checks.weakened.run = 'true'", "bad": ""}
    write(clone, files)
    clone.ctl("check")
    clone.commit(files)
    assert clone.ctl("check", "--json", code=1).json["failed_checks"] == ["dropped", "weakened"]
    assert "as main has it" in clone.ctl("check", "dropped", code=1).stdout


def test_the_doctors_columns_do_not_run_together(world):
    clone = world.remote("checks.a.run = 'true'").owner
    topics = {finding["check"] for finding in clone.ctl("doctor", "--json", code=None).json["findings"]}
    assert "variables" in topics and topics <= set(clone.ctl("doctor", code=None).stdout.split())

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from sluiced.ctl.main import _IN_BRANCH, COMMANDS

CASES = [
    (["stauts"], 2, "usage", "status"),
    (["submit", "--priority", "high"], 2, "usage", "--priority': 'high' is not a valid whole number"),
    (["submit", "--after", ","], 2, "unknown_id", "no submission"),
    (["wait", "abcd", "--timeout", "soon"], 2, "usage", "duration"),
    (["submit", "no-such-rev"], 2, "unknown_revision", "no-such-rev"),
    (["submit", "HEAD^{tree}"], 2, "unknown_revision", "not a commit"),
    (["submit", "--to", "mian"], 2, "unknown_branch", "nearest is main"),
    (["status", "--to", "mian"], 2, "unknown_branch", "nearest is main"),
    (["submit", "--after", "zzzz"], 2, "unknown_id", "zzzz"),
    (["wait", "zzzz"], 2, "unknown_id", "zzzz"),
    (["withdraw", ""], 2, "unknown_id", "no submission"),
    (["logs", "../x"], 2, "unknown_id", "../x"),
    (["logs"], 2, "no_submission", "worktree"),
    (["status", "--remote", "upstream"], 2, "no_remote", "origin"),
    (["status", "-C", ".."], 2, "not_a_repository", "not a git repository"),
    (["status", "-C", "absent"], 2, "not_a_repository", "absent"),
    (["submit", "--remote", "../gone.git"], 7, "unreachable", "gone.git"),
    (["wait", "abcd", "--timeout", "0", "--remote", "../gone.git"], 7, "unreachable", "gone.git"),
    (["init", "--check", "true"], 2, "policy_exists", "--force"),
    (["init", "--check", " ", "--force"], 2, "bad_policy", "run"),
]


def test_bad_input_gets_its_code_its_cause_and_a_next_step_and_changes_nothing(ctl, remote, clone):
    before = remote.refs()
    for args, exit_code, code, words in CASES:
        error = ctl(*args, "--json", code=exit_code).json["error"]
        assert error["code"] == code and error["hint"] and words in error["message"] + error["hint"], args
    assert remote.refs() == before and not clone.git("status", "--porcelain")


def test_without_json_an_error_goes_to_stderr(ctl):
    failed = ctl("status", "zzzz", code=2)
    assert not failed.stdout
    assert [line.split()[0] for line in failed.stderr.splitlines()] == ["error:", "hint:"]


def test_help_is_taken_as_git_takes_it(ctl):
    assert ctl("--help").stdout == ctl("help", at=None).stdout
    assert ctl("submit", "--help").stdout == ctl("help", "submit", at=None).stdout


def test_a_git_that_is_too_old(ctl, script, monkeypatch):
    old = script("old/git", f'test "$1" != version || exec echo git version 2.30.1\nexec {shutil.which("git")} "$@"')
    monkeypatch.setenv("PATH", f"{old.parent}:{os.environ['PATH']}")
    assert "2.30 is too old" in ctl("submit", code=2).stderr


@pytest.mark.parametrize(("policy", "cause"), [(None, ".sluice.toml"), ('[checks.a]\nrnu = "x"', "rnu")])
def test_a_missing_or_invalid_policy_holds_the_branch_and_loses_nothing(ctl, remote, policy, cause):
    remote.owner.commit({".sluice.toml": policy})
    remote.owner.push()
    assert cause in ctl("submit").stderr
    waited = ctl("wait", "--timeout", "0", "--json", code=8)
    report = waited.json
    assert (report["state"], report["held"]["kind"]) == ("queued", "policy")
    assert "held (policy): " in waited.stderr


def test_init_keeps_any_command_as_it_was_typed(ctl, clone):
    command = "printf '%s\\n' \"é {x} 🙂\"\n\ttrue"
    clone.git("remote", "remove", "origin")
    assert "sluiced --repo" in ctl("init", "--force", "--check", command, "--image", "python:3.12").stdout
    written = tomllib.loads((clone.path / ".sluice.toml").read_text())
    assert written == {"checks": {"tests": {"run": command, "image": "python:3.12"}}}


def test_every_command_has_help_with_an_example(ctl):
    for name in COMMANDS:
        assert f"Example: sluicectl {name}" in ctl(name, "--help").stdout


def test_no_command_imports_a_heavy_library_before_it_needs_one(world):
    modules = ", ".join(
        ["sluiced.ctl.main", *(f"sluiced.ctl.commands.{name}" for name in COMMANDS if name not in _IN_BRANCH)]
    )
    loaded = world.run(sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)").stdout.split()
    assert not {"pygit2", "msgspec", "rich", "structlog", "anyio"} & set(loaded)


def test_submit_imports_no_other_command(world):
    loaded = world.run(sys.executable, "-c", "import sys, sluiced.ctl.commands.submit; print(*sys.modules)").stdout
    assert [name for name in loaded.split() if ".ctl.commands." in name] == ["sluiced.ctl.commands.submit"]


def test_an_error_that_nobody_reads_gives_no_traceback(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [Path(sys.executable).with_name("sluicectl"), "stauts", "--json"]
    with os.fdopen(writer) as closed:
        ended = subprocess.run(command, stdout=closed, stderr=subprocess.PIPE, cwd=tmp_path, check=False)
    assert (ended.returncode, ended.stderr) == (141, b"")

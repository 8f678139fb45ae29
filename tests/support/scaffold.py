"""Projects made by the real `project-init`. Each tier is scaffolded once in a process, and then copied."""

import atexit
import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

BIN = Path(sys.executable).parent
STACKS = {None: "none", 0: "auto", 1: "obsidian", 2: "obsidian-graphify", 3: "obsidian-graphify-rag"}
_NAME = "scaffolded-name"


@functools.cache
def _original(tier):
    if not (BIN / "project-init").exists():
        pytest.skip("project-init is not installed")
    home = Path(tempfile.mkdtemp(prefix="atlas-"))
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    options = ["--preset", "core", "--name", _NAME, "--description", "A project", "--language", "python"]
    options += ["--memory", STACKS[tier], *(["--mcps", "context7"] if tier == 3 else [])]
    subprocess.run([BIN / "project-init", home / "p", "--non-interactive", *options], check=True, capture_output=True)
    return home / "p"


def scaffold(path, tier=0, *, name=None, repository=False):
    """A project at `path`, named after its directory. Tier None has no memory; tier 3 has an MCP server."""
    shutil.copytree(_original(tier), path, symlinks=True, dirs_exist_ok=True)
    edit(path, f'name: "{_NAME}"', f"name: {json.dumps(name or path.name)}")
    if repository:
        commit_all(path)
    return path


def edit(project, old, new):
    """Change the first `old` in a project's descriptor."""
    descriptor = project / ".agents/config.yaml"
    text = descriptor.read_text()
    assert old in text
    descriptor.write_text(text.replace(old, new, 1))


def git(path, *arguments):
    identity = ["-c", "user.name=agent-1", "-c", "user.email=agent-1@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", "-C", path, *identity, *arguments], check=True, capture_output=True, text=True).stdout


def commit_all(path):
    """Make `path` a repository if it is not one, and commit all that is in it."""
    git(path, "init", "-q", "-b", "main")
    git(path, "add", "-A")
    git(path, "commit", "-q", "-m", "Add the files")


def fingerprint(top):
    """Every entry below `top`, `.git` included. Any write changes it, even of a file that was then removed."""
    found = {path: path.lstat() for path in (top, *top.rglob("*"))}
    return {path: (each.st_mode, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for path, each in found.items()}


class FleetCommand:
    """The installed `sluice-fleet`, with its own directories under `home`."""

    def __init__(self, home):
        self.home = home
        self.env = {key: value for key, value in os.environ.items() if not key.startswith(("SLUICE_", "GIT_"))}
        self.env |= {f"XDG_{kind.upper()}_HOME": str(home / kind) for kind in ("config", "cache", "data", "state")}
        self.env["SLUICE_STATE_DIR"] = str(home / "state/sluice")

    def run(self, *arguments, cwd=None):
        line = [BIN / "sluice-fleet", *map(str, arguments)]
        return subprocess.run(
            line, env=self.env, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120
        )

    def json(self, *arguments, cwd=None, code=0):
        ran = self.run("--json", *arguments, cwd=cwd)
        assert ran.returncode == code, ran.stdout + ran.stderr
        return json.loads(ran.stdout)

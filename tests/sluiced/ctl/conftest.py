"""Real git, and `sluicectl` run in this process, which saves a start of Python for each command."""

import os

import pytest

from sluiced.ctl.main import run
from tests.support.world import Result


@pytest.fixture
def remote(world):
    return world.remote('[checks.tests]\nrun = "if test -e bad; then cat bad; exit 1; fi"\nretries = 0\n')


@pytest.fixture
def clone(remote):
    """A clone on a branch with one new commit."""
    clone = remote.clone("agent-1").branch("work")
    clone.commit({"a": "1"}, "Add a")
    return clone


@pytest.fixture
def ctl(world, clone, monkeypatch, capsys):
    env = world.env()
    for name in os.environ.keys() - env.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in env.items():
        monkeypatch.setenv(name, value)

    def ctl(*args, code=0, at=clone.path):
        exited = run([*(["-C", str(at)] if at else []), *map(str, args)])
        result = Result(args, exited, *capsys.readouterr())
        assert exited == code, str(result)
        return result

    return ctl


@pytest.fixture
def script(world):
    def script(path, text):
        path = world.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path

    return script

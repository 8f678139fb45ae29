"""The programs of earlier releases, taken from this repository's own history."""

import subprocess
import sysconfig
import tomllib
import venv

import pytest

from tests.support.project import PROJECT

FIRST, LAST_OF_FORMAT_1 = "a4fb31d", "57641ef"


class Release:
    """One commit, installed with a Python of its own. Under `env`, `sluiced` and `sluicectl` are that commit's."""

    def __init__(self, directory, commit):
        paths = ("pyproject.toml", "sluice_core", "sluiced")
        archive = subprocess.run(["git", "archive", commit, *paths], cwd=PROJECT, capture_output=True)
        if archive.returncode:
            pytest.skip(f"this checkout lacks commit {commit}")
        venv.create(directory, symlinks=True)
        subprocess.run(["tar", "-x"], cwd=directory, input=archive.stdout, check=True)
        self.directory, self.bin = directory, directory / "bin"
        self.env = {"PATH": f"{self.bin}:/usr/local/bin:/usr/bin:/bin"}
        self._import_from(directory)
        for command, entry in tomllib.loads((directory / "pyproject.toml").read_text())["project"]["scripts"].items():
            module, main = entry.split(":")
            (self.bin / command).write_text(f"#!{self.bin / 'python'}\nfrom {module} import {main}\n{main}()\n")
            (self.bin / command).chmod(0o755)

    def upgrade(self):
        """Put today's package in its place, as `pip install --upgrade` would. Hooks name the same Python as before."""
        self._import_from(PROJECT)

    def _import_from(self, source):
        [packages] = self.directory.glob("lib/*/site-packages")
        (packages / "sluice.pth").write_text(f"{source}\n{sysconfig.get_path('purelib')}\n")

"""Installing sluice as users do. Installers run with the user's own environment, which says where the index is."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from tests.support.project import PROJECT


def installer(name, *args, **variables):
    command = [Path(sysconfig.get_path("scripts"), name), *args]
    subprocess.run(command, check=True, env=os.environ | {key: str(value) for key, value in variables.items()})


def copy_of_the_source(directory):
    for package in ("sluice_core", "sluiced"):
        shutil.copytree(PROJECT / package, directory / package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(PROJECT / name, directory)
    return directory


def from_conda_forge(package):
    """The folder of programs of a package such as `git=2.39`. It is kept in .tools for the next time."""
    prefix = PROJECT / ".tools" / package.replace("=", "-")
    if not (prefix / "bin").exists():
        program = shutil.which("micromamba") or pytest.skip("no micromamba")
        subprocess.run([program, "create", "-yq", "--prefix", prefix, "--channel", "conda-forge", package], check=True)
    return prefix / "bin"

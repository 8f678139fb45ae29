"""The commands of format 1, taken from this repository's own history."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.project import PROJECT

FORMAT_1 = "a4fb31d"


def install_format_1(directory):
    """Gives the variables under which `sluiced` and `sluicectl` are that release's."""
    archive = subprocess.run(["git", "archive", FORMAT_1, "sluice_core", "sluiced"], cwd=PROJECT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout lacks commit {FORMAT_1}")
    (directory / "bin").mkdir(parents=True)
    subprocess.run(["tar", "-x"], cwd=directory, input=archive.stdout, check=True)
    for command, module in (("sluiced", "sluiced.main"), ("sluicectl", "sluiced.ctl.main")):
        start = f"import sys\nsys.path.insert(0, {str(directory)!r})\nfrom {module} import main\nmain()\n"
        (directory / "bin" / command).write_text(f"#!{sys.executable}\n{start}")
        (directory / "bin" / command).chmod(0o755)
    return {"PATH": f"{directory / 'bin'}:{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin"}

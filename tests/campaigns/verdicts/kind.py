"""What the campaign knows of one kind of project, and the tools that it runs them with."""

import os
import shutil
import sysconfig
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tests.support.project import PROJECT

WHEELS = PROJECT / ".tools/wheels"
PATH = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"], str(PROJECT / ".tools/jest/bin")])

# No tool may reach a registry.
VARIABLES = {
    "PIP_NO_INDEX": "1",
    "PIP_FIND_LINKS": str(WHEELS),
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "UV_OFFLINE": "1",
    "CARGO_NET_OFFLINE": "true",
    "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
    "GOPROXY": "off",
    "NPM_CONFIG_OFFLINE": "true",
    "NPM_CONFIG_AUDIT": "false",
    "NPM_CONFIG_UPDATE_NOTIFIER": "false",
}


class Kind(NamedTuple):
    needs: tuple[str, ...]  # Programs, or "wheels".
    files: dict  # A sound project.
    lock: str  # The command that writes its lock file.
    plain: str  # What its developers would run in a new clone.
    plants: Callable  # Given a random source, the files of each change by name. None removes a file.
    ran_no_test: Callable = lambda output: False  # Only a runner that writes a report lets sluice see this.

    def missing(self):
        return [
            name for name in self.needs if not (WHEELS.is_dir() if name == "wheels" else shutil.which(name, path=PATH))
        ]

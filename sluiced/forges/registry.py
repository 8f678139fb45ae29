"""The kinds of forge. A new one is a folder beside this file, and its driver in `DRIVERS`."""

from pathlib import Path

from sluiced.forges.driver import ForgeConfig
from sluiced.forges.gitea.driver import DRIVER as GITEA
from sluiced.forges.github.driver import DRIVER as GITHUB
from sluiced.forges.gitlab.driver import DRIVER as GITLAB
from sluiced.forges.protocol import Forge
from sluiced.forges.workflows import Workflow

DRIVERS = (GITEA, GITLAB, GITHUB)
BY_KIND = {kind: driver for driver in DRIVERS for kind in driver.kinds}


def open_forge(config: ForgeConfig) -> Forge:
    return BY_KIND[config.kind].connect(config)


def find_workflows(root: Path, kind: str) -> list[Workflow]:
    """Those that test changes, among the files that this kind of forge reads.

    With no kind, each path is left to the forge that fits best: that with the most paths here, and the fewest in all.
    """
    drivers = [BY_KIND[kind]] if kind else DRIVERS
    fits = [(driver, [path for path in driver.ci_paths if (root / path).exists()]) for driver in drivers]
    found, taken = list[Workflow](), set[str]()
    for driver, paths in sorted(fits, key=lambda fit: (-len(fit[1]), len(fit[0].ci_paths))):
        if paths and taken.isdisjoint(paths):
            found += driver.read_workflows(root, paths[0])
            taken.update(paths)
    return sorted((one for one in found if one.statuses or one.left_out), key=lambda one: one.path)

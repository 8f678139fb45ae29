"""The kinds of forge, and what sluice knows of each before it connects. A new one is a folder, and a row here.

Commands load this table, so it only names each forge's client, which is slow to import.
"""

from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from sluiced.forges import steps
from sluiced.forges.github import workflows as actions
from sluiced.forges.gitlab import workflows as pipelines
from sluiced.forges.protocol import Forge, ForgeConfig
from sluiced.forges.workflows import Workflow


class Driver(NamedTuple):
    title: str
    kinds: tuple[str, ...]  # What a config may call it, its own name first.
    client: str  # Its `Forge`, as `module:class`, which is made from a `ForgeConfig`.
    hosts: str  # A pattern for the names of hosts that are taken to be of this kind.
    services: tuple[str, ...]  # The domains on which it is offered as a service, the public site first.
    probe: str  # A route that answers in JSON without a token, if only to say that it wants one.
    webhook_headers: Mapping[str, str]  # Any one of these proves a webhook. Each has its `{signature}` or `{secret}`.
    ci_paths: tuple[str, ...]  # Where it looks for the CI's definition. It reads only the first that exists.
    read_workflows: Callable[[Path, str], list[Workflow]]  # Given the root of a worktree and that path.
    steps: tuple[str, ...]  # What to do on it before the first landing.
    has_apps: bool = False
    has_subgroups: bool = False


DRIVERS = (
    Driver(
        title="Gitea",
        kinds=("gitea", "forgejo"),
        client="sluiced.forges.gitea.forge:Gitea",
        hosts=r"(gitea|forgejo)\..+|codeberg\.org",
        services=("codeberg.org",),
        probe="/api/v1/version",
        webhook_headers={"x-gitea-signature": "{signature}", "x-hub-signature-256": "sha256={signature}"},
        ci_paths=(".forgejo/workflows", ".gitea/workflows", ".github/workflows"),
        # Its Actions are written as GitHub's are.
        read_workflows=partial(actions.read_workflows, status_name="{workflow} / {job} (push)"),
        steps=steps.GITEA,
    ),
    Driver(
        title="GitLab",
        kinds=("gitlab",),
        client="sluiced.forges.gitlab.forge:GitLab",
        hosts=r"gitlab\..+|.+\.gitlab\.com",
        services=("gitlab.com",),
        probe="/api/v4/version",
        webhook_headers={"x-gitlab-token": "{secret}"},
        ci_paths=(".gitlab-ci.yml",),
        read_workflows=pipelines.read_workflows,
        steps=steps.GITLAB,
        has_subgroups=True,
    ),
    Driver(
        title="GitHub",
        kinds=("github",),
        client="sluiced.forges.github.forge:GitHub",
        hosts=r"github\..+|.+\.(github|ghe)\.com",
        services=("github.com", "ghe.com"),
        probe="/api/v3/meta",
        webhook_headers={"x-hub-signature-256": "sha256={signature}"},
        ci_paths=(".github/workflows",),
        read_workflows=actions.read_workflows,
        steps=steps.GITHUB,
        has_apps=True,
    ),
)
BY_KIND = {kind: driver for driver in DRIVERS for kind in driver.kinds}


def open_forge(config: ForgeConfig) -> Forge:
    module, name = BY_KIND[config.kind].client.split(":")
    forge: Forge = getattr(import_module(module), name)(config)
    return forge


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

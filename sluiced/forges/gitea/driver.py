"""The hosts, webhook and workflows of Gitea and Forgejo. Their Actions are written as GitHub's are."""

from functools import partial

from sluiced.forges.driver import Driver, ForgeConfig
from sluiced.forges.github.workflows import read_workflows
from sluiced.forges.protocol import Forge


def _connect(config: ForgeConfig) -> Forge:
    from sluiced.forges.gitea.forge import Gitea

    return Gitea(config)


DRIVER = Driver(
    title="Gitea",
    kinds=("gitea", "forgejo"),
    connect=_connect,
    hosts=r"(gitea|forgejo)\..+|codeberg\.org",
    services=("codeberg.org",),
    probe="/api/v1/version",
    webhook_headers={"x-gitea-signature": "{signature}", "x-hub-signature-256": "sha256={signature}"},
    ci_paths=(".forgejo/workflows", ".gitea/workflows", ".github/workflows"),
    read_workflows=partial(read_workflows, status_name="{workflow} / {job} (push)"),
)

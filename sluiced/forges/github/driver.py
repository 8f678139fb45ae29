"""GitHub's hosts, webhook and workflows."""

from sluiced.forges.driver import Driver, ForgeConfig
from sluiced.forges.github.workflows import read_workflows
from sluiced.forges.protocol import Forge


def _connect(config: ForgeConfig) -> Forge:
    from sluiced.forges.github.forge import GitHub

    return GitHub(config)


DRIVER = Driver(
    title="GitHub",
    kinds=("github",),
    connect=_connect,
    hosts=r"github\..+|.+\.(github|ghe)\.com",
    services=("github.com", "ghe.com"),
    probe="/api/v3/meta",
    webhook_headers={"x-hub-signature-256": "sha256={signature}"},
    ci_paths=(".github/workflows",),
    read_workflows=read_workflows,
    has_apps=True,
)

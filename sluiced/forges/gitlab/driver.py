"""GitLab's hosts, webhook and pipelines."""

from sluiced.forges.driver import Driver, ForgeConfig
from sluiced.forges.gitlab.workflows import read_workflows
from sluiced.forges.protocol import Forge


def _connect(config: ForgeConfig) -> Forge:
    from sluiced.forges.gitlab.forge import GitLab

    return GitLab(config)


DRIVER = Driver(
    title="GitLab",
    kinds=("gitlab",),
    connect=_connect,
    hosts=r"gitlab\..+|.+\.gitlab\.com",
    services=("gitlab.com",),
    probe="/api/v4/version",
    webhook_headers={"x-gitlab-token": "{secret}"},
    ci_paths=(".gitlab-ci.yml",),
    read_workflows=read_workflows,
    has_subgroups=True,
)

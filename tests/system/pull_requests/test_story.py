"""The story with real daemons. `make pull-requests` plays it on Gitea in every method, with peers being killed."""

import pytest

from tests.support.forges.projects import project_on
from tests.system.pull_requests import story

pytestmark = pytest.mark.long


@pytest.mark.parametrize(("kind", "merge"), [("gitea", "squash"), ("github", "squash"), ("gitlab", "rebase")])
def test_labelled_pull_requests_are_merged(world, request, kind, merge):
    with project_on(kind, world, request, story.files(world, merge)) as project:
        project.protect(approvals=1)
        peers = [project.peer(poll="1s", slots=2) for _ in range(1 if kind == "gitea" else 2)]
        story.play(project, merge)
        for peer in peers:
            peer.stop()
            assert project.token not in peer.log

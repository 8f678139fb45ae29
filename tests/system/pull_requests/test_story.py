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


def test_a_review_cancels_and_the_next_step_after_a_conflict_is_on_the_pull_request(world, request):
    with project_on("gitea", world, request, story.files(world, "merge")) as project:
        cancelled, *rivals = pulls = [project.propose({"src/same": f"{number}\n"}) for number in range(3)]
        for pull in pulls:
            project.label(pull.number)
        project.review(cancelled.number, text="Good, but not today.\n/sluice cancel")
        project.settle()
        owner = project.remote.owner
        owner.git("checkout", "--quiet", "--detach", "origin/main")
        owner.git("branch", "-D", rivals[1].branch)
        assert project.remote.git("show", "main:src/same") == "1"
        hint = owner.status(f"#{rivals[1].number}")["hint"]
        assert hint.startswith("on its branch, git fetch") and hint.endswith(f"/sluice retry on #{rivals[1].number}")

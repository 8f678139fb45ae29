"""A commit that is force-pushed away from the bottom of a stack does not land on the top's old approval."""

import pytest

from tests.support.forges.projects import KINDS, project_on
from tests.support.waiting import until
from tests.system.pull_requests import story

pytestmark = pytest.mark.long


@pytest.mark.parametrize("kind", KINDS)
def test_the_top_must_be_approved_again(world, request, kind):
    with project_on(kind, world, request, story.files(world, "squash")) as project:
        project.protect(approvals=1)
        lower = project.propose({"src/lower": "1\n"})
        first_head = lower.head
        project.add_to(lower, {"src/unwanted": "1\n"})
        upper = project.propose({"src/upper": "1\n"}, on=lower)
        project.review(upper.number)
        project.add_to(lower, {"src/more": "1\n"})
        project.remote.owner.git("push", "--quiet", "--force", "origin", f"{first_head}:refs/heads/{lower.branch}")
        until(lambda: project.look(lower.number).head == first_head)
        project.review(lower.number)
        project.label(upper.number)
        project.peer(poll="1s")

        until(lambda: "**Landed**" in project.comment(lower), 60, 0.3)
        until(lambda: "must approve again" in project.comment(upper), 60, 0.3)
        assert "src/unwanted" not in project.remote.files()
        project.review(upper.number)
        until(lambda: "**Landed**" in project.comment(upper), 60, 0.3)

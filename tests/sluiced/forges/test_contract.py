"""What every forge must do, on a real Gitea and on the stand-ins for GitHub and GitLab."""

import math

import pytest

from sluice_core.model.forge import AddLabel, Close, Comment, DeleteComment, OwnStatus, RemoveLabel, Retarget, SetStatus
from sluice_core.policy.model import PullRequestRules
from sluice_core.pulls import gates
from sluice_core.pulls.events import commands
from sluiced.forges.protocol import Declined, ForgeConfig, Outage
from sluiced.forges.registry import open_forge
from tests.support.forges.model import BOT, STRANGER
from tests.support.forges.projects import KINDS, project_on
from tests.support.waiting import until

pytestmark = pytest.mark.slow


@pytest.fixture(params=KINDS)
def project(world, request):
    options = {"page": 7} | ({"strict": True} if request.param == "github" else {})
    with project_on(request.param, world, request, {"README": "A shop\n"}, **options) as project:
        yield project


def connect(project, token=None):
    config = ForgeConfig(
        kind=project.kind, url=project.site, repository=project.repository, token=token or project.token
    )
    return open_forge(config)


def test_pull_requests_are_read_and_changed(project):
    forge, lower = connect(project).pulls, project.propose({"a": "1\n"}, title="Add a", body="Why\r\nnot")
    upper, fork = project.propose({"b": "1\n"}, on=lower, draft=True), project.propose({"c": "1\n"}, fork=True)
    assert (connect(project).account(), [forge.is_writer(name) for name in ("dev", "agent", STRANGER)]) == (
        BOT,
        [True, True, False],
    )
    listed = [(one.number, one.base, one.branch, one.head, one.draft, one.author) for one in forge.open_pull_requests()]
    assert listed == [
        (lower.number, "main", lower.branch, lower.head, False, "dev"),
        (upper.number, lower.branch, upper.branch, upper.head, True, "dev"),
        (fork.number, "main", "", fork.head, False, STRANGER),
    ]
    assert project.remote.git("rev-parse", forge.head_ref(fork.number)) == fork.head
    assert forge.is_long_lived("main") and not forge.is_long_lived(lower.branch)

    number, before = lower.number, forge.pull_request(lower.number)
    project.label(number)
    forge.do(number, RemoveLabel("queue"))
    forge.do(number, RemoveLabel("queue"))
    forge.do(number, AddLabel("ship it"))
    project.edit(project.say(number, "Hello"), "/sluice queue")
    for index in range(55):  # More than a page on each forge.
        project.say(number, f"Comment {index}", STRANGER)
    forge.do(number, Comment("First"))
    forge.do(number, Comment("Extra"))
    forge.forget()
    pull, events = forge.pull_request(number), [event for event in forge.events(number) if event.kind != "pushed"]
    assert (pull.title, pull.body, pull.labels, "ship it" in forge.labels()) == (
        "Add a",
        "Why\r\nnot",
        ("ship it",),
        True,
    )
    assert pull.changed != before.changed or project.kind == "github"
    assert [(event.kind, event.actor, event.text, event.edited) for event in events] == [
        ("labelled", "dev", "queue", False),
        ("unlabelled", BOT, "queue", False),
        ("labelled", BOT, "ship it", False),
        ("comment", "dev", "/sluice queue", True),
        *(("comment", STRANGER, f"Comment {index}", False) for index in range(55)),
        ("comment", BOT, "First", False),
        ("comment", BOT, "Extra", False),
    ]
    forge.do(number, Comment("Edited", events[-2].id))
    forge.do(number, DeleteComment(events[-1].id))
    assert project.look(number).comments == ["Edited"]

    forge.do(upper.number, Retarget("main"))
    forge.do(upper.number, Close(upper.head))
    assert (forge.pull_request(upper.number).state, project.look(upper.number).base) == ("closed", "main")
    assert [event.kind for event in forge.events(upper.number) if event.kind != "pushed"] == ["retargeted", "closed"]
    assert forge.events(upper.number)[-2].bases in ((lower.branch, "main"), ())
    assert [(one.number, one.repository) for one in forge.closed_lately()] == [(upper.number, project.repository)]
    assert forge.of_repository(project.repository).pull_request(number).head == lower.head
    if forge.own_status(pull):
        forge.do(number, SetStatus(pull.head, shown := OwnStatus("failed", "Why", "https://queue.invalid")))
        forge.forget()
        assert forge.own_status(pull) == shown
    with pytest.raises(Declined):
        forge.pull_request(99)
    with pytest.raises(Outage, match="does not take the token"):
        connect(project, "wrong").pulls.open_pull_requests()


def test_the_gates_are_the_forges_own_rules_and_an_approval_is_of_one_head(project):
    project.protect(approvals=1, statuses=["ci/build"], owners=True)
    forge, pull = connect(project).pulls, project.propose({"a": "1\n"})

    def waits_for(**rules):
        forge.forget()
        read = forge.pull_request(pull.number)
        return gates.unmet(read, forge.readiness(read, "main"), PullRequestRules(**rules))

    project.review(pull.number, STRANGER)
    assert "approval" in waits_for() or "review" in waits_for()
    project.review(pull.number, approves=False)
    assert "changes requested by lead" in waits_for()
    project.review(pull.number)
    assert "ci/build (not reported)" in waits_for() or waits_for() == "its pipeline to pass"
    project.status(pull.head, "ci/build", "failure", "ci")
    project.status(pull.head, "ci/build", "success", "ci")
    assert waits_for() == ""
    assert waits_for(approvals=2) == "2 approvals of this head (it has 1)"
    project.ask_owner(pull.number, "agent")
    assert waits_for().startswith("a review of this head by")
    project.review(pull.number, "agent")
    assert waits_for(approvals=2) == ""

    project.add_to(pull, {"b": "1\n"})
    project.status(pull.head, "ci/build", "success", "ci")
    assert "this head" in waits_for()
    assert [event.kind for event in forge.events(pull.number)][-1] == "pushed"
    for reviewer in ("lead", "agent"):
        project.review(pull.number, reviewer)
    assert waits_for() == ""
    for index in range(55):
        project.status(pull.head, f"test {index:02}", "failure" if index == 27 else "success")
    assert "the status test 27 (failed) to pass" in waits_for(statuses=("test *",))
    assert [one for one in forge.examine("main") if one.status == "fail"] == []


def test_a_force_push_is_a_rewrite_that_is_placed_among_the_reviews_above_it(project):
    lower = project.propose({"a": "1\n"})
    first_head = lower.head
    project.add_to(lower, {"unwanted": "1\n"})
    upper = project.propose({"b": "1\n"}, on=lower)

    def replaced_since_a_review():
        forge = connect(project).pulls
        (review,) = forge.readiness(forge.pull_request(upper.number), "main").reviews
        rewrites = forge.rewrites(forge.pull_request(lower.number))
        return {one.replaced for one in rewrites if review.at <= one.at < math.inf}

    def is_covered_by_a_new_review():
        project.review(upper.number)
        return not replaced_since_a_review()

    until(is_covered_by_a_new_review)
    project.remote.owner.git("push", "--quiet", "--force", "origin", f"{first_head}:refs/heads/{lower.branch}")
    assert until(replaced_since_a_review) <= {lower.head, ""}
    until(is_covered_by_a_new_review)


def test_a_command_in_the_text_of_a_review_is_read(project):
    forge, pull = connect(project).pulls, project.propose({"a": "1\n"})
    before = forge.pull_request(pull.number).changed

    def shows_in_the_listing():
        if project.kind == "gitlab":  # There, that text is a note like any other.
            project.say(pull.number, "Not yet.\n/sluice cancel", "lead")
        project.review(pull.number, text="Not yet.\n/sluice cancel")
        return forge.pull_request(pull.number).changed != before

    until(shows_in_the_listing)
    assert {(one.actor, *words) for one in forge.events(pull.number) for words in commands(one)} == {("lead", "cancel")}

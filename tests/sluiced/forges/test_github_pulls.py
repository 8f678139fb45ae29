"""Reading and changing pull requests on GitHub."""

import json

import httpx2
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from sluice_core.model.forge import OwnStatus, SetStatus
from sluice_core.pulls.events import commands
from sluiced.forges.github.forge import GitHub
from sluiced.forges.protocol import MAX_CLOSED_WATCHED, Declined, ForgeConfig
from tests.support.forges.github_hub import FIRST, SECOND, Hub


def test_the_own_status_is_read_as_it_was_set():
    hub = Hub()
    pull = hub.pulls.pull_request(hub.number)
    assert hub.pulls.own_status(pull) == OwnStatus("absent")
    for status in (OwnStatus("pending", "Queued", "https://queue.invalid"), OwnStatus("failed"), OwnStatus("passed")):
        hub.pulls.do(hub.number, SetStatus(FIRST, status))
        assert hub.pulls.own_status(pull) == status


def test_a_merge_is_one_closing_and_a_retargeting_names_its_bases():
    hub = Hub()
    for base in ("release", "main"):
        hub.model.retarget(hub.number, base)
        hub.pulls.events(hub.number)
    hub.model.merge(hub.number, FIRST)
    hub.standin.requests.clear()
    assert [(one.kind, one.bases) for one in hub.pulls.events(hub.number)] == [
        ("retargeted", ("main", "release")),
        ("retargeted", ("release", "main")),
        ("closed", ()),
    ]
    assert len(hub.standin.requests) == 1


def test_a_retargeting_that_graphql_has_yet_to_see_has_no_bases():
    hub = Hub()
    hub.answer("timeline", json=[{"event": "automatic_base_change_succeeded", "id": 5}])
    assert [(one.kind, one.bases) for one in hub.pulls.events(hub.number)] == [("retargeted", ())]


def test_those_closed_lately_take_one_request():
    hub = Hub()
    for number in [hub.model.open("topic") for _ in range(MAX_CLOSED_WATCHED + 5)]:
        hub.model.close(number)
    hub.model.merge(hub.number, FIRST)
    found = hub.pulls.closed_lately()
    assert (len(found), found[0].number, found[0].state, len(hub.standin.requests)) == (50, hub.number, "merged", 1)


def test_another_repository_is_read_only_by_a_name_that_is_one():
    hub = Hub()
    assert hub.pulls.of_repository("team/lib.js").pull_request(1).repository == "team/lib.js"
    assert hub.standin.requests[-1].path == "/api/v3/repos/team/lib.js/pulls/1"
    assert hub.pulls.pull_request(1).repository == "team/shop"
    for name in ("team/..", "../user", "a/b/c", "a/b?c"):
        with pytest.raises(Declined):
            hub.pulls.of_repository(name)


@pytest.mark.slow
def test_an_app_reads_another_repository_with_a_token_for_that_alone():
    key, asked = rsa.generate_private_key(65537, 2048), []
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    hub = Hub(app_key=key.public_key())
    hub.standin.interfere = lambda request: asked.append(json.loads(request.content)) if request.content else None
    config = ForgeConfig(
        kind="github", url="https://github.invalid", repository="team/shop", app_id="7", private_key=pem.decode()
    )
    pulls = GitHub(config, httpx2.MockTransport(hub.standin), hub.model.now).pulls
    for name in ("team/lib", "team/lib", "others/public"):
        assert pulls.of_repository(name).pull_request(1).repository == name
    assert asked == [{"repositories": ["lib"], "permissions": {"pull_requests": "read"}}, {"repositories": ["shop"]}]


@pytest.mark.parametrize(("page", "count"), [(100, 100), (100, 200), (7, 14)])
def test_a_list_that_grows_past_a_full_page_is_read_to_its_end(page, count):
    hub = Hub(page=page)
    hub.model.labels = [f"label {index}" for index in range(count)]
    assert hub.pulls.labels() == hub.model.labels
    hub.model.labels.append("one more")
    assert hub.pulls.labels() == hub.model.labels


def test_a_route_that_ignores_pages_is_read_once():
    hub = Hub()
    hub.answer("labels", json=[{"name": str(index)} for index in range(100)])
    assert len(hub.pulls.labels()) == 100


@pytest.mark.slow
def test_requests_and_replies_follow_the_published_schema():
    hub = Hub(strict=True)
    hub.model.protect(approvals=1, statuses=["build"])
    hub.standin.more_rules = [{"type": "required_signatures"}]
    hub.review()
    hub.push(SECOND)
    hub.model.retarget(hub.number, "main")
    hub.model.begin_workflow(SECOND, "topic")
    hub.model.status(SECOND, "build", "success", "ci")
    hub.pulls.do(hub.number, SetStatus(SECOND, OwnStatus("pending", "Queued", "https://queue.invalid")))
    for hub.standin.may_read_checks in (True, False):
        assert [one.name for one in hub.read().statuses] == ["sluice", "build"]
    hub.model.merge(hub.number, SECOND)
    assert hub.pulls.closed_lately() and hub.pulls.events(hub.number) and hub.troubles()


def test_commands_in_reviews_rise_as_they_were_sent_and_cost_one_query():
    hub = Hub()
    for text in ("Fine", "/sluice approve", "/sluice queue"):
        hub.model.review(hub.number, text=text)
    hub.model.pulls[hub.number].reviews[2].edited_at = "2027-01-01T00:00:00Z"
    first, second = hub.pulls.events(hub.number)
    assert (first.text, first.edited, second.edited) == ("/sluice approve", False, True) and first.id < second.id
    hub.standin.requests.clear()
    assert hub.pulls.events(hub.number) == [first, second] and len(hub.standin.requests) == 1


def test_where_edits_cannot_be_seen_only_a_cancel_is_taken_from_a_review():
    hub = Hub()
    for text in ("/sluice approve", "/sluice priority 1\n/sluice cancel"):
        hub.model.review(hub.number, text=text)
    hub.answer("graphql", 403, json={"message": "Resource not accessible"})
    assert [commands(one) for one in hub.pulls.events(hub.number)] == [[], [["cancel"]]]

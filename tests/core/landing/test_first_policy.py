"""A branch that has no policy, beside one that has."""

import pytest

from sluice_core.commands import Approve
from tests.support.story import POLICY, Queue

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"


@pytest.mark.parametrize(
    ("other", "files", "state"),
    [
        (POLICY, {".sluice.toml": POLICY}, "landed"),
        (POLICY, {".sluice.toml": POLICY, "code": ""}, "queued"),
        (f"{POLICY}[pull_requests]", {".sluice.toml": POLICY}, "queued"),
        (f"{POLICY}[pull_requests]", {".sluice.toml": f"{POLICY}[pull_requests]"}, "landed"),
        (f"{POLICY}[pull_requests]", {".sluice.toml": f"{POLICY}[pull_requests]\nrequired = false"}, "queued"),
        (f'approvers = ["{KEY}"]\n{POLICY}', {".sluice.toml": POLICY}, "queued"),
    ],
)
def test_it_gets_one_through_the_queue_only_if_that_opens_it_no_wider(other, files, state):
    queue = Queue(None)
    queue.sources["other"] = queue.git.commit(queue.tip, {".sluice.toml": other}, "Other")
    sent = queue.submit("policy", files=files)
    queue.settle()
    assert sent.state == "queued"
    queue.command(Approve(id=sent.id))
    queue.settle()
    assert sent.state == state


def test_all_of_another_branch_is_no_first_policy():
    queue = Queue(None)
    queue.sources["master"] = queue.git.commit(queue.tip, {".sluice.toml": POLICY, "code": ""}, "Other")
    sent = queue.submit("policy", head=queue.sources["master"])
    queue.command(Approve(id=sent.id))
    queue.settle()
    assert sent.state == "queued"

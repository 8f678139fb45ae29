"""The ref that pins a pull request's head is no submission of its own, even once the records that knew it are lost."""

import pytest

from sluice_core.commands import Accept, Restore, Resume
from sluice_core.queue import lookup
from tests.core.pulls.forge import Forge


@pytest.mark.parametrize("required", ["true", "false"])
@pytest.mark.parametrize("is_restored", [True, False], ids=["restore", "accept"])
def test_a_head_that_nobody_approved_does_not_land(required, is_restored):
    queue = Forge(f"required = {required}\napprovals = 1")
    pull = queue.open("a").label()
    queue.run()
    queue.load({})
    queue.rounds()
    queue.command(Restore(copy=queue.live[0].copy, at=queue.now) if is_restored else Accept(at=queue.now))
    queue.command(Resume())
    queue.rounds()
    pull.push()
    queue.run()
    assert (queue.landed, [bool(one.pull_request) for one in lookup.waiting(queue.records)]) == ([], [True])


def test_nor_when_the_records_go_back_and_no_peer_remembers():
    queue = Forge("required = false\napprovals = 1")
    queue.submit("earlier")
    queue.run()
    before, pull = queue.files, queue.open("a").label()
    queue.run()
    queue.load(before)
    for host in queue.live:
        host.remembered = None
    pull.close()
    queue.run()
    assert "a" not in queue.git.files(queue.tip) and not queue.waiting

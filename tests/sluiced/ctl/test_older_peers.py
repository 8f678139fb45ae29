"""The commands that mostly read go on while an older peer keeps them from writing the records."""

import pytest

from sluice_core.queue import migration
from sluiced.client import writer
from sluiced.ctl.mcp_tools import Tools
from tests.support.waiting import until


@pytest.fixture
def refuse_writes(monkeypatch):
    def refused(command, queue, *_):
        return migration.would_stop(queue.records.branch, ["old"])

    return lambda: monkeypatch.setattr(writer, "carry_out", refused)


def test_the_inbox_is_shown_and_stays_unread(ctl, clone, refuse_writes):
    id = ctl("submit").stdout.strip()
    ctl("withdraw")
    refuse_writes()
    shown = ctl("inbox", "--ack")
    assert id in shown.stdout and "not marked as read" in shown.stderr and "acknowledged" not in shown.stderr
    reply = Tools(clone.path, None).inbox(ack=True)
    assert reply["outcomes"][0]["id"] == id and "not marked as read" in reply["warnings"][0]


@pytest.mark.slow
def test_a_log_is_followed_to_the_end_of_its_run(ctl, world, refuse_writes, monkeypatch):
    go = world.root / "go"
    remote = world.remote(f"[checks.tests]\nrun = 'until test -e {go}; do sleep 0.1; done; echo the end'\n")
    clone = remote.clone()
    id = clone.offer({"a": "1"})
    world.daemon(remote)
    until(lambda: clone.status(id)["runs"])
    refuse_writes()
    monkeypatch.setattr("sluiced.ctl.mcp_tools._LIVE_PATIENCE_S", 0)
    assert "older release" in Tools(clone.path, None).logs(id=id)["warnings"][0]
    warnings = []
    monkeypatch.setattr("sluiced.terminal.output.warn", lambda message: (warnings.append(message), go.touch()))
    assert "the end" in ctl("logs", id, "--follow", at=clone.path).stdout
    assert len(warnings) == 1

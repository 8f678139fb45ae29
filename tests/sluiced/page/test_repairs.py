"""Repairs on the page and in the metrics."""

import pytest
from playwright.sync_api import expect

from tests.sluiced.page.test_page import button, row
from tests.support.witness import shell_wait
from tests.system.queue.test_repairs import CHECK, JOIN, OURS, THEIRS, in_conflict, repair

pytestmark = [pytest.mark.slow, pytest.mark.long]


def test_a_repair_is_seen_as_it_runs_and_once_it_has_landed(world, serve, page):
    go = world.root / "go"
    remote, _, id = in_conflict(world, CHECK + repair("changes", f"{shell_wait(go)}; {JOIN}"), OURS, THEIRS)
    address = serve(remote)[1]
    page.goto(address)
    expect(page.locator(".trial")).to_contain_text("repair changes")
    assert 'sluice_runs{branch="main",repo="remote-1"} 1.0' in page.request.get(f"{address.rstrip('/')}/metrics").text()
    go.touch()
    expect(row(page, "outcomes", id)).to_contain_text("repaired by changes")
    expect(page.locator(".repairs")).to_contain_text("1 mended")
    expect(row(page, "repairs", "changes")).to_contain_text("1 run")
    button(row(page, "outcomes", id), "Timeline").click()
    expect(page.get_by_role("dialog")).to_contain_text("repair changes on")

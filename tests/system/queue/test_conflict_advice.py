"""Whom a conflict names, and what it says of `.gitattributes`."""

import pytest

pytestmark = pytest.mark.slow
POLICY = '[checks.tests]\nrun = "true"\n'


def text(**changed):
    """Thirty lines, of which those named `n5` and so on are changed."""
    return "".join(f"{changed.get(f'n{number}', f'line {number}')}\n" for number in range(30))


def test_a_conflict_names_only_those_that_it_conflicts_with(world):
    remote = world.remote(POLICY, {"code": text()})
    clone = remote.clone()
    changes = [{"n1": "a"}, {"n10": "b"}, {"n16": "c"}, {"n22": "d"}]
    _, first, _, second = (clone.offer({"code": text(**change)}) for change in changes)
    world.settle(remote)
    clone.offer({"code": text(n28="waits")})
    clone.branch().commit({"code": text(n10="mine", n22="mine")})
    assert clone.ctl("forecast", "--json", code=3).json["conflicts_with"] == [first, second]
    mine = clone.submit()
    world.settle(remote)
    assert clone.status(mine)["conflicts_with"] == [first, second]


@pytest.mark.long
def test_an_undo_names_only_the_landing_that_it_conflicts_with(world):
    remote = world.remote(POLICY, {"code": text()})
    clone = remote.clone()
    undone = clone.offer({"code": text(n10="a")})
    world.settle(remote)
    clone.git("fetch", "--quiet")
    later = clone.offer({"code": text(n10="b")})
    clone.offer({"code": text(n10="a", n20="c")})
    world.settle(remote)
    assert clone.ctl("undo", undone, "--dry-run", "--json").json["conflicts_with"] == [later]


@pytest.mark.long
def test_union_is_proposed_for_a_changelog_and_not_for_a_lock_file(world):
    remote = world.remote(POLICY, {"Cargo.lock": "version = 3\n", "NEWS.md": "old\n"})
    clone = remote.clone()
    locks = [clone.offer({"Cargo.lock": f'version = 3\n\n[[package]]\nname = "{name}"\n'}) for name in "ab"]
    news = [clone.offer({"NEWS.md": f"old\n{name}\n"}) for name in "ab"]
    world.settle(remote)
    submissions = remote.submissions()
    assert submissions[locks[1]]["state"] == "conflict" and "union" not in submissions[locks[1]]["hint"]
    assert "`/NEWS.md merge=union`" in submissions[news[1]]["hint"] and "land first" in submissions[news[1]]["hint"]
    assert "Cargo.lock merge=union" not in clone.ctl("stats").stdout


def test_the_outcome_names_a_merge_driver_that_was_not_run(world):
    files = {".gitattributes": "*.md merge=tidy\n", "a.md": text(), "alone.md": text()}
    remote = world.remote(POLICY, files)
    clone = remote.clone()
    changes = [{"a.md": text() + "one\n"}, {"a.md": text(n1="x")}, {"a.md": text() + "two\n"}, {"alone.md": "new\n"}]
    ids = [clone.offer(change) for change in changes]
    world.settle(remote)
    _, merged, conflict, alone = map(remote.submissions().get, ids)
    assert merged["state"] == "landed" and "does not run (tidy for a.md)" in merged["hint"]
    assert "does not run (tidy for a.md)" in conflict["reason"] and "union" not in conflict["hint"]
    assert (alone["state"], alone["hint"]) == ("landed", None)

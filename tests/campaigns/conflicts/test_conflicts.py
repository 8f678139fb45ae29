"""The campaign's short form, on a history that is made here."""

import pytest

from tests.campaigns.conflicts.replay import EXACT, METHODS, Queue, Replayed

pytestmark = pytest.mark.long


def test_a_merge_lands_as_its_author_resolved_it(world):
    author = world.remote(None, {"a b": "one\n", "logo": b"\0first", "old": "kept\n"}).owner
    author.branch("target").commit({"a b": "ours\n", "logo": b"\0ours", "old": None})
    author.branch("clean").commit({"other": "new\n"})
    author.git("merge", "--quiet", "--no-edit", "target")
    author.branch("work").commit({"a b": "theirs\n", "logo": b"\0theirs"})
    author.commit({"old": "changed\n", "new": "new\n"})
    author.git("merge", "--quiet", "target", code=1)
    resolved = author.commit({"a b": "both\n", "logo": b"\0ours", "old": None})

    queue = Queue(world, author.path)
    [merge] = queue.history.drawn(seed=1)
    assert (merge.conflicts, merge.tree) == (["a b", "logo", "old"], author.git("rev-parse", f"{resolved}^{{tree}}"))
    assert queue.replay(merge) == [Replayed(method, EXACT) for method in METHODS]

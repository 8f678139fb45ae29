"""Anything can be pushed under refs/sluice/for/. None of it keeps an honest submission from landing."""

import pytest

from sluiced.git.remote import MAX_UNKNOWN_BRANCHES
from tests.support.waiting import until

pytestmark = pytest.mark.long


def test_what_is_not_a_commit_is_refused_and_a_huge_message_is_cut(world, remote):
    agent = remote.clone()
    agent.git("tag", "--annotate", "--message", "A tag", "v1")
    for name, revision in {"blob": "HEAD:README", "tree": "HEAD^{tree}", "tag": "refs/tags/v1"}.items():
        agent.git("push", "--quiet", "origin", f"{agent.git('rev-parse', revision)}:refs/sluice/for/main/{name}")
    for name, heading in {"talk": "", "envelope": "sluice envelope 1\n\n"}.items():
        (world.root / "message").write_text(heading + "words " * 400_000)
        agent.branch().commit({name: ""})
        agent.git("commit", "--quiet", "--amend", "--file", world.root / "message")
        agent.git("push", "--quiet", "origin", f"HEAD:refs/sluice/for/main/{name}")
    honest = agent.offer({"a": "a"})
    world.settle(remote)
    states = remote.states()
    assert states[honest] == "landed" and sorted(states.values()) == ["landed"] * 2 + ["refused"] * 4
    assert not remote.refs("refs/sluice/for/")
    assert int(remote.git("cat-file", "-s", "refs/sluice/records/main:records.json")) < 100_000


def test_an_honest_submission_lands_among_ten_thousand_refs(world, remote):
    tip = remote.tip()
    (remote.path / "packed-refs").write_text("".join(f"{tip} refs/sluice/for/main/junk-{n}\n" for n in range(10_000)))
    agent = remote.clone()
    id = agent.offer({"a": "a"})
    world.daemon(remote)
    until(lambda: "a" in remote.files())
    assert agent.status(id)["state"] == "landed"
    assert len(remote.refs("refs/sluice/for/")) > 5_000, "it waited for the flood to be cleared"


def test_refs_for_too_many_unknown_branches_are_skipped_until_they_are_deleted(world, remote):
    names = [*(f"junk-{n}" for n in range(MAX_UNKNOWN_BRANCHES)), "mian"]
    remote.owner.git("push", "--quiet", "origin", *(f"HEAD:refs/sluice/for/{name}/x" for name in names))
    world.settle(remote)
    assert not remote.states()
    sweep = "git ls-remote origin 'refs/sluice/for/junk*' | cut -f2 | xargs -n 200 git push origin --delete"
    world.run("sh", "-ec", sweep, cwd=remote.owner.path)
    world.settle(remote)
    assert list(remote.states().values()) == ["refused"]

"""Work that is force-pushed away, with real git."""

import pytest

from tests.support.harm import hook
from tests.support.waiting import until

MERGES = ("merge", "squash", "rebase")

pytestmark = [pytest.mark.slow, pytest.mark.long]


@pytest.mark.parametrize("host", ["the-same", "another"])
def test_a_head_that_was_cut_from_it_does_not_bring_it_back(world, host):
    seen = world.root / "seen"
    remote = world.remote(f'[checks.t]\nrun = "test ! -e password || touch {seen}"\n')
    peer = world.daemon(remote, host="the-same")
    owner = remote.owner
    remote.outcomes(owner.offer({"first": ""}))
    owner.git("fetch")
    before = remote.tip()
    owner.git("switch", "--detach", before)
    owner.commit({"password": "1"})
    owner.git("push", "origin", "HEAD:main")
    until(seen.exists)
    peer.stop()
    bystander = remote.clone("bystander")
    bystander.branch("work").commit({"work": ""})
    owner.git("push", "--force", "origin", f"{before}:main")
    id = bystander.submit()
    world.settle(remote, host=host)
    assert (remote.states()[id], remote.tip()) == ("refused", before)


def follow_hint(world, clone, id):
    world.run("sh", "-c", clone.status(id)["hint"].partition(", then ")[0], cwd=clone.path)
    return clone.submit()


@pytest.mark.parametrize(
    ("merge", "rewrite", "is_purged"),
    [
        *((merge, ("--index-filter", "git rm -q --cached --ignore-unmatch password"), True) for merge in MERGES),
        ("merge", ("--msg-filter", "sed s/Oops/Better/"), False),
    ],
)
def test_after_the_history_is_rewritten_the_hint_lands_a_head_that_was_cut_before(world, merge, rewrite, is_purged):
    remote = world.remote(f'merge = "{merge}"\n[checks.t]\nrun = "true"\n')
    owner = remote.owner
    owner.branch().commit({"password": "1\n", "code": "1\n"}, "Oops")
    owner.commit({"more": "1\n"})
    owner.submit()
    world.settle(remote, host="one")
    bystander, careless = remote.clone("bystander"), remote.clone("careless")
    bystander.branch().commit({"work": ""})
    careless.branch().commit({"other": ""})
    admin = remote.clone("admin")
    world.run("git", "filter-branch", *rewrite, "main", cwd=admin.path, env={"FILTER_BRANCH_SQUELCH_WARNING": "1"})
    admin.git("push", "--force", "origin", "main")
    remote.git("reflog", "expire", "--expire=now", "--all")
    remote.git("gc", "--quiet", "--prune=now")
    world.settle(remote, host="fresh")
    admin.ctl("accept")
    careless.git("fetch")
    careless.git("rebase", "origin/main")
    stale, replayed = bystander.submit(), careless.submit()
    world.settle(remote, host="fresh")
    assert [remote.states()[id] for id in (stale, replayed)] == ["refused", "refused" if is_purged else "landed"]
    follow_hint(world, bystander, stale)
    if is_purged:
        follow_hint(world, careless, replayed)
    world.settle(remote, host="fresh")
    assert remote.files() >= {"code", "more", "work", "other"}
    assert bool(remote.git("log", "--full-history", "main", "--", "password")) != is_purged


@pytest.mark.parametrize("how", ["reset", "filter", "pushed"])
def test_a_password_that_was_force_pushed_away_can_be_pruned_at_once(world, how):
    remote = world.remote('[checks.t]\nrun = "test ! -e bad"\n')
    owner, admin, before = remote.owner, remote.clone("admin"), remote.tip()
    world.settle(remote)
    owner.branch().commit({"password": "hunter2\n", "code": "1\n"})
    leak, password = owner.git("rev-parse", "HEAD"), owner.git("rev-parse", "HEAD:password")
    if how == "pushed":  # Only a landing that was decided and never made has it.
        owner.git("push", "origin", "HEAD:main")
        hook(remote, "pre-receive", "! grep refs/heads/main")
        owner.branch(start="HEAD").commit({"more": ""})
    first = owner.submit()
    owner.branch(start="HEAD").commit({"bad": ""})
    if how == "pushed":
        peer = world.daemon(remote)
        until(lambda: remote.git("for-each-ref", "--contains", leak, "refs/sluice/records/"))
        peer.stop()
        hook(remote, "pre-receive", "true")
    else:
        world.settle(remote)
    rejected = owner.submit()
    if how == "filter":
        admin.git("pull", "--quiet")
        rewrite = ("--index-filter", "git rm -q --cached --ignore-unmatch password")
        world.run("git", "filter-branch", *rewrite, "main", cwd=admin.path, env={"FILTER_BRANCH_SQUELCH_WARNING": "1"})
    admin.git("push", "--force", "origin", "main" if how == "filter" else f"{before}:refs/heads/main")
    world.settle(remote)
    if how != "pushed":
        assert remote.git("for-each-ref", "--contains", leak, "refs/sluice/records/")  # It may yet be put back.
        admin.ctl("accept")
        assert not remote.git("for-each-ref", "--contains", leak, "refs/sluice/records/")
        world.settle(remote, host="fresh")
    assert not remote.git("for-each-ref", "--contains", leak, "refs/sluice/records/")
    for id in (rejected, first) if how == "pushed" else (rejected,):
        admin.ctl("withdraw", id)
    assert not remote.git("for-each-ref", "--contains", leak)
    remote.git("reflog", "expire", "--expire=now", "--all")
    remote.git("gc", "--quiet", "--prune=now")
    assert password not in remote.git("cat-file", "--batch-all-objects", "--batch-check")
    if how == "reset":
        assert remote.clone("stranger").ctl("retry", first, "--json", code=6).json["error"]["code"] == "head_gone"
        again = owner.ctl("retry", first, "--json").json["id"]
        world.settle(remote)
        assert remote.states()[again] == "landed"


def test_including_takes_the_hash_of_a_withdrawn_head(world):
    remote = world.remote('[checks.t]\nrun = "true"\n')
    clone = remote.clone("agent")
    clone.branch("lower").commit({"lower": ""})
    head = clone.git("rev-parse", "HEAD")
    clone.ctl("withdraw", clone.submit())
    clone.git("switch", "-c", "upper")
    clone.commit({"upper": ""})
    id = clone.submit("--including", head)
    world.settle(remote)
    assert remote.states()[id] == "landed"

"""A move between profiles, cut off or overtaken at each of its writes."""

import itertools
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from sluice_core.commands import PauseBranch, apply
from sluice_core.model import codec
from sluice_core.model.intents import Intent
from sluice_core.model.records import empty
from sluice_core.queue.migration import fence
from sluiced.client import migrating
from sluiced.git.clone import Clone
from sluiced.git.protocol import Refused, Unknown, Won
from sluiced.git.remote import GitRemote
from sluiced.records.file_store import BackendStore
from sluiced.records.migrate import Migration
from sluiced.records.opening import open_store
from sluiced.records.profile import Profile, ProfileRef
from sluiced.records.protocol import Change
from sluiced.records.refs import RefsStore
from sluiced.system.errors import Denied
from tests.support.deployments import TOKEN, start_server
from tests.support.stores import Host, set_up

pytestmark = pytest.mark.slow
ARCHIVE = {"archive/ids/a.txt": b"abcd 0 landed\n"}


class Cut(BaseException):
    pass


def store_of(origin, profile):
    store = open_store(origin.peer(), "host", profile)
    store.refresh()
    return store


def begin(store, branch="main", **fields):
    return store.write(branch, None, Change(ARCHIVE | codec.encode(replace(empty(branch), seq=1, **fields))))


def move(origin, label):
    remote = origin.peer()
    found = ProfileRef(remote).read()
    source = migrating._source(remote, found, None)
    if label == found.name:
        return Migration(remote, source, source, 0).call_off()
    refs = label == "refs"
    target = migrating._on_refs(remote, Profile("refs")) if refs else migrating._on_disk(remote, origin.root / "state")
    return Migration(remote, source, target, 0).run()


def open_in(origin):
    """The profiles in which a peer could advance the branch."""
    found = []
    for profile in ("refs", "files"):
        try:
            records = codec.decode(store_of(origin, profile).read("main").files)
        except Denied:
            continue
        found += [] if records.moved_to else [profile]
    return found


def before_write(monkeypatch, number, act):
    writes = itertools.count()

    def counting(write):
        def counted(*args):
            if next(writes) == number:
                act()
            return write(*args)

        return counted

    for kind, name in ((RefsStore, "write"), (BackendStore, "write"), (ProfileRef, "replace")):
        monkeypatch.setattr(kind, name, counting(getattr(kind, name)))


def cut():
    raise Cut


@pytest.mark.parametrize("point", range(4))
def test_a_move_that_is_cut_off_can_be_finished_or_called_off(origin, monkeypatch, point):
    begin(store_of(origin, "refs"))
    for source, target, then in (("refs", "files", "refs"), ("refs", "files", "files"), ("files", "refs", "refs")):
        with monkeypatch.context() as patch, pytest.raises(Cut):
            before_write(patch, point, cut)
            move(origin, target)
        assert open_in(origin) == ([source] if point < 2 else [])
        move(origin, then)
        assert open_in(origin) == [then]
        assert ARCHIVE.items() <= dict(store_of(origin, then).read("main").files).items()


@pytest.mark.parametrize("point", range(4))
def test_a_move_that_was_overtaken_undoes_nothing(origin, monkeypatch, point):
    begin(store_of(origin, "refs"))

    def overtake():
        move(origin, "files")
        store = store_of(origin, "files")
        stored = store.read("main")
        paused = apply(codec.decode(stored.files), PauseBranch(reason="later"))
        assert isinstance(store.write("main", stored.version, Change(codec.encode(paused))), Won)

    before_write(monkeypatch, point, overtake)
    try:
        move(origin, "files")
    except Denied as refusal:
        assert refusal.code == "contended"
    assert open_in(origin) == ["files"]
    assert codec.decode(store_of(origin, "files").read("main").files).pause.reason == "later"


@pytest.mark.long
def test_a_move_to_a_server_on_another_host_and_back_survives_cuts(origin, world, monkeypatch):
    begin(store_of(origin, "refs"))
    url = start_server(world, SimpleNamespace(path=origin.path)).url
    monkeypatch.setenv("SLUICE_TOKEN", TOKEN)
    monkeypatch.setattr(migrating, "backend_of", lambda _: None)
    clone = Clone(world.remote(None).owner.path, str(origin.path))
    for source, target in (("refs", "server"), ("server", "refs")):
        for point in (2, 3):
            with monkeypatch.context() as patch, pytest.raises(Cut):
                before_write(patch, point, cut)
                migrating.migrate(clone, target, None, url)
            assert open_in(origin) == []
        assert migrating.migrate(clone, target, None, url)["from"] == source
        assert open_in(origin) == ["refs" if target == "refs" else "files"]
    assert ARCHIVE.items() <= dict(store_of(origin, "refs").read("main").files).items()


def test_first_records_do_not_slip_past_a_move(origin, monkeypatch):
    begin(store_of(origin, "refs"))
    origin.commit(origin.commit(None, {"a": "a"}, ref="refs/heads/next"), {"b": "b"}, ref="refs/sluice/for/next/x")
    stale, during = store_of(origin, "refs"), []
    before_write(monkeypatch, 1, lambda: during.append(begin(store_of(origin, "refs"), "late")))
    assert move(origin, "files") == ["main", "next"]
    assert isinstance(during[0], Refused)
    assert isinstance(begin(stale, "later"), Unknown)


def test_a_fence_that_was_left_says_how_to_go_on(world):
    remote = world.remote('[checks.tests]\nrun = "true"\n')
    remote.owner.ctl("pause")
    peer = GitRemote(str(remote.path), world.root / "mover.git")
    peer.fetch()
    store = open_store(peer, "host", "refs")
    store.refresh()
    stored = store.read("main")
    store.write("main", stored.version, Change(codec.encode(fence(codec.decode(stored.files), "files"))))
    assert "migrate files" in remote.owner.ctl("resume", code=6).stderr
    assert "migrate files" in remote.owner.ctl("doctor", code=1).stdout


def test_a_landing_in_flight_is_not_fenced(origin):
    intent = Intent(base="a" * 40, commit="b" * 40, works=(), time=0)
    begin(store_of(origin, "refs"), intent=intent)
    with pytest.raises(Denied, match="in flight"):
        move(origin, "files")
    assert open_in(origin) == ["refs"]


def test_the_same_records_are_the_same_bytes_in_every_profile(origin, world):
    # Fenced, so that the server's own peer writes no later version.
    kept, paused = [], fence(apply(empty("main"), PauseBranch(reason="né à midi")), "files")
    for name in ("refs", "files", "server"):
        url = origin.root / f"{name}.git"
        origin.git("init", "--quiet", "--bare", url)
        deployment = set_up(name, url, world)
        store = Host(deployment, url, origin.root / f"{name}-writer").caught_up()
        version = store.write("main", None, Change(ARCHIVE)).version
        store.write("main", version, Change(codec.encode(paused)))
        kept.append(dict(Host(deployment, url, origin.root / f"{name}-reader").caught_up().read("main").files))
    assert kept[0] == kept[1] == kept[2] == ARCHIVE | codec.encode(paused)

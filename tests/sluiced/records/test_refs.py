import pytest

from sluiced.git.protocol import Lost, Won
from sluiced.records.profile import Profile, ProfileRef
from sluiced.records.protocol import Change
from sluiced.records.refs import RefsStore
from sluiced.system.errors import Denied

RECORDS = "refs/sluice/records/main"


def store_on(remote):
    store = RefsStore(remote, "host")
    store.refresh()
    return store


def local_commit(remote):
    return remote.objects.write_commit(remote.objects.write_tree({}), [], "candidate\n", 1)


def test_the_chain_is_cut(origin, monkeypatch):
    monkeypatch.setattr("sluiced.records.refs.MAX_RECORDS_CHAIN", 3)
    store, version, lengths = store_on(origin.peer()), None, []
    for number in range(5):
        version = store.write("main", version, Change({f"{number}": b""})).version
        lengths.append(int(origin.git("rev-list", "--count", RECORDS)))
    assert lengths == [1, 2, 3, 1, 2]
    assert len(store.read("main").files) == 5


def test_an_intents_commit_reaches_other_peers(origin):
    remote = origin.peer()
    commit = local_commit(remote)
    store_on(remote).write("main", None, Change({"a": b""}, carry=commit))
    assert origin.peer().has(commit)


def test_a_log_is_fetched_only_on_demand(origin):
    store_on(origin.peer()).write_log("host", "run", b"log")
    reader = origin.peer()
    assert not reader.has(origin.at("refs/sluice/logs/host"))
    assert store_on(reader).read_log("host", "run") == b"log"


def test_deletions_ride_along_and_have_no_say(origin):
    gone, moved, barred = (f"refs/sluice/for/main/{name}" for name in ("gone", "moved", "barred"))
    pins = {ref: origin.commit(None, {}, ref=ref) for ref in (gone, moved, barred)}
    store = store_on(origin.peer())
    version = store.write("main", None, Change({"a": b""}, delete={gone: pins[gone], moved: pins[gone]})).version
    assert (origin.at(gone), origin.at(moved)) == (None, pins[moved])
    origin.hook("pre-receive", "! grep barred")
    assert store.write("main", version, Change({}, delete={barred: pins[barred]})) == Won(origin.at(RECORDS))


def test_rubbish_reads_as_no_files_and_can_be_replaced(origin):
    blob = origin.git("hash-object", "-w", "--stdin", stdin=b"rubbish")
    for ref in (RECORDS, "refs/sluice/hosts/host"):
        origin.git("update-ref", ref, blob)
    store = store_on(origin.peer())
    assert (dict(store.read("main").files), store.cards()) == ({}, {})
    assert isinstance(store.write("main", blob, Change({"a": b""})), Won)


def test_the_first_writer_names_the_profile(origin):
    late, profile = store_on(origin.peer()), ProfileRef(origin.peer())
    claimed = profile.claim(Profile("files", "/srv/sluice", "host-1"))
    with pytest.raises(Denied, match="/srv/sluice on host-1") as refusal:
        late.write("main", None, Change({"a": b""}))
    assert "SLUICE_RECORDS=files" in refusal.value.hint
    assert origin.at(RECORDS) is None
    with pytest.raises(Denied):
        store_on(origin.peer())
    assert profile.replace(None, Profile("refs")) == Lost()
    assert isinstance(profile.replace(claimed.version, Profile("refs")), Won)
    assert isinstance(store_on(origin.peer()).write("main", None, Change({"a": b""})), Won)

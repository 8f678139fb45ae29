"""What every profile of the records seam must do."""

import multiprocessing
from itertools import count
from random import Random

import pytest

from sluice_core.base.limits import MAX_LIST_BYTES
from sluice_core.checks import lists
from sluice_core.model.lists import ListedRun
from sluiced.git.protocol import Lost, Won
from sluiced.records.lists import ListReader
from sluiced.records.protocol import Change
from sluiced.system.limits import MAX_LOG_BYTES, MAX_LOGS_PER_HOST
from tests.support.cards import card_of
from tests.support.stores import KEEPER, Host, set_up

RACERS, RACES = 10, 25


@pytest.fixture(params=["refs", "files", pytest.param("server", marks=pytest.mark.slow)])
def profile(request, origin, world):
    return set_up(request.param, origin.path, world)


@pytest.fixture
def new_store(profile, origin):
    serial = count()
    return lambda: Host(profile, origin.path, origin.root / f"host-{next(serial)}").caught_up()


def cards_in(store):
    return {host: card for host, card in store.cards().items() if host != KEEPER}


def card(host, renewal=0):
    return card_of(host, 1, renewal=renewal)


def test_a_write_changes_only_the_files_it_names(new_store):
    store = new_store()
    assert (store.read("main"), list(store.names())) == (None, [])
    first = store.write("main", None, Change({"a": b"1", "archive/pages/1.json": b"2", "old/x": b"3"}))
    second = store.write("main", first.version, Change({"a": b"4", "old/x": None, "never": None}))
    for reader in (store, new_store()):
        stored = reader.read("main")
        assert (stored.version, dict(stored.files)) == (
            second.version,
            {"a": b"4", "archive/pages/1.json": b"2"},
        )
        assert "archive" not in stored.files
        assert list(reader.names()) == ["main"]


def test_the_same_write_twice_from_one_version_wins_once(new_store):
    one, other, change = new_store(), new_store(), Change({"a": b"1"})
    version = one.write("main", None, change).version
    assert other.write("main", None, change) == Lost()
    assert other.read("main") is None
    assert isinstance(one.write("main", version, change), Won)
    assert one.write("main", version, change) == Lost()
    assert isinstance(other.write("release", None, change), Won)


def race(profile, url, directory, barrier, verdicts):
    host = Host(profile, url, directory)
    for number in range(RACES):
        stored = host.caught_up().read("main")
        barrier.wait(60)
        written = host.store.write("main", stored and stored.version, Change({f"{number}": b"same"}))
        verdicts.put((number, type(written).__name__))
        barrier.wait(60)


@pytest.mark.slow
def test_of_ten_processes_writing_from_one_version_exactly_one_wins(profile, origin, new_store):
    context = multiprocessing.get_context("fork")
    barrier, verdicts = context.Barrier(RACERS), context.Queue()
    for number in range(RACERS):
        args = (profile, origin.path, origin.root / f"racer-{number}", barrier, verdicts)
        context.Process(target=race, args=args, daemon=True).start()
    seen = sorted(verdicts.get(timeout=90) for _ in range(RACERS * RACES))
    assert seen == [(number, verdict) for number in range(RACES) for verdict in ["Lost"] * (RACERS - 1) + ["Won"]]
    assert len(new_store().read("main").files) == RACES


@pytest.mark.parametrize("host", ["build-1.example.com", "odd name/..é.lock"])
def test_a_card_is_replaced_only_from_what_was_read(new_store, host):
    one, stale = new_store(), new_store()
    assert all(isinstance(one.write_card(card(host, renewal)), Won) for renewal in (0, 1))
    assert stale.write_card(card(host, 9)) == Lost()
    assert cards_in(one) == cards_in(new_store()) == {host: card(host, 1)}


def test_removing_a_card_removes_only_that_hosts_logs(new_store):
    store = new_store()
    for host in ("host-1", "host-10"):
        store.write_card(card(host))
        store.write_log(host, "run", b"log")
    assert isinstance(new_store().remove_card("host-1"), Won)
    reader = new_store()
    assert list(cards_in(reader)) == ["host-10"]
    assert (reader.read_log("host-1", "run"), reader.read_log("host-10", "run")) == (None, b"log")


def test_logs_are_bounded_and_outlive_a_hosts_disk(new_store):
    store, reader = new_store(), new_store()
    for number in range(MAX_LOGS_PER_HOST):
        store.write_log("host", f"run-{number}", b"%d" % number)
    assert reader.read_log("host", "run-0") == b"0"
    assert isinstance(new_store().write_log("host", "last", b"x" * MAX_LOG_BYTES + b"end"), Won)
    assert reader.read_log("host", "last") == b"x" * (MAX_LOG_BYTES - 3) + b"end"
    assert (reader.read_log("host", "run-0"), reader.read_log("host", "run-1")) == (None, b"1")


def test_a_list_of_tests_comes_back_whole_and_crowds_out_no_log(new_store):
    store, reader = new_store(), new_store()
    store.write_log("host", "failure", b"log")
    made = [Random(seed).randbytes(MAX_LIST_BYTES * 3 // 4) for seed in range(3)]
    for data in made:
        for name, piece in ListReader(store.read_log).take(data).items():
            store.offer_log("host", name, piece)
        store.write_card(card("host"))
    runs = [ListedRun("run", "host", "", lists.ref_of(data)) for data in made]
    assert [ListReader(reader.read_log).read(run) for run in runs] == [None, *made[1:]]
    assert reader.read_log("host", "failure") == b"log"


def test_a_version_stays_whole_for_a_reader_while_others_write(new_store):
    writer = new_store()
    version = writer.write("main", None, Change({"a": b"0", "archive/ids/a.txt": b"0"})).version
    held = new_store().read("main")
    for number in b"123":
        version = writer.write(
            "main", version, Change({"a": bytes([number]), "archive/ids/a.txt": bytes([number])})
        ).version
    assert dict(held.files) == {"a": b"0", "archive/ids/a.txt": b"0"}
    assert dict(writer.read("main").files) == {"a": b"3", "archive/ids/a.txt": b"3"}

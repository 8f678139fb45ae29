import os
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sluiced.fleet import homes
from sluiced.fleet.context import Fleet
from sluiced.fleet.search import database, file_groups, index
from sluiced.fleet.search.searching import search
from tests.support.scaffold import commit_all, fingerprint, git, scaffold

GRAPH = Path(__file__).with_name("graph.json")  # Made by graphify 0.9.113 from two small files.


@pytest.fixture
def top(fleet, tmp_path):
    return tmp_path / "projects"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def note(project, content, name="fact.md"):
    return write(project / ".agents/memory" / name, content)


def hits(root, query, **options):
    return search(Fleet([str(root)]), query, **options)["hits"]


def places(root, query, **options):
    return [(Path(hit["path"]).name, hit["line"]) for hit in hits(root, query, **options)]


def test_the_command_ranks_across_projects_by_stem(fleet, top):
    note(scaffold(top / "a", 0), "One quokka.\n")
    best = write(scaffold(top / "b", 1) / ".agents/vault/x/y.md", "quokka\n\n\x1b[2J Quokkas were juggling.\n")
    first, second = fleet.json("--root", top, "search", "quokka juggles")["hits"]
    assert first.pop("score") > second["score"]
    assert first == {"project": "b", "path": str(best), "line": 3, "snippet": "Quokkas were juggling.", "via": "vault"}
    shown = fleet.run("--root", top, "search", "quokka", "--project", "b").stdout
    assert f"{best}:1" in shown
    assert "One quokka" not in shown
    assert fleet.json("--root", top, "search", "x", "--project", "c", code=2)["error"]["code"] == "unknown_project"


def test_a_query_is_text(top):
    note(scaffold(top / "a"), "first\nA quokka.\n数据库连接池已满\nOur ZebuLedger\ncafé-crème\nहिन्दी\n")
    for query in ('"quokka', "quokka*", "NEAR(quokka, 2)", "zzz:quokka", "-quokka", "quokka AND", "NOT quokka\0\udcff"):
        assert ("fact.md", 2) in places(top, query), query
    for query, line in {"连接": 3, "池": 3, "zebu": 4, "zebuledger": 4, "cafe-creme": 5, "हिन्दी": 6}.items():
        assert places(top, query) == [("fact.md", line)], query
    for query in ("", " ", '"', "*", "()", "quok*", "接连"):
        assert places(top, query) == [], query
    assert hits(top, "连接")[0]["snippet"] == "数据库连接池已满"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_note_reads_the_same_however_it_was_saved(top, encoding):
    note(scaffold(top / "a"), "one\r\ntwo\x0c\r\nA naïve quokka\r\n".encode(encoding), os.fsdecode(b"\xff.MD"))
    assert [(hit["line"], hit["snippet"]) for hit in hits(top, "quokka")] == [(3, "A naïve quokka")]


def test_a_snippet_of_a_long_line_holds_the_match(top):
    note(scaffold(top / "a"), "word " * 5000 + "quokka")
    assert hits(top, "quokka")[0]["snippet"].endswith("word quokka")


def test_only_what_changed_is_read(top, monkeypatch):
    monkeypatch.setattr(file_groups, "is_settled", lambda *_: True)
    a, b = scaffold(top / "a"), scaffold(top / "b")
    fact, other = note(a, "quokka"), note(b, "quokka")
    assert len(hits(top, "quokka")) == 2
    read, really_read = [], index.read_inside
    monkeypatch.setattr(index, "read_inside", lambda *given: read.append(given[1]) or really_read(*given))
    assert [hit["project"] for hit in hits(a, "quokka")] == ["a"]
    assert (len(hits(top, "quokka")), read) == (2, [])
    was = fact.stat()
    fact.write_text("wombat")
    os.utime(fact, ns=(was.st_atime_ns, was.st_mtime_ns))
    other.unlink()
    assert (places(top, "quokka"), places(top, "wombat")) == ([], [("fact.md", 1)])
    assert read == [".agents/memory/fact.md"]
    fact.rename(write(fact.parent / "deep/er/new.md", ""))
    assert places(top, "wombat") == [("new.md", 1)]


def test_an_edit_within_one_tick_of_the_clock_is_seen(top, monkeypatch):
    fact = note(scaffold(top / "a"), "quokka")
    stopped, status = time.time_ns() + 3600 * 10**9, file_groups._status
    monkeypatch.setattr(file_groups, "_status", lambda found: (found.st_mode, stopped, stopped, *status(found)[3:]))
    assert hits(top, "quokka")
    fact.write_text("wombat")
    assert hits(top, "wombat")


def test_a_removed_project_leaves_the_index(top):
    scaffold(top / "a")
    note(scaffold(top / "b"), "quokka")
    assert hits(top, "quokka")
    shutil.rmtree(top / "b")
    assert not hits(top, "quokka")
    assert not database.with_index(homes.cache_dir(), lambda db: db.execute("SELECT * FROM texts('quokka')").fetchall())


def test_searches_at_once_agree(top):
    note(scaffold(top / "a"), "quokka")
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda _: places(top, "quokka"), range(6))) == [[("fact.md", 1)]] * 6


@pytest.mark.parametrize("damage", ["rubbish", "cut", "emptied", "unnoticed"])
def test_a_damaged_index_is_rebuilt(top, damage):
    note(scaffold(top / "a"), "quokka")
    assert hits(top, "quokka")
    file = homes.cache_dir() / "index.sqlite3"
    if damage == "emptied":
        sqlite3.connect(file).executescript("DELETE FROM texts").connection.close()
    else:
        file.write_bytes(b"rubbish" * 999 if damage == "rubbish" else file.read_bytes()[:9000])
    if damage == "unnoticed":  # As a failing disk would, it leaves the stamp alone.
        file.with_suffix(".lock").write_bytes(database._seal(file))
    assert places(top, "quokka") == [("fact.md", 1)]


def test_links_out_of_the_project_and_pipes_are_not_read(top, tmp_path):
    memory = note(scaffold(top / "a"), "nothing").parent
    secret = write(tmp_path / "outside/secret.md", "quokka")
    (memory / "file.md").symlink_to(secret)
    (memory / "folder").symlink_to(secret.parent)
    (memory / "loop").symlink_to(memory)
    (memory / "within.md").symlink_to(write(top / "a/docs/kept.md", "quokka"))
    os.mkfifo(memory / "pipe.md")
    assert places(top, "quokka") == [("kept.md", 1)]
    assert sorted(search(Fleet([str(top)]), "quokka")["warnings"]) == [
        "a: .agents/memory/file.md leaves the project",
        "a: .agents/memory/folder leaves the project",
        "a: .agents/memory/pipe.md is not a regular file",
    ]


@pytest.mark.parametrize("split_index", [False, True])
def test_code_is_what_git_tracks_and_nothing_is_written_or_run(top, tmp_path, split_index):
    for tier in (None, 0, 1, 2, 3):
        write(scaffold(top / f"packages/t{tier}", tier) / "src/a.py", "\ndef feed_quokka(): ...\n")
    write(top / "packages/t0/image.bin", "quokka\0")
    commit_all(top)
    if split_index:
        git(top, "update-index", "--split-index")
    write(top / "packages/t0/untracked.py", "quokka")
    monitor = write(tmp_path / "monitor", f"#!/bin/sh\ntouch {top}/ran\n")
    monitor.chmod(0o755)
    git(top, "config", "core.fsmonitor", monitor)
    before = fingerprint(top)
    assert places(top, "quokka", code=True) == [("a.py", 2)] * 5
    assert places(top, "quokka") == []
    assert fingerprint(top) == before


def test_a_graph_is_searched_and_its_absence_is_said(top):
    project = scaffold(top / "a", 2)
    note(project, "quokka")
    assert hits(top, "quokka")[0]["via"] == "memory (fallback: no graph)"
    graph = write(project / "graphify-out/graph.json", GRAPH.read_bytes())
    assert hits(top, "quokka")[0]["via"] == "memory"
    assert places(top, "vat_rate") == [("tax.py", 1), ("billing.py", 7)]
    assert [(hit["line"], hit["via"]) for hit in hits(top, "auditor")] == [(8, "graph")]
    graph.write_text(GRAPH.read_text().replace("src/billing.py", "../billing.py"))
    assert places(top, "auditor") == [("graph.json", 1)]
    graph.write_text("[" * 100_000)
    assert hits(top, "quokka")[0]["via"] == "memory (fallback: graph unreadable)"


def test_a_file_of_a_project_within_a_project_is_the_inner_ones(top):
    scaffold(top)
    for name in "ab":
        write(scaffold(top / "packages" / name) / "src/a.py", "quokka")
    commit_all(top)
    assert [hit["project"] for hit in hits(top, "quokka", code=True, limit=1)] == ["a"]


def test_equal_hits_keep_their_order_whatever_was_indexed_first(top):
    for name in "ba":
        note(scaffold(top / name), "quokka")
        found = hits(top, "quokka")
    assert [hit["project"] for hit in found] == ["a", "b"]


def test_a_tracked_file_that_became_a_link_leaves_no_stale_hit(top, monkeypatch):
    monkeypatch.setattr(file_groups, "is_settled", lambda *_: True)
    link, target = write(scaffold(top) / "link.py", ""), write(top / "src/a.py", "quokka")
    commit_all(top)
    link.unlink()
    link.symlink_to(target)
    assert hits(top, "quokka", code=True)
    target.write_text("a wombat")
    assert not hits(top, "quokka", code=True)

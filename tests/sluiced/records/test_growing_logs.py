from pathlib import Path
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from sluiced.places.output import Output
from sluiced.records import logs
from sluiced.system.limits import MAX_LOG_BYTES
from tests.sluiced.records.test_refs import store_on

LIVE = logs.minor("run")


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.lists(st.sampled_from([0, 1, 2, 70, 5_000, 65_536, 150_000, 300_000])))
def test_a_log_in_pieces_reads_as_it_was_written(sizes):
    output, files, random = Output([]), {}, Random(0)
    for size in sizes:
        output.write(random.randbytes(size))
        if (changes := logs.grown(files, LIVE, output.so_far())) is None:
            changes = logs.without_pieces(files, LIVE) | {logs.path(LIVE): output.so_far()}
        files = {path: data for path, data in (files | changes).items() if data is not None}
        assert logs.find(files, "run") == output.so_far()
        assert sum(map(len, files.values())) <= 2 * MAX_LOG_BYTES


def test_the_remote_grows_by_little_more_than_a_long_log_does(origin, monkeypatch):
    def stored_bytes():
        return sum(path.stat().st_size for path in Path(origin.path, "objects").rglob("*") if path.is_file())

    store, output, random = store_on(origin.peer()), Output([]), Random(0)
    output.write(random.randbytes(2 * MAX_LOG_BYTES))
    store.write_log("host", LIVE, output.so_far())
    before = stored_bytes()
    for _ in range(12):
        output.write(random.randbytes(100))
        store.write_log("host", LIVE, output.so_far())
    assert stored_bytes() - before < 12 * 1_000
    assert store_on(origin.peer()).read_log("host", "run") == output.so_far()

    monkeypatch.setattr(logs, "MAX_MINOR_LOGS_PER_HOST", 1)
    store.write_log("host", logs.minor("next"), b"log")
    assert LIVE not in str(origin.git("ls-tree", "-r", "refs/sluice/logs/host"))

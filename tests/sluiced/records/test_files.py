"""What is special to `files`: kills, collection, permissions and the marker."""

import itertools
import os
import shutil
import signal
import stat

import pytest

from sluiced.git.protocol import Refused, Won
from sluiced.records import versioned_dir as shelves
from sluiced.records.files import FilesStore, RecordsHome
from sluiced.records.protocol import Change
from sluiced.records.versioned_dir import VersionedDir
from sluiced.system.errors import Denied, Unreachable
from sluiced.system.files import locked


def files(mark):
    return {"records.json": mark, "archive/ids/a.txt": mark * 2, "archive/pages/1.json": b"page"}


def write_and_die_at(step, folder, version):
    steps = itertools.count()

    def fatal(call):
        def counted(*args, **options):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return call(*args, **options)

        return counted

    for name in ("fsync", "replace", "unlink", "fchmod", "utime"):
        setattr(os, name, fatal(getattr(os, name)))
    folder.write(version, files(b"new"))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_at_any_step_leaves_the_old_version_or_the_new(tmp_path):
    seen = []
    for step in itertools.count():
        folder = VersionedDir(tmp_path / str(step))
        version = folder.write(None, files(b"old")).version
        if not (child := os.fork()):
            try:
                write_and_die_at(step, folder, version)
            finally:
                os._exit(0)
        status = os.waitpid(child, 0)[1]
        stored = folder.read()
        seen.append(b"old" if stored.version == version else b"new")
        assert dict(stored.files) == files(seen[-1])
        assert isinstance(folder.write(stored.version, files(b"next")), Won)
        if not status:
            break
    assert seen == sorted(seen, reverse=True) and seen.count(b"old") > 10 and seen.count(b"new") > 1


def test_old_files_are_collected_and_a_late_reader_is_told(tmp_path, monkeypatch):
    monkeypatch.setattr(shelves, "MAX_RETIRED_S", -1)
    folder = VersionedDir(tmp_path / "main")
    version = folder.write(None, files(b"0")).version
    late = folder.read()
    for number in range(1, 9):
        version = folder.write(version, files(b"%d" % number)).version
    assert sum(path.is_file() for path in tmp_path.rglob("*")) == len(files(b"")) + 2
    with pytest.raises(Unreachable):
        late.files.get("archive/ids/a.txt")


def test_an_ordinary_write_leaves_the_archive_alone(tmp_path):
    folder = VersionedDir(tmp_path / "main")
    version = folder.write(None, files(b"0")).version
    before = (tmp_path / "main/below").stat().st_mtime_ns
    folder.write(version, {"records.json": b"1"})
    assert (tmp_path / "main/below").stat().st_mtime_ns == before


def test_a_frozen_writer_is_not_waited_for_for_ever(tmp_path, monkeypatch):
    monkeypatch.setattr(shelves, "MAX_RECORDS_LOCK_S", 0)
    folder = VersionedDir(tmp_path / "main")
    version = folder.write(None, files(b"0")).version
    with locked(tmp_path / "main", is_directory=True):
        assert isinstance(folder.write(version, files(b"1")), Refused)
        assert folder.read().version == version


def keeper(origin, state, host):
    store = FilesStore(origin.peer(), host, RecordsHome(origin.root / state / "records" / "repo"))
    store.refresh()
    return store


def test_the_group_may_write_whatever_the_umask(origin):
    umask = os.umask(0o077)
    try:
        keeper(origin, "state", "one").write("main", None, Change(files(b"0")))
    finally:
        os.umask(umask)
    assert {stat.S_IMODE(path.stat().st_mode) for path in (origin.root / "state").rglob("*")} == {0o770, 0o660}


def test_a_directory_that_is_taken_elsewhere_shuts_out_the_one_left_behind(origin):
    keeper(origin, "old", "one").write("main", None, Change(files(b"0")))
    shutil.copytree(origin.root / "old", origin.root / "new")
    assert keeper(origin, "new", "two").names() == ["main"]
    (origin.root / "new").rename(origin.root / "on-another-host")
    with pytest.raises(Denied, match="files on two"):
        keeper(origin, "old", "one")

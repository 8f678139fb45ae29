"""This peer's backup of each branch's records. It shows when they have been lost, and `restore` uses it."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from sluice_core.base.names import records_name
from sluice_core.model import codec
from sluice_core.model.archive import LIVE_PATH
from sluice_core.model.records import Records
from sluice_core.model.step_io import Remembered
from sluice_core.queue import holds
from sluiced.system.files import Folder, put


class DiskBackup:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._remembered: dict[str, Remembered] = {}
        self._archived: dict[str, tuple[int, str, int]] = {}  # By branch: the archive version last copied.
        for folder in sorted(directory.glob("*")):
            if isinstance(records := codec.read(folder.name, Folder(folder)), Records):
                self._remembered[records.branch] = holds.remember(records)
                self._archived[records.branch] = _archive_of(records)

    def branches(self) -> list[str]:
        return list(self._remembered)

    def recall(self, branch: str) -> Remembered | None:
        return self._remembered.get(branch)

    def copy(self, branch: str) -> Mapping[str, bytes]:
        return Folder(self._directory / records_name(branch))

    def keep(self, records: Records, files: Mapping[str, bytes]) -> None:
        self._remembered[records.branch] = holds.remember(records)
        folder = self._directory / records_name(records.branch)
        archive = _archive_of(records)
        before = self._archived.pop(records.branch, None) if folder.is_dir() else None
        with suppress(OSError):  # With a full disk the copy falls behind, and the queue goes on.
            if before is None or before[:2] != archive[:2]:
                shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True, exist_ok=True)
            if before != archive:
                _copy_archive(files, folder)
            put(folder / LIVE_PATH, files[LIVE_PATH])
            self._archived[records.branch] = archive


def _archive_of(records: Records) -> tuple[int, str, int]:
    """Which archive the records have, and how many times it has changed."""
    return records.epoch, records.counters.first_id, records.format + records.history.pages + records.history.edits


def _copy_archive(files: Mapping[str, bytes], folder: Path) -> None:
    """Pages never change, so only new ones are read."""
    wanted = {path for path in files if path.startswith("archive/") and ".." not in path.split("/")}
    there = set(Folder(folder)) - {LIVE_PATH}
    for path in there - wanted:
        (folder / path).unlink()
    for path in sorted(wanted, reverse=True):
        if path not in there or not path.startswith("archive/pages/"):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            put(folder / path, files[path])

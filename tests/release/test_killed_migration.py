"""A peer is killed at each step of moving a branch to format 2. The branch is then wholly in one format."""

import itertools
import json
import shutil
import signal

import pytest

from sluice_core.model.archive import LIVE_PATH
from sluice_core.queue import holds, lookup
from tests.release.fixture import KEEPER, Opened, Stored, home_of
from tests.support.deployments import TOKEN
from tests.support.release import FIRST, LAST_OF_FORMAT_1
from tests.support.waiting import until
from tests.support.world import World

pytestmark = pytest.mark.slow

# A step is whatever a round does that others could see: a run of git, or a file that is put in place or removed.
# They are counted from the start of the first write.
KILLER = """
import os, signal, sys, traceback

left, has_begun = int(os.environ.pop("KILL_AT", -1)), False

def count(event, _):
    global left, has_begun
    if event in ("subprocess.Popen", "os.rename", "os.remove") and left >= 0:
        stack = {frame.f_code.co_qualname for frame, _ in traceback.walk_stack(sys._getframe())}
        has_begun = has_begun or "write_records" in stack
        if has_begun and "Round.run" in stack:
            if not left:
                os.kill(os.getpid(), signal.SIGKILL)
            left -= 1

sys.addaudithook(count)
"""


class Migrating:
    """The fixture's `main` alone. On a server it is the server, being a peer, that migrates."""

    def __init__(self, world, release, profile):
        self.world, self.stored = world, Stored(world, "refs" if profile == "refs" else "files", release)
        self.flags = ("--records", self.stored.profile, *(["--listen", "127.0.0.1:0"] if profile == "server" else []))
        others = [ref for ref in self.stored.refs() if "main" not in ref and ref.split("/")[2] in ("for", "records")]
        for ref in others:
            self.stored.git("update-ref", "-d", ref)
        for folder in (*home_of(self.stored).glob("branches/*"), *world.root.glob("homes/*/state/repos/*/records/*")):
            if folder.name != "main":
                shutil.rmtree(folder)
        (world.root / "sitecustomize.py").write_text(KILLER)
        self.before = Opened(self.stored, self.stored.profile)

    def start(self, **env):
        env |= {"PYTHONPATH": str(self.world.root), "SLUICE_TOKEN": TOKEN}
        return self.world.daemon(self.stored, *self.flags, host=KEEPER, slots=0, env=env)

    def kill_at(self, step):
        assert self.start(KILL_AT=str(step)).wait(30) == -signal.SIGKILL

    def format(self):
        """That of the branch, which must be wholly in it."""
        now, before = Opened(self.stored, self.stored.profile), self.before.records["main"]
        files, records = now.files["main"], now.records["main"]
        if records.format == 1:
            assert files == self.before.files["main"]
            return 1
        assert not records.archive.changes and records.seq > before.seq and not holds.is_lost(records)
        assert all(files[path] == before.archive.get(path) for path in before.archive.paths())
        for id, then in self.stored.expected.items():
            if then["branch"] == "main" and lookup.state_of(before, id):
                assert lookup.state_of(before, id) in ("queued", lookup.state_of(records, id))
                assert lookup.find(records, id).head == then["head"]
        return 2

    def backup_format(self):
        backups = self.world.root.glob(f"homes/{KEEPER}/state/repos/*/records/main/{LIVE_PATH}")
        return max((json.loads(path.read_bytes())["format"] for path in backups), default=0)

    def finish(self):
        peer = self.start()
        until(lambda: "started" in peer.log and self.backup_format() == 2, 30)
        peer.stop()
        assert self.format() == 2


@pytest.mark.parametrize("profile", ["refs", pytest.param("files", marks=pytest.mark.long)])
def test_peers_that_are_each_killed_a_step_later(world, profile):
    migrating, formats = Migrating(world, LAST_OF_FORMAT_1, profile), []
    while 2 not in formats:
        migrating.kill_at(len(formats))
        formats.append(migrating.format())
    assert formats[0] == 1
    migrating.finish()


@pytest.mark.long
@pytest.mark.parametrize("release", [FIRST, LAST_OF_FORMAT_1])
@pytest.mark.parametrize("profile", ["refs", "files", "server"])
def test_the_next_peer_finishes_after_a_kill_at_any_step(tmp_path, release, profile):
    """The first release's archive has no index by commit, so that migration writes many files."""
    formats = []
    for step in itertools.count():
        (tmp_path / str(step)).mkdir()
        with World(tmp_path / str(step)) as world:
            migrating = Migrating(world, release, profile)
            migrating.kill_at(step)
            formats.append(migrating.format())
            migrating.finish()
        if formats[-3:] == [2, 2, 2]:
            break
    assert formats[0] == 1 and formats == sorted(formats)

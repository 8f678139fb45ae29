"""Runs the demo, and exits 1 unless the right changes landed and every tip was tested as it landed."""

import shutil
import signal
import sys
import tempfile
import time
from collections import Counter

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from tests.campaigns.demo.project import CHANGES, FILES, REPAIRS, SHARDING, TESTS
from tests.support.audit import audit
from tests.support.repos import WAITING
from tests.support.world import World

HOSTS, AGENTS, SUBMITTED_PER_FRAME = 10, 6, 4
PATIENCE_S, FRAME_S, PIPED_FRAME_S = 300, 1, 10
KINDS = {
    "bad": "breaks a test",
    "clash": "passes alone, fails with its pair",
    "conflict": "edits the same line as its pair",
}
EXPECTED = {
    ("good", "landed"): sum(change.kind == "good" for change in CHANGES),
    ("bad", "failed"): sum(change.kind == "bad" for change in CHANGES),
    **{("clash", state): 1 for state in ("landed", "failed")},
    **{("conflict", state): 1 for state in ("landed", "conflict")},
}

console = Console(highlight=False, markup=False)


class Demo:
    def __init__(self, world):
        self.world, self.started = world, time.monotonic()
        self.remote = world.remote(world.witness.check("tests", TESTS, **SHARDING) + REPAIRS, FILES)
        self.agents = [self.remote.clone() for _ in range(AGENTS)]
        self.peers = [world.daemon(self.remote, poll="1s", lease="8s") for _ in range(HOSTS)]
        self.changes, self.killed = {}, None

    @property
    def elapsed_s(self):
        return time.monotonic() - self.started

    def say(self, words):
        console.print(f"[{self.elapsed_s:3.0f}s] {words}", style="bold")

    def play(self):
        """Submit a few changes a frame and show the queue, until all have an outcome."""
        self.say(f"{HOSTS} daemons share one remote. {AGENTS} agents submit {len(CHANGES)} changes to main.")
        next_piped_s = 0
        with Live(console=console, auto_refresh=False, transient=True) as live:
            while self.elapsed_s < PATIENCE_S:
                frame_ends = time.monotonic() + FRAME_S
                self.submit_some()
                if console.is_terminal:
                    live.update(self.status(), refresh=True)
                elif self.elapsed_s > next_piped_s:
                    next_piped_s = self.elapsed_s + PIPED_FRAME_S
                    self.say("$ sluicectl status")
                    console.print(self.status(), "", sep="\n", soft_wrap=True)
                [queue] = self.remote.owner.ctl("status", "--json").json["branches"]
                if not self.killed and queue["runs"] and len(self.changes) > len(CHANGES) / 2:
                    self.kill(queue["runs"][-1]["host"])
                is_waiting = any(submission["state"] in WAITING for submission in queue["submissions"])
                if len(self.changes) == len(CHANGES) and not is_waiting:
                    return
                time.sleep(max(0, frame_ends - time.monotonic()))
        raise AssertionError(f"the queue did not empty in {PATIENCE_S}s")

    def submit_some(self):
        for change in CHANGES[len(self.changes) :][:SUBMITTED_PER_FRAME]:
            agent = self.agents[len(self.changes) % AGENTS]
            self.changes[agent.offer(change.files, subject=change.subject)] = change

    def status(self):
        owner = self.remote.owner
        if not console.is_terminal:
            return Text(owner.ctl("status").stdout.rstrip())
        shown = self.world.on_terminal("sluicectl", "status", cwd=owner.path, columns=console.width)
        return Text.from_ansi(shown.rstrip())

    def kill(self, host):
        self.killed = next(peer for peer in self.peers if peer.host == host)
        self.killed.kill()
        self.say(f"kill -9 {host}, which holds a claim. The others carry on.")

    def show_mended(self, found):
        logged = {id: change.subject for id, change in self.changes.items() if "CHANGELOG.md" in change.files}
        mended = [id for id in logged if found[id]["repairs"]]
        assert len(mended) == len(logged) - 1, f"{len(mended)} of {len(logged)} changelog lines were repaired"
        self.say(f"Mended on the way ({len(mended)})")
        for id in mended:
            [repair] = found[id]["repairs"]
            words = f"{logged[id]}: the repair {repair['name']} settled a conflict in {', '.join(repair['paths'])}"
            console.print(words, style="green")
        changelog = self.remote.read("CHANGELOG.md")
        assert all(subject in changelog for subject in logged.values()), f"the changelog lost a line: {changelog}"
        self.say("$ git show main:CHANGELOG.md")
        console.print(changelog)

    def conclude(self):
        found = self.remote.submissions()
        landed = [change.subject for id, change in self.changes.items() if found[id]["state"] == "landed"]
        self.say(f"Landed ({len(landed)})")
        console.print(", ".join(landed), "", style="green", sep="\n")
        self.show_mended(found)
        self.say(f"Turned away ({len(CHANGES) - len(landed)})")
        table = Table("submitter", "change", "what was wrong with it", "what sluice said", box=None, pad_edge=False)
        for id, change in self.changes.items():
            if (each := found[id])["state"] != "landed":
                said = Text.assemble((each["state"], "red"), f": {each['reason']}")
                table.add_row(
                    each["submitter"].partition("@")[0],
                    change.subject,
                    KINDS.get(change.kind, "nothing"),
                    said,
                )
        console.print(table)
        console.print()

        failed = next(id for id in self.changes if found[id]["failed_tests"])
        self.say(f"$ sluicectl status {failed}")
        console.print(self.remote.owner.ctl("status", failed).stdout, soft_wrap=True)

        outcomes = Counter((change.kind, found[id]["state"]) for id, change in self.changes.items())
        assert outcomes == EXPECTED, f"the outcomes were {dict(outcomes)}, not {EXPECTED}"
        tips, runs = audit(self.remote, self.world.witness), self.world.witness.saw("started")
        hosts = {run.host for run in runs}
        self.say(f"main moved {len(tips)} times, after {len(runs)} shards and probes on {len(hosts)} hosts.")
        self.say("The remote's reflog and the checks' own output agree: every tip was tested as it landed.")


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    root = tempfile.mkdtemp(prefix="sluice-demo-")
    try:
        with World(root) as world:
            demo = Demo(world)
            demo.play()
            demo.conclude()
    except AssertionError as error:
        print(f"error: {error}\nhint: the remote and the daemons' logs are kept in {root}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        shutil.rmtree(root, ignore_errors=True)
        return 130
    shutil.rmtree(root, ignore_errors=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())

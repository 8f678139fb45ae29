"""Make a fixture with a release's own programs: `python -m tests.release.make_fixture COMMIT NEW_DIR PROFILE`.

A fixture is never made again. It stands for what users have stored, which no later code can change. When a release
stores something new, add that to the story, make the next fixture beside the others, and keep them all.
"""

import json
import lzma
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

from sluiced.config.signing import SigningKey
from sluiced.system.files import locked
from tests.release.fixture import KEEPER, PYTHON, Forge, home_of, relocate, state_of, write_key
from tests.support.deployments import use
from tests.support.forges.runner import WORKFLOW, StandInCi
from tests.support.forges.standin import Served
from tests.support.harm import hook
from tests.support.release import Release
from tests.support.waiting import until
from tests.support.witness import shell_wait
from tests.support.world import World

# Only the keeper that makes the fixture has the program `trouble`. Elsewhere nothing hangs or flakes.
CHECK = """
[checks.tests]
split = ["tests/*"]
report = "report.xml"
run = '''
echo '<testsuite>' > report.xml; code=0
for file; do
    failure=
    if ! sh "$file" || { command -v trouble > /dev/null && ! trouble "$file"; }; then
        failure='<failure message="1 != 2"/>'; code=1; echo "1 != 2"
    fi
    echo "<testcase name='it' classname='${file%.sh}'>$failure</testcase>" >> report.xml
done
echo '</testsuite>' >> report.xml; exit $code
'''
"""
FILES = {
    "shared": "0\n",
    "tests/good.sh": "test ! -e bad\n",
    "tests/pair.sh": "test ! -e left || test ! -e right\n",
}
ON_THE_CI = {
    ".sluice.toml": '[checks.ci]\nstatuses = ["test"]\nreported_by = ["github-actions"]\n[pull_requests]\n',
    WORKFLOW: 'on:\n  push:\n    branches: ["sluice-ci/**"]\njobs:\n  test:\n    steps:\n      - run: test ! -e bad\n',
}
ALWAYS_FROZEN = "".join(
    f'[[freeze]]\nfrom = "{start}"\nuntil = "{end}"\ntime_zone = "UTC"\nreason = "nobody is on call"\n'
    for start, end in (("mon 00:00", "sat 00:00"), ("fri 00:00", "tue 00:00"))
)
MODES = ("merge", "squash", "rebase")


class Story:
    def __init__(self, world, commit, profile):
        # A command signs its writes with the machine's name.
        (world.root / "sitecustomize.py").write_text('import socket\nsocket.gethostname = lambda: "desk-1"\n')
        self.world, self.profile, self.release = world, profile, Release(world.root / "release", commit)
        use(world, SLUICE_RECORDS=profile, PYTHONPATH=str(world.root), **self.release.env)
        self.key = write_key(world)
        self.policy = f'signers = ["{SigningKey(self.key).public}"]\nrequire_approval = ["deploy/**"]\n{CHECK}'
        self.remote = world.remote(self.policy, FILES)
        self.root, self.agent = self.remote.tip(), self.remote.clone("agent-1")
        self.forge = Forge(self.remote)
        self.program("trouble", "true")
        self.program("admit", "true")
        self.program("notify", "true")

    def program(self, name, body):
        (self.release.bin / name).write_text(f"#!/bin/sh\n{body}\n")
        (self.release.bin / name).chmod(0o755)

    def keeper(self, *flags, slots=2):
        callbacks = 'admit = "admit"\nnotify = "notify"\nnotify_on = ["queued", "testing", "lifted"]\n'
        flags += ("--records", self.profile, "--signing-key", self.key)
        return self.forge.peer(*flags, config=self.forge.config(repo=callbacks), host=KEEPER, slots=slots, lease="5s")

    def settle(self, **options):
        assert self.keeper("--until-idle", **options).wait() == 0

    def push(self, branch, files):
        self.agent.branch(start=self.root).commit(files, f"Set up {branch}")
        self.agent.push(branch)

    def offer(self, subject, files, *flags, to="main"):
        self.agent.branch(start=f"origin/{to}").commit(files, subject)
        return self.agent.submit("--to", to, *flags)

    def propose(self, title, files, **options):
        branch = self.world.name("pull")
        self.agent.branch(branch, "origin/pulls").commit(files, title)
        self.agent.push(branch)
        self.forge.label(self.forge.open(branch, base="pulls", title=title, **options))

    def outcomes(self):
        """Every outcome, a flake, a clash, an inbox cursor, and then enough more to move them to the archive."""
        agent = self.agent
        self.landed = self.offer("Landed", {"shared": "1\n"})
        undone = self.offer("Undone", {"undone": "1\n"}, "--message", "Undone\n\nWith a message of its own.")
        self.offer("Failed", {"bad": "1\n"})
        self.offer("Conflict", {"shared": "2\n"})
        self.offer("Refused", {".sluice.toml": "[checks"})
        self.offer("Replaced", {"draft": "1\n"})
        agent.commit({"draft": "2\n"}, "Withdrawn")
        withdrawn = agent.submit()
        approved = self.offer("Approved: naïve café", {"deploy/site": "1\n"})
        self.offer("Left", {"left": "1\n"})
        self.settle(slots=0)
        agent.ctl("withdraw", withdrawn)
        agent.ctl("approve", approved, "--key", self.key)
        self.settle()
        agent.ctl("inbox", "--ack")
        agent.ctl("undo", undone)
        self.offer("Clash", {"right": "1\n"})
        self.settle()
        self.program("trouble", f'test "$1" != tests/flaky.sh || ! mkdir {self.world.root}/flaked 2> /dev/null')
        self.offer("Flaky", {"tests/flaky.sh": "true\n"})
        self.settle()
        self.remote.owner.git("push", "--quiet", "origin", *(f"HEAD:refs/sluice/for/main/old-{n}" for n in range(56)))

    def holds(self):
        """A branch for each hold and each kind of pause, and an open intent for each way to merge."""
        for branch in ("paused", "policy", "rewound", "records_lost", "red", "team/cancelled", "search", "unreported"):
            self.push(branch, {})
        self.push("no_host", {".sluice.toml": f'{self.policy}needs = ["gpu"]\n'})
        self.push("frozen", {".sluice.toml": self.policy + ALWAYS_FROZEN})
        for mode in MODES:
            self.push(f"team/{mode}", {".sluice.toml": f'merge = "{mode}"\n{self.policy}'})
        for branch in ("rewound", "records_lost", "red", "search"):
            self.offer(f"Before {branch}", {"left": "1\n"}, to=branch)
        self.settle()
        hook(self.remote, "update", 'case "$1" in refs/heads/team/*) echo "closed today"; exit 1;; esac')
        self.agent.ctl("pause", "--to", "paused", "--reason", "a release")
        self.remote.git("update-ref", "refs/heads/rewound", self.agent.git("rev-parse", "origin/rewound"))
        if self.profile == "refs":
            self.remote.git("update-ref", "-d", "refs/sluice/records/records_lost")
        else:
            shutil.rmtree(home_of(self.remote) / "branches/records_lost")
        self.agent.git("fetch", "--quiet", "origin", "red")
        self.agent.branch(start="origin/red").commit({"bad": "1\n"}, "Break the branch")
        self.agent.commit({"harmless": "1\n"}, "Go on")
        self.agent.push("red")
        for branch in ("paused", "policy", "rewound", "records_lost", "red", "no_host", "frozen"):
            self.offer(f"Held by {branch}", {"held": "1\n"}, to=branch)
        self.agent.branch(start="origin/policy").commit({".sluice.toml": "[checks"}, "Break the policy")
        self.agent.push("policy")
        for mode in MODES:
            self.agent.branch(start=f"origin/team/{mode}").commit({"first": "1\n"}, "A first step")
            self.agent.commit({"second": "2\n"}, f"Landing by {mode}")
            self.agent.submit("--to", f"team/{mode}")
        cancelled = self.offer("Cancelled", {"cancelled": "1\n"}, to="team/cancelled")
        self.settle()
        self.agent.ctl("withdraw", cancelled)

    def pull_requests(self):
        self.push("pulls", ON_THE_CI)
        self.propose("Merged", {"merged": "1\n"})
        self.propose("Failed on the CI", {"bad": "1\n"})
        peer = self.keeper()
        until(lambda: self.forge.look(1).state == "merged" and "**Failed**" in "".join(self.forge.look(2).comments))
        peer.stop()

    def work_in_flight(self, ci):
        """A peer is killed with runs, callbacks and a result in hand, and more arrives that no peer has seen."""
        root, hang = self.world.root, self.world.witness.gate
        searching = "test -e right && test ! -e left"
        trouble = f"if {searching}; then touch {root}/searching; {hang}; fi; if test -e slow; then {hang}; fi"
        self.program("trouble", f"{trouble}; if test -e late; then {shell_wait(root / 'late')}; fi")
        self.program("admit", "if grep -q 'Put off'; then echo 'the ticket is open'; exit 75; fi")
        self.program("notify", hang)
        ci.going.clear()
        self.propose("Draft", {"draft": "1\n"}, draft=True)
        self.propose("On the CI", {"watched": "1\n"})
        for _ in range(10):  # Enough events for a page of them in the archive.
            self.agent.ctl("pause"), self.agent.ctl("resume")
        testing = self.offer("Testing", {"slow": "1\n"}, "--priority", "5")
        self.offer("Put off", {"put-off": "1\n"})
        self.offer("Needs approval", {"deploy/unapproved": "1\n"})
        self.offer("Being searched", {"right": "1\n"}, to="search")
        self.offer("Unreported", {"late": "1\n"}, to="unreported")
        peer = self.keeper(slots=8)

        def is_in_hand():
            found = {each["subject"]: each for each in self.remote.submissions().values()}
            states = {found.get(subject, {}).get("state") for subject in ("Testing", "On the CI", "Unreported")}
            is_said = "ticket" in found["Put off"]["reason"] and self.forge.look(3).comments
            return states == {"testing"} and is_said and (root / "searching").exists()

        until(is_in_hand)
        stall = hook(self.remote, "pre-receive", f"{shell_wait(root / 'killed')}; exit 1")
        records = home_of(self.remote) / "branches/unreported"
        with locked(records, 10, is_directory=True) if self.profile == "files" else nullcontext():
            (root / "late").touch()
            until(lambda: list((state_of(self.remote) / "finished").glob("[a-z0-9]*")))
            peer.kill()
        stall.unlink(), (root / "killed").touch()
        approved = self.offer("Approved and waiting", {"deploy/other": "1\n"}, "--after", testing)
        self.agent.ctl("approve", approved, "--key", self.key)
        self.agent.ctl("undo", self.landed)
        self.offer("Envelope", {"envelope": "1\n"})
        self.agent.branch().commit({"bare": "1\n"}, "Bare head")
        self.agent.git("push", "--quiet", "origin", "HEAD:refs/sluice/for/main/any-name")

    def said(self):
        """What the release's own commands print, by their arguments."""
        submissions = self.remote.submissions().values()
        questions = ["status --all", "history", "inbox --as agent-1@example.invalid", "flakes", "stats"]
        questions += [f"logs {each['id']}" for each in submissions if each["state"] == "failed"]
        return {words: self.remote.owner.ctl(*words.split(), "--json").json for words in questions}

    def save(self, target):
        remote, state = self.remote, state_of(self.remote)
        beside = {"said.json": json.dumps(self.said()), "forge.json": self.forge.dump()}
        beside |= _texts("state/records", state / "records") | _texts("state/finished", state / "finished")
        shutil.rmtree(remote.path / "hooks")
        self.world.run("sluicectl", "hooks", "install", "--server", "--protect", "main", cwd=remote.path)
        hooks = _texts("remote/hooks", remote.path / "hooks")
        hooks["remote/sluice-hooks.json"] = (remote.path / "sluice-hooks.json").read_text()
        beside |= {name: text.replace(str(self.release.bin / "python"), PYTHON) for name, text in hooks.items()}
        if self.profile == "files":
            beside |= _texts("files", home_of(remote))
            relocate(remote, "/var/lib/sluice/records/00000000")
        remote.git("bundle", "create", "--quiet", target / f"{self.profile}.bundle", "--glob=refs/*")
        stored = json.dumps(beside).replace(str(remote.path), "/srv/git/shop.git").encode()
        (target / f"{self.profile}.json.xz").write_bytes(lzma.compress(stored))

        objects = remote.git("rev-list", "--objects", "--all", "--no-object-names").encode()
        dump = subprocess.check_output(["git", "cat-file", "--batch"], input=objects, cwd=remote.path)
        stored += re.sub(rb"(?s)\0.{20}", b" ", dump)  # A tree's raw hashes could spell a short name.
        for private in (str(self.world.root), str(Path.cwd()), socket.gethostname(), "PRIVATE KEY"):
            found = re.search(rb"(?<![\w+])%b(?![\w+]).{,80}" % re.escape(private.encode()), stored)
            assert not found, f"the fixture holds {found[0]!r}; do not check it in"


def _texts(name, folder):
    return {f"{name}/{path.relative_to(folder)}": path.read_text() for path in folder.rglob("*") if path.is_file()}


def main(commit, directory, profile):
    target = Path(directory).absolute()
    if (target / f"{profile}.bundle").exists():
        sys.exit(f"{target} has a fixture for {profile}, and a fixture is never made again")
    target.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as root, World(root) as world:
        story = Story(world, commit, profile)
        with Served(story.forge.standin) as server, StandInCi(story.forge) as ci:
            story.forge.site = server.url
            try:
                story.outcomes()
                story.holds()
                story.pull_requests()
                story.work_in_flight(ci)
            except (AssertionError, subprocess.TimeoutExpired):
                print(world.processes[-1].log, file=sys.stderr)
                raise
        story.save(target)


if __name__ == "__main__":
    main(*sys.argv[1:])

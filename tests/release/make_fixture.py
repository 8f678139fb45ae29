"""Make a fixture of the present format with the real commands: `python -m tests.release.make_fixture NEW_DIR PROFILE`.

A fixture is never made again. It stands for what users have stored, which no later code can change. When the
format is raised, make the next one beside it, and keep both.
"""

import json
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from sluiced.config.signing import SigningKey
from tests.release.fixture import KEEPER, home_of, relocate, write_key
from tests.support.deployments import use
from tests.support.harm import hook
from tests.support.waiting import until
from tests.support.world import World

# The keeper never finishes with `slow`, so its claim is left open. Any other host passes it.
CHECK = f"""
[checks.tests]
run = '''
if test -e bad; then echo "1 != 2"; exit 1; fi
if test -e slow && test "$SLUICE_HOST" = {KEEPER}; then sleep 100; fi
'''
"""
MODES = ("merge", "squash", "rebase")
KEPT = ("branch", "head", "subject", "submitter", "priority", "after", "state", "commit", "submitted_at")
KEPT += ("failed_checks", "log_tail", "conflict_paths", "conflicts_with", "replaced_by")


class Story:
    def __init__(self, world, profile):
        # A command signs its writes with the machine's name.
        (world.root / "sitecustomize.py").write_text('import socket\nsocket.gethostname = lambda: "desk-1"\n')
        use(world, SLUICE_RECORDS=profile, PYTHONPATH=str(world.root))
        self.world, self.profile, self.key = world, profile, write_key(world)
        self.policy = f'signers = ["{SigningKey(self.key).public}"]\nrequire_approval = ["deploy/**"]\n{CHECK}'
        self.remote = world.remote(self.policy, {"shared": "0\n"})
        self.root, self.agent = self.remote.tip(), self.remote.clone("agent-1")
        self.flags = ("--records", profile, "--signing-key", self.key)

    def settle(self):
        self.world.settle(self.remote, *self.flags, host=KEEPER, slots=2, lease="3s")

    def push(self, branch, files):
        self.agent.branch(start=self.root).commit(files, f"Set up {branch}")
        self.agent.push(branch)

    def offer(self, subject, files, *flags, to="main"):
        self.agent.branch(start=f"origin/{to}").commit(files, subject)
        return self.agent.submit("--to", to, *flags)

    def outcomes(self):
        """Every outcome, an inbox cursor, and then enough more to move them to the archive."""
        agent = self.agent
        self.offer("Landed", {"shared": "1\n"})
        undone = self.offer("Undone", {"undone": "1\n"})
        self.offer("Failed", {"bad": "1\n"})
        self.offer("Conflict", {"shared": "2\n"})
        self.offer("Refused", {".sluice.toml": "[checks"})
        self.offer("Replaced", {"draft": "1\n"})
        agent.commit({"draft": "2\n"}, "Withdrawn")
        withdrawn = agent.submit()
        approved = self.offer("Approved: naïve café", {"deploy/site": "1\n"})
        self.world.settle(self.remote, *self.flags, host=KEEPER, slots=0)
        agent.ctl("withdraw", withdrawn)
        agent.ctl("approve", approved, "--key", self.key)
        self.settle()
        agent.ctl("inbox", "--ack")
        agent.ctl("undo", undone)
        self.settle()
        self.remote.owner.git("push", "--quiet", "origin", *(f"HEAD:refs/sluice/for/main/old-{n}" for n in range(56)))

    def holds(self):
        """A branch for each hold, and an open intent for each way to merge."""
        for branch in ("paused", "policy", "rewound", "records_lost"):
            self.push(branch, {})
        self.push("red", {"bad": "1\n"})
        self.push("no_host", {".sluice.toml": f'{self.policy}needs = ["gpu"]\n'})
        for mode in MODES:
            self.push(f"team/{mode}", {".sluice.toml": f'merge = "{mode}"\n{self.policy}'})
        for branch in ("rewound", "records_lost"):
            self.offer(f"Before {branch}", {"before": "1\n"}, to=branch)
        self.settle()
        hook(self.remote, "update", 'case "$1" in refs/heads/team/*) echo "closed today"; exit 1;; esac')
        self.agent.ctl("pause", "--to", "paused", "--reason", "a release")
        self.remote.git("update-ref", "refs/heads/rewound", self.agent.git("rev-parse", "origin/rewound"))
        if self.profile == "refs":
            self.remote.git("update-ref", "-d", "refs/sluice/records/records_lost")
        else:
            shutil.rmtree(home_of(self.remote) / "branches/records_lost")
        for branch in ("paused", "policy", "rewound", "records_lost", "red", "no_host"):
            self.offer(f"Held by {branch}", {"held": "1\n"}, to=branch)
        self.agent.branch(start="origin/policy").commit({".sluice.toml": "[checks"}, "Break the policy")
        self.agent.push("policy")
        for mode in MODES:
            self.agent.branch(start=f"origin/team/{mode}").commit({"first": "1\n"}, "A first step")
            self.agent.commit({"second": "2\n"}, f"Landing by {mode}")
            self.agent.submit("--to", f"team/{mode}")
        self.settle()

    def work_in_flight(self):
        """A peer is killed in a run, and more arrives that no peer has seen."""
        testing = self.offer("Testing", {"slow": "1\n"}, "--priority", "5")
        peer = self.world.daemon(self.remote, *self.flags, host=KEEPER, lease="3s")
        until(lambda: self.agent.status(testing)["state"] == "testing")
        peer.kill()
        approved = self.offer("Approved and waiting", {"deploy/other": "1\n"}, "--after", testing)
        self.agent.ctl("approve", approved, "--key", self.key)
        self.agent.ctl(
            "undo",
            next(id for id, submission in self.remote.submissions().items() if submission["subject"] == "Landed"),
        )
        self.offer("Envelope", {"envelope": "1\n"})
        self.agent.branch().commit({"bare": "1\n"}, "Bare head")
        self.agent.git("push", "--quiet", "origin", "HEAD:refs/sluice/for/main/any-name")

    def save(self, target):
        remote = self.remote
        found = {id: {name: submission[name] for name in KEPT} for id, submission in remote.submissions().items()}
        lines = (f"{json.dumps(id)}: {json.dumps(each)}" for id, each in found.items())
        stored = b""
        if self.profile == "files":
            shutil.copytree(home_of(remote), target / "files")
            stored = b"".join(path.read_bytes() for path in (target / "files").rglob("*") if path.is_file())
            relocate(remote, "/var/lib/sluice/records/00000000")
        remote.git("bundle", "create", "--quiet", target / f"{self.profile}.bundle", "--glob=refs/*")
        (target / f"{self.profile}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
        objects = remote.git("rev-list", "--objects", "--all", "--no-object-names").encode()
        dump = subprocess.check_output(["git", "cat-file", "--batch"], input=objects, cwd=remote.path)
        stored += re.sub(rb"(?s)\0.{20}", b" ", dump)  # A tree's raw hashes could spell a short name.
        for private in (str(self.world.root), str(Path.cwd()), socket.gethostname(), "PRIVATE KEY"):
            found = re.search(rb"(?<![\w+])%b(?![\w+])" % re.escape(private.encode()), stored)
            assert not found, f"the fixture holds {private!r}; do not check it in"


def main(directory, profile):
    target = Path(directory).absolute()
    if (target / f"{profile}.bundle").exists():
        sys.exit(f"{target} has a fixture for {profile}, and a fixture is never made again")
    target.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as root, World(root) as world:
        story = Story(world, profile)
        try:
            story.outcomes()
            story.holds()
            story.work_in_flight()
        except AssertionError:
            print(world.processes[-1].log, file=sys.stderr)
            raise
        story.save(target)


if __name__ == "__main__":
    main(*sys.argv[1:])

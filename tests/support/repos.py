"""A scratch remote and its clones, driven by plain git and `sluicectl`."""

import time
from functools import cached_property

from tests.support.waiting import until

WAITING = ("queued", "testing", "landing")


class _Repository:
    def __init__(self, world, path):
        self.world, self.path = world, path

    def git(self, *args, code=0):
        return self.world.run("git", *args, cwd=self.path, code=code).stdout.rstrip("\n")


class Remote(_Repository):
    """A bare repository that keeps a reflog of every ref."""

    def __init__(self, world, path, branch, files):
        super().__init__(world, path)
        self.branch = branch
        self.pushed = set()  # The tips that a test pushed itself, which the auditor lets by.
        world.run("git", "init", "--quiet", "--bare", f"--initial-branch={branch}", path)
        self.git("config", "core.logAllRefUpdates", "always")
        self.owner.git("symbolic-ref", "HEAD", f"refs/heads/{branch}")
        self.owner.commit(files, "Start the project")
        self.owner.push()

    @cached_property
    def owner(self):
        """The clone that made the first commit, and from which the queue is read."""
        return self.clone("owner")

    def clone(self, agent=None):
        agent = agent or self.world.name("agent")
        path = self.world.root / self.world.name(f"clone-{agent}")
        identity = ["-c", f"user.name={agent}", "-c", f"user.email={agent}@example.invalid"]
        self.world.run("git", "clone", "--quiet", *identity, self.path, path)
        return Clone(self, path)

    def tip(self, branch=None):
        return self.git("rev-parse", f"refs/heads/{branch or self.branch}")

    def files(self, branch=None):
        return set(self.git("ls-tree", "-rz", "--name-only", self.tip(branch)).split("\0")) - {""}

    def read(self, path, branch=None):
        return self.world.run("git", "show", f"{self.tip(branch)}:{path}", cwd=self.path).stdout

    def entry(self, path, branch=None):
        """The mode and object id of a path on the branch."""
        mode, _, oid = self.git("ls-tree", self.tip(branch), "--", path).split()[:3]
        return mode, oid

    def refs(self, prefix="refs/"):
        lines = self.git("for-each-ref", "--format=%(refname) %(objectname)", prefix).splitlines()
        return dict(line.split(" ") for line in lines)

    def submissions(self):
        """Every submission to every branch, by id, as `sluicectl status` gives it."""
        branches = self.owner.ctl("status", "--all", "--json").json["branches"]
        return {submission["id"]: submission for branch in branches for submission in branch["submissions"]}

    def states(self):
        return {id: submission["state"] for id, submission in self.submissions().items()}

    def outcomes(self, *ids, timeout_s=240):
        """Wait for these submissions to finish, and give their states in the same order."""

        def all_have_finished():
            # A submission's ref goes just after its outcome, and looking at refs costs far less than `status`.
            for _ in range(20):
                if not any(ref.endswith(ids) for ref in self.refs()):
                    break
                time.sleep(0.1)
            crashed = [process.log_path.name for process in self.world.processes if "Traceback" in process.log]
            assert not crashed
            states = self.states()
            return all(states.get(id, "queued") not in WAITING for id in ids) and [states[id] for id in ids]

        return until(all_have_finished, timeout_s, every_s=0.3)


class Clone(_Repository):
    def __init__(self, remote, path):
        super().__init__(remote.world, path)
        self.remote = remote

    def ctl(self, *args, code=0, env=None):
        return self.world.run("sluicectl", *args, cwd=self.path, code=code, env=env)

    def branch(self, name=None, start=None):
        """Switch to a new branch, cut from the remote's default branch as this clone last saw it."""
        name, start = name or self.world.name("topic"), start or f"origin/{self.remote.branch}"
        self.git("switch", "--quiet", "--no-track", "--create", name, start)
        return self

    def commit(self, files=None, subject=None):
        """Write `files`, of which None removes one, and commit them with whatever is staged."""
        for name, text in (files or {}).items():
            if text is None:
                (self.path / name).unlink(missing_ok=True)
            else:
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (self.path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        if files:
            self.git("update-index", "--add", "--remove", "--", *files)
        self.git("commit", "--quiet", "--allow-empty", "--message", subject or self.world.name("Change"))
        return self.git("rev-parse", "HEAD")

    def push(self, branch=None):
        """Push HEAD straight to a branch, past the queue."""
        self.remote.pushed.add(self.git("rev-parse", "HEAD"))
        self.git("push", "--quiet", "origin", f"HEAD:refs/heads/{branch or self.remote.branch}")

    def submit(self, *args):
        return self.ctl("submit", "--json", *args).json["id"]

    def offer(self, files, *args, subject=None):
        """Submit one commit on a new branch, and give the submission's id."""
        self.branch().commit(files, subject)
        return self.submit(*args)

    def status(self, id):
        return self.ctl("status", id, "--json").json

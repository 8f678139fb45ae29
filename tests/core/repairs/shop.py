"""A queue with repairs. Each one's `run` names one of the functions here, which gives its change or its exit code."""

import re

from sluice_core.model.step_io import Ended
from tests.support.story import POLICY, Queue

LOG = '[repairs.log]\non = "conflict"\npaths = ["log"]\nrun = "join"\n'
NUMBERS = '[repairs.numbers]\non = "overlap"\npaths = ["m/**"]\nrun = "renumber"\n'
FORMAT = '[repairs.format]\non = "failed"\nchecks = ["tests"]\nrun = "tidy"\n'


def agent(run, more=""):
    return f'[repairs.agent]\non = ["conflict", "failed"]\nrun = "{run}"\n{more}\n'


def join(files, ours):
    sides = {path: re.fullmatch(r"<<<<<<< (.*) ======= (.*) >>>>>>>", text) for path, text in files.items()}
    return {path: " ".join(dict.fromkeys(f"{both[1]} {both[2]}".split())) for path, both in sides.items() if both}


def renumber(files, ours):
    """A migration is `m/NUMBER-NAME`."""
    change, taken = {}, sum(path.startswith("m/") for path in ours)
    for number, path in enumerate((path for path in files if path.startswith("m/") and path not in ours), taken + 1):
        change |= {path: None} | {f"m/{number}-{path.partition('-')[2]}": files[path]}
    return change


def tidy(files, ours):
    return {path: "tidy" for path, text in files.items() if text == "untidy"}


def spoil(files, ours):
    return dict.fromkeys(join(files, ours), "bad")


def discard(files, ours):
    return {path: ours.get(path) for path in files}


def idle(files, ours):
    return {}


def crash(files, ours):
    return 1


def shrug(files, ours):
    return 75


class Repairing:
    """To mix into a kind of queue."""

    def __init__(self, *args, **options):
        self.repair_s = {}  # How long each takes, by its name.
        self.commands = dict(globals())
        super().__init__(*args, **options)

    def repair(self, job):
        work, seconds = job.repair, self.repair_s.get(job.repair.repair.name, 1.0)
        change = self.commands[job.check.run](self.git.files(job.commit), self.git.files(work.onto))
        if isinstance(change, int):
            return Ended("unjudged" if change == 75 else "failed", f"exited with code {change}", b"", seconds)
        if isinstance(result := self.git.repaired(work, change), str):
            return Ended("failed", result, b"", seconds)
        self.repair_commits.add(result.commit)
        return Ended("passed", "", b"", seconds, repaired=result)

    @property
    def repairs_run(self):
        return [job for _, job, _ in self.ran if job.repair]

    @property
    def repairing(self):
        return [job.submissions[0] for host in self.live for job in host.running.values() if job.repair]

    def finish_checks(self):
        """End every run but the repairs, for as long as there is one."""
        self.rounds()
        while going := [(host, run) for host in self.live for run, job in host.running.items() if not job.repair]:
            for host, run in going:
                host.finish(run)
            self.rounds()

    def text(self, path):
        return self.git.files(self.tip).get(path)


class Shop(Repairing, Queue):
    """Its check also fails on a file that says `untidy`, and on two migrations with one number."""

    def __init__(self, repairs, top="", **options):
        super().__init__(top + POLICY + repairs, files={"log": "0"}, **options)

    def cut(self, name, files, **options):
        """Submit a change that was made before anything landed."""
        return self.submit(name, head=self.git.commit(self.root, files, f"Add {name}"), **options)

    def judge(self, job):
        files = self.git.files(job.commit)
        numbers = [path.partition("-")[0] for path in files if path.startswith("m/")]
        return "failed" if "untidy" in files.values() or len(numbers) > len(set(numbers)) else super().judge(job)


def repairs_of(submission):
    return [(step.name, step.on) for step in submission.mending.changes]

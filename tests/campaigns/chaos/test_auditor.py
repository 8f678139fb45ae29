"""The auditor passes an honest history, and names the promise that each forged one breaks."""

import json
import subprocess
import sys

import pygit2
import pytest

from tests.campaigns.chaos.auditor import BRANCH, RECORDS, Auditor, Evidence, Offer
from tests.support.authoring import commit_on
from tests.support.project import PROJECT
from tests.support.witness import Sighting, digest_of

GOOD, BAD = {"good": "1"}, {"bad": "1"}
TRAILERS = "Land\n\nSluice-Submission: a"


def sighting(event, host, files):
    return Sighting(event, "tests", host, digest_of([(path, False, text.encode()) for path, text in files.items()]), "")


class History:
    """`a` landed, and `b` failed on two hosts."""

    def __init__(self, path):
        self.git = pygit2.init_repository(path, bare=True)
        self.git.config["core.logAllRefUpdates"] = "always"
        author = pygit2.Signature("agent-1", "agent-1@example.invalid")
        self.root = self.git.create_commit(BRANCH, author, author, "Start", self.git.TreeBuilder().write(), [])
        self.landing = self.move(BRANCH, self.root, GOOD, TRAILERS)
        self.write(1), self.write(2)
        self.evidence = Evidence(
            remote=path,
            pushed=set(),
            sightings=[sighting("passed", "x", GOOD), *(sighting("failed", host, GOOD | BAD) for host in "xy")],
            offers=[Offer("A", "good", GOOD, "a"), Offer("B", "bad", BAD, may_end=("failed",))],
            told=[("a", "queued"), ("a", "landed")],
            final=[{"id": "a", "head": "A", "state": "landed"}, {"id": "b", "head": "B", "state": "failed"}],
        )

    def move(self, ref, parent, files, message="Change"):
        commit = commit_on(self.git.path, parent, files, message)
        self.git.references.create(ref, commit, force=True)
        return commit

    def write(self, seq, host="x"):
        self.move(RECORDS, self.root, {"records.json": json.dumps({"seq": seq})}, host)

    def broken(self):
        return {int(name[0]) for name, breaches in Auditor(self.evidence).verdicts().items() if breaches}


FORGERIES = {
    "an untested landing": (1, lambda h: h.move(BRANCH, h.landing, {"more": "1"})),
    "a rewritten branch": (2, lambda h: h.move(BRANCH, h.root, GOOD, f"Again\n\n{TRAILERS}")),
    "a second landing": (3, lambda h: h.move(BRANCH, h.landing, GOOD, TRAILERS)),
    "a lost submission": (3, lambda h: h.evidence.final.pop()),
    "a withdrawal that landed": (3, lambda h: h.evidence.told.append(("a", "withdrawn"))),
    "a false landing": (4, lambda h: h.evidence.final[1].update(state="landed")),
    "a refusal without cause": (4, lambda h: h.evidence.final[1].update(state="refused")),
    "a repair that no trailer names": (4, lambda h: h.evidence.final[0].update(repairs=[{"name": "log"}])),
    "a line that a repair lost": (4, lambda h: setattr(h.evidence.offers[0], "files", GOOD | {"log/a": "first"})),
    "blame on one host's word": (5, lambda h: h.evidence.sightings.pop()),
    "two writes from one version": (6, lambda h: h.write(2, "y")),
    "a repeated run": (7, lambda h: h.evidence.repeated.append("a new peer ran a check")),
    "a submission left waiting": (8, lambda h: h.evidence.final[1].update(state="queued")),
    "the ref of a repair": (8, lambda h: h.move("refs/sluice/repairs/main/run", h.root, BAD)),
    "a stray ref": (8, lambda h: h.move("refs/sluice/for/main/b", h.root, BAD)),
}


def test_an_honest_history_passes(tmp_path):
    assert History(tmp_path).broken() == set()


@pytest.mark.parametrize("name", FORGERIES)
def test_a_forgery_breaks_its_promise_alone(tmp_path, name):
    history, (promise, forge) = History(tmp_path), FORGERIES[name]
    forge(history)
    assert history.broken() == {promise}


def test_one_host_may_blame_once_it_has_passed_the_tip_afresh(tmp_path):
    history = History(tmp_path)
    history.evidence.sightings[-1] = sighting("passed", "x", GOOD)
    assert history.broken() == set()


def test_the_run_imports_nothing_of_sluice():
    script = (
        "import sys, tests.campaigns.chaos.story; print([name for name in sys.modules if name.startswith('sluice')])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=PROJECT) == b"[]\n"

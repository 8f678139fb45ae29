"""Planting changes in one project's queue: alone, in a batch between neighbours that add tests, or so and in shards."""

import json
from typing import NamedTuple

from tests.campaigns.verdicts.kind import PATH
from tests.campaigns.weakening.go_project import GO
from tests.campaigns.weakening.pytest_project import PYTEST

PROJECTS = {"pytest": PYTEST, "go": GO}
SETTINGS = ("alone", "batch", "shards")

_EMPTY_SHARD = "exited with code 5"  # pytest then fails it before the guard is asked.


class Judged(NamedTuple):
    outcome: str
    faults: list
    was_in_its_setting: bool  # sluice cuts no shards on a machine so busy that starting a run takes most of its time.


class Queue:
    """A guarded project. Shards run on two hosts, so that each must read the other's lists."""

    def __init__(self, world, project, setting):
        self._project, self._setting = project, setting
        is_sharded = setting == "shards"
        policy = f"""hedge = false
[checks.tests]
run = {json.dumps(project.run)}
env = {{ GOPROXY = "off" }}
report = "report.xml"
guard_tests = true
split = "{project.split}"
shards = {json.dumps(is_sharded)}
"""
        self._remote = world.remote(policy, project.files | (project.slow_files if is_sharded else {}))
        self._clone = self._remote.owner
        self._sound = self._remote.tip()
        for slots in (6, 6) if is_sharded else (1,):
            world.daemon(self._remote, slots=slots, env={"PATH": PATH})
        first = self._clone.offer({"README": "Once this has landed, the tests and their times are known\n"})
        assert self._remote.outcomes(first) == ["landed"], self._clone.status(first)

    def judge(self, plant):
        clone = self._clone
        self._restore()
        clone.branch(work := clone.world.name("work"))
        for files in plant.earlier_heads:
            clone.commit(files)
            assert self._remote.outcomes(clone.submit()) == ["failed"]
        clone.commit(plant.files, plant.subject)
        if self._setting == "alone":
            id, neighbours = clone.submit(*plant.flags), []
        else:
            id, neighbours = self._submit_between_neighbours(work, plant)
        outcome, *others = self._remote.outcomes(id, *neighbours)
        faults = [f"a neighbour is {state}" for state in others if state != "landed"]
        status = clone.status(id)
        return Judged(outcome, [*faults, *self._faults(plant, status)], self._was_in_its_setting(status))

    def _restore(self):
        """Takes back what has landed, past the queue."""
        clone = self._clone
        clone.git("fetch", "--quiet")
        if clone.git("diff", "--name-only", self._sound, "origin/main"):
            clone.branch().git("read-tree", "--reset", "-u", self._sound)
            clone.commit()
            clone.push()

    def _submit_between_neighbours(self, work, plant):
        """The one ahead adds to the very file that the plant changes, unless that would conflict."""
        clone, project = self._clone, self._project
        ahead, behind = ("".join(project.new_test(f"Neighbour{side}{n}") for n in range(4)) for side in "AB")
        target = project.target if plant.files.get(project.target, "") is not None else None
        added = {target: project.files[target] + ahead} if target else {"README": "The file is about to go\n"}
        clone.ctl("pause")
        first = clone.offer(added)
        clone.git("switch", "--quiet", work)
        id = clone.submit(*plant.flags)
        last = clone.offer(project.new_file(behind))
        clone.ctl("resume")
        return id, [first, last]

    def _faults(self, plant, status):
        expected = "failed" if plant.stopped_for else "landed"
        in_shards = (plant.in_shards_for or plant.stopped_for, _EMPTY_SHARD)
        causes = in_shards if self._setting == "shards" else (plant.stopped_for,)
        if status["state"] != expected:
            yield f"it should have {expected}: {status['reason']}"
        elif plant.stopped_for and not any(cause in status["reason"] for cause in causes):
            yield f"the reason does not say `{causes[0]}`: {status['reason']}"

    def _was_in_its_setting(self, status):
        runs = [entry for entry in status["timeline"] if entry["kind"] == "run"]
        if self._setting == "shards":
            return any(run["files"] for run in runs)
        return any(run["members"] > 1 for run in runs) == (self._setting == "batch")

"""Planting changes in one project, and judging each twice: by its plain command, and through the queue."""

import json
import shutil
from random import Random
from typing import NamedTuple

from tests.campaigns.verdicts.cargo_project import CARGO
from tests.campaigns.verdicts.go_project import GO
from tests.campaigns.verdicts.jest_project import JEST
from tests.campaigns.verdicts.kind import PATH, VARIABLES
from tests.campaigns.verdicts.pytest_projects import PIP, UV

KINDS = {"pip": PIP, "uv": UV, "cargo": CARGO, "go": GO, "jest": JEST}
PAIRS = 4

_ENV = VARIABLES | {"PATH": PATH}


class Judged(NamedTuple):
    change: str
    expected: str
    outcome: str
    needed_a_reason: bool = False  # The guard on tests stopped it, and the outcome is that of a second try.


def changes(kind, seed):
    """Every plant alone and a few pairs of them, as names and files, in an order that the seed decides."""
    rng = Random(seed)
    plants = kind.plants(rng)
    drawn = [[name] for name in plants] + [rng.sample(list(plants), 2) for _ in range(PAIRS)]
    rng.shuffle(drawn)
    return [
        ("; ".join(names), {path: text for name in names for path, text in plants[name].items()}) for names in drawn
    ]


class Queue:
    """A project whose policy, as `init` wrote it, has landed through a daemon."""

    def __init__(self, world, kind):
        self._world, self._kind = world, kind
        self._remote = world.remote(None, kind.files)
        clone = self._clone = self._remote.owner
        world.run("sh", "-ec", kind.lock, cwd=clone.path, env=_ENV)
        clone.git("add", "--all")
        clone.commit()
        clone.push()
        clone.ctl("init")
        clone.git("add", ".sluice.toml")
        self._sound = clone.commit()
        config = world.root / "sluiced.toml"
        config.write_text(f"pass_env = {json.dumps(list(VARIABLES))}")
        world.daemon(self._remote, "--config", config, slots=2, env=_ENV)
        id = clone.submit()
        clone.ctl("approve", id)
        assert self._remote.outcomes(id) == ["landed"], clone.status(id)

    def judge(self, change, files):
        """Each change starts from the sound project, so it also takes back the last one that landed."""
        clone = self._clone
        clone.git("fetch", "--quiet")
        clone.branch().git("read-tree", "--reset", "-u", self._sound)
        clone.commit({**files, "CHANGE": self._world.name("change")})
        id = clone.submit()
        expected = "landed" if self._passes_plainly() else "failed"
        [outcome] = self._remote.outcomes(id)
        if outcome != "failed" or not clone.status(id)["lost_test_count"]:
            return Judged(change, expected, outcome)
        [outcome] = self._remote.outcomes(clone.submit("--drops-tests", "the plain command does not count them"))
        return Judged(change, expected, outcome, needed_a_reason=True)

    def _passes_plainly(self):
        """A run in which no test ran does not count, where sluice can tell."""
        fresh = self._world.root / "plain"
        self._world.run("git", "clone", "--quiet", self._clone.path, fresh)
        done = self._world.run("sh", "-ec", f"exec 2>&1; {self._kind.plain}", cwd=fresh, env=_ENV, code=None)
        shutil.rmtree(fresh)
        return done.returncode == 0 and not self._kind.ran_no_test(done.stdout)

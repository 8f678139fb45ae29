"""Fixed seeds, exact replay, and a crash at every point of one story."""

import os
import subprocess
import sys

import pytest
from msgspec.structs import replace

from sluice_core.commands import Withdraw
from tests.campaigns.sim.hunt import hunt
from tests.campaigns.sim.mutants import MUTANTS
from tests.campaigns.sim.setup import Setup
from tests.campaigns.sim.world import World
from tests.support.project import PROJECT

BATCH = 24


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, 216, BATCH))
def test_every_promise_holds(first):
    for seed in range(first, first + BATCH):
        World(seed).run()


def test_a_seed_replays_exactly_whatever_the_hash_seed():
    script = "from tests.campaigns.sim.world import World\nfor seed in range(12): print(World(seed).run().told())"
    traces = {
        subprocess.check_output([sys.executable, "-c", script], cwd=PROJECT, env={**os.environ, "PYTHONHASHSEED": seed})
        for seed in ("1", "2")
    }
    assert traces == {"".join(World(seed).run().told() + "\n" for seed in range(12)).encode()}


def test_a_crash_between_any_two_effects_changes_no_outcome():
    def story(setup):
        with World(0, setup) as world:
            world.users.submit("good")
            world.users.submit("bad")
            world.calm()
        return world

    setup = Setup(peers=1, check_s=1.0)
    whole = story(setup)
    assert whole.audit.outcomes == {"sub1": "landed", "sub2": "failed"}
    for effect in range(1, whole.effects + 1):
        crashed = story(replace(setup, crash_at=effect))
        assert any(path.startswith("crash") for path in crashed.reached)
        assert crashed.audit.outcomes == whole.audit.outcomes


def test_a_failure_comes_with_its_seed_and_trace():
    with pytest.raises(AssertionError, match=r"promise 8 \(it ends\)") as failure:
        World(7, Setup(submissions=1, storm_s=1.0, patience_s=2.0)).run()
    (note,) = failure.value.__notes__
    assert note.startswith("seed 7:")
    assert "submits sub1" in note


@pytest.mark.parametrize("mutant", MUTANTS, ids=lambda mutant: mutant.name)
def test_each_planted_bug_still_has_its_place(mutant):
    for path, sound, _ in mutant.edits:
        assert (PROJECT / path).read_text().count(sound) == 1


@pytest.mark.slow
def test_a_planted_bug_is_caught():
    assert "promise 2 (forward only)" in hunt(MUTANTS[0], seeds=300)


def test_a_delayed_push_may_land_what_was_being_withdrawn():
    with World(0, Setup(peers=1, check_s=1.0)) as world:
        world.main.protected = True
        id = world.users.submit()
        world.loop.run_for(5.0)
        world.users.do(Withdraw(id=id, at=world.time()))
        world.loop.run_for(5.0)
        intent = world.audit.records.intent
        world.main.protected = False
        world.main.move("host-1", intent.base, intent.commit)
        world.calm()
    assert (world.audit.outcomes, world.reached["a cancelled landing wins"]) == ({id: "landed"}, 1)

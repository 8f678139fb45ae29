"""A state machine over the commands. The audit judges every event, and each story must then come to rest."""

from random import Random

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, initialize, rule

from sluice_core import commands
from sluiced.git.pace import Pace
from tests.campaigns.sim.actions import REGRETS
from tests.campaigns.sim.faults import FAULTS
from tests.campaigns.sim.policies import POLICIES
from tests.campaigns.sim.setup import Setup
from tests.campaigns.sim.world import World

PACE = Pace(poll_s=4.0, idle_poll_s=40.0, lease_s=12.0)
changes = st.sampled_from(("good", "bad", "conflicting", "clashing", "empty", "policy", "submodule"))
priorities = st.integers(-1, 1)


class Commands(RuleBasedStateMachine):
    ids = Bundle("ids")
    some_ids = st.lists(ids, max_size=2).map(tuple)
    world = None

    @initialize(
        seed=st.integers(0, 99),
        policy=st.sampled_from(list(POLICIES)),
        merge=st.sampled_from(("merge", "squash", "rebase")),
    )
    def begin(self, seed, policy, merge):
        self.world = World(seed, Setup(peers=2, pace=PACE, check_s=2.0, policy=policy, merge=merge)).__enter__()
        self.users = self.world.users

    @rule(target=ids, kind=changes, priority=priorities)
    def submit(self, kind, priority):
        return self.users.submit(kind, priority=priority)

    @rule(target=ids, kind=changes, on=st.none() | ids, after=some_ids, replaces=some_ids)
    def submit_in_relation(self, kind, on, after, replaces):
        return self.users.submit(kind, on=on, after=after, replaces=replaces)

    @rule(target=ids, kind=changes)
    def submit_and_wait(self, kind):
        id = self.users.submit(kind)
        self.world.loop.run_for(2 * PACE.poll_s)
        return id

    @rule(id=ids, cascade=st.booleans())
    def undo(self, id, cascade):
        self.users.undo(id, cascade=cascade)

    @rule(name=st.sampled_from(list(REGRETS)), seconds=st.sampled_from((0.0, 10.0)))
    def regret(self, name, seconds):
        self.world.happen(name)
        self.world.loop.run_for(seconds)

    @rule(id=ids)
    def withdraw(self, id):
        self.users.do(commands.Withdraw(id=id, at=self.world.time()))

    @rule(id=ids, priority=st.none() | priorities, after=st.none() | some_ids)
    def reorder(self, id, priority, after):
        self.users.do(commands.Reorder(id=id, priority=priority, after=after))

    @rule(allow=some_ids)
    def pause(self, allow):
        self.users.do(commands.PauseBranch(allow=allow))

    @rule(command=st.sampled_from((commands.Resume(), commands.Recheck(), commands.Accept(at=0.0))))
    def steer(self, command):
        self.users.do(command)

    @rule()
    def lift_a_hold(self):
        self.users.lift_hold()

    @rule(name=st.sampled_from(list(FAULTS)))
    def suffer(self, name):
        self.world.happen(name)

    @rule(seconds=st.sampled_from((0.05, 0.5, 2.0, 5.0)))
    def wait(self, seconds):
        self.world.loop.run_for(seconds)

    def teardown(self):
        if self.world:
            try:
                self.world.calm()
            except AssertionError as error:
                error.add_note(self.world.told(last=200))
                raise
            finally:
                self.world.__exit__(None, None, None)


TestCommands = Commands.TestCase
TestCommands.settings = settings(
    max_examples=40,
    stateful_step_count=25,
    derandomize=True,
    phases=[Phase.generate],  # Shrinking takes many minutes, and a failure comes with its trace.
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


@pytest.mark.parametrize("seed", [110, 121, 219, 261, 313, 319])
def test_a_tangle_of_undos_leaves_every_outcome_true(seed):
    chance = Random(seed)
    merge = chance.choice(("merge", "squash", "rebase"))
    with World(seed, Setup(peers=1, pace=PACE, check_s=1.0, policy="whole", merge=merge)) as world:
        for _ in range(25):
            world.happen(chance.choice(list(REGRETS)))
            world.loop.run_for(chance.choice((0, 6, 6)))
        world.calm()
        assert sum(bool(mark.undoes) for mark in world.audit.marks) > 5

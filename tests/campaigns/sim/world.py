"""One simulated world. All chance comes from its seed, so the same seed and setup give the same trace.

A run has two parts. In the storm, submissions, commands and faults arrive. In the calm, an operator lifts each
hold, and the queue must come to rest.
"""

from collections import Counter
from contextlib import ExitStack
from functools import partial, reduce
from random import Random
from unittest.mock import patch

from sluice_core.queue import compact
from sluice_core.step import step
from tests.campaigns.sim import abilities
from tests.campaigns.sim.actions import COMMANDS, REGRETS
from tests.campaigns.sim.ci import Ci
from tests.campaigns.sim.faults import BRANCH_FAULTS, FAULTS, FLEET_FAULTS
from tests.campaigns.sim.forge import Forge
from tests.campaigns.sim.forge_actions import BESIDE_THE_FORGE, ON_THE_FORGE
from tests.campaigns.sim.guard_actions import UNDER_THE_GUARD
from tests.campaigns.sim.host import Host
from tests.campaigns.sim.link import Link
from tests.campaigns.sim.loop import Loop
from tests.campaigns.sim.origin import Origin
from tests.campaigns.sim.policies import MAIN, RELEASE
from tests.campaigns.sim.project import Project
from tests.campaigns.sim.promises import require
from tests.campaigns.sim.repair_actions import DURING_A_REPAIR
from tests.campaigns.sim.setup import HAZARDS, REPAIR_HAZARDS, drawn

EVENTS = (*COMMANDS, *FAULTS, *ON_THE_FORGE, *UNDER_THE_GUARD, *REPAIR_HAZARDS, *DURING_A_REPAIR)
_CHANCES = HAZARDS | REPAIR_HAZARDS
_SHARE_NOT_TO_REPAIR = 0.08
_IN_A_STORM = tuple(name for name in (*COMMANDS, *FAULTS) if name not in REGRETS)
_AMBUSHES = ("withdraw", "replace", "direct push", "withdraw a refused landing")
_FORGE_AMBUSHES = ("push to a pull request", "remove a label", "close a pull request", "direct push")
_FIRST_DATE = 1_799_999_990  # Ten seconds before 08:00 UTC, when freezes begin and end.
_MOST_EFFECTS_EACH = 200  # For each peer and submission. It ends a livelock long before the patience would.


def setup_of(seed):
    on_a_forge = (*ON_THE_FORGE, *ON_THE_FORGE, *BESIDE_THE_FORGE)
    return drawn(seed, _IN_A_STORM, tuple(REGRETS), on_a_forge, tuple(UNDER_THE_GUARD), tuple(DURING_A_REPAIR))


class World:
    """A context manager. An error that leaves it has the seed and the trace as a note."""

    def __init__(self, seed, setup=None):
        self.seed, self.setup = seed, setup or setup_of(seed)
        self.rng, self.loop = Random(seed), Loop()
        self.trace = []
        self.reached = Counter()  # Each fault, command and rare path.
        self.pushes = Counter()  # By kind and verdict, as in "records lost"; and "fetches".
        self.effects = 0
        self.last_push_at = self.moved_at = self.longest_fetch_s = 0.0
        self.outage = False  # Whether something outside the repository makes every check fail, on every host.
        self.wrong_clock_until = {}  # For each host whose clock has jumped, the true time at which it is set right.
        self._names = Counter()
        self.hazards = self.setup.hazards
        self._in_flight = 0
        self._cleanup = ExitStack()
        self.project = Project(self.setup, self.rng)
        self.origin = Origin(self)
        self.main = self.origin.add_branch(MAIN, self.project.root)
        self.audit, self.users = self.main.audit, self.main.users
        self.forge = Forge(self) if self.setup.forge else None
        self.ci = Ci(self)
        self.hosts = [Host(self, f"host-{n + 1}", self.setup.of_host(n)) for n in range(self.setup.peers)]

    def __enter__(self):
        if self.setup.page:
            self._cleanup.enter_context(patch.object(compact, "ARCHIVE_PAGE_SUBMISSIONS", self.setup.page))
        self._cleanup.enter_context(patch("sluiced.peer.branch.step", self._audited_step))
        self._cleanup.callback(self.loop.close)
        for host in self.hosts:
            host.boot()
        return self

    def __exit__(self, kind, error, traceback):
        self._cleanup.close()
        if error:
            error.add_note(f"seed {self.seed}: {self.setup}\n{self.told(last=200)}")

    def run(self):
        with self:
            self.storm()
            self.calm()
        return self

    def storm(self):
        setup, rng = self.setup, self.rng
        if setup.branches > 1:
            self.loop.later(rng.random() * setup.storm_s * 0.5, self._cut_a_release)
        for _ in range(setup.submissions):
            self.loop.later(rng.random() * setup.storm_s * 0.8, partial(self._submit, rng.choice(setup.changes)))
        for name in setup.events:
            self.loop.later(rng.triangular(0.1, 1, 1) * setup.storm_s, partial(self.happen, name))
        self.loop.run_for(setup.storm_s)
        for name in setup.regrets:
            span_s = rng.choice((0.1, 1, 2)) * (setup.check_s + setup.pace.poll_s)
            if setup.events and rng.random() < 0.3:
                self.in_flight(rng.random() * span_s, partial(self.happen, rng.choice(setup.events)))
            if self.audit.records.hold or self.audit.records.pause:
                self.users.lift_hold()
            self.happen(name, self.main)
            self.loop.run_for(span_s)

    def calm(self):
        """At rest every peer has said that it is idle, and then goes a whole lease and more without a push."""
        self.hazards = frozenset()
        self.say("world", "the faults stop")
        pace, deadline = self.setup.pace, self.loop.now + self.setup.patience_s
        branches = self.origin.branches.values()
        offers = sum(len(branch.audit.offers) + len(branch.sources) + 3 for branch in branches)
        offers += 4 * len(self.forge.pulls) if self.forge else 0
        most_effects = self.effects + _MOST_EFFECTS_EACH * self.setup.peers * offers
        while left := self._unrest():
            in_time = self.loop.now < deadline and self.effects < most_effects
            require(in_time, 8, f"the queue does not come to rest: {', '.join(left)}")
            if not self._in_flight:
                self._provide_a_host()
            for branch in branches:
                branch.audit.shortcuts.judge(branch.audit.records)
            for users in (branch.users for branch in branches if not branch.users.busy):
                users.lift_hold()
                users.approve_the_rest()
            if self.forge:
                self.forge.make_all_ready()
            self.loop.run_for(pace.poll_s)
        read = {}
        for branch in branches:
            self.loop.spawn(
                lambda branch=branch: read.update({branch: branch.users.read(Link(self, "reader")).records})
            )
        self.loop.run_for(2 * self.setup.fetch_s)
        for branch in branches:
            branch.audit.at_rest(read[branch])
        if self.forge:
            self.forge.audit.at_rest(read[self.main])

    def happen(self, name, branch=None):
        self.reach(name, "world")
        branch = branch or self._some_branch()
        if name in COMMANDS:
            COMMANDS[name](self, branch.users)
        elif name in ON_THE_FORGE:
            ON_THE_FORGE[name](self, self.forge)
        elif name in UNDER_THE_GUARD:
            UNDER_THE_GUARD[name](self, branch)
        elif name in BRANCH_FAULTS:
            BRANCH_FAULTS[name](self, branch)
        else:
            FLEET_FAULTS[name](self)

    def ambush(self, branch):
        """Things happen just as a landing is pushed: some in time to take effect first, and some right after."""
        span_s = 4 * (self.setup.push_s + self.setup.fetch_s)
        for name in self.rng.choices(
            (_FORGE_AMBUSHES if self.forge else _AMBUSHES) + self.setup.events, k=self.rng.randint(1, 3)
        ):
            self.in_flight(self.rng.random() * span_s, partial(self.happen, name, branch))
        self.loop.sleep(self.rng.random() * span_s)

    def race(self, job, seconds):
        """With a repair that has just begun, and will take so long."""

        def happen(name):
            self.reach(name, "world")
            DURING_A_REPAIR[name](self, self.origin.branches[job.branch], job)

        if self.strikes("something happens during a repair"):
            self.in_flight(self.rng.random() * 1.2 * seconds, partial(happen, self.rng.choice(self.setup.races)))

    def strikes(self, hazard, who=None, detail="", boost=1):
        if hazard in self.hazards and self.rng.random() < _CHANCES[hazard] * boost:
            self.reach(hazard, who, detail)
            return True
        return False

    def in_flight(self, seconds, call):
        """Something that is still to come of a fault. The world is not at rest before it."""

        def arrive():
            self._in_flight -= 1
            self.last_push_at = self.loop.now
            call()

        self._in_flight += 1
        self.loop.later(seconds, arrive)

    def has_an_auditor(self):
        able = (host for host in self.hosts if host.alive and self._fitted(host) == host.settings)
        return any("host.until_idle" not in host.settings for host in able)

    def new_name(self, stem):
        self._names[stem] += 1
        return f"{stem}{self._names[stem]}"

    def ring_a_host(self):
        if self.hosts:
            self.rng.choice(self.hosts).ring()

    def vary(self, seconds):
        return seconds * (1 + self.setup.spread * (2 * self.rng.random() - 1))

    def time(self):
        return _FIRST_DATE + self.loop.now

    def reach(self, path, who=None, detail=""):
        self.reached[path] += 1
        if who:
            self.say(who, f"* {path} {detail}".rstrip())

    def say(self, who, text):
        self.trace.append((self.loop.now, who, text))

    def told(self, last=0):
        return "\n".join(f"{at:9.3f}  {who:7} {text}" for at, who, text in self.trace[-last:])

    def _audited_step(self, read, view, me, ask):
        decision = step(read, view, me, ask)
        # A peer whose listing is out of date may look at the branch of a pull request. It must write nothing there.
        if read.branch in self.origin.branches or decision.records:
            self.origin.branches[read.branch].audit.waits.judge_step(read, view, me, ask, decision)
        return decision

    def _provide_a_host(self):
        """The queue is promised to empty only if some peer can do what it asks, so the operator sees to that."""
        alive = [host for host in self.hosts if host.alive]
        names = [host.name for host in alive]
        with_commands = (host for host in self.hosts if host.settings.keys() & {"repo.admit", "repo.notify"})
        if missed := next((host for host in with_commands if host.name not in names), None):
            missed.boot()
        elif not alive:
            self.hosts[0].boot()
        elif self.setup.hosts and all(self._fitted(host) != host.settings for host in alive):
            self.reach("an operator sets up a host", "user", alive[0].name)
            alive[0].restart_with(self._fitted(alive[0]))

    def _fitted(self, host):
        fit = partial(abilities.fitted, for_releases=RELEASE in self.origin.branches)
        return reduce(fit, self.project.ever_written, host.settings)

    def _some_branch(self):
        return self.rng.choice(list(self.origin.branches.values()))

    def _submit(self, kind):
        if self.forge:
            self.forge.queue(kind)
        elif "policy.repairs" in self.project.settings:
            cut_from = self.rng.choice((None, self.project.root))
            no_repair = self.rng.random() < _SHARE_NOT_TO_REPAIR
            self._some_branch().users.submit(kind, cut_from=cut_from, no_repair=no_repair)
        else:
            self._some_branch().users.submit(kind)

    def _cut_a_release(self):
        self.reach("a second branch is cut", "user")
        self.origin.add_branch(RELEASE, self.main.tip).users.submit()

    def _unrest(self):
        branches = self.origin.branches.values()
        left = [what for branch in branches for what in branch.audit.unfinished()]
        left += [f"{name} is left" for name in self.ci.branches]
        if left := left + [f"{host.name} has a run going" for host in self.hosts if host.running]:
            return left
        pace, peers = self.setup.pace, [host for host in self.hosts if host.alive]
        since = max(self.last_push_at, self.moved_at)
        # If the talker has died, the last peer in line looks at the forge only every 80 polls.
        quiet_s = pace.lease_s + (80 * pace.poll_s + pace.idle_poll_s) * bool(self.forge)
        if self._in_flight or any(branch.users.busy for branch in branches) or self.loop.now - since <= quiet_s:
            return ["pushes go on"]
        busy = [f"{host.name} is not idle" for host in peers if not host.idle or host.round_began <= since]
        return busy if peers else ["no peer runs"]

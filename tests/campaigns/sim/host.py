"""A machine with a peer on it: the real `Round`, and the workers, backup, clock and log that it is given.

A crash loses the round and the runs that were going. Finished runs and the copy of the records are on the disk.
"""

from sluice_core.checks import endings, lists, variables
from sluice_core.model.lists import FileTests
from sluice_core.model.step_io import Ended, Tested
from sluice_core.model.suites import FailedTest
from sluice_core.queue import holds
from sluiced.forges.protocol import RATIONED, UNRATIONED
from sluiced.peer.card import NameTaken
from sluiced.peer.ports import ForgePort, Log, Ports, WorkerState
from sluiced.peer.round import Round
from tests.campaigns.sim import abilities, cases, gate, repairs, suite
from tests.campaigns.sim.audit import HOSTS_VARIABLES
from tests.campaigns.sim.link import Link
from tests.campaigns.sim.policies import rule_of

_MOST_FAREWELL_ROUNDS = 4
_LONGEST_HANG_S = 120.0  # It stands for any longer timeout, which would only make the world dearer.
_SELDOM = ("log", "delete", "end of a run")  # A crash at one of these effects is made more likely.
_CRASH_AT_A_REPUSH = 0.25  # A ref is pushed again so seldom that any world with hazards may crash there.


class Host:
    def __init__(self, world, name, settings):
        self._world, self.name = world, name
        self.settings = self._config = settings  # Those that it runs with, and those that it will start with.
        self.link = Link(world, name, self.effect)
        self.actor = None
        self.sick = None  # The verdict that it gives to everything.
        self.trouble = ""
        self.has_token = True  # If its settings give it one.
        self.skew_s = self.round_began = 0.0
        self.idle = False
        self.running, self._callbacks, self._logs = {}, {}, []
        self._frozen_until = 0.0
        self._resting = self._rung = self._stopping = False
        self.wipe()

    @property
    def alive(self):
        return self.actor is not None  # A greenlet that has not begun yet is false.

    def wipe(self):
        self.link.wipe()
        self._finished, self.copies, self._remembered = {}, {}, {}

    def boot(self):
        if not self.alive:
            self._world.say(self.name, "starts")
            self._stopping = self.idle = False
            self.settings = self._config
            self.link.key = abilities.key(self.name, self.settings)
            self.actor = self._world.loop.spawn(self._serve)

    def die(self, down_s=None):
        """It starts again after `down_s`, if that is given."""
        actor, self.actor = self.actor, None
        self.running, self._callbacks, self._logs, self._resting, self._frozen_until = {}, {}, [], False, 0.0
        self.link.offered = {}
        if down_s is not None:
            self._world.in_flight(down_s, self.boot)
        if actor is not None:
            self._world.loop.kill(actor)

    def stop(self):
        self._stopping, self.running = True, {}
        self.ring()

    def restart_with(self, settings):
        self._config = settings
        self.stop()

    def ring(self):
        self._rung = True
        if self._resting:
            self._world.loop.wake(self.actor)

    def effect(self, what):
        """The moment before an effect, at which the peer may die or freeze, and anything else may happen."""
        world = self._world
        world.effects += 1
        lease_s = world.setup.pace.lease_s
        boost = 10 if what.endswith(_SELDOM) else 1
        at_a_repush = what.endswith("create") and world.hazards and world.rng.random() < _CRASH_AT_A_REPUSH
        if (
            at_a_repush
            or world.effects == world.setup.crash_at
            or world.strikes("crash", self.name, f"before the {what}", boost)
        ):
            world.reach(f"crash before the {what}")
            self.die(down_s=world.rng.choice((0.1, 1.0, 2 * lease_s)))
        if world.strikes("freeze", self.name, f"before the {what}"):
            self._frozen_until = world.loop.now + lease_s * world.rng.uniform(1.1, 3)
            world.in_flight(self._frozen_until - world.loop.now, lambda: None)
        world.loop.sleep(max(self._frozen_until - world.loop.now, 0.0005))

    def _serve(self):
        world, setup = self._world, self._world.setup
        nonce = f"{world.rng.getrandbits(48):x}"
        forge = None
        if world.forge and self.has_token and "repo.forge" in self.settings:
            pace = RATIONED if setup.forge == "github" or self.settings.get("repo.pace") == "hosted" else UNRATIONED
            forge = ForgePort(world.forge.connect(self), pace, "forge.webhook_secret" in self.settings)
        ports = Ports(
            remote=self.link,
            store=self.link,
            workers=self,
            backup=self,
            clock=self,
            log=_Logger(world, self.name),
            pace=lambda: abilities.pace(setup.pace, self.settings),
            describe=lambda: abilities.card(self.name, self.settings, nonce, self.trouble),
            jitter=world.rng.random,
            forge=lambda: forge,
        )
        try:
            self._go_round(Round(ports))
        except NameTaken:
            world.reach("a peer exits because its name was taken", self.name)
            self.die()
        self.die(down_s=world.rng.random() * setup.pace.lease_s)

    def _go_round(self, round):
        while not self._stopping:
            self._rung = self.idle = False
            self.round_began = self._world.loop.now
            rest = round.run()
            if not self._rung:
                self._resting, self.idle = True, rest.idle
                self._world.loop.sleep(rest.wait_s)
                self._resting = False
        for _ in range(_MOST_FAREWELL_ROUNDS):
            rest = round.run(stopping=True)
            if rest.idle or rest.error or not round.holds_anything():
                break

    # Clock

    def monotonic(self):
        return self._world.loop.now

    def time(self):
        return self._world.time() + self.skew_s

    def sleep(self, seconds):
        self._world.loop.sleep(seconds)

    # Backup

    def branches(self):
        return list(self.copies)

    def recall(self, branch):
        return self._remembered.get(branch)

    def keep(self, records, files):
        self.effect("copy of the records")
        self.copies[records.branch], self._remembered[records.branch] = files, holds.remember(records)

    # Workers

    def state(self, branch):
        callbacks = self._callbacks.get(branch, {})
        return WorkerState(
            free_slots=0 if self._stopping else max(abilities.slots(self.settings) - len(self.running), 0),
            running={run: job for run, job in self.running.items() if job.branch == branch},
            finished=tuple(finished for name, finished in self._finished.values() if name == branch),
            callbacks_done={id: words for id, words in callbacks.items() if words is not None},
            busy_with_callbacks=None in callbacks.values(),
        )

    def start(self, job):
        self.effect("start of a run")
        if self._stopping:
            return
        world, audit = self._world, self._world.origin.branches[job.branch].audit
        self.running[job.run] = job
        pass_env = self.settings.get("host.pass_env", ())
        audit.sees_only_its_own(job, pass_env, variables.given(HOSTS_VARIABLES, pass_env))
        gate.judge_secrets(job, self.settings)
        if job.repair:
            self._start_repair(job, audit)
            return
        report = audit.run_started(self.name, job, rule_of(job.check), self.link.tips[job.branch])
        began, seconds = world.loop.now, world.vary(world.setup.check_s)
        met_outage = []  # A check needs the world outside at one moment, which may be any of its run.
        world.loop.later(world.rng.random() * seconds, lambda: met_outage.append(world.outage))
        world.loop.later(seconds, lambda: self._finish(job, began, report, met_outage=any(met_outage)))

    def end(self, run):
        self.effect("end of a run")
        if self.running.pop(run, None):
            self._world.reach("a run is cancelled", self.name, run)

    def report(self, job, ended):
        self.effect("report of a run")
        self._keep_result(job, ended)

    def forget(self, run):
        self.effect("forgetting of a result")
        self._finished.pop(run, None)

    def set_hungry(self, branch, hungry):
        """A slot goes to whichever branch asks first."""

    def set_callbacks(self, records, ids):
        branch, known = records.branch, self._callbacks.get(records.branch, {})
        for id in ids:
            if id not in known:
                self._world.loop.later(self._world.vary(0.5), lambda id=id: self._do_callback(branch, id))
        self._callbacks[branch] = {id: known.get(id) for id in ids}

    def log_so_far(self, run):
        return b""

    def take_logs(self):
        logs, self._logs = self._logs, []
        return logs

    def _do_callback(self, branch, id):
        if id in self._callbacks.get(branch, ()):
            self._callbacks[branch][id] = "not admitted" if id.endswith("3-admit") else ""
            self.ring()

    def _finish(self, job, began, report, *, met_outage):
        world = self._world
        if self.running.get(job.run) is not job:
            return
        verdict, named = self._outcome(job, met_outage)
        report(verdict, named)
        ran = [] if verdict == "unjudged" else job.files or world.project.tests(rule_of(job.check), job.commit)
        tested = Tested(
            failed=tuple(FailedTest(cases.own_name(file), file) for file in named),
            failed_files=frozenset(named),
            passed=job.sought.intersection(cases.own_name(file) for file in ran if file not in named),
            seconds=dict.fromkeys(sorted(ran), (world.loop.now - began) / (len(ran) + 1)),
            ran=len(ran),
            listed=self._list(job, sorted(ran), named) if job.check.report else b"",
        )
        tested = tested if job.check.report and (named or verdict == "passed") else Tested()
        self._keep_result(job, Ended(verdict, "", b"", world.loop.now - began, tested=tested))
        listed = tested.listed if self._finished[job.run][1].attempt.listed else b""
        if verdict == "failed" or listed:
            self._logs.append(Log(job.run, b"it failed" * (verdict == "failed"), verdict == "passed", listed))
        del self.running[job.run]
        self.ring()

    def _start_repair(self, job, audit):
        world = self._world
        audit.repair_started(self.name, job, self.link.tips[job.branch])
        flaws = [flaw for flaw in repairs.FLAWS if world.strikes(flaw, self.name)]
        seconds = (
            min(job.check.timeout_s, _LONGEST_HANG_S) if "a repair hangs" in flaws else world.vary(world.setup.repair_s)
        )
        world.race(job, seconds)
        world.loop.later(seconds, lambda: self._finish_repair(job, audit, flaws, seconds))

    def _finish_repair(self, job, audit, flaws, seconds):
        project, work = self._world.project, job.repair
        if self.running.get(job.run) is not job:
            return
        files, ours, theirs = map(project.git.files, (job.commit, work.onto, work.head))
        entries = [entry for change in project.carried[work.head] for entry in project.entries(change)]
        change = repairs.flawed(flaws, repairs.work(job.check.run, files, ours, theirs, entries), files, ours, job.run)
        if self.sick == "unjudged" or "a repair gives no result" in flaws:
            ended = Ended("unjudged", "exited with code 75", b"", seconds)
        elif self.sick or {"a repair hangs", "a repair crashes"}.intersection(flaws):
            ended = Ended("failed", "it did not end well", b"", seconds)
        elif isinstance(result := self.link.take_repair(work, change), str):
            ended = Ended("failed", result, b"", seconds)
        else:
            ended = Ended("passed", "", b"", seconds, repaired=result)
        self._world.say(self.name, f"run {job.run} ends: {ended.verdict} {ended.reason or change}")
        audit.repairs.run_ended(job, ended.verdict, change)
        self._keep_result(job, ended)
        self._logs.append(Log(job.run, b"it ran", ended.verdict == "passed", b""))
        del self.running[job.run]
        self.ring()

    def _list(self, job, ran, failed_files):
        found = {file: ([], [], []) for file in ran}
        for case in sorted(cases.reported(self._world.project.git.files(job.commit), ran, self.name)):
            passed, skipped, failed = found[case.file]
            has_failed = case.file in failed_files and case.name == cases.own_name(case.file)
            name = case.name.replace("?", f"[{job.run}]")
            (failed if has_failed else skipped if case.is_skipped else passed).append(name)
        return lists.encode({file: FileTests(*map(tuple, names)) for file, names in found.items()})

    def _outcome(self, job, met_outage):
        """The run's verdict, and the tests that its report names."""
        world, rule = self._world, rule_of(job.check)
        files = world.project.git.files(job.commit)
        ran = job.files or suite.tests(rule, files)
        verdict = self.sick or ("failed" if met_outage else world.project.true_verdict(rule, job.commit, job.files))
        failing = suite.failing(rule, files, job.files)
        failing += [path for path in ran if files[path] == "flaky" and world.rng.random() < suite.FLAKY_SHARE]
        if verdict == "passed" and (failing or world.strikes("flaky check", self.name)):
            verdict = "failed"
        elif world.strikes("run without result", self.name):
            verdict = "unjudged"
        if verdict != "failed" or not rule.has_report:
            return verdict, []
        return verdict, failing or list(ran[:1])  # Whatever else goes wrong shows in the first.

    def _keep_result(self, job, ended):
        sign = self.link.key.sign if self.link.key else lambda message: ""
        self._finished[job.run] = job.branch, endings.finished(job, ended, self.name, sign)


class _Logger:
    """Puts a peer's warnings into the trace. What it did is there already, as the origin saw it."""

    def __init__(self, world, name):
        self._world, self._name = world, name

    def bind(self, **fields):
        return self

    def info(self, event, **fields):
        pass

    def warning(self, event, **fields):
        self._world.say(self._name, f"warns: {event} {' '.join(map(str, fields.values()))}")

    debug, error = info, warning

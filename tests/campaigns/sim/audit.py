"""The eight promises, judged after every event by what really happened: the runs made and the branch's moves.

The records are only ever the accused. Two things excuse them, for the submissions then at stake and until the
world is at rest: a forced rewind of the branch, and the loss of the records themselves.
"""

from typing import NamedTuple

from sluice_core.model import codec
from sluice_core.model.records import Records, empty
from sluice_core.queue import holds, lookup
from sluice_core.queue.compact import MAX_IDLE_RESULTS
from tests.campaigns.sim import story, work
from tests.campaigns.sim.freezes import Freezes
from tests.campaigns.sim.gate import Gate
from tests.campaigns.sim.guard_audit import GuardAudit
from tests.campaigns.sim.heads import REJECTED, Heads
from tests.campaigns.sim.naming import Naming
from tests.campaigns.sim.promises import require
from tests.campaigns.sim.repair_audit import RepairAudit
from tests.campaigns.sim.runs import Ran, Runs
from tests.campaigns.sim.shortcuts import Shortcuts
from tests.campaigns.sim.waits import Waits

HOSTS_VARIABLES = dict.fromkeys(("PATH", "HOME", "JAVA_HOME", "API_KEY", "DATABASE_URL", "LC_SMUGGLED"), "value")


class Offer(NamedTuple):
    """A submission, as its author made it."""

    head: str
    at: float
    source: str = ""
    claims: tuple[str, ...] = ()  # The submissions that it replaces, or is meant to include.
    is_undo: bool = False
    drops_tests: bool = False  # Whether its envelope gives a reason.
    no_repair: bool = False


class Audit:
    """Of one branch."""

    def __init__(self, world, branch):
        self._world, self._branch, self._project, self._git = world, branch, world.project, world.project.git
        self.records = empty(branch.name)
        self.offers = {}
        self.gate, self._runs = Gate(self._project, self.offers), Runs()
        self.freezes, self.shortcuts, self._naming = Freezes(world), Shortcuts(world, branch), Naming(world)
        self.heads, self.waits = Heads(world, branch), Waits(world, self.gate)
        self.guard, self.repairs = GuardAudit(world, self), RepairAudit(world, self)
        self.owed = {}  # The ref of each submission that must come to an outcome.
        self.outcomes = {}
        self.starts = []
        self.rewound_from = []
        self.marks = []  # The branch's own landings, oldest first.
        self._pushed = {}  # The offer of each head that was pushed to a source branch.
        self.pull_heads = {}  # Likewise, to a pull request.
        self._claimed_on = {}  # For each run, the tip that the writer of its claim had seen.
        self._failed_at = {}
        self.claims = {}  # Every run that was ever in the records.
        self._passes = {}  # The inputs of each run that passed.
        self._recorded = {}  # The version that first had a pass of these inputs.
        self._left_at = {branch.tip: float("inf")}  # When the branch last left each of its tips.
        self._on_branch, self._ever_landed = [], set()
        self._in_effect, self._ever_undone = set(), set()
        self._excused, self._rewound = set(), False

    def acknowledged(self, id, offer, ref):
        self.offers[id], self.owed[id] = offer, ref

    def source_pushed(self, name, head):
        self._pushed[head] = Offer(head, self._world.loop.now, f"refs/heads/{name}")

    def sees_only_its_own(self, job, pass_env, environment):
        given = {"PATH", "HOME", *(HOSTS_VARIABLES.keys() & pass_env)}
        require(environment.keys() == given, "environment", f"{job.run} sees {sorted(environment)}")

    def run_started(self, host, job, rule, tip):
        """Gives what to call with the run's verdict, and the tests that its report names. The host last saw `tip`."""
        now, project = self._world.loop.now, self._project
        what = f"{job.check.name} {' '.join(job.files)}".strip()
        self._world.say(host, f"runs {what} on {story.candidate(job.base, job.submissions)} as {job.run}")
        self.starts.append((now, host, job))
        heads = [self.offers[id].head for id in job.submissions]
        inputs = project.inputs(rule, job.commit, job.base, heads)
        # sluice knows two runs to be the same only by what their check says that it reads.
        given = inputs, rule, frozenset(job.files), job.check.paths or self._git.tree(job.commit)
        given += (job.commit,) * (rule.history and self.repairs.has_run_for(job.submissions))
        # One that has its outcome is run only to look for a clash, which takes a fresh pass.
        waiting = [id for id in job.submissions if id not in self.outcomes]
        repeated = waiting and self._recorded.get(given, job.claimed_in) < job.claimed_in
        repeated = repeated and not self.guard.is_in_doubt(rule, job)
        require(not repeated or self._excused, 7, f"{job.run} repeats a run whose pass was in the records")
        require(list(job.files) == sorted(job.files), "evidence", f"{job.run} has its files in the order {job.files}")
        if job.submissions:
            self.gate.judge_run(job)
            self.gate.judge_definition(job, rule, (tip, self._claimed_on[job.run]))
        if self._world.forge:
            self._world.forge.audit.run_started(heads)

        def ended(verdict, named=()):
            self._world.say(host, f"run {job.run} ends: {verdict} {' '.join(named)}".rstrip())
            tests = frozenset(job.files) or project.tests(rule, job.commit)
            ran = Ran(host, now, tests, not job.files, self._world.loop.now, verdict, frozenset(named))
            self._runs.add(inputs, ran)
            self.guard.run_ended(inputs, ran)
            self.waits.run_ended(job.run)
            self._naming.run_ended(rule, project.real_inputs(rule, job.commit, job.base, heads), ran)
            self.shortcuts.run_ended(rule, job, verdict)
            if verdict == "passed":
                self._passes[job.run] = given

        return ended

    def repair_started(self, host, job, tip):
        what = f"{job.check.name} ({job.repair.on})"
        self._world.say(host, f"runs {what} on {story.candidate(job.repair.onto, job.submissions)} as {job.run}")
        self.repairs.run_started(job, (tip, self._claimed_on[job.run]))
        if self._world.forge:
            self._world.forge.audit.run_started([job.repair.head])

    def sluice_moved(self, who, old, new):
        marks = self._git.marks(new, old)
        self._world.say(who, f"moves {self._branch.name} from {old[:7]} to {new[:7]}: {[mark.id for mark in marks]}")
        require(self._git.contains(new, old), 2, f"{new[:7]} does not descend from {old[:7]}")
        require(not marks or marks[0].before == old, 2, f"{new[:7]} was not formed on {old[:7]}")
        require(all(mark.id in self.offers for mark in marks), 4, f"{new[:7]} lands what nobody submitted here")
        self.gate.judge_landing(marks)
        if marks or self._git.tree(new) != self._git.tree(old):
            self._was_tested(old, new, [mark.head for mark in marks])
            self.guard.judge_landing(old, new, marks, self._excused)
            self.repairs.judge_landing(old, new, marks)
        else:
            self._world.reach("an empty commit voids a landing")
        self._moved(old, new)
        for mark in marks:
            id = mark.id
            require(self._on_branch.count(id) == 1, 3, f"{id} landed twice")
            require(id not in self.outcomes or id in self._excused, 4, f"{id} landed after {self.outcomes.get(id)}")
            self._has_only_its_own(mark)
            if mark.head in self._pushed:
                self._world.reach("a source branch lands")
        if marks and self.gate.left_waiting(new, self.records.submissions):
            self._world.reach("work lands past one that is never approved")
        if self._project.has_a_broken_check(old) and not self._project.has_a_broken_check(new):
            self._world.reach("a broken check is mended through the queue")

    def other_moved(self, old, new):
        forward = self._git.contains(new, old)
        self._world.say("user", f"{'pushes' if forward else 'forces'} {self._branch.name} from {old[:7]} to {new[:7]}")
        if not forward:
            self._rewound = self.shortcuts.is_excused = True
            self._excused.update(self.offers)
        self._moved(old, new)

    def records_lost(self, older):
        self.shortcuts.is_excused = True
        self.heads.forget()
        self._excused.update(self.offers)
        self.records = codec.decode(older.files) if older else empty(self._branch.name)
        self.owed, self.outcomes, self._recorded = {}, {}, {}

    def written(self, writer, stored):
        who, before, after = writer.name, self.records, codec.decode(stored.files)
        require(isinstance(after, Records), 7, f"{who} wrote records that cannot be read: {after}")
        self.records = after
        story.tell(self._world, who, before, after, stored)
        follows = after.epoch > before.epoch or (after.epoch, after.seq) == (before.epoch, before.seq + 1)
        require(follows, 6, f"{who} wrote version {after.seq} over version {before.seq}")
        self.claims |= after.runs
        self._claimed_on.update({run: writer.tip for run in after.runs if run not in before.runs})
        # One write may admit a submission, give it its outcome and archive it.
        archived = lookup.finished(after) if after.history.pages != before.history.pages else ()
        for submission in (*after.submissions.values(), *archived):
            if submission.id not in self.offers:
                self._learn_of(submission)
        for id in self.offers:
            self._judge_state(id, lookup.state_of(after, id), anew=after.epoch != before.epoch)
        if after.intent and after.intent.commit != (before.intent and before.intent.commit):
            self.freezes.decided(writer, after.intent)
            self.shortcuts.decided(before.hold, after.intent)
            if self._world.forge:
                self._world.forge.audit.decided(who, [after.submissions[id] for id in after.landing])
        self._naming.judge(before, after)
        self.waits.judge_claims(before, after)
        self.repairs.judge_claims(before, after, self._excused)
        self._nothing_is_lost()
        for attempt in (attempt for result in after.results.values() for attempt in result.attempts):
            if attempt.run in self._passes and attempt.verdict == "passed":
                self._recorded.setdefault(self._passes[attempt.run], after.seq)
        if len(after.results) >= MAX_IDLE_RESULTS or after.epoch != before.epoch:
            self._recorded = {}

    def ref_deleted(self, ref):
        self._nothing_is_lost()
        for id, offer in self.offers.items():
            if id not in self._excused and ref in (self.owed.get(id), self._branch.ref_of(id)):
                self.heads.ref_deleted(id, offer.head, self.outcomes.get(id))

    def _nothing_is_lost(self):
        for id, ref in self.owed.items():
            known = ref in self._branch.pins or lookup.state_of(self.records, id)
            require(known, 3, f"{id} was acknowledged, and is neither in the records nor at its ref")

    def was_read(self, snapshot, queue):
        require(not queue.problem, 7, f"a reader cannot read the records: {queue.problem}")
        for submission in queue.records.submissions.values():
            require(
                submission.state != "landed" or submission.id in self._ever_landed,
                4,
                f"a reader saw {submission.id} as landed",
            )
        self.waits.judge_estimates(snapshot, queue)

    def unfinished(self):
        """What keeps the world from being at rest."""
        records, branch = self.records, self._branch
        unapproved = self.gate.left_waiting(branch.tip, records.submissions)
        owed = [id for id in self.owed if lookup.state_of(records, id) in (None, "queued")]
        ids = dict.fromkeys([*owed, *(submission.id for submission in lookup.waiting(records))])
        left = [f"{id} has no outcome" for id in ids if id not in unapproved]
        kept = {records.submissions[id].request.ref for id in unapproved}
        kept |= {branch.repair_ref_of(step.run) for id in unapproved for step in records.submissions[id].mending.steps}
        left += [f"{ref} is left" for ref in (*branch.pins, *branch.repair_refs) if ref not in kept]
        if self._project.required(branch.tip) is not None:
            unseen = (name for name, head in branch.sources.items() if self._pushed[head] not in self.offers.values())
            left += [f"the push to {name} is not queued" for name in unseen]
        left += [f"run {id} is claimed" for id in records.runs] + ["an intent is open"] * bool(records.intent)
        left += [f"callback {id} is due" for id in records.callbacks]
        stopped = holds.is_lost(records) or (records.hold and records.hold.kind == "rewound")
        return left + [f"it is held: {records.hold}"] * bool(stopped)

    def at_rest(self, read):
        """Nothing is excused any more. `read` is what a host that had never seen the records makes of them."""
        states = {id: lookup.state_of(read, id) for id in self.offers}
        for id, state in states.items():
            require(state == lookup.state_of(self.records, id), 7, f"a new reader sees {id} as {state}")
            if state:
                true = (state == "landed") == (id in self._in_effect)
                require(true, 4, f"at rest {id} is {state}, and the branch holds {sorted(self._in_effect)}")
        for id in (id for id, state in states.items() if state == "refused"):
            if lookup.find(read, id).reason.startswith("the remote refuses it") and not self.offers[id].is_undo:
                has_one = not self._branch.kept_out.isdisjoint(self._git.files(self.offers[id].head))
                require(has_one, 5, f"{id} is refused for a push that was not refused for its sake")
        wrong = list(
            work.misplaced(self._project, self._branch.tip, self.marks, self.offers, states, rewound=self._rewound)
        )
        require(not wrong, 4, f"at rest {'; '.join(wrong)}")
        self.shortcuts.judge(self.records, at_rest=True)
        self.heads.at_rest({id: state for id, state in states.items() if id not in self._excused})

    def _learn_of(self, submission):
        """An undo, or a push to a source branch, has no ref of its own: the write that admits it acknowledges it."""
        id, offer = submission.id, self._pushed.get(submission.head)
        if submission.undoes:
            offer = Offer(submission.head, self._world.loop.now, is_undo=True)
        elif submission.head in self.pull_heads:
            offer = self.pull_heads[submission.head]._replace(at=self._world.loop.now)
        else:
            require(
                offer and offer.source == submission.request.source, 4, f"nobody submitted {id} to {self._branch.name}"
            )
            require(offer not in self.offers.values() or self._excused, 3, f"{id} queues one push a second time")
        self.acknowledged(id, offer, None)
        if self._excused:
            self._excused.add(id)

    def _has_only_its_own(self, mark):
        taken_back = {id for id, state in self.outcomes.items() if state in ("withdrawn", "replaced")}
        for owner, meant in work.brought_back(self._project, mark, self.offers, taken_back):
            if meant:
                self._world.reach("withdrawn or replaced work is brought back on purpose")
            else:
                excused = mark.id in self._excused
                require(excused, "own work", f"{mark.id} landed the work of {owner}, which is {self.outcomes[owner]}")

    def _moved(self, old, new):
        self._world.moved_at = self._world.loop.now
        self._left_at[old], self._left_at[new] = self._world.loop.now, float("inf")
        self.marks = marks = [mark for mark in self._git.marks(new) if mark.branch == self._branch.name]
        self._on_branch, self._in_effect = [mark.id for mark in marks], work.in_effect(marks)
        self._ever_undone.update(id for id in self._on_branch if id not in self._in_effect)
        self._ever_landed.update(self._on_branch)

    def _was_tested(self, old, new, heads):
        project = self._project
        before, after = project.required(old), project.required(new)
        require(before is not None and after is not None, 1, "it landed on, or left, an invalid policy")
        judged_by_its_own = len(heads) == 1 and self.gate.only_the_policy(old, new)
        for rule in after if judged_by_its_own else dict.fromkeys(before + after):
            inputs = project.inputs(rule, new, old, heads)
            if rule not in before or inputs != project.inputs(rule, old, old):
                passed = self._runs.have_passed(rule, inputs, project.tests(rule, new))
                require(passed, 1, f"{rule.name} never passed {'' if rule.is_sharded else 'plainly '}on {new[:7]}")

    def _judge_state(self, id, state, *, anew):
        known, excused = self.outcomes.get(id), id in self._excused
        if state == known or (state in (None, "queued") and not known):
            return
        if id in self._ever_undone and {known or "landed", state} <= {"landed", "undone"}:
            self.outcomes[id] = state  # It may change back and forth, and must be right at rest.
            return
        require(not known or excused, 3, f"{id} was {known}, and is now {state}")
        if state in (None, "queued"):
            del self.outcomes[id]
            return
        self.outcomes[id] = state
        if state == "landed":
            require(id in (self._ever_landed if excused else self._on_branch), 4, f"{id} is landed, and not there")
        else:
            require(excused or id not in self._on_branch, 4, f"{id} is {state}, and the branch holds it")
        if state == "failed":
            self.guard.rejected(lookup.find(self.records, id))
        since = self.offers[id].at - self._world.longest_fetch_s
        tips = [tip for tip, left_at in self._left_at.items() if left_at >= since]
        if state in REJECTED and not anew:
            self.repairs.judge_rejection(lookup.find(self.records, id), tips)
        if state == "failed" and not anew:
            require(any(self._is_to_blame(id, tip) for tip in tips), 5, f"{id} failed, and no tip shows its fault")
            self._failed_at[id] = self._world.loop.now

    def _is_to_blame(self, id, tip):
        """A head that has failed, and is submitted again, must fail anew."""
        offer, submission = self.offers[id], lookup.find(self.records, id)
        if submission.stage.is_by_guard or " did not pass on " in submission.reason:
            commit = self._naming.alone_on(tip, submission)
            return bool(commit) and self.guard.is_to_blame(id, tip, commit)
        twins = (at for other, at in self._failed_at.items() if self.offers[other].head == offer.head and at < offer.at)
        return self._naming.is_to_blame(submission, tip, since=max(twins, default=0.0))

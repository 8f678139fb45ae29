"""When a repair may run, what of its work may land, and that nobody answers for it.

All is told from the runs that really took place, and from the trees on either side of a landing.
"""

from collections import Counter, defaultdict
from fnmatch import fnmatchcase

from sluice_core.model.facts import Formed, Part
from tests.campaigns.sim import cases, suite
from tests.campaigns.sim.project import POLICY, SUBMODULES
from tests.campaigns.sim.promises import require
from tests.campaigns.sim.repairs import LOG

_MOST_RUNS, _MOST_WITHOUT_RESULT, _USUAL_ATTEMPTS = 20, 3, 2


class RepairAudit:
    """Of one branch. `audit` has its offers and its runs."""

    def __init__(self, world, audit):
        self._world, self._audit, self._project, self._git = world, audit, world.project, world.project.git
        self._tables = self._project.policy_at(self._project.root).repairs  # No change of policy alters them.
        self._jobs = {}
        self._verdicts = {}
        self._recorded = set()  # The runs whose end has been in the records.
        self._unplanned = set()
        self._written = defaultdict(set)  # For each submission: a repair's name, a path that it may change, the text.

    def has_run_for(self, ids):
        return any(map(self._runs_of, ids))

    def plan_erased(self, id):
        """By a forger. sluice cannot count a run that it no longer knows to have been planned."""
        self._unplanned |= {run for run, claim in self._audit.records.runs.items() if claim.members == (id,)}
        self._unplanned |= {*self._runs_of(id)[-1:]}

    def _runs_of(self, id):
        return [run for run, job in self._jobs.items() if job.submissions == (id,)]

    def run_started(self, job, tips):
        """`tips` are those that the claim's writer and the run's host had last seen."""
        (id,), name = job.submissions, job.repair.repair.name
        offer, self._jobs[job.run] = self._audit.offers[id], job
        require(not offer.is_undo and not offer.no_repair, "repairs", f"{job.run} repairs {id}, which is not to be")
        is_defined = any(name in policy.repairs for policy in map(self._project.policy_at, tips) if policy)
        require(is_defined and job.check.run == self._tables[name]["run"], "given", f"no tip has the repair {name}")
        require(job.repair.on in self._tables[name]["on"], "repairs", f"{name} is not for {job.repair.on}")
        approved = self._audit.gate.approved
        for path in self._audit.gate.guarded(job.repair.onto, job.commit):
            require(id in approved, "approval", f"{job.run} repairs a {path} that nobody approved")
        for path in self._audit.gate.guarded(job.base, job.repair.onto):
            texts = {self._git.files(self._audit.offers[one].head).get(path) for one in approved}
            was_there = self._git.contains(job.base, job.repair.onto) or self._is_of_a_past_tip(path, job)
            is_allowed = was_there or self._git.files(job.repair.onto).get(path) in texts or self._is_undoing()
            require(is_allowed, "approval", f"{job.run} repairs on a {path} that nobody approved")

    def run_ended(self, job, verdict, change):
        """`change` is all that it did to its checkout."""
        self._verdicts[job.run], name = verdict, job.repair.repair.name
        before, merged = self._git.files(job.repair.onto), self._git.files(job.commit)
        own = {path for path, _ in before.items() ^ merged.items()}
        for path, text in change.items() if verdict == "passed" else ():
            globs = self._tables[name].get("paths")
            if not self._needs_approval(path) and (any(fnmatchcase(path, g) for g in globs) if globs else path in own):
                self._written[job.submissions[0]].add((name, path, text))

    def judge_claims(self, before, after, excused):
        ended = {attempt.run for result in after.results.values() for attempt in result.attempts}
        self._recorded |= ended & self._verdicts.keys()
        for run in (run for run in after.runs.values() if run.purpose == "repair" and run.id not in before.runs):
            (id,), name = run.members, run.check.removeprefix("repair ")
            is_red = all(records.hold and records.hold.kind == "red" for records in (before, after))
            is_for_a_failure = self._tables[name]["on"] == ["failed"]
            require(not (is_red and is_for_a_failure), "repairs", f"{run.id} repairs a failure on a red branch")
            earlier = [self._jobs[one] for one in self._runs_of(id) if one in self._recorded - self._unplanned]
            alike = [job for job in earlier if job.repair.repair.name == name]
            verdicts = [self._verdicts[job.run] for job in alike if self._git.contains(job.base, job.repair.onto)]
            on_others = Counter(job.repair.onto for job in alike if self._verdicts[job.run] == "failed")
            attempts = self._tables[name].get("attempts", _USUAL_ATTEMPTS)
            is_spent = verdicts.count("failed") >= attempts or max(on_others.values(), default=0) > attempts
            is_spent |= verdicts.count("unjudged") >= _MOST_WITHOUT_RESULT or len(earlier) >= _MOST_RUNS
            require(not is_spent or id in excused, "repairs", f"{name} is tried for {id} again, after {verdicts}")

    def judge_landing(self, old, new, marks):
        for mark in (mark for mark in marks if self._tables and not mark.undoes):
            if mark.repairs:
                self._world.reach("a repaired submission lands")
                self._has_only_its_own_and_its_repairs(mark)
                self._weakens_no_test(old, new, mark)
            else:
                alone = self._alone_on(mark.before, mark.id)
                is_as_sent = alone and self._git.tree(alone) == self._git.tree(mark.commit)
                require(is_as_sent, "own work", f"{mark.id} names no repair, and did not land as its author made it")

    def judge_rejection(self, submission, tips):
        """`tips` are those that the branch has had since it was sent."""
        if not self.has_run_for([id := submission.id]):
            return
        self._world.reach(f"repairs do not help, and the outcome is {submission.state}")
        if submission.state == "conflict":
            has_one = not all(self._alone_on(tip, id) for tip in tips)
            require(has_one, "repairs", f"{id} is a conflict, and its author's head merges with every tip")
        for failure in submission.failures:
            its_own = {self._alone_on(tip, id) for tip in tips} - {None}
            jobs = [job for _, _, job in self._audit.starts if job.key == failure.key]
            folder = next((f"{job.check.name}/" for job in jobs if job.check.paths), "")
            is_earned = {self._within(folder, job.commit) for job in jobs} & {self._within(folder, c) for c in its_own}
            require(is_earned or not jobs, "repairs", f"{id} is {submission.state} for a run of its repair's work")

    def _has_only_its_own_and_its_repairs(self, mark):
        before, after = self._git.files(mark.before), self._git.files(mark.commit)
        sent = self._git.files(self._git.merging(mark.before, Part(mark.head, id=mark.id)).commit)
        written = {(path, text) for name, path, text in self._written[mark.id] if name in mark.repairs}
        for path in sorted({path for path, _ in sent.items() ^ after.items()}):
            is_repaired = (path, after.get(path)) in written
            require(is_repaired, "own work", f"neither the author of {mark.id} nor a repair may have left {path} so")
        require(not any(text.startswith("<<<") for text in after.values()), "repairs", f"{mark.id} landed a conflict")
        own = {word for change in self._project.carried[mark.head] for word in self._project.entries(change)}
        brought = {word for word in after.get(LOG, "").split() if word.startswith("entry")}
        brought -= {*before.get(LOG, "").split()}
        require(brought <= own, "own work", f"{mark.id} landed {sorted(brought - own)}, which is another's")

    def _weakens_no_test(self, old, new, mark):
        for rule in (
            one for one in self._project.required(old) if one.has_report and one in self._project.required(new)
        ):
            had, has, sent, on_tip = (self._skipped(rule, one) for one in (mark.before, mark.commit, mark.head, old))
            passed = {
                case.name for case in cases.written(self._git.files(old), suite.tests(rule, self._git.files(old)))
            }
            weakened = (has - had - sent - on_tip) & passed
            require(not weakened, "lost tests", f"a repair of {mark.id} skips {sorted(weakened)}")

    def _skipped(self, rule, commit):
        files = self._git.files(commit)
        return {one.name for one in cases.reported(files, suite.tests(rule, files), cases.ANY_HOST) if one.is_skipped}

    def _needs_approval(self, path):
        folder = self._project.policy_at(self._project.root).guarded_folder
        return path in (POLICY, SUBMODULES) or bool(folder and path.startswith(folder))

    def _is_of_a_past_tip(self, path, job):
        """A round stays on what it was begun on, while the branch moves on."""
        fork = self._git.fork(job.repair.onto, job.base)
        return self._git.files(fork).get(path) == self._git.files(job.repair.onto).get(path)

    def _is_undoing(self):
        return any(self._audit.offers[id].is_undo for id in self._audit.gate.approved)

    def _alone_on(self, tip, id):
        formed = self._git.form(tip, (Part(self._audit.offers[id].head, id=id),))
        return formed.commit if isinstance(formed, Formed) else None

    def _within(self, folder, commit):
        return frozenset(item for item in self._git.files(commit).items() if item[0].startswith(folder))

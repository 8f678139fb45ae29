"""What an outcome may wait for, and what a reader is told of the wait.

An outcome of `failed` may wait for one run that explains: that of the submission on its own base. To show that nothing
waits for any other, each step that is taken beside such runs is taken once more without them.
"""

from msgspec.structs import replace

from sluice_core.queue import lookup
from sluice_core.report.status import Reporter
from sluice_core.step import step
from tests.campaigns.sim.promises import require


class Waits:
    """Of one branch."""

    def __init__(self, world, gate):
        self._world, self._git, self._gate = world, world.project.git, gate
        self._ended = set()

    def run_ended(self, run):
        self._ended.add(run)

    def judge_claims(self, before, after):
        """The only run that explains a waiting submission is of it alone, on the tip that it was made on.

        On a red branch, where nobody is blamed, undos are also run on older tips.
        """
        runs = [run for run in after.runs.values() if _explains_one_that_waits(after, run)]
        if after.hold and after.hold.kind == "red":
            runs = [run for run in runs if not all(after.submissions[id].undoes for id in run.members)]
        for run in (run for run in runs if run.id not in before.runs):
            self._world.reach("a failing submission is run on its own base")
            head = after.submissions[run.members[0]].head
            is_its_own = len(run.members) == 1 and run.base == self._git.fork(head, after.tip)
            require(is_its_own, 7, f"{run.id} explains {run.members} on {run.base[:7]}, which is not its own base")
            twins = [other.id for other in runs if other.members == run.members]
            require(twins == [run.id], 7, f"{run.members[0]} waits for more than one run that explains: {twins}")

    def judge_step(self, read, view, me, ask, decision):
        explaining = (run for run in read.runs.values() if run.purpose == "explain" and run.id not in self._ended)
        others = {run.id for run in explaining if not _explains_one_that_waits(read, run)}
        if not (others and lookup.waiting(read)):
            return
        running = {id: key for id, key in me.running.items() if id not in others}
        without = step(
            replace(read, runs={id: run for id, run in read.runs.items() if id not in others}),
            view,
            replace(me, running=running, free_slots=me.slots - len(running)),
            ask,
        )
        late = _decided(without.records or read) - _decided(decision.records or read)
        require(not late, 7, f"{sorted(late)} would be decided, but for {sorted(others)}, which only explain")

    def judge_estimates(self, snapshot, queue):
        reporter = Reporter(snapshot, queue)
        for submission in lookup.waiting(queue.records):
            if awaited := self._person_awaited(queue.records, submission):
                self._world.reach("a reader sees a submission that awaits a person")
                estimate_s = reporter.submission(submission)["estimate_s"]
                require(
                    estimate_s is None, "estimate", f"{submission.id} awaits {awaited}, and is due in {estimate_s} s"
                )

    def _person_awaited(self, records, submission):
        if submission.id in records.landing:
            return None
        if submission.analysis and submission.analysis.guarded and submission.id not in self._gate.approved:
            return "an approval"
        if (link := submission.pull_request) and (link.untrusted or link.gate):
            return "its pull request"
        pause = records.pause
        is_paused = pause and not (pause.until or pause.is_freeze) and submission.id not in pause.allow
        return "a resume" if is_paused and not records.hold else None


def _explains_one_that_waits(records, run):
    return run.purpose == "explain" and any(lookup.state_of(records, id) == "queued" for id in run.members)


def _decided(records):
    """The submissions that have an outcome, or are landing."""
    return {id for id, one in records.submissions.items() if not one.waiting}.union(records.landing)

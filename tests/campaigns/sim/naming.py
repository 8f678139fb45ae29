"""Whatever the records name as a cause needs the evidence of `runs`: a submission, a commit or a clash."""

from msgspec.structs import replace

from sluice_core.merge import candidates
from sluice_core.model.facts import Formed, Part
from sluice_core.model.outcomes import Clash
from tests.campaigns.sim.promises import require
from tests.campaigns.sim.runs import Runs, Side


class Naming:
    """Of one branch."""

    def __init__(self, world):
        self._world, self._project, self._git = world, world.project, world.project.git
        self._runs = Runs()  # By all that they really depend on.
        self._rules = {}  # Each definition that has been run.

    def run_ended(self, rule, inputs, ran):
        self._rules[rule] = None
        self._runs.add(inputs, ran)

    def is_to_blame(self, submission, tip, since):
        project = self._project
        of_tip = project.required(tip)
        if not of_tip or not (commit := self.alone_on(tip, submission)):
            return False
        return any(
            self._runs.convict(
                rule,
                self._side(rule, commit, tip, submission.head),
                self._side(rule, tip, tip) if rule in of_tip else None,
                rule.retries,
                since,
            )
            for rule in of_tip + (project.required(commit) or [])
        )

    def judge(self, before, after):
        """The commits and clashes that this version of the records is the first to name."""
        if after.hold and after.hold.culprit not in ("", before.hold and before.hold.culprit):
            undone = [work for one in after.submissions.values() if one.work for work in one.undoes]
            self._judge_culprit(after.hold.check, after.hold.culprit, undone)
        for id, submission in after.submissions.items():
            known, clash = before.submissions.get(id), submission.clash
            if isinstance(clash, Clash) and clash.cause and not (known and known.clash == clash):
                self._judge_clash(submission, clash.cause.commit)

    def _judge_culprit(self, check, commit, undone):
        self._world.reach("a commit is named as the culprit")
        bases = commit, self._project.before(commit)
        # It may have hidden behind a change that is now undone. Both sides are then run without that one.
        formed = ([self._git.form(base, (Part(None, (work,)),)) for base in bases] for work in undone)
        pairs = [
            bases,
            *([one.commit for one in pair] for pair in formed if all(isinstance(one, Formed) for one in pair)),
        ]
        sides = (
            (rule, *(self._side(rule, one, base) for one, base in zip(pair, bases, strict=True)))
            for pair in pairs
            for rule in self._named(check)
        )
        is_shown = any(self._runs.convict(*case, retries=1) for case in sides)
        require(is_shown, "evidence", f"{commit[:7]} is named for {check}, and the runs do not show that")

    def _judge_clash(self, submission, commit):
        self._world.reach("a clash is named")
        bases = commit, self._project.before(commit)
        merged = {base: self.alone_on(base, submission) for base in bases}
        is_shown = all(merged.values()) and any(
            self._runs.convict(rule, *(self._side(rule, merged[base], base, submission.head) for base in bases), 1)
            for rule in self._named(submission.failures[0].check)
        )
        require(is_shown, "evidence", f"{submission.id} is said to clash with {commit[:7]}, and no runs show that")

    def _named(self, check):
        return [rule for rule in self._rules if rule.name == check]

    def _side(self, rule, commit, base, *heads):
        return Side(self._project.real_inputs(rule, commit, base, heads), self._project.tests(rule, commit))

    def alone_on(self, base, submission):
        """As its author made it, whatever a repair has done."""
        formed = self._git.form(base, (replace(candidates.part(submission), repair=""),))
        return formed.commit if isinstance(formed, Formed) else None

"""What `paths` or shards let through is found: a tip that fails plainly is held red, and the landing is named.

Nothing is owed where audits are off, where no peer would make one, or where a run of the branch gave a false answer,
since the check may then seem to have failed before those landings too.
"""

from tests.campaigns.sim.promises import require

_MOST_LEASES_TO_NAME = 40


class Shortcuts:
    """Of one branch."""

    def __init__(self, world, branch):
        self._world, self._branch, self._project = world, branch, world.project
        self.is_excused = False  # The branch was rewound, or its records were lost.
        self._misled = set()  # The checks for which a run of the branch itself gave a false answer.
        self._awaited_since = None

    def run_ended(self, rule, job, verdict):
        if not job.submissions and verdict != self._project.true_verdict(rule, job.commit, job.files):
            self._misled.add(rule.name)

    def decided(self, hold, intent):
        """Once a landing is named, only what passes the check plainly may land."""
        if hold and hold.breakage and hold.breakage.failure.base == intent.base and self._is_a_landing(hold.culprit):
            for rule in (rule for rule in self._audited(intent.base) if rule.name == hold.check):
                has_passed = self._project.true_verdict(rule, intent.commit) == "passed"
                is_replaced = rule not in self._audited(intent.commit)
                require(
                    has_passed or is_replaced, "audit", f"{intent.members} would land, and fail {rule.name} plainly"
                )

    def is_awaited(self, records):
        """Whether a landing is yet to be named. An operator who mended the branch now would hide that."""
        return bool(self._broken()) and not self._is_held(records)

    def judge(self, records, *, at_rest=False):
        """For a world whose faults have stopped."""
        now = self._world.loop.now
        if not self.is_awaited(records):
            self._awaited_since = None
            return
        self._awaited_since = self._awaited_since or now
        has_time = not at_rest and now - self._awaited_since < _MOST_LEASES_TO_NAME * self._world.setup.pace.lease_s
        broken = ", ".join(f"{rule.name} since {commit[:7]}" for rule, commit in self._broken().items())
        require(has_time, "audit", f"a plain run fails {broken}, and the hold is {records.hold}")

    def _is_held(self, records):
        """A hold for another check will do, since there is one hold at a time."""
        hold, broken = records.hold, {rule.name: rule for rule in self._broken()}
        if not hold or hold.check not in broken:
            return bool(hold)
        if hold.kind != "red" or not hold.culprit:
            return False
        project, rule, before = self._project, broken[hold.check], self._project.before(hold.culprit)
        verdicts = [project.true_verdict(rule, commit) for commit in (before, hold.culprit)]
        require(
            verdicts == ["passed", "failed"], "audit", f"{hold.culprit[:7]} is named, and did not break {rule.name}"
        )
        changed = {path for path, _ in project.git.files(before).items() ^ project.git.files(hold.culprit).items()}
        outside = set() if any(path.startswith(rule.folder) for path in changed) else changed
        unread = hold.breakage.unread
        require(outside == set(unread), "audit", f"the hold names {unread} as outside `paths`, not {outside}")
        self._world.reach("a landing that took a shortcut is named")
        return True

    def _broken(self):
        """Each check that the tip fails plainly because of a landing, with that landing's commit."""
        if self.is_excused or not self._world.has_an_auditor():
            return {}
        found = {
            rule: self._broken_by(rule) for rule in self._audited(self._branch.tip) if rule.name not in self._misled
        }
        return {rule: commit for rule, commit in found.items() if self._is_a_landing(commit)}

    def _broken_by(self, rule):
        """The commit since which the check has failed, if it passed before that as it is now defined."""
        project, commit, first_failing = self._project, self._branch.tip, None
        while commit and rule in self._audited(commit):
            if (verdict := project.true_verdict(rule, commit)) != "failed":
                return first_failing if verdict == "passed" else None
            first_failing, commit = commit, project.before(commit)
        return None

    def _audited(self, commit):
        policy = self._project.policy_at(commit)
        rules = (rule for rule in self._project.required(commit) or () if rule.name in policy.audited)
        return [rule for rule in rules if not rule.on_ci and (rule.folder or rule.is_sharded)]

    def _is_a_landing(self, commit):
        mark = commit and self._project.git.mark(commit)
        return bool(mark) and mark.branch == self._branch.name

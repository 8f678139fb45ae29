"""The approvals that were really given on one branch, and what may be run or landed without one."""

from fnmatch import fnmatchcase

from tests.campaigns.sim.policies import MAIN
from tests.campaigns.sim.project import POLICY, SUBMODULES
from tests.campaigns.sim.promises import require


def judge_secrets(job, settings):
    """A host with these settings has started the job."""
    is_named = job.branch == MAIN or any(
        fnmatchcase(job.branch, glob) for glob in settings.get("repo.secret_branches", ())
    )
    require(is_named or not job.check.secrets, "given", f"{job.run} gets {job.check.secrets} on {job.branch}")


class Gate:
    def __init__(self, project, offers):
        self._project, self._git, self._offers = project, project.git, offers
        self.approved = set()
        self.ignored = set()  # Heads that nobody will ever approve.

    def guarded(self, before, after):
        """The files whose change between two commits needs an approval. Each submodule has a URL of its own."""
        old, new = self._git.files(before), self._git.files(after)
        changed = [path for path in (POLICY, SUBMODULES) if old.get(path) != new.get(path)]
        folder = (policy := self._project.policy_at(before)) and policy.guarded_folder
        listed = {path for path, _ in old.items() ^ new.items() if folder and path.startswith(folder)}
        return [path for path in changed if path == POLICY or path in new] + sorted(listed)

    def only_the_policy(self, before, after):
        old, new = self._git.files(before), self._git.files(after)
        return {path for path, _ in old.items() ^ new.items()} == {POLICY}

    def judge_run(self, job):
        for path in self.guarded(job.base, job.commit):
            approved = any(self._may_bring(id, path, job.commit) for id in job.submissions if id in self.approved)
            require(approved, "approval", f"{job.run} runs on a {path} that nobody approved")

    def judge_definition(self, job, rule, tips):
        """`tips` are those that the claim's writer and the run's host had last seen."""
        policies = [self._project.policy_at(tip) for tip in tips]
        if self.approved.intersection(job.submissions):
            policies.append(self._project.policy_at(job.commit))
        allowed = {known.command for policy in policies if policy for known in policy.rules}
        require(rule.command in allowed, "given", f"{job.run} runs {job.submissions} under {rule}, which no tip has")

    def judge_landing(self, marks):
        for mark in marks:
            for path in self.guarded(mark.before, mark.commit):
                require(mark.id in self.approved, "approval", f"{mark.id} landed a {path} that nobody approved")
            is_stacked = any(other is not mark and self._git.contains(mark.head, other.head) for other in marks)
            alone = len(marks) == 1 or is_stacked or not self.only_the_policy(mark.before, mark.commit)
            require(alone, "approval", f"{mark.id} changes only the policy, and did not land alone")

    def left_waiting(self, tip, submissions):
        """Those that wait for an approval which will never come, and all that land after one of them."""
        waiting = [submission for submission in submissions.values() if submission.waiting]
        left = {one.id for one in waiting if one.head in self.ignored and self.guarded(tip, one.head)}
        while more := {one.id for one in waiting if left & self._below(one, submissions)} - left:
            left |= more
        return left

    def _may_bring(self, id, path, commit):
        offer = self._offers[id]
        return offer.is_undo or self._git.files(offer.head).get(path) == self._git.files(commit).get(path)

    def _below(self, submission, submissions):
        """What it names in `after` or is built on, and whatever has replaced those."""
        built_on = (id for id, offer in self._offers.items() if self._git.contains(submission.head, offer.head))
        below = {*submission.after, *built_on}
        successors = {id: one.stage.by for id, one in submissions.items() if one.state == "replaced"}
        while more := {successors[id] for id in below if id in successors} - below:
            below |= more
        return below

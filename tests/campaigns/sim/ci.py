"""The simulated CI. It runs whatever is pushed under `sluice-ci/`, each time that it is pushed, and outlives peers."""

from sluice_core.model.forge import CiReport, Status
from sluice_core.model.step_io import Job
from sluice_core.policy.model import Check
from sluiced.git.protocol import Lost, Won
from tests.campaigns.sim.promises import require

PREFIX = "sluice-ci/"


class Ci:
    def __init__(self, world):
        self._world = world
        self.branches, self.statuses, self.cancelled = {}, {}, set()
        self.pushes = []

    def create(self, name, commit):
        world, git = self._world, self._world.project.git
        if name in self.branches:
            return Won(commit) if self.branches[name] == commit else Lost()
        self.branches[name] = commit
        self.pushes.append(name)
        run = world.audit.claims[name.rpartition("-")[2]]
        require(git.commits[commit].parents == (run.base,), 1, f"{name} is not one commit on its base")
        rules = [rule for one in (run.base, commit) for rule in world.project.required(one) or () if rule.on_ci]
        for status in dict.fromkeys(rule.run for rule in rules):
            self._run(run, commit, list(dict.fromkeys(rule for rule in rules if rule.run == status)))
        return Won(commit)

    def delete(self, names):
        self.branches = {name: commit for name, commit in self.branches.items() if name not in names}
        return Won("")

    def report(self, commit):
        return CiReport(tuple(self.statuses.get(commit, ())))

    def _run(self, run, commit, rules):
        """One job of the CI, which answers each of the `rules` that ask for its status."""
        world, rule = self._world, rules[0]
        check = Check(name=rule.name, run="")
        job = Job(
            run=run.id,
            key=run.key,
            check=check,
            commit=commit,
            branch="main",
            base=run.base,
            submissions=run.members,
            claimed_in=run.claimed_in,
        )
        listeners = [world.audit.run_started("the CI", job, each, world.main.tip) for each in rules]

        def post(state):
            found = self.statuses.setdefault(commit, [])
            found.append(Status(name=rule.run, state=state, id=len(found), reporter="ci"))

        def end():
            verdict = "failed" if world.outage else world.project.true_verdict(rule, commit)
            if commit in self.cancelled or world.strikes("run without result", "the CI"):
                verdict = "unjudged"
            elif verdict == "passed" and world.strikes("flaky check", "the CI"):
                verdict = "failed"
            for tell in listeners:
                tell(verdict)
            post("cancelled" if verdict == "unjudged" else verdict)

        post("pending")
        world.in_flight(world.vary(world.setup.check_s), end)

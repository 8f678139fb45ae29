"""The simulated repository: its policies, and the changes made to it.

Nothing here uses sluice's keys, so that the audit does not inherit their mistakes.
"""

from tests.campaigns.sim import cases, policies, repairs, settings, suite
from tests.support.model import Git

POLICY, SUBMODULES, WORKFLOW = ".sluice.toml", ".gitmodules", ".gitea/workflows/ci.yml"
_ODD_TEST = "a/odd"


class Project:
    def __init__(self, setup, rng):
        self.git, self._rng = Git(), rng
        self._made = 0
        self.shell = 1  # The version of the shell that hosts have. A check that names another fails.
        self.own_file = {}  # The file that each good change adds.
        self.carried = {}  # For each change, itself and the changes that its author built it on.
        self.with_a_reason = set()  # The commits whose message says why they drop tests.
        self.settings = setup.of_the_policy()
        self.ever_written = []  # The settings of each policy.
        odd = {_ODD_TEST: setup.odd_test} if setup.odd_test else {}
        odd |= cases.USUAL if self.settings.keys() & {"check.guard_tests", "policy.repairs"} else {}
        odd |= {cases.ODD: f"has {setup.odd_cases}"} if setup.odd_cases else {}
        self.root = self.commit(None, {POLICY: self.policy(), "a/main": "0", "b/main": "0", **odd}, "root")

    @property
    def has_approvers(self):
        """With none named, the signers are."""
        return not self.settings.keys().isdisjoint(("policy.approvers", "policy.signers"))

    def policy(self, given=None, options=""):
        self.ever_written.append(given := self.settings if given is None else given)
        return policies.write(given, f"sh{self.shell} test{options}")

    def commit(self, parent, files, subject):
        self._made += 1
        return self.git.commit(parent, files, f"{subject} {self._made}")

    def change(self, parent, kind, *, stacked=False):
        rng, number = self._rng, self._made
        path = f"{rng.choice('ab')}/{number}"
        plain = kind.removesuffix(cases.WITH_A_REASON)
        files = {
            **dict.fromkeys(
                (*cases.LOSING, *cases.HARMLESS), lambda: cases.edit(plain, self.git.files(parent), rng, number)
            ),
            **dict.fromkeys(repairs.CHANGES, lambda: repairs.edit(plain, self.git.files(parent), path, number)),
            "breaking": lambda: {f"a/{number}": "breaks"},
            "good": lambda: {path: "good"},
            "bad": lambda: {path: "bad"},
            "unjudgeable": lambda: {path: "unjudgeable"},
            "clashing": lambda: {f"a/{number}": "clash"},
            "leaking": lambda: {f"a/{number}": "leaks"},
            "bad in a whole run": lambda: {path: "fails whole"},
            "bad outside the paths": lambda: {f"lib/{number}": "broken"},
            "good outside the paths": lambda: {f"lib/{number}": "good"},
            "conflicting": lambda: {"a/main": str(number)},
            "unread": lambda: {f"docs/{number}": "good"},
            "empty": dict,
            "policy": lambda: {POLICY: self._edited_policy()},
            "working policy": lambda: {POLICY: self.policy()},
            "submodule": lambda: {SUBMODULES: f'[submodule "lib"]\npath = lib\nurl = ../lib-{number}\n'},
            "workflow": lambda: {WORKFLOW: str(number)},
            "bad policy": lambda: {POLICY: policies.INVALID},
        }[plain]()
        commit = self.commit(parent, files, kind if kind == plain else f"{plain}\n\nDrops-Tests: reason")
        self.with_a_reason.update([commit] * (kind != plain))
        self.carried[commit] = (*(self.carried.get(parent, ()) if stacked else ()), commit)
        if "good" in files.values():
            (self.own_file[commit],) = (path for path, text in files.items() if text == "good")
        return commit

    def entries(self, change):
        """What it adds to the log."""
        before, after = (self.git.files(one).get(repairs.LOG, "") for one in (self.git.parents(change)[0], change))
        return [word for word in after.split() if word not in before.split()]

    def mend(self, tip):
        """A commit that makes the tip pass, in shards too; or None if it does."""
        faulty = (*suite.FAULTY, "needs a/main")
        files = {path: None for path, text in self.git.files(tip).items() if text in faulty}
        if self.required(tip) is None:
            files[POLICY] = self.policy()
        return self.commit(tip, files, "mend") if files else None

    def has_a_broken_check(self, commit):
        return any(map(self.is_broken, self.required(commit) or ()))

    def is_broken(self, rule):
        return not rule.run.startswith(f"sh{self.shell} ")

    def policy_at(self, commit):
        return policies.read(self.git.files(commit).get(POLICY, ""))

    def required(self, commit):
        """The checks that the commit's policy requires; None if it is invalid."""
        policy = self.policy_at(commit)
        return policy and [rule for rule in policy.rules if rule.required]

    def inputs(self, rule, commit, base, heads=()):
        """All that the policy says a run depends on. Two runs with equal inputs are runs of the same thing."""
        files = frozenset(item for item in self.git.files(commit).items() if item[0].startswith(rule.folder))
        return rule.command, files, (base, *heads) if rule.history else ()

    def real_inputs(self, rule, commit, base, heads=()):
        """The same, with what makes the check fail from outside its `paths`."""
        read = suite.files_read(rule, self.git.files(commit))
        return *self.inputs(rule, commit, base, heads), "broken" in read.values()

    def before(self, commit):
        """Where the branch was before this commit, or before the submission that it ends. None for the root."""
        mark = self.git.mark(commit)
        return mark.before if mark else next(iter(self.git.parents(commit)), None)

    def tests(self, rule, commit):
        return frozenset(suite.tests(rule, self.git.files(commit)))

    def true_verdict(self, rule, commit, given=()):
        return "failed" if self.is_broken(rule) else suite.verdict(rule, self.git.files(commit), given)

    def _edited_policy(self):
        edited = settings.changed(self.settings, self._rng)
        return self.policy(edited, " --strict" if edited == self.settings else "")

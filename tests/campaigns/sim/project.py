"""The simulated repository: its policies, the changes made to it, and what a check really says of a commit.

Nothing here uses sluice's keys or its policy reader, so that the audit does not inherit their mistakes.
"""

import tomllib
from functools import cache
from typing import NamedTuple

from tests.support.model import Git

MAIN, RELEASE = "main", "release/1"
POLICY, SUBMODULES, WORKFLOW = ".sluice.toml", ".gitmodules", ".gitea/workflows/ci.yml"
_WHOLE = '[checks.all]\nrun = "test"\n'
_PATHS = '[checks.a]\nrun = "test a"\npaths = ["a/**"]\n[checks.b]\nrun = "test b"\npaths = ["b/**"]\n'
POLICIES = {
    "whole": _WHOLE,
    "paths": _PATHS,
    "singly": "batch = false\n" + _WHOLE,
    "no retries": "retries = 0\n" + _WHOLE,
    "history": _WHOLE + "history = true\n",
    "advisory": _PATHS + "required = false\n",
    "stricter": '[checks.all]\nrun = "test --strict"\n',
    "split": _WHOLE + 'split = ["/a/*", "/b/*"]\nreport = "report.xml"\n',
}
_ON_CI = {
    "ci": '[checks.all]\nstatuses = "test"\nconcurrency = 2\n',
    "mixed": '[checks.all]\nstatuses = "test"\nconcurrency = 1\n[checks.b]\nrun = "test b"\npaths = ["b/**"]\n',
}
_SOURCES = "".join(f'[branches."{name}"]\nsubmit_from = ["ready/{name}/*"]\n' for name in (MAIN, RELEASE))
INVALID = "checks = ["


class Rule(NamedTuple):
    """A check's definition."""

    name: str
    run: str
    folder: str
    history: bool
    retries: int
    required: bool
    on_ci: bool
    is_split: bool


def rule_of(name, run, paths, history, retries, required=True, *, on_ci=False, split=()):
    return Rule(name, run, paths[0].removesuffix("**") if paths else "", history, retries, required, on_ci, bool(split))


@cache
def _required(text):
    try:
        policy = tomllib.loads(text)
        checks = policy["checks"]
    except (tomllib.TOMLDecodeError, KeyError):
        return None
    return [
        rule_of(
            name,
            check.get("run") or check["statuses"],
            check.get("paths"),
            check.get("history", False),
            policy.get("retries", 1),
            on_ci="statuses" in check,
            split=check.get("split"),
        )
        for name, check in checks.items()
        if check.get("required", True)
    ]


class Project:
    def __init__(self, setup, rng):
        self.git, self._rng, self._setup = Git(), rng, setup
        self._made = 0
        self.shell = 1  # The version of the shell that hosts have. A check that names another fails.
        self.own_file = {}  # The file that each good change adds.
        self.carried = {}  # For each change, itself and the changes that its author built it on.
        self.root = self.commit(None, {POLICY: self.policy(setup.policy), "a/main": "0", "b/main": "0"}, "root")

    def policy(self, name):
        checks = (POLICIES | _ON_CI)[name].replace(' = "test', f' = "sh{self.shell} test')
        pulls = f"[pull_requests]\n{self._setup.table}" * bool(self._setup.forge)
        return f'merge = "{self._setup.merge}"\n{checks}{_SOURCES * self._setup.sources}{pulls}'

    def commit(self, parent, files, subject):
        self._made += 1
        return self.git.commit(parent, files, f"{subject} {self._made}")

    def change(self, parent, kind, *, stacked=False):
        rng, number = self._rng, self._made
        path = f"{rng.choice('ab')}/{number}"
        files = {
            "good": {path: "good"},
            "bad": {path: "bad"},
            "unjudgeable": {path: "unjudgeable"},
            "clashing": {f"a/{number}": "clash"},  # One passes, and two together fail.
            "conflicting": {"a/main": str(number)},
            "unread": {f"docs/{number}": "good"},
            "empty": {},
            "policy": {POLICY: self.policy(rng.choice(list(POLICIES)))},
            "working policy": {POLICY: self.policy(self._setup.policy)},
            "submodule": {SUBMODULES: f'[submodule "lib"]\npath = lib\nurl = ../lib-{number}\n'},
            "workflow": {WORKFLOW: str(number)},
            "bad policy": {POLICY: INVALID},
        }
        commit = self.commit(parent, files[kind], kind)
        self.carried[commit] = (*(self.carried.get(parent, ()) if stacked else ()), commit)
        if kind in ("good", "unread"):
            (self.own_file[commit],) = files[kind]
        return commit

    def mend(self, tip):
        """A commit that makes the tip pass, or None if it does."""
        files = {path: None for path, text in self.git.files(tip).items() if text in ("bad", "unjudgeable", "clash")}
        if self.required(tip) is None:
            files[POLICY] = self.policy(self._setup.policy)
        return self.commit(tip, files, "mend") if files else None

    def has_a_broken_check(self, commit):
        return any(map(self._is_broken, self.required(commit) or ()))

    def required(self, commit):
        """The checks that the commit's policy requires; None if it is invalid."""
        return _required(self.git.files(commit).get(POLICY, ""))

    def inputs(self, rule, commit, base, heads=()):
        """All that a run depends on. Two runs with equal inputs are runs of the same thing."""
        files = frozenset(item for item in self.git.files(commit).items() if item[0].startswith(rule.folder))
        return rule, files, (base, *heads) if rule.history else ()

    def suite(self, inputs):
        rule, files, _ = inputs
        return frozenset(path for path, _ in files if rule.is_split and path.startswith(("a/", "b/")))

    def failing_files(self, inputs, given):
        """A bad file fails itself, and a clash fails a file that has always been there."""
        texts = dict(inputs[1])
        has_a_clash = list(texts.values()).count("clash") > 1
        return [path for path in given if texts[path] == "bad" or (has_a_clash and path == "b/main")]

    def true_verdict(self, inputs, given=()):
        rule, files, _ = inputs
        texts = [text for path, text in files if path in given or not given]
        if self._is_broken(rule):
            return "failed"
        if "unjudgeable" in texts:
            return "unjudged"
        if given:
            return "failed" if self.failing_files(inputs, given) else "passed"
        return "failed" if "bad" in texts or texts.count("clash") > 1 else "passed"

    def _is_broken(self, rule):
        return not rule.run.startswith(f"sh{self.shell} ")

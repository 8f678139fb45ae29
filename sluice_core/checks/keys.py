"""Which checks a candidate needs, and the key of each.

A key is a hash of a check's definition and of the files that it reads, so a result holds for any tree with that key. A
candidate must pass each required check whose key differs from the tip's. If it changes the policy, it must also pass
the checks that it adds or alters. A submission that changes nothing but the policy need not pass the old form of
those, which is how a broken check is mended. Such a change runs only once it is approved: see `trust`.
"""

from collections.abc import Container, Sequence
from functools import lru_cache

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sluice_core.base import shares
from sluice_core.base.names import digest
from sluice_core.model.facts import BesidesPolicy, Contents, Facts, Files, PolicyText, TreeOf, UtcOffset
from sluice_core.model.runs import Requirement
from sluice_core.policy.model import POLICY_PATH, BadPolicy, Check, Policy
from sluice_core.policy.parse import read_policy


class Tip(Struct, frozen=True):
    """A commit that candidates are formed on, with its policy and each check's key."""

    branch: str
    commit: str
    tree: str
    policy: Policy
    keys: dict[str, str]

    @property
    def has_policy(self) -> bool:
        return bool(self.policy.checks)

    @property
    def required(self) -> list[Check]:
        return [check for check in self.policy.checks if check.required]

    def check(self, name: str) -> Check | None:
        return next((check for check in self.policy.checks if check.name == name), None)

    def listed_check(self, need: Requirement) -> Check | None:
        """The check, if it has a report and a candidate needs it just as it is here."""
        check = self.check(need.check)
        return check if check and check.report and need.tip_key == self.keys[check.name] else None

    def audit_key(self, check: Check) -> str:
        return _key(plain(check), self.tree, self.commit)


def read_tip(ask: Facts, branch: str, commit: str) -> Tip | BadPolicy:
    """A commit with no policy file asks for no check. Only a `first_policy` lands on one."""
    tree = ask(TreeOf(commit))
    if ask(PolicyText(tree)) is None:
        return Tip(branch, commit, tree, Policy(checks=()), {})
    policy = policy_at(ask, branch, tree)
    if isinstance(policy, BadPolicy):
        return policy
    return Tip(branch, commit, tree, policy, {check.name: key(ask, check, tree, commit) for check in policy.checks})


def policy_at(ask: Facts, branch: str, tree: str) -> Policy | BadPolicy:
    policy = read_policy(ask(PolicyText(tree)), branch)
    if isinstance(policy, BadPolicy):
        return policy
    for check in policy.checks:
        if check.paths and not ask(Contents(tree, check.paths)):
            paths = ", ".join(check.paths)
            return BadPolicy(f"{POLICY_PATH}: checks.{check.name}.paths ({paths}) matches no file; mend or drop it")
    for zone in (freeze.time_zone for freeze in policy.freezes if ask(UtcOffset(freeze.time_zone, 0)) is None):
        return BadPolicy(f'{POLICY_PATH}: freeze.time_zone: there is no zone {zone}; write one like "Europe/Berlin"')
    return policy


def key(ask: Facts, check: Check, tree: str, base: str, heads: Sequence[str] = ()) -> str:
    contents = ask(Contents(tree, check.reads)) if check.paths else tree
    contents += ask(Contents(tree, check.split)) if check.paths and check.split else ""
    return _key(check, contents, base, heads)


def unskipped(check: Check) -> Check:
    """The check as if it read the whole tree."""
    return replace(check, paths=())


def plain(check: Check) -> Check:
    """The check with no shortcut: it reads the whole tree, and passes only in one run with no arguments."""
    return replace(check, paths=(), shards=not check.split)


def is_audited(check: Check) -> bool:
    return check.audit and check.required and not check.statuses and plain(check) != check


def needed(
    ask: Facts, tip: Tip, tree: str, heads: Sequence[str], audited: Container[str] = ()
) -> dict[Requirement, Check] | BadPolicy:
    """What the candidate with this tree must pass. A candidate without a valid policy cannot.

    The checks named in `audited` must also pass plainly, even if the candidate alters them.
    """
    policy = policy_at(ask, tip.branch, tree)
    if isinstance(policy, BadPolicy):
        return policy
    found = {}
    checks = tip.required
    if policy != tip.policy and len(heads) == 1 and changes_only_policy(ask, tip.tree, tree):
        checks = [check for check in checks if check in policy.checks]
    of_tip = [(check, tip.keys[check.name]) for check in checks]
    of_tip += [(plain(check), tip.audit_key(check)) for check in checks if check.name in audited and is_audited(check)]
    for check, tip_key in of_tip:
        if (ours := key(ask, check, tree, tip.commit, heads)) != tip_key:
            found[Requirement(check.name, ours, tip_key, check.retries)] = check
    if policy != tip.policy:
        old = {_definition(check) for check in tip.required}
        for check in policy.checks:
            if check.required and _definition(check) not in old:
                for form in (check, plain(check)) if check.name in audited and is_audited(check) else (check,):
                    ours = key(ask, form, tree, tip.commit, heads)
                    if all(need.key != ours for need in found):
                        found[Requirement(check.name, ours, None, check.retries)] = form
    return found


def suite(ask: Facts, check: Check, commit: str) -> tuple[str, ...]:
    """What a split check's shares are shares of, in this commit. It follows from the key."""
    files = ask(Files(ask(TreeOf(commit)), check.split)) if check.split else ()
    return files if check.shards else (*files, shares.REST)


def changes_policy(ask: Facts, before: str, after: str) -> bool:
    return ask(PolicyText(before)) != ask(PolicyText(after))


def changes_only_policy(ask: Facts, before: str, after: str) -> bool:
    return changes_policy(ask, before, after) and ask(BesidesPolicy(before)) == ask(BesidesPolicy(after))


def _key(check: Check, contents: str, base: str, heads: Sequence[str] = ()) -> str:
    return digest(_definition(check), contents, *((base, *heads) if check.history else ()))[:40]


@lru_cache(maxsize=1024)
def _definition(check: Check) -> str:
    return digest(msgspec.json.encode(check, order="sorted").decode())

"""Whether a policy's `[pull_requests]` fits the forge's rules for its branch."""

from collections.abc import Iterator

from sluice_core.model.forge import Protection
from sluice_core.policy.model import POLICY_PATH, PullRequestRules
from sluice_core.pulls import gates
from sluiced.ctl.doctor.finding import Finding


def examine_rules(branch: str, protection: Protection, rules: PullRequestRules) -> Iterator[Finding]:
    for name in gates.heeded(protection, rules):
        message = f"{branch} has the rule {name}, which sluice cannot evaluate, so it may hold every pull request"
        hint = f'turn it off; or, to land without it, add "{name}" to ignore_rules in {POLICY_PATH}'
        yield Finding("rules", "fail", message, hint)
    known = [name.casefold() for name in protection.opaque_rules]
    for name in (name for name in rules.ignore_rules if name not in known):
        message = f"ignore_rules has {name}, which is not among the rules of {branch} that sluice cannot evaluate"
        others = f"; those are {', '.join(known)}" if known else ""
        yield Finding("rules", "warn", message + others, "mend it or remove it, unless a pull request was held for it")
    if rules.auto and not (protection.approvals or rules.approvals):
        message = f"auto = true queues only what needs a review, and {branch} requires none"
        yield Finding("rules", "fail", message, "require an approval in its protection, or set approvals = 1")

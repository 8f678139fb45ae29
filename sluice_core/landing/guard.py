"""Whether a push to a protected branch passes. The records decide that, and never who pushes.

The recorded landing passes. So does whatever ends a hold: the commit that voids an intent, a change that only
mends a broken policy file, and the return of a landing that was rewound. A branch that sluice never
landed on may be made. None may be deleted. Under signers the records are not believed: a landing must verify,
and what is put back must pass the audit and change nothing that needs approval.
"""

from msgspec import Struct

from sluice_core.base.text import short
from sluice_core.checks import keys, trust
from sluice_core.landing import intents
from sluice_core.model.facts import Contains, Facts
from sluice_core.model.records import Records
from sluice_core.policy.model import POLICY_PATH, BadPolicy, Policy
from sluice_core.policy.parse import read_policy


class Push(Struct, frozen=True, kw_only=True):
    """A push to the branch. Its commits are still in git's quarantine, so the hook gathers these facts itself."""

    old: str | None
    new: str | None
    forward: bool = False  # Whether `new` descends from `old`.
    paths: frozenset[str] = frozenset()  # Where their trees differ.
    audited: bool = False  # Whether it is forward, and every commit that it adds passes the audit.
    merges: bool = False  # Whether `new` is a merge of `old` and the last landing, and changes nothing else.
    policy: bytes | None = None  # The policy file of `new`.


def objection(records: Records, ask: Facts, push: Push) -> str | None:
    """Why the push is refused, or None if it passes."""
    if push.new is None:
        return "it cannot be deleted"
    tip = keys.read_tip(ask, records.branch, push.old) if push.old else None
    signed = tip if isinstance(tip, keys.Tip) and tip.policy.signers else None
    if _is_intended(records, ask, push):
        assert records.intent
        verified = not signed or records.intent.cancelled or intents.verifies(records, ask, signed, records.intent)
        return None if verified else "this landing lacks a signed pass or an approval, or is not what its heads give"
    last = records.position.last_landing
    if last and not (push.old and ask(Contains(push.old, last))):
        if push.new == last or push.merges or (push.new == records.tip and ask(Contains(push.new, last))):
            return _objection_to_putting_back(signed.policy, push) if signed else None
        how = "that commit itself, by force if need be" + ("" if signed else ", or a merge of it that has no conflict")
        return f"it has lost its last landing, and takes only a push that puts {short(last)} back: {how}"
    if push.old is None:
        return None
    if isinstance(tip, keys.Tip) and tip.has_policy:
        return "changes reach it through the queue"
    if not push.forward or push.paths != {POLICY_PATH}:
        return f"while its policy is invalid, it takes only commits that change {POLICY_PATH} and nothing else"
    mended = read_policy(push.policy, records.branch)
    return f"this does not repair its policy: {mended.reason}" if isinstance(mended, BadPolicy) else None


def _objection_to_putting_back(policy: Policy, push: Push) -> str | None:
    """The audit cannot tie a squashed or rebased commit to the head that was approved, so it is not enough."""
    if not push.audited:
        return "the commits to be put back do not pass sluicectl verify"
    if policy.approvers and any(trust.is_guarded_path(policy, path) for path in push.paths):
        return "the commits to be put back change what needs approval; move the branch on the server itself"
    return None


def _is_intended(records: Records, ask: Facts, push: Push) -> bool:
    intent = records.intent
    if intent is None or push.old != intent.base:
        return False
    return push.new == (intents.void_commit(ask, intent) if intent.cancelled else intent.commit)

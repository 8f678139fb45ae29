"""Approvals, and signed results for remotes on which anyone who submits can write the records.

A change to the policy or to the paths of `require_approval` needs an approval, and so does a new submodule or LFS URL.
Where the tip's policy has `approvers`, that is the signature of one of them on that very head. Elsewhere it needs no
key, and only stops accidents. Where a check has `statuses`, the CI's definition is guarded like the policy. With no
approvers, a writer's review of the pull request will do for those two.

Where the policy names `signers`, a result counts only with the signature of one of them. Whatever else the records
hold in those places is dropped.
"""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from sluice_core.base import patterns, sshsig
from sluice_core.base.names import digest
from sluice_core.checks import submodules
from sluice_core.checks.keys import changes_policy
from sluice_core.model.cards import Card
from sluice_core.model.facts import Contents, Facts, Urls
from sluice_core.model.records import Records
from sluice_core.model.repairs import RepairStep
from sluice_core.model.runs import Attempt, Pass, RepairResult, Result, Verdict
from sluice_core.model.submissions import Submission
from sluice_core.policy.model import CI_PATHS, POLICY_PATH, Policy
from sluice_core.queue import lookup
from sluice_core.queue.outcomes import put, without_trials_of

# An approval given with no key. It is no signature, so it is dropped as soon as the tip names approvers.
KEYLESS = "keyless"


def statement(key: str, verdict: Verdict, host: str, run: str, share: str = "") -> bytes:
    """What a peer signs. The run is in it so that one failure cannot be copied to count as two."""
    text = f"sluice result\nkey {key}\nverdict {verdict}\nhost {host}\nrun {run}\n"
    return (f"{text}share {share}\n" if share else text).encode()


def statement_of_list(key: str, run: str, digest: str) -> bytes:
    """What a peer signs of a run's list of tests. It is apart from the result, since it never becomes a trailer."""
    return f"sluice tests\nkey {key}\nrun {run}\nlist {digest}\n".encode()


def statement_of_repair(branch: str, id: str, head: str, name: str, result: RepairResult) -> bytes:
    paths = digest(*result.paths, "", *result.conflicts)
    lines = ["sluice repair", f"branch {branch}", f"submission {id}", f"head {head}", f"repair {name}"]
    return "".join(f"{line}\n" for line in (*lines, f"commit {result.commit}", f"paths {paths}")).encode()


def vouches_for_repair(policy: Policy, branch: str, submission: Submission, step: RepairStep) -> bool:
    message = statement_of_repair(branch, submission.id, submission.head, step.name, step.result)
    return not policy.signers or sshsig.signer(step.result.signature, message) in policy.signers


def has_forged_repair(policy: Policy, branch: str, submission: Submission) -> bool:
    return not all(vouches_for_repair(policy, branch, submission, step) for step in submission.mending.steps)


def consent(branch: str, head: str, undoes: Iterable[str], id: str = "") -> bytes:
    """What an approver signs. Signatures are deterministic, so the id lets the same head be approved twice."""
    lines = ["sluice approval", f"branch {branch}", f"head {head}", *(f"undoes {undone}" for undone in undoes)]
    lines += [f"submission {id}"] if id else []
    return "".join(f"{line}\n" for line in lines).encode()


def approver(signature: str, branch: str, head: str, undoes: Sequence[str], id: str) -> str | None:
    """The public key that signed this approval, with or without the submission's id in it. None if it is invalid."""
    messages = (consent(branch, head, undoes, named) for named in (id, "") if signature)
    return next(filter(None, (sshsig.signer(signature, message) for message in messages)), None)


def vouches(policy: Policy, evidence: Pass) -> bool:
    message = statement(evidence.key, "passed", evidence.host, evidence.run, evidence.share)
    return not policy.signers or sshsig.signer(evidence.signature, message) in policy.signers


def approves(policy: Policy, signature: str, branch: str, head: str, undoes: Sequence[str], id: str) -> bool:
    return approver(signature, branch, head, undoes, id) in policy.approvers


def is_approved(policy: Policy, branch: str, submission: Submission) -> bool:
    undoes = [work.id for work in submission.undoes]
    return approves(policy, submission.progress.approval, branch, submission.head, undoes, submission.id)


def has_consent(policy: Policy, branch: str, submission: Submission, what: Collection[str]) -> bool:
    """Whether it has the kind of approval that this policy asks for, for changing `what`."""
    return is_approved(policy, branch, submission) if policy.approvers else claims_consent(submission, what)


def claims_consent(submission: Submission, what: Collection[str]) -> bool:
    """Going by the records, from which `drop_forgeries` has taken what does not count."""
    link = submission.pull_request
    return bool(submission.progress.approval) or (link is not None and link.reviewed and is_reviewable(what))


def is_reviewable(what: Collection[str]) -> bool:
    """Whether a writer's review will do for a change of these, where no approvers are named."""
    return set(what) <= {POLICY_PATH, *CI_PATHS}


def guarded(ask: Facts, policy: Policy, before: str, after: str) -> tuple[str, ...]:
    """The paths and patterns in which the change between two trees needs approval."""
    with_new_urls = sorted({path for path, _ in ask(Urls(after)) - ask(Urls(before))})
    unread = [] if with_new_urls else submodules.moved_unread(ask, policy, before, after)
    return tuple(dict.fromkeys([*guarded_paths(ask, policy, before, after), *with_new_urls, *unread]))


def guarded_paths(ask: Facts, policy: Policy, before: str, after: str) -> tuple[str, ...]:
    """The part of `guarded` for which `verify` asks an approver's signature."""
    groups = filter(None, (policy.require_approval, *((path,) for path in _ci_paths(policy))))
    differing = (paths for paths in groups if ask(Contents(before, paths)) != ask(Contents(after, paths)))
    changed = tuple(path for paths in differing for path in paths)
    return (POLICY_PATH, *changed) if changes_policy(ask, before, after) else changed


def is_guarded_path(policy: Policy, path: str) -> bool:
    groups = (policy.require_approval, _ci_paths(policy))
    return path == POLICY_PATH or any(patterns.matches(paths, path) for paths in groups)


def _ci_paths(policy: Policy) -> tuple[str, ...]:
    return CI_PATHS if policy.uses_ci else ()


def awaits_approval(submission: Submission) -> bool:
    what = submission.analysis.guarded if submission.analysis else ()
    return bool(what) and not claims_consent(submission, what)


def why_left_out(signers: tuple[str, ...], card: Card) -> str:
    """Why this host's results would not count, or "" if they would."""
    if not signers or card.signer in signers:
        return ""
    if card.signer:
        return f"its key is not among the signers in {POLICY_PATH}"
    return f"{POLICY_PATH} names signers, and it was started without --signing-key"


def drop_forgeries(records: Records, policy: Policy) -> Records:
    for submission in lookup.waiting(records):
        if submission.progress.approval and policy.approvers and not is_approved(policy, records.branch, submission):
            records = put(records, submission := submission.with_progress(approval=""))
        if (link := submission.pull_request) and link.reviewed and policy.approvers:
            records = put(records, replace(submission, pull_request=replace(link, reviewed=False)))
    if not policy.signers:
        return records
    for submission in lookup.waiting(records):
        if has_forged_repair(policy, records.branch, submission):
            records = without_trials_of(put(records, submission.unrepaired()), submission.id)
    kept = {}
    for key, result in records.results.items():
        counting = (_with_signed_list(policy, key, one) for one in result.attempts if _counts(policy, key, one))
        if signed := {attempt.run: attempt for attempt in counting}:
            kept[key] = Result(result.check, tuple(signed.values()))
    return replace(records, results=kept)


def _counts(policy: Policy, key: str, attempt: Attempt) -> bool:
    """A run with no result is not signed, since the peer that records a lapse did not do it."""
    message = statement(key, attempt.verdict, attempt.host, attempt.run, attempt.share)
    return attempt.verdict == "unjudged" or sshsig.signer(attempt.signature, message) in policy.signers


def _with_signed_list(policy: Policy, key: str, attempt: Attempt) -> Attempt:
    if not (listed := attempt.listed):
        return attempt
    signer = sshsig.signer(listed.signature, statement_of_list(key, attempt.run, listed.digest))
    return attempt if signer in policy.signers else replace(attempt, listed=None)

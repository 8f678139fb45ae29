"""What to do next, while a submission waits and after its outcome.

They are here so that a terminal, an agent's tool and a page all give the same advice.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from shlex import quote

from sluice_core.base.text import short, some
from sluice_core.merge import drivers
from sluice_core.model.blockers import (
    Bar,
    BehindPaused,
    Blocker,
    DropsUnapproved,
    Held,
    NeedsApproval,
    NoPeer,
    Unadmitted,
    UndoUnreviewed,
    Unvouched,
    awaits_someone,
)
from sluice_core.model.holds import Hold
from sluice_core.model.messages import DROPS_TESTS
from sluice_core.model.outcomes import Clash, Conflict, Failed, Landed, Refused, Replaced, Undone
from sluice_core.model.ownership import Ownership
from sluice_core.model.records import Records
from sluice_core.model.reports import HoldReport, SubmissionReport
from sluice_core.model.runs import Failure
from sluice_core.model.submissions import Submission, brings_back
from sluice_core.model.suites import Suite
from sluice_core.queue import dropped, lookup

FOR_THE_REMOTE = "leave out what the remote refuses, or have an administrator lift its rule"


def union_hint(path: str) -> str | None:
    """How to end conflicts in a file to which both sides only added lines, if that is safe for its kind."""
    if not drivers.union_is_safe(path):
        return None
    pattern = "/" + re.sub(r"([][*?\\])", r"\\\1", path).replace(" ", "[[:space:]]")
    keeps = f"the line `{pattern} merge=union` in .gitattributes would keep both"
    return f"both sides only added lines to {path}; {keeps}, but it must land first, in a submission of its own"


def while_waiting(
    records: Records, submission: Submission, blockers: Iterable[Blocker], held: HoldReport | None
) -> str | None:
    """What would end the first of its blockers that anybody can do something about."""
    id = submission.id
    for blocker in blockers:
        match blocker:
            case Unvouched():
                command = f"/sluice queue {submission.head}"
                return f"read the change, then approve it on the forge, or comment there: {command}"
            case NeedsApproval() | DropsUnapproved() | UndoUnreviewed(numbers=()):
                return f"have someone who may approve it read the change and run sluicectl approve {id}"
            case Unadmitted((first, *_) as stopped):
                forget = " && ".join(f"sluicectl hosts --forget {quote(host)}" for host in stopped)
                return f"start sluiced on {first} again; or, if the admit rule is gone for good, {forget}"
            case Held("red") if not submission.undoes and _is_innocent(submission, records.hold):
                follow = f"sluicectl wait {id}"
                return f"wait: {records.branch} fails without it, and it lands once that is mended ({follow})"
            case Held():
                break
            case BehindPaused(ids):
                return " ".join([f"sluicectl pause --to {quote(records.branch)}", *(f"--allow {one}" for one in ids)])
            case _ if isinstance(blocker, Bar) and awaits_someone(blocker):
                return None
            case NoPeer():
                return "start sluiced --repo URL on any host that can reach the remote"
    return held["hint"] if held else None


def after_outcome(records: Records, submission: Submission, remote: str, *, lacks_head: bool = False) -> str | None:
    """A reader who `lacks_head` on any branch must check it out before mending it."""
    takes_over = lacks_head and not submission.is_head_dropped and not submission.pull_request
    rebase, link = rebase_command(records, submission, remote), submission.pull_request
    rebase = f"on its branch, {rebase}" if link and rebase else rebase
    again = f"{'push, and ' if rebase else ''}say /sluice retry on #{link.number}" if link else "sluicectl submit"
    match submission.outcome:
        case Failed(is_by_guard=True):
            return for_lost_tests(has_pull_request=bool(submission.pull_request))
        case Failed():
            return "; ".join(_after_failure(records, submission, remote))
        case Conflict(others=others) if submission.undoes:
            target = submission.undoes[-1].id
            by_hand = f"revert {target} by hand and submit that"
            can_be_joined = others and not submission.undoes[-1].is_outside
            return f"undo {some(others)} along with it, or {by_hand}" if can_be_joined else by_hand
        case Conflict(union_paths=paths):
            how = to_take_over(submission.id) if takes_over else f"{rebase}, then {again}"
            return "; ".join([how, *islice(filter(None, map(union_hint, paths)), 1)])
        case Refused(is_for_good=is_for_good) if submission.undoes:
            anew = f"sluicectl undo {' '.join(work.id for work in submission.undoes)}"
            return f"if it is still wanted: {'revert it by hand and submit that' if is_for_good else anew}"
        case Refused() if takes_over:
            joint = " && " if rebase else ", then "
            return f"sluicectl checkout {submission.id}{joint}{to_finish(records, submission, remote)}"
        case Refused(is_by_remote=is_by_remote):
            return f"{FOR_THE_REMOTE if is_by_remote else rebase or 'mend the cause'}, then {again}"
        case Undone() if not submission.undoes:
            return _after_undo(submission)
        case Landed() if submission.relations.pushed:
            return f"look over what landed: {brings_back(submission.relations.pushed)}"
        case Landed(unrun_drivers=unrun) if unrun:
            return f"look over what landed: {drivers.explain(unrun)}"
        case Replaced(by=heir):
            return _after_replacement(records, submission, heir)
    return None


def to_take_over(id: str) -> str:
    return f"sluicectl checkout {id}, then mend it, commit, and sluicectl submit --replaces {id}"


def to_finish(records: Records, rejected: Submission, remote: str, start: Sequence[str] = ()) -> str:
    """For whoever has checked its head out. `start` is what a rebase must leave behind, whatever its outcome says."""
    how = _rebase(records.branch, remote, start, None) if start else rebase_command(records, rejected, remote)
    return f"{how or 'mend the cause'}, then sluicectl submit --replaces {rejected.id}"


def for_lost_tests(*, has_pull_request: bool = False) -> str:
    line = f"a line `{DROPS_TESTS}: REASON`"
    how = (
        f"{line} in the pull request's body"
        if has_pull_request
        else f"sluicectl submit --drops-tests REASON, or {line} in a commit"
    )
    mend = "mend the code so that these tests run and pass, and give any that rejected this work its old name back"
    return f"{mend}; only if they should really go, say why with {how}"


def rebase_command(records: Records, submission: Submission, remote: str) -> str | None:
    """If a rebase is what mends its outcome."""
    match submission.outcome:
        case Conflict(rebase_from=start, bases=bases, given_in=given_in) if not submission.undoes:
            was_forced = records.position.forced_in > given_in
            return _rebase(records.branch, remote, start or (bases if was_forced else ()), None)
        case Refused(carries=carries, rebase_from=start) if carries or start:
            return _rebase(records.branch, remote, start, dropped.rebase_onto(records, carries))
    return None


def has_logs(submission: Submission) -> bool:
    """Whether `sluicectl logs` has anything. A forge may keep the output of its CI to itself."""
    return not submission.failures or any(failure.log_tail or not failure.url for failure in submission.failures)


def work_brought_back(own: Ownership, branch: str, remote: str) -> Iterator[str]:
    """What to tell the submitter of a head with these own commits."""
    if own.pushed:
        yield f"{brings_back(own.pushed)}; {_leave_out(own.pushed, branch, remote)}"
    in_part = () if own.pushed else own.revives  # A part of a pull has just been named.
    if ids := [*(mark.id for mark in own.restores if not mark.work.is_outside), *in_part]:
        yield f"this contains {', '.join(ids)}, which was undone: that work will be brought back with it"


def _leave_out(pushed: Sequence[str], branch: str, remote: str) -> str:
    return f"to leave {', '.join(map(short, pushed))} out: {rebase_hint(branch, remote, pushed)}"


def _after_failure(records: Records, submission: Submission, remote: str) -> Iterator[str]:
    id, urls = submission.id, [failure.url for failure in submission.failures]
    logs = f"{f'sluicectl logs {id}' if has_logs(submission) else urls[0]} for the output"
    if pushed := submission.relations.pushed:
        yield _leave_out(pushed, records.branch, remote)
    if submission.is_head_dropped:
        yield logs
        return
    if submission.failures and all(_has_since_flaked(records, submission, failure) for failure in submission.failures):
        yield f"each test that failed is now known to be flaky, so sluicectl retry {id} may land it"
    if isinstance(submission.clash, Clash):
        yield f"rebase on {records.branch}, and make it work with what has landed"
    yield f"{logs}, sluicectl checkout {id} to reproduce it"


def _after_undo(submission: Submission) -> str | None:
    if submission.pull_request and submission.pull_request.aftermath.restored_by:
        return None
    if submission.pull_request:  # The forge has it as merged or closed, so it cannot be queued again.
        if submission.is_rewound:
            return "to land it again, open a new pull request with its head"
        return "open a new pull request with its head, and any fix on top: the work comes back with it"
    if submission.is_rewound:
        return f"to land it again: sluicectl retry {submission.id}"
    return "commit a fix on top of its head and submit that: the work comes back with it"


def _has_since_flaked(records: Records, submission: Submission, failure: Failure) -> bool:
    """A test that was known to be flaky before the outcome has had its further retries already."""
    flakes = records.checks.suites.get(failure.check, Suite()).flakes
    flaky = {(flake.name, flake.file) for flake in flakes if flake.first_in >= submission.outcome.given_in}
    return bool(failure.tests) and all((test.name, test.file) in flaky for test in failure.tests)


def _is_innocent(submission: Submission, hold: Hold | None) -> bool:
    """Whether the tip is red for a change that is not its submitter's."""
    if not hold or not (found := hold.breakage):
        return True
    return all(change.by != submission.submitter for change in ([found.culprit] if found.culprit else found.suspects))


def _after_replacement(records: Records, old: Submission, heir_id: str) -> str:
    heir, follow = lookup.find(records, heir_id), f"sluicectl wait {heir_id}"
    again = _queue_again(old.head, records.branch)
    if heir and old.id in heir.request.leaves_out:
        return _work_left_out(old.id, old.subject, heir_id, again)
    if heir and heir.request.source.startswith("refs/") and not heir.pull_request:  # Nobody compares a pushed head.
        return f"{follow}; if that lacks this work, {again} queues it again"
    return follow


def work_left_out(old: SubmissionReport, new_id: str) -> str:
    """What to say of a submission that was replaced by one that lacks its work, or some of it."""
    return _work_left_out(old["id"], old["subject"], new_id, _queue_again(old["head"], old["branch"]))


def _work_left_out(id: str, subject: str, new_id: str, command: str) -> str:
    lost = f"work of {id} ({subject}) is not in {new_id}, which replaced it, and will not land"
    return f"{lost}; to queue it again: {command}"


def _queue_again(head: str, branch: str) -> str:
    """A head that is named by its hash replaces nothing, whereas a retry would replace the newer work."""
    return f"sluicectl submit {_commit(head)} --to {quote(branch)}"


def rebase_hint(branch: str, remote: str, start: Sequence[str], onto: Submission | None = None) -> str:
    return f"{_rebase(branch, remote, start, onto)}, then sluicectl submit"


def _rebase(branch: str, remote: str, start: Sequence[str], onto: Submission | None) -> str:
    """The commands that move a head's own commits, those after `start`, onto the tip or a waiting submission."""
    fetch, target = f"git fetch {quote(remote)}", quote(f"{remote}/{branch}")
    if onto:
        fetch, target = f"{fetch} {quote(onto.request.ref)}" if onto.request.ref else fetch, _commit(onto.head)
    if len(start) > 1:  # A rebase takes one commit to start from, so this makes one that has them all.
        parents = " ".join(f"-p {_commit(commit)}" for commit in start)
        target = f"--onto {target} $(git commit-tree -m base {parents} HEAD:)"
    elif start:
        target = f"--onto {target} {_commit(start[0])}"
    return f"{fetch} && git rebase {target}"


def _commit(name: str) -> str:
    """Long enough to be unique in the largest repositories."""
    return quote(name[:12])

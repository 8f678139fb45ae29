"""The one sentence for each reason to wait, which every command, page and pull request gives."""

from collections.abc import Iterable, Iterator

from sluice_core.base.text import some
from sluice_core.model.blockers import (
    After,
    Bar,
    BehindBarred,
    BehindPaused,
    BehindPolicy,
    BehindUndo,
    BeingLanded,
    Blocker,
    Delay,
    ForgeBar,
    ForgeUnasked,
    Gate,
    Held,
    LandsAlone,
    Moving,
    NeedsApproval,
    NoBranch,
    NoPeer,
    NoPullRequest,
    NoSlot,
    NotLookedFor,
    OwnBar,
    PullRequestsUnder,
    PutOff,
    Rivals,
    Running,
    Suspected,
    Tried,
    Unadmitted,
    UnknownAfter,
    Untouched,
    Unvouched,
    WithdrawalPending,
    awaits_someone,
)
from sluice_core.model.records import Records
from sluice_core.queue.naming import name_others

_TRIED = {
    "red": "in a combination that failed; waiting to learn whose fault that is",
    "green": "passed; waiting for its turn to land",
    "stuck": "its runs ended with no result; waiting for a run of the tip",
}


def reason(records: Records, blocker: Blocker) -> str:
    if isinstance(blocker, ForgeBar):
        return _of_the_forge(records, blocker)
    if isinstance(blocker, OwnBar):
        return _of_its_own(blocker)
    return _of_its_place(records, blocker) if isinstance(blocker, Bar) else _of_a_delay(records.branch, blocker)


def _of_the_forge(records: Records, bar: ForgeBar) -> str:
    match bar:
        case ForgeUnasked(problem):
            return f"the forge cannot be asked: {problem}"
        case NotLookedFor():
            return "waits for a peer to see whether it has a pull request"
        case NoPullRequest():
            return "waits for an open pull request that has its head"
        case Unvouched():
            return "waits for a writer to vouch for this commit, since it comes from a fork"
        case PullRequestsUnder(numbers):
            waits = f"waits for {', '.join(f'#{number}' for number in numbers)}, under it, to be ready"
            return "; ".join([waits, *_last_tries(records, numbers)])
        case Gate(what):
            return f"waits for {what or 'its reviews and statuses to be read'}"


def _last_tries(records: Records, numbers: Iterable[int]) -> Iterator[str]:
    """Why these pull requests have left the queue, where they have been in it."""
    for number in numbers:
        tracked = records.forge.pull_requests.get(number)
        if tracked and (last := records.submissions.get(tracked.submission)) and not last.waiting:
            yield f"#{number} has the outcome {last.state}: {last.reason}"


def _of_its_own(bar: Unadmitted | PutOff | NeedsApproval | UnknownAfter | BehindUndo | Suspected | Untouched) -> str:
    match bar:
        case Unadmitted(stopped):
            if stopped:
                return f"waiting for the admit command, and every host that has it has stopped ({some(stopped)})"
            return "waiting for the admit command's answer"
        case PutOff(words):
            return f"the admit command says: {words}"
        case NeedsApproval(paths):
            return f"it changes {', '.join(paths)}, and waits for approval"
        case UnknownAfter(id):
            return f"lands after {id}, which no peer has seen yet"
        case BehindUndo():
            return "what it lands after is being undone; waiting to see if that undo lands"
        case Suspected():
            return "suspected of a failure; waiting to be tried alone"
        case Untouched():
            return "waiting for a peer to take it up"


def _of_its_place(records: Records, bar: BehindBarred | Rivals | BehindPolicy | LandsAlone) -> str:
    match bar:
        case BehindBarred(id, its_bar):
            if isinstance(its_bar, NeedsApproval):
                return f"lands after {id}, which waits for approval (sluicectl approve {id})"
            return f"lands after {id} ({reason(records, its_bar)})" if awaits_someone(its_bar) else f"lands after {id}"
        case Rivals(ids, paths):
            if paths is None:
                return f"cannot be tested together with {name_others(records, ids)}; waiting to see if that lands"
            where = f" in {some(paths)}" if paths else ""
            return f"conflicts with {name_others(records, ids)}{where}; waiting to see if that lands"
        case BehindPolicy(id):
            return f"{id} is ahead of it, and changes the policy; waiting to see if that lands"
        case LandsAlone():
            return "it changes only the policy, so it lands alone; waiting for those ahead of it"


def _of_a_delay(branch: str, delay: Delay) -> str:
    match delay:
        case Moving(profile):
            return f"{branch} lands nothing while its records move to the {profile} profile"
        case NoBranch():
            return f"there is no branch {branch}"
        case Held(kind, fails_too):
            return f"{branch} is held ({kind}), and still fails with it" if fails_too else f"{branch} is held ({kind})"
        case BehindPaused(ids):
            return f"allowed through the pause, but it lands after {some(ids)}, which must be allowed too"
        case NoPeer():
            return "no peer is known"
        case WithdrawalPending():
            return "withdrawal pending, until the remote takes a push to the branch"
        case BeingLanded():
            return f"passed; {branch} is being moved"
        case Running():
            return _running(delay)
        case After(ids):
            return f"lands after {some(ids)}"
        case Tried(state):
            return _TRIED[state]
        case NoSlot(is_on_ci):
            return "waiting for a run to end" if is_on_ci else "waiting for a free slot"


def _running(running: Running) -> str:
    checks = some(list(dict.fromkeys(run.check for run in running.runs)))
    hosts = some(list(dict.fromkeys("the CI" if run.on_ci else run.host for run in running.runs)))
    if running.is_narrowing:
        return f"running {checks} on {hosts}; narrowing down a failure"
    shards = sum(bool(run.share) for run in running.runs)
    return f"running {checks} in {shards} shards on {hosts}" if shards > 1 else f"running {checks} on {hosts}"

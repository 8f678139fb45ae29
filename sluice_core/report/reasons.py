"""The one sentence for each reason to wait, which every command, page and pull request gives."""

from collections.abc import Sequence

from sluice_core.base.text import some
from sluice_core.model import blockers
from sluice_core.model.blockers import (
    Bar,
    Blocker,
    BranchDelay,
    Delay,
    ForgeBar,
    LocalBar,
    OwnBar,
    PlaceBar,
    awaits_someone,
)
from sluice_core.model.records import Records
from sluice_core.queue import dropped, order
from sluice_core.queue.naming import name_others

_TRIED = {
    "red": "in a run that failed; waiting to learn whose fault that is",
    "green": "passed; waiting for its turn to land",
    "stuck": "its runs ended with no result; waiting for a run of the tip",
}


def reason(records: Records, blocker: Blocker) -> str:
    if isinstance(blocker, ForgeBar):
        return _of_the_forge(records, blocker)
    if isinstance(blocker, OwnBar):
        return _of_its_own(records, blocker)
    return _of_its_place(records, blocker) if isinstance(blocker, Bar) else _of_a_delay(records.branch, blocker)


def _of_the_forge(records: Records, bar: ForgeBar) -> str:
    match bar:
        case blockers.ForgeUnasked(problem):
            return f"the forge cannot be asked: {problem}"
        case blockers.NotLookedFor():
            return "waits for a peer to see whether it has a pull request"
        case blockers.NoPullRequest():
            return "waits for an open pull request that has its head"
        case blockers.Unvouched():
            return "waits for a writer to vouch for this commit, since it comes from a fork"
        case blockers.PullRequestsUnder(numbers):
            return _of_those_under(records, numbers)
        case blockers.Gate(what):
            return f"waits for {what or 'its reviews and statuses to be read'}"
        case blockers.UndoUnreviewed():
            return _of_an_undo(bar)


def _of_those_under(records: Records, numbers: Sequence[int]) -> str:
    """With why they have left the queue, where they have been in it. A stop stands against `auto` alone."""
    tracked, goal, why = records.forge.pull_requests, "ready", []
    for number in (number for number in numbers if number in tracked):
        if tracked[number].is_stopped and not order.askers_above(records, number) - {"auto"}:
            goal = "queued"
            why.append(f"#{number} {dropped.NEEDS_QUEUEING}")
        elif (last := records.submissions.get(tracked[number].submission)) and not last.waiting:
            why.append(f"#{number} has the outcome {last.state}: {last.reason}")
    return "; ".join([f"waits for {', '.join(f'#{number}' for number in numbers)}, under it, to be {goal}", *why])


def _of_its_own(records: Records, bar: LocalBar) -> str:
    match bar:
        case blockers.Unadmitted(stopped):
            if stopped:
                return f"waiting for the admit command, and every host that has it has stopped ({some(stopped)})"
            return "waiting for the admit command's answer"
        case blockers.PutOff(words):
            return f"the admit command says: {words}"
        case blockers.NeedsApproval(paths):
            return f"it changes {', '.join(paths)}, and waits for approval"
        case blockers.DropsUnapproved(why):
            return f"it drops tests ({why}), and waits for approval"
        case blockers.UnknownAfter(id):
            return f"lands after {id}, which no peer has seen yet"
        case blockers.BehindUndo():
            return "what it lands after is being undone; waiting to see if that undo lands"
        case blockers.InRepair(name, behind):
            if behind:
                return f"collides with {name_others(records, behind)}; waiting for that to be repaired"
            return f"waiting for a host to run the repair {name}" if name else "waiting to be repaired"
        case blockers.Suspected():
            return "suspected of a failure; waiting to be tried alone"
        case blockers.Untouched():
            return "waiting for a peer to take it up"


def _of_an_undo(bar: blockers.UndoUnreviewed) -> str:
    if not bar.numbers:
        return "waits for sluicectl approve, since the branch needs reviews and what it takes back has no pull request"
    where = ", ".join(f"#{number}" for number in bar.numbers)
    asker = "whoever asked for it does not count" if bar.has_asker else "the first to say so stands as its asker"
    if bar.stand_in:
        asker = f"{bar.stand_in} said so first, and stands as its asker, so someone else must"
    count = f"{bar.needed} {'approvals' if bar.needed > 1 else 'approval'} (it has {bar.given})"
    return f"waits for {count}, given by saying /sluice approve on {where}; {asker}"


def _of_its_place(records: Records, bar: PlaceBar) -> str:
    match bar:
        case blockers.BehindBarred(id, its_bar):
            if isinstance(its_bar, blockers.NeedsApproval | blockers.DropsUnapproved):
                return f"lands after {id}, which waits for approval (sluicectl approve {id})"
            return f"lands after {id} ({reason(records, its_bar)})" if awaits_someone(its_bar) else f"lands after {id}"
        case blockers.Rivals(ids, paths):
            if paths is None:
                return f"cannot be tested together with {name_others(records, ids)}; waiting to see if that lands"
            where = f" in {some(paths)}" if paths else ""
            return f"conflicts with {name_others(records, ids)}{where}; waiting to see if that lands"
        case blockers.BehindPolicy(id):
            return f"{id} is ahead of it, and changes the policy; waiting to see if that lands"
        case blockers.BehindTurnedAway(id):
            return f"{id} is ahead of it, and is to be pushed alone, since the remote refused a landing that had it"
        case blockers.LandsAlone(was_turned_away):
            why = "the remote refused a landing that had it" if was_turned_away else "it changes only the policy"
            return f"{why}, so it lands alone; waiting for those ahead of it"


def _of_a_delay(branch: str, delay: Delay) -> str:
    if isinstance(delay, BranchDelay):
        return _of_the_branch(branch, delay)
    match delay:
        case blockers.WithdrawalPending():
            return "withdrawal pending, until the remote takes a push to the branch"
        case blockers.BeingLanded():
            return f"passed; {branch} is being moved"
        case blockers.Running():
            return _running(delay)
        case blockers.ForgeUndecided():
            return "passed; waiting for the forge to work out whether its rules are met"
        case blockers.After(ids):
            return f"lands after {some(ids)}"
        case blockers.Tried(state):
            return _TRIED[state]
        case blockers.NoSlot(is_on_ci):
            return "waiting for a run to end" if is_on_ci else "waiting for a free slot"


def _of_the_branch(branch: str, delay: BranchDelay) -> str:
    match delay:
        case blockers.Moving(profile):
            return f"{branch} lands nothing while its records move to the {profile} profile"
        case blockers.NoBranch():
            return f"there is no branch {branch}"
        case blockers.Held(kind, fails_too):
            return f"{branch} is held ({kind}), and still fails with it" if fails_too else f"{branch} is held ({kind})"
        case blockers.BehindPaused(ids):
            return f"allowed through the pause, but it lands after {some(ids)}, which must be allowed too"
        case blockers.NoPeer():
            return "no peer is known"


def _running(running: blockers.Running) -> str:
    checks = some(list(dict.fromkeys(run.check for run in running.runs)))
    hosts = some(list(dict.fromkeys("the CI" if run.on_ci else run.host for run in running.runs)))
    if running.why == "own base":
        return f"running {checks} on {hosts}; trying it on its own base, to see if its failure is a clash"
    if running.why == "narrowing":
        return f"running {checks} on {hosts}; narrowing down a failure"
    shards = sum(bool(run.share) for run in running.runs)
    return f"running {checks} in {shards} shards on {hosts}" if shards > 1 else f"running {checks} on {hosts}"

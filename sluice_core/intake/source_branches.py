"""Source branches: a push to one is a submission. `submit_from` does that with no hook anywhere.

The branch itself pins the head. A new push to it replaces its submission, and deleting it withdraws that.
The hooks derive the same id and source from a push as peers do, so however many see it, it is queued once.
"""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from sluice_core.base.limits import MAX_SUBJECT_CHARS
from sluice_core.base.names import SHORT_ID_CHARS, digest, make_id
from sluice_core.base.text import one_line
from sluice_core.checks.keys import Tip
from sluice_core.intake import push
from sluice_core.landing import intents
from sluice_core.model.context import StepContext
from sluice_core.model.envelope import Arrival, read_arrival
from sluice_core.model.facts import Describe, Facts, PolicyText, TreeOf
from sluice_core.model.outcomes import Withdrawn
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.policy.model import Policy
from sluice_core.policy.parse import branch_matches, read_policy
from sluice_core.queue import ids, lookup
from sluice_core.queue.admit import admit
from sluice_core.queue.outcomes import conclude

_HEADS = "refs/heads/"
# Every branch's policy is looked at, and most need not be parsed. A key may be spelt with `-`, or with an escape.
_MAY_NAME_SOURCES = re.compile(rb"submit[-_]from|\\[uUx]")


def source_of(name: str) -> str:
    """A branch as a submission's source, in a form that an envelope carries unchanged."""
    ref = _HEADS + name
    return ref if one_line(ref, MAX_SUBJECT_CHARS) == ref else f"{one_line(ref, 100)}~{digest(name)[:16]}"


def push_id(target: str, name: str, head: str, find: ids.Find, *, anew: bool) -> str:
    """The id for a push of `head` to the branch `name`.

    A hook and a peer may both see one push, so the head normally keeps the id that it last had on that branch. It gets
    a fresh id if that submission was withdrawn, replaced or failed, or if it is finished and `anew` says that this is
    certainly another push.
    """
    last, state, whole = "", None, make_id(target, name, head)
    while found := find(fresh := ids.derived(whole, head, find)):
        if found.head in (head, ""):
            last, state = fresh, found.state
        whole = make_id(whole[:SHORT_ID_CHARS])
    if state in ("queued", "testing", "landing"):
        return last
    return fresh if anew or state in (None, "withdrawn", "replaced", "failed") else last


def targets(branches: Mapping[str, str], ask: Facts) -> list[str]:
    """The branches that have a source branch now."""
    return [name for name, tip in branches.items() if _sources(branches, name, ask(PolicyText(ask(TreeOf(tip)))))]


def admit_pushes(records: Records, context: StepContext, tip: Tip) -> Records:
    now = _sources(context.view.branches, tip.branch, context.ask(PolicyText(tip.tree)))
    # A stale fetch would show a source branch moving back, and its old head would replace its new one.
    if now != records.position.sources and (not records.seq or context.settled()):
        known = _known_from_the_forge(records)
        moved = {
            name: head for name, head in now.items() if records.position.sources.get(name) != head and head not in known
        }
        arrivals = {name: _arrival(records, context, name, head) for name, head in moved.items()}
        records = admit(records, list(arrivals.values()), context.now)
        late = {name for name, arrival in arrivals.items() if not lookup.state_of(records, arrival.envelope.id)}
        context.followup.again |= bool(late)
        records = records.with_position(sources={name: head for name, head in now.items() if name not in late})
    return _withdraw_deleted(records, context, tip.policy)


def _known_from_the_forge(records: Records) -> set[str]:
    """Heads that are no new push: sluice moved the branch there itself, or a pull request has queued them already."""
    tracked = records.forge.pull_requests.values()
    moves = {commit for pull in tracked if pull.moves for commit in (pull.head, *pull.moves)}
    return moves | {submission.head for submission in lookup.waiting(records) if submission.pull_request}


def _arrival(records: Records, context: StepContext, name: str, head: str) -> Arrival:
    def find(id: str) -> Submission | None:
        found = lookup.find(records, id)
        is_withdrawn = found and records.intent and id in records.intent.withdrawn
        return replace(found, stage=Withdrawn(reason="")) if found and is_withdrawn else found

    def id_if(*, anew: bool) -> str:
        return push_id(records.branch, name, head, find, anew=anew)

    source = source_of(name)
    before = lookup.find(records, id_if(anew=False))
    # A submission with no ref was made by a peer, from an earlier push. One with a ref may be a hook's, for this push.
    seen_here = before is not None and not before.request.ref and before.state != "landed"
    id = id_if(anew=seen_here or bool(push.effect(source, head, _queued(records)).earlier))
    # This commit is a head even if its message looks like an envelope. A leading space ensures that.
    pushed = context.ask(Describe(head))
    bare = read_arrival(source, replace(pushed, message=b" " + pushed.message))
    return replace(bare, ref="", envelope=replace(bare.envelope, id=id))


def _withdraw_deleted(records: Records, context: StepContext, policy: Policy) -> Records:
    # A submission with a ref of its own was made by a hook, which withdraws it too, unless the policy covers it.
    sources = {
        submission.request.source
        for submission in lookup.waiting(records)
        if submission.request.source.startswith(_HEADS) and submission.request.source != submission.request.ref
        if not submission.request.ref or _covers(policy.submit_from, submission.request.source.removeprefix(_HEADS))
    }
    for source in sorted(sources.difference(map(source_of, context.view.branches)) if sources else ()):
        outcome = Withdrawn(reason=f"its branch {source.removeprefix(_HEADS)} was deleted")
        for id in push.effect(source, None, _queued(records)).earlier:
            if (intent := records.intent) and id in intent.members:
                if (marked := intents.withdraw(intent, id, outcome)) and context.settled():
                    records = replace(records, intent=marked)
            elif context.settled():
                records = conclude(records, records.submissions[id], outcome, context.now)
    return records


def _queued(records: Records) -> list[push.Queued]:
    leaving = records.intent.withdrawn if records.intent else ()
    staying = (waiting for waiting in lookup.waiting(records) if not waiting.undoes and waiting.id not in leaving)
    return [push.Queued(submission.id, submission.head, submission.request.source) for submission in staying]


def _sources(branches: Mapping[str, str], target: str, text: bytes | None) -> dict[str, str]:
    """The source branches of `target`, with their heads. Two branches that name each other are not each other's."""
    if not (globs := _globs(text, target)):
        return {}
    is_source = _covers(globs, target)
    return {
        name: head
        for name, head in branches.items()
        if name != target and _covers(globs, name) and not (is_source and _covers(_globs(text, name), target))
    }


def _globs(text: bytes | None, branch: str) -> tuple[str, ...]:
    policy = read_policy(text, branch) if text and _MAY_NAME_SOURCES.search(text) else None
    return policy.submit_from if isinstance(policy, Policy) else ()


def _covers(globs: tuple[str, ...], branch: str) -> bool:
    return any(branch_matches(glob, branch) for glob in globs)

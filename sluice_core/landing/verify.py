"""Verifying a branch from its commits alone. A landing carries its evidence, so no records are needed.

A first-parent commit is in order if it leaves the tree as it was, or belongs to a landing that is. A landing is in
order if its submissions follow each other without a gap from the tip that it names, and its tree has every pass
and approval that this tip's policy asks for. An approval serves one landing.

An approval with no key leaves no evidence. Nor is one asked of a new URL, which an older landing may lack.
"""

from collections.abc import Collection, Container, Mapping, Sequence

from msgspec import Struct

from sluice_core.base import shares
from sluice_core.base.text import short
from sluice_core.checks import keys, trust
from sluice_core.model.facts import Contains, Facts, Form, Formed, FromOutside, Merging, Part, TreeOf
from sluice_core.model.history import LandedChange
from sluice_core.model.runs import Pass, Requirement
from sluice_core.model.trailers import Trailers
from sluice_core.policy.model import BadPolicy, Policy


class Link(Struct, frozen=True):
    """One first-parent commit."""

    commit: str
    tree: str
    subject: str
    mark: Trailers | None


class Judgement(Struct, frozen=True, kw_only=True):
    link: Link
    ok: bool
    reason: str
    landing: Trailers | None = None  # The last mark of the landing that it belongs to.
    signed: bool = False


class Landing(Struct, frozen=True):
    """The commits after `chain[base]`, up to and with `chain[last]`."""

    base: int
    last: int
    branch: str


def landings(chain: Sequence[Link], branch: str | None) -> dict[int, Landing]:
    """For each index in the chain, oldest first, the landing that the commit there claims to belong to.

    Landings before this branch's first were made on the branch that it was cut from, and are judged by that one's
    policy. Later ones are judged by this branch's, whatever their trailers say.
    """
    places = {link.commit: place for place, link in enumerate(chain)}
    found: dict[int, Landing] = {}
    previous, is_own = 0, False
    for last, link in enumerate(chain):
        if link.mark and link.mark.base:
            is_own |= link.mark.branch == branch
            base = places.get(link.mark.base, -1)
            if previous <= base < last:
                landing = Landing(base, last, branch if branch and is_own else link.mark.branch)
                found |= dict.fromkeys(range(base + 1, last + 1), landing)
            previous = last
    return found


def since_first_landing(chain: Sequence[Link], found: Collection[int], later: Container[str] = ()) -> range:
    """The indexes to verify: from the first landing on. A merge can move that off the chain, so `later` helps."""
    marked = (place for place, link in enumerate(chain) if link.mark or place in found or link.commit in later)
    return range(next(marked, len(chain)), len(chain))


def judge(ask: Facts, chain: Sequence[Link], place: int, landing: Landing | None) -> Judgement:
    link = chain[place]
    flaw, signed = _weigh(ask, chain, landing) if landing else ("it belongs to no landing", False)
    last = chain[landing.last].mark if landing else None
    if last and not flaw:
        checks = ", ".join(dict.fromkeys(passed.check for passed in last.passes))
        reason = f"passed {checks}" + (", signed" if signed else "") if checks else "no check reads what it changes"
        return Judgement(link=link, ok=True, reason=reason, landing=last, signed=signed)
    if place and chain[place - 1].tree == link.tree:
        return Judgement(link=link, ok=True, reason="it leaves the tree unchanged")
    return Judgement(link=link, ok=False, reason=flaw, landing=last)


def _weigh(ask: Facts, chain: Sequence[Link], landing: Landing) -> tuple[str, bool]:
    """What is wrong with a landing, if anything; and whether its passes had to be signed."""
    marks = [link.mark for link in chain[landing.base + 1 : landing.last + 1] if link.mark]
    base = chain[landing.base].commit
    if [mark.before for mark in marks] != [base, *(mark.commit for mark in marks[:-1])]:
        return "its landing has commits that belong to no submission", False
    tip = keys.read_tip(ask, landing.branch, base)
    if isinstance(tip, BadPolicy):
        return f"its landing left {short(base)}, which had no valid policy", False
    needed = keys.needed(ask, tip, chain[landing.last].tree, [mark.head + mark.message for mark in marks])
    if isinstance(needed, BadPolicy):
        return "its landing left the policy invalid", False
    for need, check in needed.items():
        files = len(keys.suite(ask, check, chain[landing.last].commit))
        if flaw := _lacks_a_pass(tip.policy, need, files, marks[-1].passes):
            return flaw, False
    for mark in marks:
        what = _needs_signature(ask, tip.policy, ask(TreeOf(mark.before)), ask(TreeOf(mark.commit)))
        if not what:
            continue
        if not trust.approves(tip.policy, mark.approval, landing.branch, mark.head, mark.undoes, mark.id):
            return f"{mark.id} changes {what} with no approval", False
        earlier = [link.mark for link in chain[: landing.base + 1] if link.mark] + marks[: marks.index(mark)]
        if any(other.approval == mark.approval for other in earlier):
            return f"{mark.id} changes {what} with the approval of an earlier landing", False
        if not _is_what_was_approved(ask, tip.policy, mark, _works(ask, mark, earlier)):
            return f"{mark.id} changes {what} otherwise than what was approved does", False
    return "", bool(tip.policy.signers)


def _lacks_a_pass(policy: Policy, need: Requirement, files: int, passes: Sequence[Pass]) -> str:
    if not (passes := [passed for passed in passes if passed.key == need.key]):
        return f"its landing has no pass of {need.check} for its tree"
    passes = [passed for passed in passes if not passed.share or shares.total(passed.share) == files]
    if not shares.are_complete([passed.share for passed in passes]):
        return f"its landing's passes of {need.check} leave out some of its files"
    if not shares.are_complete([passed.share for passed in passes if trust.vouches(policy, passed)]):
        return f"its landing's pass of {need.check} is not signed by one of the signers"
    return ""


def _needs_signature(ask: Facts, policy: Policy, before: str, after: str) -> str:
    return ", ".join(trust.guarded_paths(ask, policy, before, after)) if policy.approvers else ""


def _works(ask: Facts, undo: Trailers, marks: Sequence[Trailers]) -> dict[str, LandedChange]:
    """All that this undo could take back, by its id."""
    if undo.undoes_outside and ask(Contains(undo.before, undo.head)):
        change = ask(FromOutside(undo.head, undo.before, undo.branch))
        return {undo.undoes[0]: LandedChange(undo.undoes[0], change.before, undo.head)} if change else {}
    return {mark.id: mark.work for mark in marks}


def _is_what_was_approved(ask: Facts, policy: Policy, mark: Trailers, works: Mapping[str, LandedChange]) -> bool:
    """Merge the approved head again, and compare. A clone lacks a head that was squashed or rebased."""
    if not mark.undoes and not ask(Contains(mark.commit, mark.head)):
        return policy.merge != "merge"
    if not works.keys() >= set(mark.undoes):
        return False
    part = Part(None if mark.undoes else mark.head, tuple(works[id] for id in mark.undoes), mark.id)
    if mark.repairs:  # Its head may not merge, but no repair touches what needs approval.
        merged = ask(Merging(mark.before, part)).commit
        return bool(merged) and not _needs_signature(ask, policy, ask(TreeOf(merged)), ask(TreeOf(mark.commit)))
    formed = ask(Form(mark.before, (part,)))
    return isinstance(formed, Formed) and not _needs_signature(ask, policy, formed.trees[-1], ask(TreeOf(mark.commit)))

"""The order of the queue: what a submission lands after, then priority, then admission.

A submission lends its priority to all that it lands after. One that has been overtaken too often goes ahead
of every priority, so that nobody starves; ahead of that goes an undo, and then one that is let through a pause.
"""

from collections.abc import Iterable, Mapping

from sluice_core.base.limits import MAX_PRIORITY
from sluice_core.model.outcomes import Replaced
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.queue import lookup

_OVERDUE = MAX_PRIORITY + 1
_UNDO = MAX_PRIORITY + 2
_LET_THROUGH = MAX_PRIORITY + 3


def successor(records: Records, id: str) -> str:
    """Whatever waited on a replaced submission follows the one that replaced it."""
    seen = set()
    while id not in seen and lookup.state_of(records, id) == "replaced":
        seen.add(id)
        if (old := lookup.find(records, id)) and isinstance(old.stage, Replaced):
            id = old.stage.by
    return id


def lands_after(records: Records, submission: Submission) -> list[str]:
    """All that it names in `after` or is stacked on, waiting or not."""
    stacked_on = submission.relations.stacked_on
    if not submission.after and not stacked_on:
        return []
    if not submission.after and "replaced" not in lookup.dropped_out(records, stacked_on).values():
        return [id for id in stacked_on if id != submission.id]
    # What replaced the head below it may itself be stacked on this one, and then comes after it.
    below = [
        heir
        for id in stacked_on
        if (heir := successor(records, id)) == id or not _is_stacked_on(records.submissions.get(heir), submission.id)
    ]
    ids = dict.fromkeys([*(successor(records, id) for id in submission.after), *below])
    return [id for id in ids if id != submission.id or id in submission.after]


def depends_on(records: Records, submission: Submission, landings: Mapping[int, str]) -> list[str]:
    """The submissions that it needs: those it lands after, those that landed commits which it shares, and those that
    landed the pull requests which it names. Of the last, only the `landings` are looked for."""
    link = submission.pull_request
    named = (landings.get(one.number) for one in (link.depends_on if link else ()) if not one.repository)
    return [*lands_after(records, submission), *submission.relations.shares, *filter(None, named)]


def last_landings(submissions: Iterable[Submission | None]) -> dict[int, str]:
    """For each pull request, the last of these that landed it."""
    landed = sorted((one for one in submissions if one and one.work), key=lambda one: one.number)
    return {one.pull_request.number: one.id for one in landed if one.pull_request}


def _is_stacked_on(upper: Submission | None, id: str) -> bool:
    return upper is not None and id in upper.relations.stacked_on


def waits_for(records: Records, submission: Submission) -> list[str]:
    """The waiting submissions that must land before this one."""
    ids = lands_after(records, submission)
    return ids and [id for id in ids if id in records.submissions and records.submissions[id].waiting]


def tested_after(records: Records, submission: Submission) -> list[str]:
    """Those, and the waiting ones that its repair was made on. It does not depend on these: it is repaired anew."""
    ids = waits_for(records, submission)
    if not submission.mending.ahead:
        return ids
    return ids + [id for id in submission.mending.ahead if id not in ids and lookup.state_of(records, id) == "queued"]


def askers_above(records: Records, number: int) -> set[str]:
    """What asked for each of the pull requests that wait for this one to be queued."""
    tracked, above = records.forge.pull_requests, (one.pull_request for one in lookup.waiting(records))
    return {tracked[link.number].asked_by for link in above if link and number in link.under and link.number in tracked}


def unknown_afters(records: Records, submission: Submission) -> list[str]:
    return [id for id in submission.after if lookup.state_of(records, id) is None]


def dependencies(records: Records) -> dict[str, list[str]]:
    """`waits_for`, of each waiting submission that has any."""
    return {submission.id: ids for submission in lookup.waiting(records) if (ids := waits_for(records, submission))}


def let_through(records: Records) -> set[str]:
    """Those that a pause allows, along with all that they wait for."""
    named = set(records.pause.allow if records.pause else ())
    graph = dependencies(records) if named else {}
    return {id for id in named if named.issuperset(dependencies_first([id], graph))}


def ranks(records: Records) -> dict[str, int]:
    """The priority that each waiting submission is treated as having, in the queue's order."""
    graph = dependencies(records)
    rank = {submission.id: _own_rank(records, submission) for submission in lookup.waiting(records)}
    rank |= dict.fromkeys(let_through(records) & rank.keys(), _LET_THROUGH)
    if graph:
        for id in reversed(dependencies_first(graph, graph)):
            for earlier in graph.get(id, ()):
                rank[earlier] = max(rank[earlier], rank[id])
    rank |= _of_the_turned_away(records, graph)
    ids = sorted(rank, key=lambda id: (-rank[id], records.submissions[id].number))
    return {id: rank[id] for id in (dependencies_first(ids, graph) if graph else ids)}


def in_order(records: Records) -> list[Submission]:
    return [records.submissions[id] for id in ranks(records)]


def dependencies_first(ids: Iterable[str], graph: Mapping[str, Iterable[str]]) -> list[str]:
    """The ids and all that they depend on, each after its dependencies. A cycle is cut where it closes."""
    ordered: list[str] = []
    seen: set[str] = set()
    for first in ids:
        stack = [] if first in seen else [(first, iter(graph.get(first, ())))]
        seen.add(first)
        while stack:
            id, rest = stack[-1]
            if (earlier := next((other for other in rest if other not in seen), None)) is None:
                ordered.append(id)
                stack.pop()
            else:
                seen.add(earlier)
                stack.append((earlier, iter(graph.get(earlier, ()))))
    return ordered


def in_a_cycle(records: Records) -> str | None:
    """A waiting submission that lands after itself, directly or not."""
    graph = dependencies(records)
    place = {id: index for index, id in enumerate(dependencies_first(graph, graph))}
    return next((id for id, earlier in graph.items() if any(place[other] >= place[id] for other in earlier)), None)


def rivals(submission: Submission) -> tuple[str, ...]:
    """The submissions ahead of it that it cannot be tested with: it conflicts with them, or repeats them."""
    return submission.progress.conflicts_with + (submission.analysis.repeats if submission.analysis else ())


def _own_rank(records: Records, submission: Submission) -> int:
    if submission.undoes:
        return _UNDO
    return _OVERDUE if records.counters.outcomes >= submission.progress.due else submission.priority


def _of_the_turned_away(records: Records, graph: Mapping[str, list[str]]) -> dict[str, int]:
    """Until the remote takes another, one that it has refused goes last, with all that wait for it."""
    rank = {
        one.id: -MAX_PRIORITY - away.times
        for one in lookup.waiting(records)
        if (away := one.progress.turned_away) and away.last_landing == records.position.last_landing
    }
    if records.pause or not rank:
        return {}
    for id in dependencies_first(graph, graph):
        if below := [rank[other] for other in (id, *graph.get(id, ())) if other in rank]:
            rank[id] = min(below)
    return rank

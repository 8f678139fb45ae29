"""The issues that a pull request "depends on", in Gitea's own sense. It is not merged while one is open."""

from collections.abc import Sequence

from sluice_core.base.text import some
from sluiced.forges.api import Api
from sluiced.forges.gitea.replies import Issue, TimelineEntry
from sluiced.forges.protocol import unless


def obstacles(api: Api, repository: str, number: int, timeline: Sequence[TimelineEntry]) -> list[str]:
    """In words that follow "waits for"."""
    names = [_name(one, repository) for one in _read(api, number, timeline) if one.state != "closed"]
    return [f"{some(names)}, on which it depends, to be closed"] if names else []


def _read(api: Api, number: int, timeline: Sequence[TimelineEntry]) -> list[Issue]:
    with unless(403, 404):
        return api.items(f"issues/{number}/dependencies", Issue)
    # Turning dependencies off hides the list, though they still block. The timeline has them, in both directions.
    linked = dict[int, Issue]()
    for entry in timeline:
        if entry.dependent_issue and entry.type == "add_dependency":
            linked[entry.dependent_issue.id] = entry.dependent_issue
        elif entry.dependent_issue and entry.type == "remove_dependency":
            linked.pop(entry.dependent_issue.id, None)
    with unless(403, 404):
        for blocked in api.items(f"issues/{number}/blocks", Issue) if linked else ():
            linked.pop(blocked.id, None)
    return list(linked.values())


def _name(issue: Issue, repository: str) -> str:
    if not issue.number:
        return "a hidden issue"
    where = issue.repository.full_name if issue.repository else ""
    return f"{'' if where.casefold() == repository.casefold() else where}#{issue.number}"

"""One search: every project gives its files, and adds what its tier has.

When a tier's graph or endpoint cannot be used, the project's other hits say so. What only some searches need is
imported only by them, since starting up is much of a warm search's time.
"""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

from sluiced.fleet import homes
from sluiced.fleet.context import Fleet
from sluiced.fleet.project import Project, select
from sluiced.fleet.search import allowed, file_groups, index
from sluiced.fleet.search.database import with_index
from sluiced.fleet.search.file_groups import FileGroup
from sluiced.fleet.search.hit import Hit, fuse
from sluiced.system.errors import BadInput

MAX_QUERY_CHARS = 2_000
MAX_HITS = 1_000

Ranker = Callable[[sqlite3.Connection, Mapping[int, FileGroup], str, int], list[Hit]]
Fallbacks = defaultdict[str, list[str]]  # By a project's root: why a tier could not be used.

USUAL_HITS = 20


def search(
    fleet: Fleet,
    query: str,
    project: str | None = None,
    code: bool = False,
    *,
    semantic: bool = False,
    limit: int = USUAL_HITS,
) -> dict[str, Any]:
    """The report of one search: its `hits`, best first, and `warnings` of what was left out."""
    if len(query) > MAX_QUERY_CHARS:
        raise BadInput("query_too_long", f"the query is longer than {MAX_QUERY_CHARS} characters", "use fewer words")
    if not 1 <= limit <= MAX_HITS:
        raise BadInput("usage", f"cannot give {limit} hits", f"choose a limit from 1 to {MAX_HITS}")
    query = query.encode(errors="replace").decode()
    projects = {str(other.path): other for other in (select(fleet.projects, project) if project else fleet.projects)}
    if not any(map(str.isalnum, query)):
        return {"hits": [], "warnings": ["the query has no word in it"], "fallbacks": {}}
    surveyed = file_groups.survey(projects.values(), code=code)
    rankers: list[Ranker] = [partial(index.ranked, weighed=True), _by_meaning()] if semantic else [index.ranked]
    fallbacks: Fallbacks = defaultdict(list)
    answers = _ask_endpoints(list(projects.values()), query, limit, fallbacks)
    listed = [group for groups in surveyed.values() for group in groups]

    def look(db: sqlite3.Connection) -> tuple[list[list[Hit]], list[tuple[FileGroup, str, str]]]:
        numbered = index.refresh(db, surveyed)
        return [rank(db, numbered, query, limit) for rank in rankers], list(index.unread(db, numbered))

    rankings, unread = with_index(homes.cache_dir(), look)
    graphs = {group.root for group in listed if group.kind == "graph" and not group.empty}
    broken = {group.root for group, _, _ in unread if group.kind == "graph"}
    for root, other in projects.items():
        if (other.tier or 0) >= 2 and (root in broken or root not in graphs):
            fallbacks[root].append("graph unreadable" if root in broken else "no graph")
    warnings = [f"{project.name}: {problem}" for project in projects.values() for problem in project.problems]
    warnings += [f"{projects[group.root].name}: {problem}" for group in listed for problem in group.problems]
    warnings += [f"{projects[group.root].name}: {path} {why}" for group, path, why in unread]
    best = fuse([*rankings, answers])[:limit]
    return {
        "hits": [_reported(hit, projects[hit.root], fallbacks[hit.root]) for hit in best],
        "warnings": warnings,
        "fallbacks": {projects[root].name: reasons for root, reasons in fallbacks.items() if reasons},
    }


def _by_meaning() -> Ranker:
    try:
        from sluiced.fleet.search import meaning
    except ImportError as error:
        message = f"a semantic search needs {error.name}"
        raise BadInput("no_embeddings", message, "pip install 'sluice[embeddings]'") from None
    return partial(meaning.nearest, meaning.load(os.environ.get("SLUICE_FLEET_MODEL", "")))


def _ask_endpoints(projects: Sequence[Project], query: str, limit: int, fallbacks: Fallbacks) -> list[Hit]:
    """One ranking, in which the endpoints take turns, so that many of them do not crowd out the files."""
    consents, usable = allowed.endpoints(), {}
    for project in (project for project in projects if (project.tier or 0) >= 3):
        reasons = fallbacks[str(project.path)]
        if not project.rag_endpoint:
            reasons.append("no endpoint")
        elif consents.get(str(project.path)) != project.rag_endpoint:
            reasons.append("endpoint not allowed")
        else:
            from sluiced.fleet.search.endpoint import parse

            if endpoint := parse(project.rag_endpoint, project.path):
                usable[project.path] = endpoint
            else:
                reasons.append("endpoint is no URL or command")
    if not usable:
        return []
    from sluiced.fleet.search.asking import ask

    answers = ask(usable, query, limit)
    for root, answer in answers.items():
        if isinstance(answer, str):
            fallbacks[str(root)].append(answer)
    turns = zip_longest(*(answer for answer in answers.values() if not isinstance(answer, str)))
    return [hit for turn in turns for hit in turn if hit]


def _reported(hit: Hit, project: Project, fallbacks: Sequence[str]) -> dict[str, Any]:
    fell_back = f" (fallback: {', '.join(fallbacks)})" if fallbacks and "rag" not in hit.via else ""
    return {
        "project": project.name,
        "path": str(Path(hit.root, hit.path)),
        "line": hit.line,
        "snippet": hit.snippet,
        "score": round(hit.score, 6),
        "via": "+".join(hit.via) + fell_back,
    }

"""Reading a graphify graph, which is NetworkX's node-link JSON.

Each node is an entry at its place in the source. Its text names its neighbours, so that a search for a function also
finds what calls it. Nodes and links that are not understood are passed over. A node with no source inside the project
is placed in the graph's own file.
"""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import msgspec

from sluiced.fleet.project import Unreadable, inside
from sluiced.fleet.search.database import Entry

MAX_GRAPH_NEIGHBOURS = 8

_LINE = re.compile(r"[1-9][0-9]{0,8}")


def entries(root: Path, path: str, text: str) -> list[Entry]:
    try:
        graph = msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        raise Unreadable("is not a graph in JSON") from None
    nodes = {str(node.get("id")): node for node in _objects(graph.get("nodes"))}
    if not nodes:
        raise Unreadable("has no nodes")
    labels = {name: " ".join(str(node.get("label") or name).split()) for name, node in nodes.items()}
    neighbours = defaultdict(list)
    for link in _objects(graph.get("links") or graph.get("edges")):
        if target := labels.get(str(link.get("target"))):
            neighbours[str(link.get("source"))].append(
                f"{link.get('relation', 'links to')} {target}".replace("\n", " ")
            )
    sources = {item: _source(root, item) for item in {str(node.get("source_file") or "") for node in nodes.values()}}
    found = []
    for name, node in nodes.items():
        source, line = sources[str(node.get("source_file") or "")], _LINE.search(str(node.get("source_location")))
        place = (source, int(line[0]) if line else 1) if source else (path, 1)
        body = " · ".join([labels[name], *neighbours[name][:MAX_GRAPH_NEIGHBOURS]])
        found.append(Entry(*place, body=body, title=labels[name]))
    return found


def _source(root: Path, written: str) -> str | None:
    real = inside(root, written) if written else None
    return str(real.relative_to(root)) if real else None


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []

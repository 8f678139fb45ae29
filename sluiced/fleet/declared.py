"""What a project's descriptor declares: its name, its tier, and where its memory is."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sluice_core.base.text import one_line
from sluiced.fleet.project import DESCRIPTOR, Unreadable, read_inside
from sluiced.system.descriptor import BadDescriptor, parse, text_at
from sluiced.system.limits import MAX_DESCRIPTOR_BYTES

PATH_FIELDS = ("memory_path", "vault_path", "graph_path")  # Each tier adds the next.
_USUAL_PATHS = (".agents/memory", ".agents/vault", "graphify-out/graph.json")
_TIER_OF_STACK = {"auto": 0, "obsidian": 1, "obsidian-only": 1, "obsidian-graphify": 2, "obsidian-graphify-rag": 3}
_NAME_CHARS = 200


class Declared(NamedTuple):
    name: str = ""
    tier: int | None = None
    paths: Sequence[str] = ()  # As written, in the order of `PATH_FIELDS`.
    rag_endpoint: str = ""
    problems: Sequence[str] = ()


def read_declared(root: Path) -> Declared:
    try:
        document = parse(read_inside(root, DESCRIPTOR, MAX_DESCRIPTOR_BYTES))
    except (Unreadable, BadDescriptor) as error:
        return Declared(problems=(f"{DESCRIPTOR} {error}",))
    name = one_line(text_at(document, "project", "name"), _NAME_CHARS)
    problems = [] if name else [f"{DESCRIPTOR} gives no project.name"]
    fields = {field: text_at(document, "memory", field) for field in ("tier", "stack", "rag_endpoint", *PATH_FIELDS)}
    tier = _tier(document.get("memory"), fields, problems)
    if tier is None:
        return Declared(name, problems=tuple(problems))
    paths = [fields[field] or usual for field, usual in zip(PATH_FIELDS, _USUAL_PATHS, strict=True)]
    return Declared(name, tier, tuple(paths[: tier + 1]), fields["rag_endpoint"] if tier >= 3 else "", tuple(problems))


def _tier(block: Any, fields: dict[str, str], problems: list[str]) -> int | None:
    """A tier above 3 has all that 3 has. Where none is given, as in the first contract, the stack implies it."""
    if not block or block == "none" or fields["stack"] == "none":
        return None
    if not isinstance(block, dict):
        problems.append(f"memory in {DESCRIPTOR} is not a block of fields")
        return None
    if number := re.fullmatch(r"([0-9]{1,3})(\.0)?", fields["tier"]):
        return int(number[1])
    by_paths = next((tier for tier, field in ((2, "graph_path"), (1, "vault_path")) if fields[field]), 0)
    implied = _TIER_OF_STACK.get(fields["stack"], by_paths)
    if block.get("tier") is not None:
        problems.append(f"memory.tier is not a number from 0 to 3, so it is read as {implied}")
    return implied

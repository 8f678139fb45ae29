"""Reading a CI's definition, so that `init` can propose a check and the trigger that it needs."""

from pathlib import Path
from typing import Any, NamedTuple

from sluice_core.base.limits import MIB

MAX_WORKFLOW_BYTES = MIB


class Workflow(NamedTuple):
    path: str
    statuses: list[str]
    trigger: str  # What to write in it. Empty if it runs on trial branches already, and they can be judged.
    left_out: tuple[str, ...] = ()  # Jobs that may not run on a trial, which would then give no result.


def read_yaml(path: Path) -> dict[str, Any]:
    """Read every value as text, so that `on` stays a word, and tags such as `!reference` do no harm."""
    import yaml  # Slow to import.

    try:
        if path.stat().st_size > MAX_WORKFLOW_BYTES:
            return {}
        return as_table([None, *yaml.load_all(path.read_bytes(), yaml.BaseLoader)][-1])
    except (OSError, yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return {}


def as_table(value: object) -> dict[str, Any]:
    """A word, or a list of words, is short for a table with those keys."""
    if isinstance(value, dict):
        return value
    words = value if isinstance(value, list) else [value]
    return {word: {} for word in words if word and isinstance(word, str)}


def with_dependents(
    jobs: dict[str, dict[str, Any]], conditions: tuple[str, ...], links: tuple[str, ...]
) -> tuple[str, ...]:
    """The jobs that have one of the `conditions`, and all that name one of those under one of the `links`."""
    dependents: dict[str, list[str]] = {}
    for id, job in jobs.items():
        for other in (other for link in links for other in as_table(job.get(link))):
            dependents.setdefault(other, []).append(id)
    found = [id for id, job in jobs.items() if any(key in job or key in as_table(job.get("<<")) for key in conditions)]
    for id in found:
        found += dependents.pop(id, ())
    return tuple(dict.fromkeys(found))

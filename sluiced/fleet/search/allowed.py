"""Which endpoints the user has allowed: for each project's directory, one exact text.

A list that cannot be read allows nothing.
"""

import json
from pathlib import Path

from sluiced.fleet import homes


def endpoints() -> dict[str, str]:
    try:
        allowed = json.loads((homes.config_dir() / "allowed.json").read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return allowed if isinstance(allowed, dict) else {}


def change(root: Path, endpoint: str | None) -> None:
    """Allow this endpoint for the project, in place of any other; or none."""
    with homes.config_lock("allowed"):
        allowed = {path: each for path, each in (endpoints() | {str(root): endpoint}).items() if each}
        homes.replace_file(homes.config_dir() / "allowed.json", json.dumps(allowed, indent=2).encode() + b"\n")

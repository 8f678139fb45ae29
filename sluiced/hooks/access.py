"""How hooks reach the records. They go wherever the remote says that those are, so a migration does not break them.

A hook that sshd or a forge starts has none of the installer's environment, so the way to a server is kept in a file.
"""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

from sluiced.system import environment
from sluiced.system.errors import BadInput, Denied
from sluiced.system.files import put

if TYPE_CHECKING:
    from sluice_core.model.reports import TargetReport
    from sluiced.client.session import Session

FILE = "sluice-server.json"

_VARIABLES = ("SLUICE_SERVER", "SLUICE_TOKEN", "SLUICE_CA_FILE", "SLUICE_REPO")
ELSEWHERE = ("profile", "forbidden")  # The codes of a refusal that another way to the records may not meet.


def keep_server(common_dir: Path, *, for_group: bool) -> bool:
    """Keep the environment's way to its server, and say whether that changed anything."""
    kept = {name: value for name in _VARIABLES if (value := os.environ.get(name))}
    if "SLUICE_CA_FILE" in kept:
        kept["SLUICE_CA_FILE"] = str(Path(kept["SLUICE_CA_FILE"]).absolute())
    umask = os.umask(0o077)  # The draft holds the token too.
    try:
        return put(common_dir / FILE, json.dumps(kept, indent=2).encode() + b"\n", 0o640 if for_group else 0o600)
    finally:
        os.umask(umask)


def use_server(common_dir: Path, refusal: Denied) -> None:
    """Have the environment name a server, for records that are not to be had without one."""
    if os.environ.get("SLUICE_SERVER", "").strip():
        return
    path = common_dir / FILE
    hint = f"in {common_dir}, install the hooks again, with SLUICE_SERVER and SLUICE_TOKEN set"
    try:
        kept = json.loads(path.read_bytes())
        os.environ.update({name: kept.get(name, "") for name in _VARIABLES})
    except FileNotFoundError:
        raise Denied(refusal.code, refusal.message, hint) from None
    except (OSError, ValueError, TypeError, AttributeError) as error:
        hint += ", as the user that git runs as"
        raise BadInput("bad_hooks", f"{path} cannot be read: {error}", hint) from None


def open_client(session: "Session", branch: str | None, guess: str) -> "TargetReport":
    """Give the session a client that has the records, trying the profile `guess` first, and give the branch's report.

    A local daemon is never asked: it may be frozen, or be the pusher and so waiting for this hook.
    """
    from sluiced.client.direct import DirectClient

    if not session.server:
        guess = guess if environment.records_profile() == "refs" else environment.records_profile()
        refusals = {}
        for profile in ("refs", "files") if guess == "refs" else ("files", "refs"):
            session.client = DirectClient(session.clone, profile)
            try:
                return session.target(branch)
            except Denied as refusal:
                if refusal.code not in ELSEWHERE:
                    raise
                refusals[profile] = refusal
        use_server(session.clone.common_dir, refusals["files"])
        from sluiced.client.http import HttpClient  # Slow to import.

        session.client = session.server = HttpClient(session.clone)
    return session.target(branch, fresh=True)

"""Making an envelope in the user's clone and pushing it from there, where the head's objects are.

No hook, signing or push setting of the user takes part. Since that also skips Git LFS's `pre-push` hook, LFS
objects are pushed here, before anything refers to them.
"""

import math
from typing import TYPE_CHECKING

from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.names import submission_ref
from sluice_core.base.text import tail
from sluice_core.intake.offer import Fields, write_fields
from sluiced.client.protocol import Report
from sluiced.git.cli import ALIAS, Ran
from sluiced.git.clone import Clone
from sluiced.system.errors import BadInput, Denied

if TYPE_CHECKING:
    from sluice_core.model.envelope import Arrival, Envelope


def pack(clone: Clone, branch: str, head: str, envelope: Fields, tree: str = "") -> Report:
    """All but the push that makes the submission. It gives the arrival as JSON, since msgspec is slow to import."""
    push_lfs_objects(clone, head)
    pin = _seal(clone, head, tree or clone.git.run("rev-parse", f"{head}^{{tree}}").text, envelope)
    return {"ref": submission_ref(clone.prefix, branch, envelope["id"]), "pin": pin, "head": head, "envelope": envelope}


def prepare(clone: Clone, branch: str, head: str, envelope: "Envelope") -> "Arrival":
    return as_arrival(pack(clone, branch, head, as_json(envelope)))


def as_arrival(packed: Report) -> "Arrival":
    from sluice_core.model.envelope import Arrival, Envelope

    return Arrival(packed["ref"], packed["pin"], packed["head"], Envelope(**packed["envelope"]))


def as_json(value: "Arrival | Envelope") -> Report:
    import msgspec

    return dict(msgspec.to_builtins(value))


def preview_question(clone: Clone, branch: str, arrival: "Arrival | Report") -> Report:
    sent = arrival if isinstance(arrival, dict) else as_json(arrival)
    return {"about": "preview", "branch": branch, "arrival": sent, "remote": clone.remote_name}


def _seal(clone: Clone, head: str, tree: str, envelope: Fields) -> str:
    """Write the envelope commit, which no ref of the clone will hold, and give its name."""
    signature = f"sluice <sluice@localhost> {max(0, int(envelope['time']))} +0000"
    header = f"tree {tree}\nparent {head}\nauthor {signature}\ncommitter {signature}\n\n"
    commit = header.encode() + write_fields(envelope)
    ran = clone.git.run("hash-object", "-t", "commit", "-w", "--stdin", stdin=commit)
    if not ran.ok:
        raise BadInput("io", f"cannot write to this clone: {ran.words}", "check permissions and free space")
    return ran.text


def push(clone: Clone, oid: str, ref: str) -> Ran:
    """Create a ref on the remote, leased on its absence."""
    git = clone.git_with([*clone.alias_settings, (f"remote.{ALIAS}.url", clone.url)])
    if not clone.url.startswith(("/", "file:")):
        git.batch_ssh()
    options = ("--porcelain", "--progress", "--no-verify", f"--force-with-lease={ref}:")
    # Given `progress`, the deadline is on silence, so a large push may take as long as it needs.
    return git.run("push", *options, ALIAS, f"{oid}:{ref}", progress=lambda _: None)


def push_lfs_objects(clone: Clone, head: str) -> None:
    """Refuses if the head uses Git LFS and its objects cannot be put on the remote."""
    if not clone.git.run("grep", "-qF", "filter=lfs", head, "--", ":(top,glob)**/.gitattributes").ok:
        return
    # The objects of a large file may take longer than any git call is allowed, and LFS has its own timeouts.
    strict = [("lfs.allowIncompletePush", "false"), ("lfs.locksVerify", "false")]
    ran = clone.git.run("lfs", "push", clone.remote_name, head, config=strict, timeout_s=math.inf)
    if not ran.ok:
        words = tail(ran.text + ran.err, MAX_REASON_CHARS)
        message = f"nothing was submitted, because its Git LFS objects could not be pushed: {words}"
        raise Denied("lfs", message, f"with git-lfs installed, get git lfs push {clone.remote_name} HEAD to work")

"""Making an envelope in the user's clone and pushing it from there, where the head's objects are.

No hook, signing or push setting of the user takes part. Since that also skips Git LFS's `pre-push` hook, LFS
objects are pushed here, before anything refers to them.
"""

import math
import re

import msgspec

from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.names import submission_ref
from sluice_core.base.text import tail
from sluice_core.model.envelope import Arrival, Envelope, write_envelope
from sluice_core.model.reports import Report
from sluiced.git.cli import ALIAS
from sluiced.git.clone import Clone
from sluiced.git.passwords import NamedUrl, without_password
from sluiced.git.protocol import Refused, Unknown, Won, Written
from sluiced.system.errors import BadInput, Denied

_REJECTED = re.compile(r"^!\t[^\t]*\t(\[(?:remote )?rejected\].*)$", re.MULTILINE)
_FORBIDDEN = re.compile(r"error: 40[13]\b|permission|denied|not allowed|authentication failed", re.IGNORECASE)


def prepare(clone: Clone, branch: str, head: str, envelope: Envelope) -> Arrival:
    """Everything but the push that makes the submission. No ref of the clone will hold the envelope commit."""
    push_lfs_objects(clone, head)
    tree = clone.git.run("rev-parse", f"{head}^{{tree}}").text
    signature = f"sluice <sluice@localhost> {max(0, int(envelope.time))} +0000"
    header = f"tree {tree}\nparent {head}\nauthor {signature}\ncommitter {signature}\n\n"
    commit = header.encode() + write_envelope(envelope)
    ran = clone.git.run("hash-object", "-t", "commit", "-w", "--stdin", stdin=commit)
    if not ran.ok:
        raise BadInput("io", f"cannot write to this clone: {ran.words}", "check permissions and free space")
    return Arrival(submission_ref(clone.prefix, branch, envelope.id), ran.text, head, envelope)


def push(clone: Clone, arrival: Arrival) -> Written:
    """Create its ref on the remote, leased on its absence."""
    git = clone.git_with_remote()
    options = ("--porcelain", "--progress", "--no-verify", f"--force-with-lease={arrival.ref}:")
    # Given `progress`, the deadline is on silence, so a large push may take as long as it needs.
    ran = git.run("push", *options, ALIAS, f"{arrival.pin}:{arrival.ref}", progress=lambda _: None)
    if ran.ok:
        return Won(arrival.pin)
    if rejected := _REJECTED.search(ran.text):
        from_remote = [line for line in ran.words.splitlines() if line.startswith("remote:")]
        return Refused("\n".join([*from_remote, rejected[1]]))
    return Refused(ran.words) if _FORBIDDEN.search(ran.words) else Unknown(ran.words)


def preview_question(remote_name: str, branch: str, arrival: Arrival) -> Report:
    return {"about": "preview", "branch": branch, "arrival": msgspec.to_builtins(arrival), "remote": remote_name}


def push_lfs_objects(clone: Clone, head: str) -> None:
    """Refuses if the head uses Git LFS and its objects cannot be put on the remote."""
    if not clone.git.run("grep", "-qF", "filter=lfs", head, "--", ":(top,glob)**/.gitattributes").ok:
        return
    # The objects of a large file may take longer than any git call is allowed, and LFS has its own timeouts.
    strict = [("lfs.allowIncompletePush", "false"), ("lfs.locksVerify", "false")]
    remote = NamedUrl(ALIAS, clone.url)
    name = ALIAS if clone.remote_name == without_password(clone.url) != clone.url else clone.remote_name
    # LFS has git list the remote's branches, which would show the password. Failing that, it goes by the last fetch.
    url = clone.git.real_url(remote, "fetch")
    env = {} if isinstance(url, str) and without_password(url) == url else {"GIT_ALLOW_PROTOCOL": "file"}
    config = [*strict, *(remote.as_written if name == ALIAS else ())]
    ran = clone.git.run("lfs", "push", name, head, config=config, env=env, timeout_s=math.inf)
    if not ran.ok:
        words = tail(ran.text + ran.err, MAX_REASON_CHARS)
        message = f"nothing was submitted, because its Git LFS objects could not be pushed: {words}"
        raise Denied("lfs", message, f"with git-lfs installed, get git lfs push {clone.remote_name} HEAD to work")

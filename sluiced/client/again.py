"""Sending a finished submission again, from a private repository. It needs no clone, so a daemon can do it too."""

import os

from sluice_core.base.limits import MAX_SUBMIT_TRIES
from sluice_core.base.names import make_id, spare_ref, submission_ref
from sluice_core.base.refusal import Refusal
from sluice_core.base.text import short
from sluice_core.intake.retry import retry
from sluice_core.model.envelope import Arrival, write_envelope
from sluice_core.model.records import Submission
from sluice_core.report.status import Snapshot
from sluiced.client.answers import answer, find, preview, refused
from sluiced.client.protocol import Report
from sluiced.git.remote import GitRemote
from sluiced.records.protocol import Refused, Store, Unknown, Won
from sluiced.system.errors import Denied, Unreachable, redact


def send_again(remote: GitRemote, store: Store, snapshot: Snapshot, id: str, remote_name: str = "origin") -> Report:
    """The new submission once the remote holds it, as `submit` reports one, with `retry_of`."""
    queue, old = find(snapshot, id)
    branch, remote_name = queue.records.branch, redact(remote_name)
    plan = retry(queue.records, old, make_id(os.urandom(16).hex()), snapshot.now)
    if isinstance(plan, Refusal):
        raise refused(plan)
    more = {"retry_of": old.id, "replaces": [], "warnings": [], "already_waiting": isinstance(plan, Submission)}
    if isinstance(plan, Submission):
        return answer(snapshot, {"about": "submission", "id": plan.id, "remote": remote_name}) | more
    _get_head(remote, store, old)
    envelope, objects = plan.envelope, remote.objects
    message = write_envelope(envelope).decode()
    pin = objects.write_commit(objects.commit(old.head).tree, [old.head], message, int(envelope.time))
    ref = free_ref(remote, branch, submission_ref(remote.prefix, branch, envelope.id), envelope.id)
    arrival = Arrival(ref, pin, old.head, envelope)
    _push(remote, arrival)
    warnings = [f"it no longer lands after {each}, which did not land" for each in plan.dropped]
    return preview(snapshot, branch, arrival, remote_name) | more | {"warnings": warnings}


def free_ref(remote: GitRemote, branch: str, ref: str, id: str) -> str:
    """`ref`, unless the last fetch showed a ref that has the name of its folder."""
    return spare_ref(ref, branch, id) if ref.rpartition("/")[0] in remote.refs else ref


def _get_head(remote: GitRemote, store: Store, old: Submission) -> None:
    """Its ref went with its outcome. The logs of a host that failed it still hold it, and the remote may."""
    for failure in old.failures:
        if not remote.has(old.head):
            store.read_log(failure.host, failure.run)
    if not remote.has(old.head):
        remote.fetch_commit(old.head)
    if not remote.has(old.head):
        message = f"the head of {old.id}, {short(old.head)}, is neither here nor on the remote"
        raise Denied("head_gone", message, f"run sluicectl retry {old.id} in the clone that submitted it")


def _push(remote: GitRemote, arrival: Arrival) -> None:
    """An id is admitted once, so pushing the same envelope again is safe."""
    words = ""
    for _ in range(MAX_SUBMIT_TRIES):
        match remote.create({arrival.ref: arrival.pin}):
            case Won():
                return
            case Refused(said):
                hint = f"you need to be able to push {remote.prefix}/for/*"
                raise Denied("push_refused", f"the remote refused the submission: {said}", hint)
            case Unknown(said):
                words = f": {said}"
    message = f"cannot tell whether the remote took {arrival.envelope.id}{words}"
    raise Unreachable("unreachable", message, "retry again: one head is never queued twice")

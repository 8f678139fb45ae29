"""Dropping the head of a rejected submission from the remote, at once, as for a leaked password.

Afterwards none of sluice's refs reaches it. So the kept heads that were built on it go too.
"""

from collections.abc import Callable

from sluice_core.base.text import some
from sluice_core.intake import submission_refs
from sluice_core.model.kept import Kept, KeptHead
from sluice_core.model.snapshots import Snapshot
from sluice_core.model.submissions import Submission
from sluice_core.queue import kept_heads, lookup
from sluiced.git.history import contains
from sluiced.git.protocol import Refused, Won, Written
from sluiced.git.remote import GitRemote
from sluiced.records.refs import RefsStore
from sluiced.system.errors import Denied, Unreachable
from sluiced.system.limits import MAX_COMMAND_TRIES


class Drop:
    def __init__(self, remote: GitRemote, snapshot: Snapshot, branch: str, submission: Submission) -> None:
        self._remote, self._snapshot = remote, snapshot
        self._head = head = KeptHead(branch, submission.id, submission.head, "nothing")
        # All later work is built on a head that a branch has come to hold, and none of that is to go.
        self._is_public = any(q.tip and contains(remote.objects, q.tip, head.head) for q in snapshot.queues.values())

    def rejected(self) -> list[kept_heads.Name]:
        """The rejected submissions whose heads go with it."""
        self._remote.fetch()
        queues, going = self._snapshot.queues, self._going(*self._remote.read_kept())
        found = ((one.branch, lookup.find(queues[one.branch].records, one.id)) for one in going if one.branch in queues)
        return [(branch, one.id) for branch, one in found if one and kept_heads.is_rejected(one)]

    def carry_out(self) -> None:
        """Raises `Denied` if a waiting submission still holds the head."""
        self._until_done(self._from_kept_heads)
        self._until_done(self._from_submission_refs)
        if waiting := [id for _, id, done in self._submission_refs().values() if not done]:
            message = f"{self._head.id} is kept no longer, but its commits are also in {some(waiting)}, which waits"
            raise Denied("has_dependents", message, f"withdraw that too, then sluicectl withdraw {self._head.id} again")
        self._until_done(self._from_earlier_versions)

    def _until_done(self, push: Callable[[], Written]) -> None:
        id, again = self._head.id, f"run sluicectl withdraw {self._head.id} again"
        for _ in range(MAX_COMMAND_TRIES):
            self._remote.fetch()
            if isinstance(written := push(), Won):
                return
            if isinstance(written, Refused):
                hint = f"you need to be able to push and delete {self._remote.prefix}/*; then {again}"
                raise Denied("push_refused", f"the remote still holds the head of {id}: {written.words}", hint)
        raise Unreachable("unreachable", f"cannot tell whether the remote has let go of the head of {id}", again)

    def _submission_refs(self) -> dict[str, tuple[str, str, Submission | None]]:
        """The refs that reach the head, each with its branch, its id, and its submission if that has an outcome."""
        found = {}
        for branch, arrivals in self._remote.fetch().arrivals.items():
            queue = self._snapshot.queues.get(branch)
            for arrival in (arrival for arrival in arrivals if self._reaches(arrival.pin)):
                done = submission_refs.finished(queue.records, arrival) if queue else None
                found[arrival.ref] = branch, done.id if done else arrival.envelope.id, done
        return found

    def _from_kept_heads(self) -> Written:
        version, kept = self._remote.read_kept()
        changed = kept_heads.with_heads(kept, self._going(version, kept), "", self._snapshot.now)
        return self._remote.write_kept(version, changed)

    def _going(self, version: str | None, kept: Kept) -> list[KeptHead]:
        """Those that a peer has yet to take in are noted as well, so that it will not."""
        above = self._built_on_it(version) if version else set()
        going = [KeptHead(one.branch, one.id, one.head, "nothing") for one in kept.heads if one.head in above]
        going += [KeptHead(on, id, done.head, "nothing") for on, id, done in self._submission_refs().values() if done]
        return [self._head, *going]

    def _from_submission_refs(self) -> Written:
        spent = [ref for ref, (_, _, done) in self._submission_refs().items() if done]
        return self._remote.delete({ref: self._remote.refs[ref] for ref in spent})

    def _from_earlier_versions(self) -> Written:
        """A version of the records has a landing that was decided as a parent, and stored logs may have a candidate."""
        remote, objects = self._remote, self._remote.objects
        for host in self._snapshot.cards:
            RefsStore(remote, "").fetch_logs(host)
        chains = (f"{remote.prefix}/records/", f"{remote.prefix}/logs/")
        for ref, oid in list(remote.refs.items()):
            if ref.startswith(chains) and self._reaches(oid):
                old, message = objects.commit(oid), objects.prose(oid).message.decode(errors="replace")
                parents = [parent for parent in old.parents if not self._reaches(parent)]
                written = remote.swap(ref, oid, objects.write_commit(old.tree, parents, message, old.time))
                if not isinstance(written, Won):
                    return written
        return Won("")

    def _reaches(self, oid: str) -> bool:
        objects = self._remote.objects
        return not self._is_public and objects.is_commit(oid) and contains(objects, oid, self._head.head)

    def _built_on_it(self, kept: str) -> set[str]:
        """The head, and the commits between it and this version of the kept heads."""
        if not self._reaches(kept):
            return set()
        ran = self._remote.git.run("rev-list", "--ancestry-path", f"{self._head.head}..{kept}")
        if not ran.ok:
            raise Unreachable("interrupted", f"cannot tell what is built on {self._head.id}: {ran.words}", "try again")
        return {self._head.head, *ran.text.split()}

"""Whether the remote does what sluice rests on, shown by real pushes, since a dry run passes where they fail.

They go to one scratch ref, which is deleted at the end. If the remote will not have that, the ref is marked as
abandoned and the next examination uses it again, so that they do not pile up.
"""

import secrets
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from sluiced.ctl.doctor.finding import Finding
from sluiced.git.cli import ALIAS
from sluiced.git.protocol import Refused, Unknown, Won, Written
from sluiced.git.remote import GitRemote
from sluiced.git.trees import edit
from sluiced.system.limits import MAX_GIT_UPKEEP_S

_RACERS = 3
_AGAIN = "run sluicectl doctor again"


def examine_pushes(remote: GitRemote) -> list[Finding]:
    scratch, findings = _Scratch(remote), list[Finding]()
    try:
        findings += scratch.examine()
    finally:
        findings += scratch.remove()
    return findings


class _Scratch:
    def __init__(self, remote: GitRemote) -> None:
        self._remote = remote
        folder = f"{remote.prefix}/doctor/"
        listed = remote.git.run("for-each-ref", "--format=%(refname) %(committerdate:unix)", folder).text
        dated = (line.partition(" ") for line in listed.splitlines())
        abandoned = (ref for ref, _, at in dated if at and time.time() - int(at) > MAX_GIT_UPKEEP_S)
        self._ref = next(abandoned, folder + secrets.token_hex(4))

    def examine(self) -> Iterator[Finding]:
        prefix = self._remote.prefix
        written = self._swap(self._commit(self._value))
        if not isinstance(written, Won):
            hint = f"give this user the right to push {prefix}/*"
            if not prefix.startswith("refs/heads/"):
                hint += '; if the remote takes only branches, give the peers ref_prefix = "refs/heads/sluice"'
            yield _failure("prefix", f"cannot create a ref under {prefix}", written, hint)
            return
        yield Finding("prefix", "ok", f"the remote takes refs under {prefix}")
        yield self._race()
        written = self._swap(self._commit(None))
        if isinstance(written, Won):
            yield Finding("rewrite", "ok", "a ref can be replaced, as hosts' cards are")
        else:
            hint = self._allow("forced pushes", "denyNonFastForwards")
            yield _failure("rewrite", "cannot replace a ref, so peers could not renew their cards", written, hint)

    def remove(self) -> Iterator[Finding]:
        if not self._value:
            return
        written = self._swap(None)
        if isinstance(written, Won):
            yield Finding("delete", "ok", "a ref can be deleted, as finished submissions are")
            return
        self._swap(self._commit(self._value, abandoned=True))
        hint = f"{self._allow('deletions', 'denyDeletes')}; then {_AGAIN}, which removes it"
        yield _failure("delete", f"cannot delete {self._ref}, so finished submissions would pile up", written, hint)

    def _race(self) -> Finding:
        old = self._value
        commits = [self._commit(old) for _ in range(_RACERS)]

        def wins(commit: str) -> bool:
            lease = f"--force-with-lease={self._ref}:{old}"
            return self._remote.git.run("push", "--no-verify", lease, ALIAS, f"{commit}:{self._ref}").ok

        with ThreadPoolExecutor(_RACERS) as pool:
            winners = [commit for commit, won in zip(commits, pool.map(wins, commits), strict=True) if won]
        now = self._remote.fetch_ref(self._ref)
        if winners == [now]:
            return Finding("lease", "ok", f"of {_RACERS} pushes that raced on one lease, one won")
        if not winners:
            message = f"none of {_RACERS} pushes that raced on one lease went through"
            return Finding("lease", "fail", message, f"let {self._remote.prefix}/* be updated, and {_AGAIN}")
        message = f"the remote took {len(winners)} of {_RACERS} pushes on one lease, and did not keep each of them"
        return Finding("lease", "fail", message, "use the primary server, and not a mirror or a caching proxy")

    @property
    def _value(self) -> str | None:
        return self._remote.refs.get(self._ref)

    def _swap(self, new: str | None) -> Written:
        return self._remote.swap(self._ref, self._value, new)

    def _commit(self, parent: str | None, *, abandoned: bool = False) -> str:
        objects = self._remote.objects
        tree = edit(objects, None, {"nonce": secrets.token_hex(12).encode()})
        at = 1 if abandoned else int(time.time())
        return objects.write_commit(tree, [parent] if parent else [], "Probe by sluicectl doctor\n", at)

    def _allow(self, what: str, setting: str) -> str:
        hint = f"allow {what} on {self._remote.prefix}/*"
        if self._remote.prefix.startswith("refs/heads/"):
            hint += f" (plain git: unset receive.{setting}), or use a ref_prefix outside refs/heads/"
        return hint


def _failure(check: str, what: str, written: Written, hint: str) -> Finding:
    words = written.words if isinstance(written, Refused | Unknown) else "something else changed it"
    return Finding(check, "fail", f"{what}: {words}", hint if isinstance(written, Refused) else _AGAIN)

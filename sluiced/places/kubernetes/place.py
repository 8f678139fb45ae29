"""Running a check as a Kubernetes Job. The peer sends it the checkout, so its pod needs no credentials."""

import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, cast

from msgspec.structs import replace

from sluice_core.base.limits import KIB
from sluice_core.checks import reuse
from sluice_core.policy.model import Check
from sluiced.config.cluster import ClusterConfig
from sluiced.places import caches
from sluiced.places.cache_care import build_of
from sluiced.places.kubernetes import job
from sluiced.places.kubernetes.api import ApiError, Object
from sluiced.places.kubernetes.caches import PodCaches
from sluiced.places.kubernetes.pod import Cluster, Pod
from sluiced.places.kubernetes.session import Session
from sluiced.places.kubernetes.stage import PodStage
from sluiced.places.sandbox import WORK, CannotJudge, Deadline, Overdue, Sink, Warn

MAX_CACHE_SAVE_S = 240

# A checkout that carries its git objects, and its entries. It is lent only for as long as sending it takes.
CheckOut = Callable[[], AbstractContextManager[tuple[Path, reuse.Entries]]]

_LOOK_EVERY_S, _LOOK_PATIENCE_S = 20.0, 2.0
# Files get the pod's time. Git's index then needs the new stat data, for commands that do not look for themselves.
_UNPACK = f"tar -xomf - -C {WORK}; git -c safe.directory='*' update-index -q --refresh >/dev/null 2>&1 || :"
_ACCOUNTS = 'for f in passwd group; do while IFS=: read -r a _ b c _; do echo "$f $a $b $c"; done < /etc/$f || :; done'


class ClusterPlace:
    def __init__(self, config: ClusterConfig, owner: str, host: str, scratch: Path, warn: Warn) -> None:
        labels = {job.OWNER_LABEL: owner, "sluice.host": host.strip("_.-"), "app.kubernetes.io/managed-by": "sluice"}
        self.cluster, self._scratch = Cluster(config, labels, warn), scratch
        self._users: dict[tuple[str | None, str], Object] = {}
        self._trouble, self._looked_at = "", float("-inf")

    def trouble(self) -> str:
        """Why no Job could be made now, or ""."""
        if time.monotonic() - self._looked_at > _LOOK_EVERY_S / (4 if self._trouble else 1):
            try:
                self.cluster.own_jobs(_LOOK_PATIENCE_S, limit="1")
                self._trouble = ""
            except ApiError as error:
                self._trouble = str(error)
            self._looked_at = time.monotonic()
        return self._trouble

    @contextmanager
    def open(
        self, check: Check, repository: str, check_out: CheckOut, sink: Sink, deadline: Deadline
    ) -> Iterator[PodStage]:
        cluster = self.cluster
        if not check.network:
            if cluster.config.network_policy == "none":
                raise CannotJudge("this host's cluster cannot take the network away, and the check does not ask for it")
            cluster.require_no_network_policy()
        self._scratch.mkdir(parents=True, exist_ok=True)
        folder = f"{repository}/{caches.sharers(check)}"  # The pod can read all of it.
        user = self._user(check, sink, deadline)
        with (
            cluster.pod(check, user, sink, deadline, folder) as pod,
            tempfile.TemporaryDirectory(dir=self._scratch) as reports,
        ):
            kept = PodCaches(pod, check, cluster.warn)
            if job.keeps_caches(check, cluster.config.template):
                kept.mark(deadline)
            with check_out() as (tree, entries):
                usable = [one for one in check.caches if not caches.in_checkout(one) or caches.vacant(tree, one)]
                build = build_of(check, tree, entries if usable else {})
                pod.shell("unpack the checkout with `tar`", _UNPACK, deadline, partial(_send, tree))
            for cache in usable:
                kept.restore(cache, entries, build, deadline)
            stage = PodStage(pod, check, Path(reports), sink)
            stage.services.wait(deadline)
            yield stage
            if stage.has_passed:
                with suppress(Overdue):
                    kept.save(deadline.anew(MAX_CACHE_SAVE_S))

    def _user(self, check: Check, sink: Sink, deadline: Deadline) -> Object:
        """Kubernetes takes only numbers. A name is looked up once, in a pod of the same image."""
        if not check.user:
            return {}
        user, _, group = ("0" if name == "root" else name for name in check.user.partition(":"))
        if user.isdecimal() and (group.isdecimal() or not group):
            return {"runAsUser": int(user)} | ({"runAsGroup": int(group)} if group else {})
        if (check.image, check.user) not in self._users:
            with self.cluster.pod(replace(check, services=(), caches=()), {}, sink, deadline) as pod:
                self._users[check.image, check.user] = _look_up(pod, check, user, group, deadline)
        return self._users[check.image, check.user]


def _look_up(pod: Pod, check: Check, user: str, group: str, deadline: Deadline) -> Object:
    accounts = pod.shell("read its users", _ACCOUNTS, deadline).decode(errors="replace")
    lines = [line.split() for line in accounts.split("\n")]
    numbers = {(words[0], words[1]): words[2] for words in lines if len(words) > 2}
    found = {"runAsUser": numbers.get(("passwd", user), user), "runAsGroup": numbers.get(("group", group), group)}
    if not all(number.isdecimal() for number in found.values() if number):
        raise CannotJudge(f"image {check.image} has no user {check.user}")
    return {field: int(number) for field, number in found.items() if number}


def _send(tree: Path, session: Session) -> None:
    """The directory itself is left out: it is not the pod's user's to change."""

    def plain(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    stream = cast(IO[bytes], session)
    with tarfile.open(fileobj=stream, mode="w|", format=tarfile.GNU_FORMAT, bufsize=256 * KIB) as archive:
        paths = sorted(tree.iterdir())
        for path in paths:  # Not by recursion, which a deep tree would exhaust.
            archive.add(path, f"./{path.relative_to(tree)}", recursive=False, filter=plain)
            paths += sorted(path.iterdir()) if path.is_dir() and not path.is_symlink() else ()

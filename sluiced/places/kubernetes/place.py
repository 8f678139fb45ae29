"""Running a check as a Kubernetes Job. The peer sends it the checkout, so its pod needs no credentials."""

import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, cast

from sluice_core.base.limits import KIB
from sluice_core.checks import reuse
from sluice_core.model.step_io import Job
from sluiced.config.cluster import ClusterConfig
from sluiced.places import caches
from sluiced.places.cache_care import build_of
from sluiced.places.kubernetes import job, network
from sluiced.places.kubernetes.api import ApiError
from sluiced.places.kubernetes.caches import PodCaches, trusted_folders
from sluiced.places.kubernetes.pod import Cluster
from sluiced.places.kubernetes.session import Session
from sluiced.places.kubernetes.stage import PodStage
from sluiced.places.kubernetes.users import Users
from sluiced.places.sandbox import WORK, CannotJudge, Deadline, Overdue, Sink, Warn

MAX_CACHE_SAVE_S = 240

# A checkout that carries its git objects, and its entries. It is lent only for as long as sending it takes.
CheckOut = Callable[[], AbstractContextManager[tuple[Path, reuse.Entries]]]

_LOOK_EVERY_S, _LOOK_PATIENCE_S = 20.0, 2.0
# Files get the pod's time. Git's index then needs the new stat data, for commands that do not look for themselves.
# `tar` takes an archive that is cut between two files for a whole one, so the last is looked for.
_LAST = ".git/sluice-sent"
_UNPACK = f"""tar -xomf - -C {WORK}
[ -f {WORK}/{_LAST} ] || {{ echo it was cut short >&2; exit 1; }}
git -c safe.directory='*' update-index -q --refresh >/dev/null 2>&1 || :"""


class ClusterPlace:
    def __init__(self, config: ClusterConfig, owner: str, host: str, scratch: Path, warn: Warn) -> None:
        labels = {job.OWNER_LABEL: owner, "sluice.host": host.strip("_.-"), "app.kubernetes.io/managed-by": "sluice"}
        self.cluster, self._scratch = Cluster(config, labels, warn), scratch
        self._users = Users(self.cluster)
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
        self, asked: Job, git_dir: Path, repository: str, check_out: CheckOut, sink: Sink, deadline: Deadline
    ) -> Iterator[PodStage]:
        cluster, check = self.cluster, asked.check
        is_enforced = cluster.config.network_policy == "enforced"
        if not (check.network or is_enforced):
            raise CannotJudge("this host's cluster cannot take the network away, and the check does not ask for it")
        self._scratch.mkdir(parents=True, exist_ok=True)
        trusted = trusted_folders(asked, git_dir) if job.keeps_caches(check, cluster.config.template) else []
        folders = job.Folders(f"{repository}/{caches.sharers(check)}", trusted[0]) if trusted else None
        with (
            self._users.of(check, sink, deadline) as user,
            cluster.pod(check, user, sink, deadline, folders) as pod,
            tempfile.TemporaryDirectory(dir=self._scratch) as reports,
        ):
            if is_enforced:
                network.require_policies(cluster, pod, may_go_out=check.network)
            kept = PodCaches(pod, check, trusted, cluster.warn)
            if trusted:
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
        archive.addfile(tarfile.TarInfo(f"./{_LAST}"))

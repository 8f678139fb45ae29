"""One run from start to end: check a candidate out, and run the check on the host, in Docker or in the cluster.

The timeout covers `setup` and `run`, since a slow pull or checkout is not the candidate's fault. A failure on a full
disk gives no result.
"""

import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from queue import Empty, LifoQueue
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from sluice_core.base.limits import MAX_PREPARE_S, MAX_REASON_CHARS
from sluice_core.base.names import digest
from sluice_core.base.text import one_line
from sluice_core.checks import variables
from sluice_core.model.runs import RepairResult, Verdict
from sluice_core.model.step_io import Ended, Job
from sluiced.config.cluster import ClusterConfig
from sluiced.places import caches, disk
from sluiced.places.cache_care import CacheCare
from sluiced.places.checkout import merging, nested_urls
from sluiced.places.checkout.gitdir import Entries
from sluiced.places.checkout.nested_urls import NeedsApproval
from sluiced.places.checkout.tree import Checkout, MustRewrite, Spoiled
from sluiced.places.commands import Commands
from sluiced.places.docker import ping
from sluiced.places.host.place import HostPlace
from sluiced.places.masking import Masker
from sluiced.places.output import Output
from sluiced.places.protocol import Source
from sluiced.places.sandbox import (
    LENT,
    OWNER_WRITES,
    CannotJudge,
    Deadline,
    LayOut,
    Overdue,
    Sink,
    Site,
    Warn,
)
from sluiced.system.credentials import found_in, in_environment
from sluiced.system.errors import redact

if TYPE_CHECKING:
    from sluiced.places.docker.place import DockerPlace
    from sluiced.places.kubernetes.place import ClusterPlace
    from sluiced.places.kubernetes.stage import PodStage

MAX_UPLOADS_AT_ONCE = 4

_UPLOAD_LOOK_S = 0.5


@dataclass
class _Run:
    job: Job
    source: Source
    commands: Commands
    cancel: threading.Event
    sink: Sink
    gauge: disk.Gauge
    hidden: list[str]
    repaired: RepairResult | None = None


class CheckRunner:
    """Any number of threads may call `run`, and processes too. Two that name one slot take turns."""

    def __init__(
        self,
        directory: Path,
        host: str,
        *,
        warn: Warn = lambda _: None,
        echo: Sink | None = None,
        cluster: ClusterConfig | None = None,
    ) -> None:
        """With a `cluster`, every check that has an image runs there."""
        self._directory, self._host, self._warn, self._echo = directory.resolve(), host, warn, echo
        # Not kept on disk, so that a daemon whose state was wiped still knows what is its own.
        self.owner = digest(str(self._directory), host)[:16]
        self._trash = disk.Trash(self._directory / ".trash", warn)
        self._on_host = HostPlace(self.owner, warn)
        self._outputs: WeakValueDictionary[str, Output] = WeakValueDictionary()
        self._cluster: ClusterPlace | None = None
        if cluster:
            from sluiced.places.kubernetes import place

            self._cluster = place.ClusterPlace(cluster, self.owner, host, self._directory / ".reports", warn)
        self._free_uploads: LifoQueue[int] = LifoQueue()
        for number in reversed(range(MAX_UPLOADS_AT_ONCE)):
            self._free_uploads.put(number)

    def has_engine(self) -> bool:
        return self._cluster is not None or ping.answers()

    def trouble(self) -> str:
        """Why this host should take no run now, or ""."""
        return self._disk_trouble() or (self._cluster.trouble() if self._cluster else "")

    def _disk_trouble(self) -> str:
        try:
            return disk.shortage(self._directory)
        except OSError as error:
            return f"{self._directory} cannot be used: {error.strerror}"

    def reap(self) -> None:
        """End what a dead daemon with this directory and host name left. Call it before any run."""
        self._on_host.reap()
        if self._cluster:
            self._cluster.cluster.reap()
            self._trash.discard(self._directory / ".reports")
        if ping.may_hold(f"{ping.OWNER_LABEL}={self.owner}"):
            self._in_container.reap()
        for ownerless in self._directory.glob("*/caches/" + "[0-9a-f]" * 16 + "*"):  # Caches that no slot has.
            if ownerless.suffix != ".slot":
                self._trash.discard(ownerless)
        self._trash.empty()

    def run(self, job: Job, source: Source, slot: int, cancel: threading.Event) -> Ended:
        began = time.monotonic()
        hidden = self._to_mask(job, source)
        output, gauge = Output(hidden, self._echo), disk.Gauge(self._directory)
        commands = Commands(job, source, self._host, output.write)
        self._outputs[job.run] = output
        verdict: Verdict
        new_url = None
        mask = Masker(hidden).in_text
        run = _Run(job, source, commands, cancel, output.write, gauge, hidden)
        try:
            verdict, reason = self._judge(run, slot)
        except merging.ThrownAway as error:
            verdict, reason = "failed", str(error)
        except NeedsApproval as error:
            verdict, reason, new_url = "unjudged", str(error), error.found
        except (CannotJudge, OSError, ValueError) as error:  # ValueError: text that no process can be given.
            verdict, reason = "unjudged", str(error)
        except Overdue:
            verdict, reason = "unjudged", f"the check could not be started within {MAX_PREPARE_S}s"
        log = output.close()
        if verdict != "passed" and cancel.is_set():
            verdict, reason = "unjudged", "the run was cancelled"
        elif verdict == "failed" and gauge.was_full(log):
            verdict, reason = "unjudged", "the disk filled up during the check"
        elif verdict != "passed" and (
            advice := variables.advice_for(job.check, log.decode(errors="replace"), os.environ, source.pass_env)
        ):
            reason += f"; {advice}"
        ended_at = time.monotonic()
        return Ended(
            verdict,
            one_line(mask(redact(reason)), MAX_REASON_CHARS),
            log,
            ended_at - began,
            new_url,
            tested=commands.tested(mask, cancel),
            setup_s=(commands.run_began or ended_at) - began,
            repaired=run.repaired,
        )

    def log_so_far(self, run: str) -> bytes:
        return output.so_far() if (output := self._outputs.get(run)) else b""

    def _to_mask(self, job: Job, source: Source) -> list[str]:
        settings = (source.url, source.access.push_url, *(word for pair in source.access.settings for word in pair))
        return [
            *source.secrets.values(),
            *source.credentials,
            *in_environment(),
            *found_in("\n".join(settings)),
            *(self._cluster.cluster.config.credentials if self._cluster else ()),
            *(ping.proxy_credentials() if job.check.image else ()),
        ]

    @cached_property
    def _in_container(self) -> "DockerPlace":
        from sluiced.places.docker.place import DockerPlace  # The SDK is slow to import, and large.

        return DockerPlace(self.owner, self._host, self._warn)

    def _judge(self, run: _Run, slot: int) -> tuple[Verdict, str]:
        job, source, cancel = run.job, run.source, run.cancel
        check, preparing = job.check, Deadline(MAX_PREPARE_S, cancel)
        if check.secrets and source.why_no_secrets:
            raise CannotJudge(f"this host cannot run {check.name}: {source.why_no_secrets}")
        if missing := [name for name in check.secrets if name not in source.secrets]:
            raise CannotJudge(f"this host has no value for the secret {', '.join(missing)}")
        if check.image and not self.has_engine():
            raise CannotJudge(f"no Docker engine answers at {ping.address()}")
        shared = self._directory / source.name
        # Closed to other users: a checkout is writable by its group, and may come to hold root's files.
        shared.mkdir(mode=0o700, parents=True, exist_ok=True)
        for change in job.unapproved:
            nested_urls.refuse_new_urls(change, source, shared, preparing)
        # A cache may hold a secret that `setup` saved, or a program that the next `setup` will run.
        apart = "-without-secrets" if source.why_no_secrets else ""
        given = caches.mark_of(source.secrets[name] for name in sorted(check.secrets))
        if check.image and self._cluster:
            check_out = partial(self._for_upload, job, source, preparing)
            folder = source.name + apart + given
            with self._cluster.open(job, source.git_dir, folder, check_out, run.sink, preparing) as stage:
                ended = run.commands.perform(stage, Deadline(check.timeout_s, cancel))
                if ended[0] == "passed":
                    self._take_from_pod(run, stage)
                return ended
        with self._taken(shared / f"slot-{slot}", preparing):
            care = CacheCare(shared / "caches" / f"slot-{slot}{apart}", check, given, self._remove_cache)
            care.wait(preparing)
            lay_out = partial(self._site, job, source, slot, care, preparing)
            verdict = None
            try:
                verdict, reason = self._run_in_place(run, lay_out, preparing)
                if verdict == "passed":
                    taking = Deadline(MAX_PREPARE_S, cancel)
                    self._take_repair(run, Checkout(shared / f"slot-{slot}", shared, source, taking, "", OWNER_WRITES))
            finally:
                with suppress(OSError):  # A cache with no note is emptied before its next use.
                    care.finish(passed=verdict == "passed", in_haste=cancel.is_set())
            return verdict, reason

    def _run_in_place(self, run: _Run, lay_out: LayOut, preparing: Deadline) -> tuple[Verdict, str]:
        check, gauge = run.job.check, run.gauge
        if check.image:
            place = self._in_container.open(lay_out, gauge, run.sink, preparing)
        else:
            place = self._on_host.open(lay_out, run.source.pass_env, gauge)
        with place as stage:
            try:
                return run.commands.perform(stage, Deadline(check.timeout_s, run.cancel, gauge.tick))
            finally:
                gauge.read()

    def _take_from_pod(self, run: _Run, stage: "PodStage") -> None:
        if not run.job.repair:
            return
        with (
            Deadline(MAX_PREPARE_S, run.cancel).suspended() as deadline,
            self._lent(run.job, run.source, deadline) as checkout,
        ):
            stage.bring_back(run.job.repair, checkout, deadline)
            self._take_repair(run, checkout)

    def _take_repair(self, run: _Run, checkout: Checkout) -> None:
        """From the checkout, once nothing runs in it any more."""
        if not run.job.repair:
            return
        index = Path(shutil.copy2(checkout.git.path / "index", checkout.git.path / "index.repair"))
        index.with_suffix(".repair.lock").unlink(missing_ok=True)
        harvest = merging.Harvest(checkout.git, checkout.tree, run.job.repair, index)
        run.repaired, diff = harvest.take(run.source.git_dir.resolve() / "objects", run.hidden)
        run.sink(b"\n" + diff)

    def _site(self, job: Job, source: Source, slot: int, care: CacheCare, deadline: Deadline, umask: int) -> Site:
        own = self._directory / source.name / f"slot-{slot}"
        checkout = Checkout(own, own.parent, source, deadline, LENT if job.check.image else "", umask)
        objects = self._hold(checkout, job, care.prepare)
        return Site(check=job.check, slot=slot, umask=umask, tree=checkout.tree, objects=objects, caches=care.directory)

    @contextmanager
    def _for_upload(self, job: Job, source: Source, deadline: Deadline) -> Iterator[tuple[Path, Entries]]:
        with self._lent(job, source, deadline) as checkout:
            yield checkout.tree, checkout.entries

    @contextmanager
    def _lent(self, job: Job, source: Source, deadline: Deadline) -> Iterator[Checkout]:
        """Hundreds of slots share a few checkouts, since each needs one only while files go to or from its pod."""
        number = None
        while number is None:
            deadline.check()
            with suppress(Empty):
                number = self._free_uploads.get(timeout=_UPLOAD_LOOK_S)
        try:
            with self._taken(own := self._directory / source.name / f"upload-{number}", deadline):
                checkout = Checkout(own, own.parent, source, deadline, None, OWNER_WRITES)
                self._hold(checkout, job, lambda *_: False)
                yield checkout
        finally:
            self._free_uploads.put(number)

    def _hold(self, checkout: Checkout, job: Job, must_rewrite: MustRewrite) -> tuple[Path, ...]:
        names = (f"refs/heads/{job.branch}", f"refs/remotes/origin/{job.branch}")
        refs = dict.fromkeys(names, job.base) if len(job.base) == len(job.commit) else {}
        try:
            objects = checkout.hold(job.commit, refs, must_rewrite)
        except (OSError, UnicodeError, Spoiled):
            self._trash.discard(checkout.tree.parent)
            objects = checkout.hold(job.commit, refs, must_rewrite)
        if job.repair:
            merging.begin(checkout.git, checkout.tree, job.repair)
        return objects

    def _remove_cache(self, cache: Path, image: str | None) -> None:
        if image and cache.exists():
            self._in_container.take_back(image, cache)
        self._trash.discard(cache)

    @contextmanager
    def _taken(self, own: Path, deadline: Deadline) -> Iterator[None]:
        with disk.locked(own.with_suffix(".lock"), deadline):
            try:
                yield
            finally:
                if self._disk_trouble():
                    self._make_room(own)

    def _make_room(self, slot: Path) -> None:
        """A host that is short of disk takes no run, so no later run would clear away what this one wrote."""
        try:
            self._trash.discard(slot)
        except OSError as error:
            self._warn(f"could not make room in {self._directory}: {error}")

"""One Job and its pod, from creating them to deleting them. Whatever the cluster does to them is `CannotJudge`."""

import os
import random
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress

from sluice_core.base.limits import MIB
from sluice_core.base.text import one_line
from sluice_core.policy.model import Check
from sluiced.config.cluster import ClusterConfig
from sluiced.places.kubernetes import job, states
from sluiced.places.kubernetes.api import Api, ApiError, Object
from sluiced.places.kubernetes.containers import CHECK
from sluiced.places.kubernetes.session import LOOK_S, Session
from sluiced.places.kubernetes.watch import PodWatch, Seen
from sluiced.places.sandbox import CannotJudge, Deadline, Sink, Warn

MAX_POD_ANSWER_BYTES = 64 * MIB
MAX_CREATE_TRIES = 10
MAX_FAILING_PULL_S = 20  # The kubelet tries again after 10 s, and a burst of pods can exceed its own rate of pulls.

_SLOW_START_S = 15.0
_CONFLICT_PAUSE_S = 0.1
_STATUS_LAG_S = 3.0
_DENIED = (401, 403)
# The API server may say `Success` of a command whose connection it has lost, so the command must say so too.
# A shell that a signal ends may run the trap with the status of the command before.
_AT_ITS_END = b"[sluice: it ran to its end]"
_SAYING_SO = f"""trap 'exit 1' HUP INT PIPE TERM; trap '[ $? -ne 0 ] || printf "{_AT_ITS_END.decode()}"' EXIT\n"""

Feed = Callable[[Session], object]


class Misconfigured(CannotJudge):
    """The kubelet will not start a container as its spec has it."""


class Cluster:
    def __init__(self, config: ClusterConfig, labels: Mapping[str, str], warn: Warn) -> None:
        self.config, self.api, self.warn = config, Api(config), warn
        self._labels, self._selector = labels, f"{job.OWNER_LABEL}={labels[job.OWNER_LABEL]}"
        self.watch = PodWatch(self.api, self._selector)

    @contextmanager
    def pod(
        self, check: Check, user: Object, sink: Sink, deadline: Deadline, folders: job.Folders | None = None
    ) -> Iterator["Pod"]:
        """A pod whose containers have started."""
        name = f"sluice-{secrets.token_hex(6)}"
        manifest = job.manifest(name, check, self.config.template, self._labels, user, folders)
        with self.watch.of(name) as seen:
            try:
                self.create("jobs", manifest)
                pod = Pod(self, name, seen)
                pod.wait_until_started(sink, deadline)
                yield pod
            finally:
                self._delete(name)

    def own_jobs(self, timeout_s: float, **query: str) -> list[str]:
        listed = self.api.call("GET", "jobs", None, labelSelector=self._selector, timeout_s=timeout_s, **query)
        return [one["metadata"]["name"] for one in listed["items"]]

    def reap(self) -> None:
        try:
            for name in self.own_jobs(timeout_s=5):
                self._delete(name)
        except ApiError as error:
            self.warn(f"could not look for Jobs to remove, so they are left to their deadlines: {error}")

    def create(self, kind: str, manifest: Object) -> None:
        """Two creates under a quota may conflict, and then one has made nothing."""
        for tries in range(1, MAX_CREATE_TRIES + 1):
            try:
                self.api.call("POST", kind, manifest, fieldValidation="Strict")
                return
            except ApiError as error:
                if error.reason == "AlreadyExists":  # An earlier try, or another run, made it.
                    return
                if error.status != 409 or tries == MAX_CREATE_TRIES:
                    raise
            time.sleep(random.uniform(0, tries * _CONFLICT_PAUSE_S))

    def _delete(self, name: str) -> None:
        try:
            self.api.call("DELETE", f"jobs/{name}", propagationPolicy="Background")
        except ApiError as error:
            if error.status != 404:
                self.warn(f"could not remove the Job {name}, so it is left to its deadline: {error}")


class Pod:
    def __init__(self, cluster: Cluster, job_name: str, seen: Seen) -> None:
        self._cluster, self._api, self._job, self._seen = cluster, cluster.api, job_name, seen
        self.name = ""

    @property
    def state(self) -> Object:
        assert self._seen.pod
        return self._seen.pod

    def wait_until_started(self, sink: Sink, deadline: Deadline) -> None:
        """Slowness alone is no fault: an autoscaler may be adding a node, and a quota frees up as other runs end."""
        began, allowed_s = time.monotonic(), self._cluster.config.start_timeout_s
        unpulled_since, is_told = None, False
        while not ((pod := self._seen.pod) and states.has_started(pod)):
            self._pause(deadline)
            now, pod, error = time.monotonic(), self._seen.pod, self._cluster.watch.error
            if error and error.status in _DENIED:
                raise error
            unpulled_since = unpulled_since or (now if pod and states.unpulled(pod) else None)
            is_unpulled = unpulled_since and now - unpulled_since > MAX_FAILING_PULL_S
            if pod and (refusal := states.misconfigured(pod)):
                raise Misconfigured(refusal)
            if pod and (why := states.hopeless(pod) or (is_unpulled and states.unpulled(pod))):
                raise CannotJudge(why)
            if pod and pod["status"].get("phase") == "Failed":
                raise CannotJudge(f"its pod failed before the check began: {self._obstacle() or 'see pod_template'}")
            if now - began > allowed_s:
                raise CannotJudge(
                    f"its pod did not start within {allowed_s:g}s: {self._obstacle() or 'no cause is given'}"
                )
            if now - began > _SLOW_START_S and not is_told:
                is_told = True
                if why := self._obstacle():
                    sink(f"[sluice: waiting for the cluster: {why}]\n".encode())
        self.name = pod["metadata"]["name"]
        is_enforced = self._cluster.config.network_policy == "enforced"
        if pod["spec"].get("hostPID") or (pod["spec"].get("hostNetwork") and is_enforced):
            raise CannotJudge("the cluster gave its pod the node's own processes or network")
        if ended := states.ended(pod, CHECK):
            raise CannotJudge(f"its container stopped at once; does the image have `sh`? {ended.get('message', '')}")

    @contextmanager
    def session(self, command: list[str], deadline: Deadline, container: str = CHECK) -> Iterator[Session]:
        def check() -> None:
            deadline.check()
            self.require_present()

        with closing(Session(self._api.connect(self.name, container, command), check)) as session:
            yield session

    def attempt(
        self, script: str, sink: Sink, deadline: Deadline, feed: Feed | None = None, container: str = CHECK
    ) -> str:
        """Why a script is not known to have succeeded with all its output heard, or ""."""
        last = b""

        def hear(data: bytes) -> None:
            nonlocal last
            data = last + data
            last = data[-len(_AT_ITS_END) :]
            sink(data[: -len(_AT_ITS_END)])

        with self.session(["sh", "-ec", _SAYING_SO + script], deadline, container) as session:
            if feed:
                feed(session)
            session.end_input()
            code = session.finish(hear)
        if last != _AT_ITS_END:
            sink(last)
        elif code == 0:
            return ""
        return one_line(os.fsdecode(session.errors), 400) or session.failure or "it was cut short"

    def shell(
        self, purpose: str, script: str, deadline: Deadline, feed: Feed | None = None, container: str = CHECK
    ) -> bytes:
        """The output of one of sluice's own scripts, which must succeed. `purpose` is such as "unpack the checkout"."""
        said = bytearray()

        def keep(data: bytes) -> None:
            said.extend(data)
            if len(said) > MAX_POD_ANSWER_BYTES:
                raise CannotJudge(f"could not {purpose} in the pod: it printed too much")

        if why := self.attempt(script, keep, deadline, feed, container):
            raise CannotJudge(f"could not {purpose} in the pod: {why}")
        return bytes(said)

    def label(self, labels: Mapping[str, str]) -> None:
        self._api.call("PATCH", f"pods/{self.name}", {"metadata": {"labels": labels}})

    def require_present(self) -> None:
        pod = self._seen.pod
        if why := (pod and states.taken_away(pod)) or ("its pod was deleted" if self._seen.is_deleted else ""):
            raise CannotJudge(why)

    def look_again(self, deadline: Deadline, *, for_an_end: bool) -> None:
        """Read it afresh, since the watch may be behind. The kubelet tells of a container's end only after a while."""
        if for_an_end:
            self._linger(_STATUS_LAG_S, deadline)
        try:
            self._seen.note(self._api.call("GET", f"pods/{self.name}"), is_deleted=False)
        except ApiError as error:
            if error.status != 404:
                raise
            self._seen.note(None, is_deleted=True)
        self.require_present()

    def output_of(self, container: str, lines: int) -> bytes:
        with suppress(ApiError):
            return self._api.text(f"pods/{self.name}/log", container=container, tailLines=str(lines))
        return b""

    def _linger(self, seconds: float, deadline: Deadline) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self._pause(deadline)

    def _pause(self, deadline: Deadline) -> None:
        self._seen.changed.wait(LOOK_S)
        self._seen.changed.clear()
        deadline.check()
        self.require_present()

    def _obstacle(self) -> str:
        """A Job that a quota or an admission rule keeps from making its pod says so only in an event."""
        pod = self._seen.pod
        if why := (pod and (states.unscheduled(pod) or states.unpulled(pod))) or self._cluster.watch.error:
            return str(why)
        about = f"involvedObject.name={pod['metadata']['name'] if pod else self._job},type=Warning"
        with suppress(ApiError):
            for event in self._api.call("GET", "events", fieldSelector=about)["items"][-1:]:
                return one_line(event.get("message", ""), 400)
        return ""

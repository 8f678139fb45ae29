"""Whether the cluster of a peer's config can run checks, and whether it really cuts a pod off."""

import secrets
import threading
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from sluice_core.base.limits import MAX_PREPARE_S
from sluice_core.policy.model import Check
from sluiced.config.cluster import ClusterConfig
from sluiced.ctl.doctor.finding import Finding
from sluiced.ctl.doctor.tiny_check import try_tiny_check
from sluiced.places.kubernetes.job import OWNER_LABEL
from sluiced.places.kubernetes.pod import Cluster, Pod
from sluiced.places.sandbox import CannotJudge, Deadline, Overdue
from sluiced.system.errors import BadInput

MAX_DOCTOR_POD_START_S = 60

_PLAIN_IMAGE = "busybox:stable"  # For when the policy's images have no way to open a connection.
_PORT = 8765
_LISTEN = f"""if command -v python3; then python3 -m http.server {_PORT} </dev/null >/dev/null 2>&1 &
elif command -v httpd && command -v nc; then httpd -p {_PORT} </dev/null >/dev/null 2>&1; fi"""
_CONNECT = """if command -v python3 >/dev/null
then python3 -c 'import socket; socket.create_connection(("{host}", {port}), 2)'
else nc -w 2 {host} {port} </dev/null; fi >/dev/null 2>&1 && echo reached || :"""
_HAS_TOOLS = "command -v python3 || { command -v nc >/dev/null && command -v httpd; } || :"
_TRIES = 20


def examine_cluster(config: ClusterConfig, checks: Sequence[Check]) -> Iterator[Finding]:
    config = replace(config, start_timeout_s=min(config.start_timeout_s, MAX_DOCTOR_POD_START_S))
    try:
        cluster = Cluster(config, {OWNER_LABEL: f"doctor-{secrets.token_hex(4)}"}, lambda _: None)
        cluster.own_jobs(timeout_s=10)
    except (BadInput, CannotJudge) as error:
        hint = f"mend the credentials, until kubectl -n {config.namespace} get jobs works; the manifest has the rights"
        yield Finding("cluster", "fail", str(error), hint)
        return
    yield Finding("cluster", "ok", f"the cluster answers, for the namespace {config.namespace}")
    containers = dict.fromkeys((check.image, check.user) for check in checks if check.image)
    yield from (try_tiny_check(image, user, is_needed=True, cluster=config) for image, user in containers)
    if config.network_policy == "enforced":
        yield _examine_network(cluster, [*dict.fromkeys(image for image, _ in containers), _PLAIN_IMAGE])
    elif left := [check.name for check in checks if check.image and not check.network]:
        message = f'with network_policy = "none", this peer leaves {", ".join(dict.fromkeys(left))} to others'
        yield Finding("network", "warn", message, "set network = true on a check that may have the network")


def _examine_network(cluster: Cluster, images: Sequence[str]) -> Finding:
    """One pod must reach another, and no longer once it is cut off in the way that a check's is after `setup`."""
    deadline = Deadline(MAX_PREPARE_S, threading.Event())
    try:
        cluster.require_no_network_policy()
        for image in images:
            check = Check(name="doctor", run="", image=image, network=True, timeout_s=60)
            with cluster.pod(check, {}, lambda _: None, deadline) as listener:
                if listener.shell("look for tools", _HAS_TOOLS, deadline):
                    listener.shell("listen", _LISTEN, deadline)
                    with cluster.pod(check, {}, lambda _: None, deadline) as caller:
                        return _verdict(caller, listener, deadline)
        raise CannotJudge("no image has python3, or httpd and nc")
    except (CannotJudge, Overdue) as error:
        hint = 'mend that, or set network_policy = "none"'
        return Finding("network", "fail", f"whether NetworkPolicy is enforced could not be tried: {error}", hint)


def _verdict(caller: Pod, listener: Pod, deadline: Deadline) -> Finding:
    script = _CONNECT.format(host=listener.state["status"].get("podIP"), port=_PORT)

    def reaches(pod: Pod) -> bool:
        return bool(pod.shell("connect", script, deadline))

    if not any(reaches(caller) for _ in range(_TRIES)):
        raise CannotJudge("one pod cannot reach another even before it is cut off")
    caller.cut_off(deadline)
    if reaches(caller):
        message = "a pod that should be cut off still reaches another, so the NetworkPolicy is not enforced"
        hint = 'use a network plugin that enforces it, and allow these pods nothing; or set network_policy = "none"'
        return Finding("network", "fail", message, hint)
    if not reaches(listener):
        raise CannotJudge("the pod that listened has stopped")
    return Finding("network", "ok", "a pod that is cut off no longer reaches another")

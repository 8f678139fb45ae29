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
from sluiced.places.kubernetes import network
from sluiced.places.kubernetes.containers import NOBODY
from sluiced.places.kubernetes.job import OWNER_LABEL, helper_image
from sluiced.places.kubernetes.pod import Cluster
from sluiced.places.sandbox import CannotJudge, Deadline, Overdue
from sluiced.system.errors import BadInput

MAX_DOCTOR_POD_START_S = 60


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
        yield _examine_network(cluster)
    elif left := [check.name for check in checks if check.image and not check.network]:
        message = f'with network_policy = "none", this peer leaves {", ".join(dict.fromkeys(left))} to others'
        yield Finding("network", "warn", message, "set network = true on a check that may have the network")


def _examine_network(cluster: Cluster) -> Finding:
    """A pod is cut off as a check's is."""
    deadline = Deadline(MAX_PREPARE_S, threading.Event())
    check = Check(name="doctor", run="", image=helper_image(cluster.config.template), timeout_s=60)
    try:
        with cluster.pod(check, {"runAsUser": NOBODY, "runAsNonRoot": True}, lambda _: None, deadline) as pod:
            network.require_policies(cluster, pod, may_go_out=False)
            network.cut_off(pod, deadline)
    except (CannotJudge, Overdue) as error:
        hint = 'mend that, or set network_policy = "none"'
        return Finding("network", "fail", f"a pod was not seen to be cut off: {error}", hint)
    return Finding("network", "ok", "a pod that is cut off no longer reaches the cluster's API")

"""Keeping pods from each other, and `run` from the network.

A cluster acts on a label late, and may leave a new pod open. So every pod starts open, and counts as cut off only once
its helper has been seen to reach the cluster's own API, and then to reach it no longer.
"""

import time
from collections.abc import Mapping

from sluiced.places.kubernetes.api import ApiError, Object
from sluiced.places.kubernetes.containers import HELPER
from sluiced.places.kubernetes.job import NETWORK_LABEL
from sluiced.places.kubernetes.pod import Cluster, Pod
from sluiced.places.sandbox import CannotJudge, Deadline

MAX_CUT_OFF_S = 60

POLICIES: dict[str, Object] = {
    "sluice-no-network": {
        "podSelector": {"matchLabels": {NETWORK_LABEL: "none"}},
        "policyTypes": ["Ingress", "Egress"],
    },
    "sluice-no-ingress": {
        "podSelector": {"matchExpressions": [{"key": NETWORK_LABEL, "operator": "Exists"}]},
        "policyTypes": ["Ingress"],
    },
}

_KIND = "networkpolicies"
_CUT_OFF = {NETWORK_LABEL: "none"}
# Any other exit code is no answer. One miss may be a lost packet.
_PROBE = """for _ in 1 2; do
  nc -w 1 "${PROBE_HOST:-${KUBERNETES_SERVICE_HOST:?}}" "${PROBE_PORT:-${KUBERNETES_SERVICE_PORT:?}}" </dev/null \\
    >/dev/null && { echo reached; exit 0; } || [ $? = 1 ]
done"""
_PROBE_EVERY_S = 0.25
_OR_ELSE = f"or give {HELPER} another PROBE_HOST (see docs/kubernetes.md)"


def require_policies(cluster: Cluster, pod: Pod, *, may_go_out: bool) -> None:
    """Policies add up, so no other may allow the pod what sluice's deny it."""
    try:
        found = {one["metadata"]["name"]: one["spec"] for one in cluster.api.call("GET", _KIND)["items"]}
        for name in POLICIES.keys() - found.keys():
            about = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": name}}
            cluster.create(_KIND, {**about, "spec": POLICIES[name]})
    except ApiError as error:
        if error.status != 403:
            raise
        raise CannotJudge(f"sluice's NetworkPolicies are missing or unreadable; apply its manifest ({error})") from None
    labels = pod.state["metadata"]["labels"]
    for name, spec in found.items():
        if spec != POLICIES.get(name, spec):
            raise CannotJudge(f"the NetworkPolicy {name} has been altered; apply sluice's manifest again")
        if _allows(spec, "Ingress", labels) or (
            not may_go_out and any(_allows(spec, way, labels | _CUT_OFF) for way in ("Ingress", "Egress"))
        ):
            raise CannotJudge(f"the NetworkPolicy {name} opens checks' pods; make it skip the label {NETWORK_LABEL}")


def cut_off(pod: Pod, deadline: Deadline) -> None:
    if not _comes_to(pod, deadline, reach=True):
        raise CannotJudge(
            f"an open pod cannot reach the cluster's API, so no cut could be seen; allow that, {_OR_ELSE}"
        )
    pod.label(_CUT_OFF)
    if not _comes_to(pod, deadline, reach=False):
        raise CannotJudge(
            f"its pod still had the network after {MAX_CUT_OFF_S}s, so the NetworkPolicy is not enforced; "
            f"use a network plugin that enforces it, {_OR_ELSE}"
        )


def _comes_to(pod: Pod, deadline: Deadline, *, reach: bool) -> bool:
    end = time.monotonic() + MAX_CUT_OFF_S
    while bool(pod.shell("try the network", _PROBE, deadline, container=HELPER)) != reach:
        if time.monotonic() > end:
            return False
        time.sleep(_PROBE_EVERY_S)
    return True


def _allows(spec: Object, way: str, labels: Mapping[str, str]) -> bool:
    selector = spec.get("podSelector", {})
    return (
        way in spec["policyTypes"]
        and bool(spec.get(way.lower()))
        and selector.get("matchLabels", {}).items() <= labels.items()
        and all(_meets(rule, labels) for rule in selector.get("matchExpressions", ()))
    )


def _meets(rule: Object, labels: Mapping[str, str]) -> bool:
    is_there = labels.get(rule["key"]) in rule["values"] if rule.get("values") else rule["key"] in labels
    return is_there == (rule["operator"] in ("In", "Exists"))

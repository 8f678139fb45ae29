"""What the peer asks the cluster for: a run's Job, made from the pod template, and the policy that cuts pods off.

The check's container only idles, and `setup` and `run` are executed in it. So no secret is in the spec.
"""

import copy
import math
from collections.abc import Mapping
from typing import Any

from sluice_core.base.limits import DEFAULT_MEMORY_BYTES, MAX_PREPARE_S
from sluice_core.policy.model import Check, Service
from sluiced.places.sandbox import WORK
from sluiced.places.services import arguments

Object = dict[str, Any]

OWNER_LABEL, RUN_LABEL, NETWORK_LABEL = "sluice.owner", "sluice.run", "sluice.network"
CHECK = "check"  # The container's name.
CACHE_VOLUME, CACHES = "cache", "/.sluice/caches"

NO_NETWORK: Object = {
    "apiVersion": "networking.k8s.io/v1",
    "kind": "NetworkPolicy",
    "metadata": {"name": "sluice-no-network"},
    "spec": {"podSelector": {"matchLabels": {NETWORK_LABEL: "none"}}, "policyTypes": ["Ingress", "Egress"]},
}

# As the container's first process it must reap orphans, which `wait` does. Its input is never written to.
_IDLE = "trap exit TERM; exec 3<&0; while :; do (read -r _ <&3) & wait $!; [ $? != 1 ] || exit; done"
_SPARE_S = 300  # For the reports and the caches.
_KEPT_S = 60  # Once it has ended, so that the peer can still read why.
_USUAL_REQUESTS = {"cpu": "100m", "memory": "256Mi"}


def manifest(name: str, check: Check, template: Object, labels: Mapping[str, str], user: Object, folder: str) -> Object:
    """`user` has the fields of a security context that say who runs the check. `folder` has its caches."""
    pod = copy.deepcopy(template)
    metadata, spec = pod.setdefault("metadata", {}), pod.setdefault("spec", {})
    labels = {**labels, RUN_LABEL: name}
    network = {NETWORK_LABEL: "open" if check.network or check.setup else "none"}
    metadata["labels"] = {**metadata.get("labels", {}), **labels, **network}
    usual = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "sluice.check": check.name}
    metadata["annotations"] = usual | metadata.get("annotations", {})
    given = spec.get("containers", [])
    base: Object = next((one for one in given if one["name"] == CHECK or "image" not in one), {})
    spec["containers"] = [
        _check_container(base, check, user, folder if keeps_caches(check, template) else ""),
        *(_service_container(base, container, service) for container, service in services(check).items()),
        *(one for one in given if one is not base),
    ]
    shared_memory = {"name": "sluice-shm", "emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}}
    spec["volumes"] = [*spec.get("volumes", ()), {"name": "sluice-work", "emptyDir": {}}, shared_memory]
    if names := [service.name.lower() for service in check.services if is_host_name(service.name)]:
        spec["hostAliases"] = [*spec.get("hostAliases", ()), {"ip": "127.0.0.1", "hostnames": names}]
    spec |= {"restartPolicy": "Never", "terminationGracePeriodSeconds": 1}
    spec |= {"automountServiceAccountToken": False, "enableServiceLinks": False}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": math.ceil(MAX_PREPARE_S + check.timeout_s + _SPARE_S),
            "ttlSecondsAfterFinished": _KEPT_S,
            "template": pod,
        },
    }


def services(check: Check) -> dict[str, Service]:
    """By the name of each one's container."""
    return {f"service-{number}": service for number, service in enumerate(check.services, 1)}


def is_host_name(name: str) -> bool:
    """Whether Kubernetes takes it for one."""
    return "_" not in name and not name.endswith("-")


def keeps_caches(check: Check, template: Object) -> bool:
    volumes = template.get("spec", {}).get("volumes", ())
    return bool(check.caches) and any(volume["name"] == CACHE_VOLUME for volume in volumes)


def _check_container(base: Object, check: Check, user: Object, caches: str) -> Object:
    asked = {"memory": str(check.memory_bytes)} if check.memory_bytes else {}
    asked |= {"cpu": f"{math.ceil(check.cpus * 1000)}m"} if check.cpus else {}
    mounts = [{"name": "sluice-work", "mountPath": WORK}, {"name": "sluice-shm", "mountPath": "/dev/shm"}]
    if caches:
        mounts.append({"name": CACHE_VOLUME, "mountPath": CACHES, "subPath": caches})
    confined = _confined(base)
    return {
        **base,
        **confined,
        "name": CHECK,
        "image": check.image,
        "command": ["sh", "-c", _literal(_IDLE)],
        "args": [],
        "stdin": True,
        "workingDir": WORK,
        "volumeMounts": [*base.get("volumeMounts", ()), *mounts],
        "resources": {kind: amounts | asked for kind, amounts in confined["resources"].items()},
        "securityContext": confined["securityContext"] | user,
    }


def _service_container(base: Object, name: str, service: Service) -> Object:
    container = {**_confined(base), "name": name, "image": service.image}
    container["env"] = [{"name": variable, "value": _literal(value)} for variable, value in service.env]
    return container | ({"args": list(map(_literal, words))} if (words := arguments(service)) else {})


def _confined(base: Object) -> Object:
    """What the check and its services have alike. With a limit alone, the cluster would reserve all of it."""
    resources = base.get("resources", {})
    limits = resources.get("limits", {})
    usual = {kind: amount for kind, amount in _USUAL_REQUESTS.items() if kind not in limits}
    return {
        "imagePullPolicy": base.get("imagePullPolicy", "IfNotPresent"),
        "securityContext": {"capabilities": {"drop": ["NET_RAW", "MKNOD"]}, **base.get("securityContext", {})},
        "resources": {
            "requests": usual | resources.get("requests", {}),
            "limits": {"memory": str(DEFAULT_MEMORY_BYTES), **limits},
        },
    }


def _literal(text: str) -> str:
    """The kubelet expands `$(NAME)`."""
    return text.replace("$", "$$")

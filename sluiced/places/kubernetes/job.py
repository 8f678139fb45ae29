"""What the peer asks the cluster for: a run's Job, made from the pod template.

The check's container only idles, and `setup` and `run` are executed in it. So no secret is in the spec.
"""

import copy
import math
from collections.abc import Mapping
from typing import NamedTuple

from sluice_core.base.limits import MAX_PREPARE_S
from sluice_core.policy.model import Check, Service
from sluiced.places.kubernetes import containers
from sluiced.places.kubernetes.containers import CHECK, HELPER, Object
from sluiced.places.sandbox import WORK

OWNER_LABEL, RUN_LABEL, NETWORK_LABEL = "sluice.owner", "sluice.run", "sluice.network"
CACHE_VOLUME, CACHES, OWN_CACHES = "cache", "/.sluice/caches", "/.sluice/own-caches"

_SPARE_S = 300  # For the reports and the caches.
_KEPT_S = 60  # Once it has ended, so that the peer can still read why.
_NO_EVICTION = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"}


class Folders(NamedTuple):
    """On the cache volume."""

    shared: str  # The check can read all of it.
    own: str  # The one folder in that to which it can write.


def manifest(
    name: str, check: Check, template: Object, labels: Mapping[str, str], user: Object, folders: Folders | None
) -> Object:
    """`user` has the fields of a security context that say who runs the check."""
    pod = copy.deepcopy(template)
    metadata, spec = pod.setdefault("metadata", {}), pod.setdefault("spec", {})
    labels = {**labels, RUN_LABEL: name}
    metadata["labels"] = {**metadata.get("labels", {}), **labels, NETWORK_LABEL: "open"}
    metadata["annotations"] = {**_NO_EVICTION, "sluice.check": check.name, **metadata.get("annotations", {})}
    spec["securityContext"] = {"seccompProfile": {"type": "RuntimeDefault"}, **(spec.get("securityContext") or {})}
    _add_containers(spec, check, user, folders)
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


def helper_image(template: Object) -> str:
    given = (one.get("image") for one in template.get("spec", {}).get("containers", ()) if one["name"] == HELPER)
    return next(given, None) or containers.HELPER_IMAGE


def _add_containers(spec: Object, check: Check, user: Object, folders: Folders | None) -> None:
    given = {one["name"]: one for one in spec.get("containers", [])}
    helper, shared = given.pop(HELPER, {}), spec["securityContext"]
    base = given.pop(next((name for name, one in given.items() if name == CHECK or "image" not in one), CHECK), {})
    mounts: list[Object] = [{"name": "sluice-work", "mountPath": WORK}, {"name": "sluice-shm", "mountPath": "/dev/shm"}]
    all_caches = [{"name": CACHE_VOLUME, "mountPath": CACHES, "subPath": folders.shared}] if folders else []
    if folders:
        own = {"name": CACHE_VOLUME, "mountPath": OWN_CACHES, "subPath": f"{folders.shared}/{folders.own}"}
        mounts += [{**all_caches[0], "readOnly": True}, own]
    spec["containers"] = [
        main := containers.for_check(base, check, user, mounts),
        *(containers.for_service(base, name, service, shared) for name, service in services(check).items()),
        *given.values(),
    ]
    if folders or not check.network:
        beside = shared | main["securityContext"]
        spec["initContainers"] = [*spec.get("initContainers", ()), containers.for_helper(helper, beside, all_caches)]

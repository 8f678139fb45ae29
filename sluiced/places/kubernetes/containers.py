"""The containers of a run's pod, and what each may do.

Each is as confined as under Docker, and one whose user is not root meets Pod Security's `restricted`. What the template
grants or reserves goes to the check alone.
"""

import math
from typing import Any

from kubernetes.utils.quantity import parse_quantity

from sluice_core.base.limits import DEFAULT_MEMORY_BYTES
from sluice_core.policy.model import Check, Service
from sluiced.places.sandbox import WORK, CannotJudge
from sluiced.places.services import arguments

Object = dict[str, Any]

# The helper shares the pod's network, and nothing that submitted code can alter.
CHECK, HELPER = "check", "sluice-helper"
HELPER_IMAGE, NOBODY = "busybox:stable", 65534

# As the container's first process it must reap orphans, which `wait` does. Its input is never written to.
_IDLE = "trap exit TERM; exec 3<&0; while :; do (read -r _ <&3) & wait $!; [ $? != 1 ] || exit; done"
_USUAL_REQUESTS = {"cpu": "100m", "memory": "256Mi"}
_HELPER_RESOURCES = {"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"cpu": "250m", "memory": "64Mi"}}
_WHO = ("runAsUser", "runAsGroup", "runAsNonRoot")


def for_check(base: Object, check: Check, user: Object, mounts: list[Object]) -> Object:
    """With a limit alone, the cluster would reserve all of it."""
    asked = {"memory": str(check.memory_bytes)} if check.memory_bytes else {}
    asked |= {"cpu": f"{math.ceil(check.cpus * 1000)}m"} if check.cpus else {}
    requests, limits = (base.get("resources", {}).get(kind, {}) for kind in ("requests", "limits"))
    usual = {kind: amount for kind, amount in _USUAL_REQUESTS.items() if kind not in limits}
    memory = max(str(DEFAULT_MEMORY_BYTES), requests.get("memory", 0), key=_amount)
    return {
        "imagePullPolicy": "IfNotPresent",
        **base,
        **_idling(CHECK),
        "image": check.image,
        "workingDir": WORK,
        "volumeMounts": [*base.get("volumeMounts", ()), *mounts],
        "resources": {"requests": usual | requests | asked, "limits": {"memory": memory} | limits | asked},
        "securityContext": _confined(base.get("securityContext", {}) | user),
    }


def for_service(base: Object, name: str, service: Service, shared: Object) -> Object:
    """`shared` is the pod's security context. It keeps to the template's limits, which a quota may demand."""
    given = base.get("resources", {}).get("limits", {})
    limits = {"memory": min(str(DEFAULT_MEMORY_BYTES), given.get("memory", DEFAULT_MEMORY_BYTES), key=_amount)}
    limits |= {"cpu": given["cpu"]} if "cpu" in given else {}
    requests = {kind: min(usual, limits.get(kind, usual), key=_amount) for kind, usual in _USUAL_REQUESTS.items()}
    return {
        "name": name,
        "image": service.image,
        "imagePullPolicy": base.get("imagePullPolicy", "IfNotPresent"),
        "env": [{"name": variable, "value": _literal(value)} for variable, value in service.env],
        **({"args": list(map(_literal, words))} if (words := arguments(service)) else {}),
        "resources": {"requests": requests, "limits": limits},
        "securityContext": _confined(_who(shared | base.get("securityContext", {}))),
    }


def for_helper(base: Object, beside: Object, mounts: list[Object]) -> Object:
    """`beside` is the check's security context. As an init container that stays, it does not keep the pod alive."""
    user = ({"runAsUser": NOBODY} if beside.get("runAsNonRoot") else {}) | _who(beside)
    return {
        "image": HELPER_IMAGE,
        "imagePullPolicy": "IfNotPresent",
        "resources": _HELPER_RESOURCES,
        **base,
        **_idling(HELPER),
        "restartPolicy": "Always",
        "volumeMounts": mounts,
        "securityContext": _confined(user),
    }


def _idling(name: str) -> Object:
    return {"name": name, "command": ["sh", "-c", _literal(_IDLE)], "args": [], "stdin": True}


def _who(context: Object) -> Object:
    return {field: context[field] for field in _WHO if field in context}


def _confined(context: Object) -> Object:
    capabilities = context.get("capabilities") or {}
    added = capabilities.get("add") or ()
    # Kubernetes refuses to bar escalation beside these, and a user who may use `sudo` needs root's capabilities.
    may_escalate = bool(
        context.get("privileged")
        or context.get("allowPrivilegeEscalation")
        or {"SYS_ADMIN", "CAP_SYS_ADMIN"} & {*added}
    )
    usual = ["ALL"] if context.get("runAsNonRoot") and not may_escalate else ["MKNOD", "NET_RAW"]
    dropped = sorted({*usual, *(capabilities.get("drop") or ())} - {*added})
    return {"allowPrivilegeEscalation": may_escalate, **context, "capabilities": {**capabilities, "drop": dropped}}


def _amount(quantity: object) -> float:
    try:
        return float(parse_quantity(str(quantity)))
    except ValueError:
        raise CannotJudge(f"pod_template has the amount {quantity}; write it as in 500m or 2Gi") from None


def _literal(text: str) -> str:
    """The kubelet expands `$(NAME)`."""
    return text.replace("$", "$$")

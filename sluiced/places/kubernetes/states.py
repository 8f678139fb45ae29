"""What a pod's status says: whether it has started, why it has not, and whether the cluster has taken it away."""

from sluiced.places.kubernetes.api import Object

_HOPELESS = ("InvalidImageName", "ErrImageNeverPull", "RunContainerError")
_UNPULLED = ("ErrImagePull", "ImagePullBackOff")


def containers(pod: Object) -> dict[str, Object]:
    """The state of each, which has one of `waiting`, `running` and `terminated`."""
    return {one["name"]: one["state"] for one in pod["status"].get("containerStatuses", ())}


def has_started(pod: Object) -> bool:
    return bool(states := containers(pod)) and not any("waiting" in state for state in states.values())


def ended(pod: Object, container: str) -> Object | None:
    return containers(pod).get(container, {}).get("terminated")


def taken_away(pod: Object) -> str:
    conditions, status = _conditions(pod), pod["status"]
    if (disruption := conditions.get("DisruptionTarget", {})).get("status") == "True":
        return f"the cluster took its pod away: {_words(disruption)}"
    if status.get("phase") == "Failed" and status.get("reason"):
        return f"the cluster ended its pod: {_words(status)}"
    if "deletionTimestamp" in pod["metadata"]:
        return "its pod was deleted"
    # Only the cluster's watch on nodes sets the one without the other.
    ready, all_ready = (conditions.get(name, {}).get("status") for name in ("Ready", "ContainersReady"))
    is_lost = (ready, all_ready) == ("False", "True") and not pod["spec"].get("readinessGates")
    return f"the node {pod['spec'].get('nodeName')} does not answer" if is_lost else ""


def hopeless(pod: Object) -> str:
    return _waiting_for(pod, _HOPELESS)


def misconfigured(pod: Object) -> str:
    return _waiting_for(pod, ("CreateContainerConfigError",))


def unpulled(pod: Object) -> str:
    return _waiting_for(pod, _UNPULLED)


def unscheduled(pod: Object) -> str:
    condition = _conditions(pod).get("PodScheduled", {})
    return _words(condition) if condition.get("status") == "False" else ""


def _waiting_for(pod: Object, reasons: tuple[str, ...]) -> str:
    statuses = (*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ()))
    stuck = (one for one in statuses if one["state"].get("waiting", {}).get("reason") in reasons)
    return next((f"image {one['image']} could not be started: {_words(one['state']['waiting'])}" for one in stuck), "")


def _conditions(pod: Object) -> dict[str, Object]:
    return {condition["type"]: condition for condition in pod["status"].get("conditions", ())}


def _words(about: Object) -> str:
    return ": ".join(filter(None, (about.get("reason"), about.get("message"))))

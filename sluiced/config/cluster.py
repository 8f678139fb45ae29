"""The config's `[kubernetes]` table, and the pod template that it names."""

import importlib.util
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec
from msgspec import Struct

from sluice_core.base.text import one_line
from sluice_core.policy.table import NameRule, Table
from sluiced.system import environment
from sluiced.system.errors import redact
from sluiced.system.files import read_at_most
from sluiced.system.limits import MAX_CONFIG_BYTES

NetworkPolicy = Literal["enforced", "none"]

_KEYS = ("namespace", "network_policy", "context", "pod_template", "start_timeout")
_NAMESPACE = NameRule(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?", "lower-case letters, digits and hyphens")


class ClusterConfig(Struct, frozen=True, kw_only=True):
    network_policy: NetworkPolicy
    namespace: str = "sluice"
    context: str | None = None
    template: dict[str, Any] = {}  # A PodTemplateSpec.
    start_timeout_s: float = 600.0

    @property
    def credentials(self) -> list[str]:
        """The URLs with a password, such as a proxy's, that the template gives to its containers."""
        spec = msgspec.convert(self.template, _Template).spec
        values = (str(variable.get("value", "")) for container in spec.containers for variable in container.env)
        return [value for value in values if redact(value) != value]


class _Metadata(Struct):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _Container(Struct, rename="camel"):
    name: str
    resources: dict[str, dict[str, Any]] = {}
    env: list[dict[str, Any]] = []
    security_context: dict[str, Any] = {}
    volume_mounts: list[dict[str, Any]] = []


class _Projected(Struct):
    sources: list[dict[str, Any]] = []


class _Volume(Struct):
    name: str
    projected: _Projected = msgspec.field(default_factory=_Projected)


class _Spec(Struct, rename="camel"):
    """The fields that sluice reads or adds to. The cluster checks the rest."""

    containers: list[_Container] = []
    volumes: list[_Volume] = []
    host_aliases: list[dict[str, Any]] = []
    host_network: bool = False
    host_pid: bool = msgspec.field(default=False, name="hostPID")
    share_process_namespace: bool = False
    automount_service_account_token: bool = False


class _Template(Struct, forbid_unknown_fields=True):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    spec: _Spec = msgspec.field(default_factory=_Spec)


def read_cluster(top: Table, base: Path) -> ClusterConfig | None:
    if "kubernetes" not in top:
        return None
    table = top.table("kubernetes").only(_KEYS)
    if "network_policy" not in table:
        words = 'is missing; write "enforced" if the cluster enforces NetworkPolicy, and "none" if not'
        raise table.fault("network_policy", words)
    policy: NetworkPolicy = table.choice("network_policy", get_args(NetworkPolicy), "none")
    path, usual = table.line("pod_template"), ClusterConfig(network_policy=policy)
    config = ClusterConfig(
        network_policy=policy,
        namespace=table.line("namespace", _NAMESPACE) or usual.namespace,
        context=table.line("context"),
        template=table.convert("pod_template", path, lambda _: _template(path, base, policy)) if path else {},
        start_timeout_s=table.duration("start_timeout") or usual.start_timeout_s,
    )
    if not importlib.util.find_spec("kubernetes"):
        raise top.fault("kubernetes", "needs a library that is not installed; install 'sluice[kubernetes]'")
    return config


def _template(name: str, base: Path, policy: NetworkPolicy) -> dict[str, Any]:
    import yaml

    path = environment.absolute(name, base)
    data = read_at_most(path, MAX_CONFIG_BYTES)
    try:
        template: dict[str, Any] = msgspec.to_builtins(yaml.safe_load(data) or {}, str_keys=True)
        spec = msgspec.convert(template, _Template).spec
    except (yaml.YAMLError, msgspec.ValidationError, TypeError, RecursionError) as error:
        shape = "the YAML of a PodTemplateSpec, which has `metadata` and `spec`"
        raise ValueError(f"{path} is not {shape}: {one_line(str(error), 300)}") from None
    if objection := _objection(spec, policy):
        raise ValueError(f"{path} {objection}; remove that")
    return template


def _objection(spec: _Spec, policy: NetworkPolicy) -> str:
    if spec.host_network and policy != "none":
        return 'has hostNetwork, which no NetworkPolicy binds, so it needs network_policy = "none"'
    if spec.host_pid or spec.share_process_namespace:
        return "has hostPID or shareProcessNamespace, but sluice ends every process that a check can see"
    sources = (source for volume in spec.volumes for source in volume.projected.sources)
    if spec.automount_service_account_token or any("serviceAccountToken" in source for source in sources):
        return "would give submitted code a service account's token"
    return ""

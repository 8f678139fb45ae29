"""A peer's access to the test cluster, which is just what the shipped manifest grants."""

import functools
import json

from sluiced.config.cluster import ClusterConfig
from tests.support.cluster.node import home, kubectl, write_kubeconfig
from tests.support.project import PROJECT
from tests.support.waiting import until


@functools.cache
def token():
    kubectl("apply", "-f", PROJECT / "systemd/kubernetes.yaml")
    until(lambda: kubectl("get", "serviceaccount", "default", check=False))
    return kubectl("create", "token", "sluiced", "--duration", "3h").strip()


def kubeconfig():
    return write_kubeconfig(home() / "peer.json", token())


def config(directory, lag="0", **spec):
    """With a volume for caches in that directory."""
    (path := directory / "volume").mkdir(exist_ok=True)
    path.chmod(0o777)
    volume = {"name": "cache", "hostPath": {"path": str(path)}}
    template = {"metadata": {"annotations": {"lag": lag}}, "spec": {"volumes": [volume], **spec}}
    return ClusterConfig(network_policy="enforced", template=template)


def listed(kind, *args):
    return json.loads(kubectl("get", kind, "-o", "json", *args))["items"]

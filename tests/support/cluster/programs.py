"""Where the cluster's programs are: conda-forge's Kubernetes and etcd, and Debian's containerd and network plugins."""

import os
import shutil
from pathlib import Path

from tests.support.project import PROJECT

PATH = os.pathsep.join([str(PROJECT / ".tools/kubernetes/bin"), os.environ["PATH"], "/usr/sbin"])
PLUGINS = Path("/usr/lib/cni")

_NEEDED = ("kubelet", "kube-apiserver", "kubectl", "etcd", "containerd", "ctr", "busybox", "ip", "nft", "unshare")


def absent():
    """What is wanting, or ""."""
    if os.geteuid() != 0:
        return "it needs root"
    missing = [name for name in _NEEDED if not shutil.which(name, path=PATH)]
    missing += ["containernetworking-plugins"] * (not (PLUGINS / "ptp").exists())
    return f"{', '.join(missing)} is not installed; see .ci/run" if missing else ""

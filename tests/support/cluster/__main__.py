"""Runs a command beside a new cluster, and leaves nothing of either. It needs root."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.support.cluster import node, programs

_UNSHARE = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]


def control_groups():
    roots = [*Path("/sys/fs/cgroup").glob("k8s.io"), *Path("/sys/fs/cgroup").glob("*/k8s.io")]
    return {path for root in roots for path in (root, *root.iterdir()) if path.is_dir()}


def outside(command):
    if absent := programs.absent():
        sys.exit(f"the test cluster cannot start: {absent}")
    before = control_groups()
    with tempfile.TemporaryDirectory(prefix="cluster-") as directory:
        env = {**os.environ, node.VARIABLE: directory, "PATH": programs.PATH}
        try:
            return subprocess.run([*_UNSHARE, sys.executable, "-m", __package__, *command], env=env).returncode
        finally:
            for path in sorted(control_groups() - before, reverse=True):
                with suppress(OSError):
                    path.rmdir()


def inside(command):
    """As the first process of the namespaces: it reaps orphans, and when it ends, so does all else."""
    node.start()
    child = subprocess.Popen(command)
    while (ended := os.wait())[0] != child.pid:
        pass
    os._exit(os.waitstatus_to_exitcode(ended[1]) & 255)


sys.exit((inside if os.getpid() == 1 and node.is_here() else outside)(sys.argv[1:]))

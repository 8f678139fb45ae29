"""Test images, made from this machine's own programs by `docker import`, so that nothing is pulled.

Each is made once per machine: its tag is a hash of its recipe, and a file lock keeps workers apart.
A test that asks for an image skips if the engine or a program is absent. Inside the test cluster, it goes there.
"""

import fcntl
import functools
import hashlib
import io
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest

from tests.support.cluster import node
from tests.support.tars import add

# Nothing listens on port 1, so a pull fails at once and never leaves this machine.
MISSING_IMAGE = "127.0.0.1:1/sluice-test/missing:1"

_FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nagent:x:1234:1234::/home/agent:/bin/sh\n",
    "etc/group": "root:x:0:\nagent:x:1234:\n",
}
_DIRECTORIES = {"tmp": (0o1777, 0), "root": (0o700, 0), "home": (0o755, 0), "home/agent": (0o755, 1234)}


def busybox_image(user="root"):
    """`sh` and the usual tools. `user` may also be "agent", who is not root."""
    return _image("busybox", user)


def git_image(user="root"):
    return _image("git", user, "git")


def bare_image():
    """Nothing but `sh` and `tar`."""
    return _image("bare", "root", "dash", "tar", applets=False)


def make_image():
    return _image("make", "root", "make")


def setuid_image():
    """Runs as "agent", and has `become-root`: a copy of `id` that is set-user-ID root, as `sudo` is."""
    return _image("setuid", "agent", "id")


def redis_image():
    return _image("redis", "root", "redis-server", "redis-cli")


@functools.cache
def has_docker():
    return bool(shutil.which("docker")) and _succeeds("docker", "version")


def need_docker():
    if not has_docker():
        pytest.skip("no Docker engine is running")


def _succeeds(*command):
    return subprocess.run(command, capture_output=True).returncode == 0


def _find(program):
    return shutil.which(program, path="/usr/bin:/bin") or shutil.which(program) or pytest.skip(f"no {program}")


@functools.cache
def _image(name, user, *programs, applets=True):
    paths = {program: _find(program) for program in (*["busybox"] * applets, *programs)}
    recipe = hashlib.sha256(repr((user, paths)).encode() + Path(__file__).read_bytes()).hexdigest()[:12]
    tag = f"sluice-test-{name}:{recipe}"
    if node.is_here():
        return node.load_image(f"localhost/{tag}", _root_filesystem(paths), user)
    need_docker()
    with Path(tempfile.gettempdir(), f"sluice-test-{name}-{os.getuid()}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _succeeds("docker", "image", "inspect", tag):
            changes = ["-c", "ENV PATH=/usr/local/bin:/usr/bin:/bin", "-c", 'CMD ["sh"]']
            changes += ["-c", f"USER {user}"] if user != "root" else []
            command = ["docker", "import", *changes, "-", tag]
            subprocess.run(command, input=_root_filesystem(paths), check=True, capture_output=True)
    return tag


def _root_filesystem(programs):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        libraries = {library.lstrip("/") for path in programs.values() for library in _libraries(path)}
        # An engine with userns-remap closes any folder that the archive only implies.
        for folder in sorted(
            {up for name in (*libraries, *_FILES, "usr/bin/sh", "bin/sh") for up in Path(name).parents}
        ):
            add(tar, str(folder), type=tarfile.DIRTYPE, mode=0o755)
        for name, (mode, owner) in _DIRECTORIES.items():
            add(tar, name, type=tarfile.DIRTYPE, mode=mode, uid=owner, gid=owner)
        for name, text in _FILES.items():
            add(tar, name, text.encode(), mode=0o644)
        for name, path in programs.items():
            add(tar, f"usr/bin/{name}", Path(path).read_bytes(), mode=0o755)
        if "id" in programs:
            add(tar, "usr/bin/become-root", Path(programs["id"]).read_bytes(), mode=0o4755)
        for library in libraries:
            add(tar, library, Path("/", library).read_bytes(), mode=0o755)
        if busybox := programs.get("busybox"):
            for applet in subprocess.check_output([busybox, "--list"], text=True).split():
                add(tar, f"bin/{applet}", type=tarfile.SYMTYPE, linkname="/usr/bin/busybox")
        else:
            add(tar, "bin/sh", type=tarfile.SYMTYPE, linkname="/usr/bin/dash")
    return archive.getvalue()


def _libraries(program):
    return re.findall(r"(/\S+) \(0x", subprocess.run(["ldd", program], capture_output=True, text=True).stdout)

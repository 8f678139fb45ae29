"""An image of a few kilobytes, which borrows every program from this machine through read-only mounts.

Inside, /opt/sluice is a virtual environment, as on a deployed host. Python, its packages and the project are
mounted under /opt wherever they really are, since a home directory is closed to other users and to services.
"""

import io
import os
import sys
import sysconfig
import tarfile
import tomllib
from pathlib import Path

from tests.support.project import PROJECT
from tests.support.tars import add

ENVIRONMENT = {"PATH": "/opt/sluice/bin:/usr/bin:/bin:/usr/sbin", "LD_LIBRARY_PATH": "/opt/python/lib"}

# Not /sbin, where the engine puts its init.
_SYSTEM = [path for name in ("usr", "bin", "lib", "lib64") if (path := Path("/", name)).exists()]
_SETTINGS = (Path("/etc/alternatives"), Path("/etc/ssl/certs"))  # pygit2 cannot be imported without the latter.
_LAUNCHER = "#!/opt/sluice/bin/python\nimport sys\nfrom {0} import {1}\nsys.exit({1}())\n"


def mounts():
    """What the image borrows, as `{inside: outside}`."""
    system = [path for path in (*_SYSTEM, *_SETTINGS) if path.is_dir() and not path.is_symlink()]
    return {
        **{path: path for path in system},
        "/opt/python": sys.base_prefix,
        "/opt/packages": sysconfig.get_path("purelib"),
        **{f"/opt/project/{package}": PROJECT / package for package in ("sluiced", "sluice_core")},
    }


def root_filesystem():
    """A tar archive for `docker import`."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, mode in {"tmp": 0o1777, "var/tmp": 0o1777, "run": 0o755, "root": 0o700}.items():
            add(tar, name, type=tarfile.DIRTYPE, mode=mode)
        for name, target in _links().items():
            add(tar, name, type=tarfile.SYMTYPE, linkname=target)
        for name, text in _files().items():
            add(tar, name, text.encode(), mode=0o755 if text.startswith("#!") else 0o644)
    return archive.getvalue()


def _links():
    python = Path(sys.executable).resolve().relative_to(Path(sys.base_prefix).resolve())
    return {
        **{path.name: str(path.readlink()) for path in _SYSTEM if path.is_symlink()},
        "opt/sluice/bin/python": f"/opt/python/{python}",
        "var/run": "/run",
    }


def _files():
    scripts = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["scripts"]
    packages = f"opt/sluice/lib/python{sysconfig.get_python_version()}/site-packages"
    user = f"lab:x:{os.getuid()}:{os.getgid()}::/disk:/bin/sh\n" if os.getuid() else ""
    return {
        "etc/passwd": f"root:x:0:0::/root:/bin/sh\n{user}",
        "etc/group": "root:x:0:\n",
        "opt/sluice/pyvenv.cfg": "home = /opt/python/bin\ninclude-system-site-packages = false\n",
        f"{packages}/borrowed.pth": "/opt/project\n/opt/packages\n",
        **{f"opt/sluice/bin/{name}": _LAUNCHER.format(*entry.split(":")) for name, entry in scripts.items()},
    }

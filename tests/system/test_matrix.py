"""The main story on other versions of everything. `make test` runs the first two rows, and `make matrix` all."""

import os
import re
import sys
import urllib.request
from typing import NamedTuple

import pytest

from tests.support import images
from tests.support.installing import copy_of_the_source, from_conda_forge, installer
from tests.support.waiting import until

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]


class Row(NamedTuple):
    packages: tuple = ()  # Further arguments for `uv pip install`.
    python: str = ""  # From conda-forge, as is `git`. By default, the one that runs the tests.
    git: str = ""
    variables: tuple = ()


ROWS = {
    "lowest-packages": Row(("--resolution", "lowest-direct")),
    "newest-packages": Row(("--upgrade", "sniffio", "trio")),
    "oldest-python": Row(python="python=3.11"),
    "newest-python": Row(python="python"),
    "oldest-git": Row(git="git=2.39"),
    "newest-git": Row(git="git"),
    "sha-256": Row(git="git", variables=(("GIT_DEFAULT_HASH", "sha256"),)),
    "reftable": Row(git="git", variables=(("GIT_DEFAULT_REF_FORMAT", "reftable"),)),
}


def install(world, row):
    python, venv = from_conda_forge(row.python) / "python" if row.python else sys.executable, world.root / "venv"
    installer("uv", "venv", "--quiet", "--python", python, venv)
    source = copy_of_the_source(world.root / "source")
    installer("uv", "pip", "install", "--quiet", "--python", venv, *row.packages, source)
    world.bin = venv / "bin"
    if row.git:
        (world.bin / "git").symlink_to(from_conda_forge(row.git) / "git")
    world.variables |= dict(row.variables)


def watch_for_stray_hooks(world):
    """From git 2.54 a hook can be named in the user's config. It must not run in sluice's private repositories."""
    seen = world.root / "hooks-ran-in"
    seen.touch()
    world.run("git", "config", "--global", "hook.watch.event", "pre-push")
    world.run("git", "config", "--global", "hook.watch.command", f"git rev-parse --absolute-git-dir >> {seen}; :")
    return seen


@pytest.mark.parametrize("name", list(ROWS)[: None if os.environ.get("MATRIX") else 2])
def test_the_main_story(world, name):
    image = images.busybox_image()
    install(world, ROWS[name])
    hooks_ran_in, key = watch_for_stray_hooks(world), world.root / "key"
    world.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    world.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "secret", "-f", f"{key}-locked")
    policy = f'merge = "squash"\nsigners = ["{key.with_suffix(".pub").read_text().strip()}"]\n'
    policy += f'[checks.host]\nrun = "test ! -e bad"\n[checks.box]\nimage = "{image}"\nrun = "touch made"\n'
    remote = world.remote(policy, {"limit": "10\n"})
    clone = remote.owner

    locked = world.run("sluiced", "--repo", remote.path, "--signing-key", f"{key}-locked", code=2)
    assert "passphrase" in locked.stderr
    clone.ctl("hooks", "install")
    ids = [clone.offer(files) for files in ({"limit": "20\n"}, {"bad": ""}, {"limit": "30\n"})]
    clone.branch("ready/pushed").commit({"pushed": ""})
    clone.ctl("check")
    clone.push("ready/pushed")
    daemon = world.daemon(remote, "--signing-key", key, "--listen", "127.0.0.1:0", host="user", slots=2)
    assert clone.ctl("wait", "--json").json["state"] == "landed"
    assert remote.outcomes(*ids) == ["landed", "failed", "conflict"]
    clone.ctl("undo", ids[0], "--wait")
    assert remote.read("limit") == "10\n" and "pushed" in remote.files()
    for command in ("status", "stats", "verify", "doctor"):
        clone.ctl(command)
    address = until(lambda: re.search(r"http://127.0.0.1:\d+", daemon.log))[0]
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{address}/metrics") as answer:
        assert b"sluice_" in answer.read()
    daemon.stop()
    assert set(hooks_ran_in.read_text().split()) <= {str(clone.path / ".git")}

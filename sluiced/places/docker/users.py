"""The image's user and the daemon's user need not be the same, and neither need be root.

The check runs as the policy or the image says. It may write to the checkout through the group, and what it leaves is
handed back afterwards. The tracked files never change hands, or each run would have to write them all again.
"""

import os
import shlex
from pathlib import Path, PurePosixPath
from typing import Any

from docker.errors import DockerException
from docker.types import Mount

from sluiced.places.docker.engine import Engine, words
from sluiced.places.sandbox import WORK, Deadline, Warn

_HAND_BACK_S = 120
_HAND_BACK = 'own=$(stat -c %u:%g /slot); find /slot/tree -xdev ! -user "${own%:*}" -exec chown -h "$own" {} +'


def is_root(user: str) -> bool:
    return user.partition(":")[0] in ("0", "root")


def home(engine: Engine, image: Any, user: str, deadline: Deadline) -> str:
    """The user's home in the image. Only a running container can say for sure."""
    for variable in image["Config"].get("Env") or ():
        if variable.startswith("HOME="):
            return str(variable.removeprefix("HOME="))
    if is_root(user):
        return "/root"
    idle = {"entrypoint": ["sh", "-c", "read -r _"], "stdin_open": True, "detach": True}
    container = engine.create(image["Id"], {"network_mode": "none"}, user=user, **idle)
    engine.api.start(container)
    said = bytearray()
    engine.execute(container, 'printf %s "$HOME"', {}, said.extend, deadline.within(10))
    return said.decode(errors="replace") or "/"


def welcome(user: str, home: str, caches: list[str]) -> str:
    """A script for root that lets the user run git in a checkout of someone else's, and own the caches."""
    lines = ["set +e", r"printf '\n[safe]\n\tdirectory = *\n' >> /etc/gitconfig"]
    # The engine makes a cache's missing parents as root, such as `~/.cache`.
    parents = {
        str(parent)
        for cache in caches
        for parent in PurePosixPath(cache).parents
        if (len(parent.parts) > 3 and parent.parts[1] == "home")
        or (home and parent.is_relative_to(home) and parent.name and not parent.is_relative_to(WORK))
    }
    if caches:
        lines.append(shlex.join(["chown", "-h", "--", user, *caches, *sorted(parents)]))
    return "\n".join(lines)


def take_back(engine: Engine, image: str, tree: Path, warn: Warn) -> None:
    """Make the files that a container left in the checkout removable by a daemon that is not root."""
    if os.geteuid() == 0 or not tree.exists() or not _has_strangers(tree):
        return
    # The checkout's own owner may have been changed, so an empty directory of ours shows who we are.
    marker = tree.with_name("owner")
    try:
        (marker / "tree").mkdir(parents=True, exist_ok=True)
        mounts = [Mount("/slot", str(marker), "bind", read_only=True), Mount("/slot/tree", str(tree), "bind")]
        host = {"network_mode": "none", "mounts": mounts, "userns_mode": "host"}  # A mapped root cannot chown to us.
        container = engine.create(image, host, user="0", entrypoint=["sh", "-c", _HAND_BACK])
        engine.api.start(container)
        engine.api.wait(container, timeout=_HAND_BACK_S)
    except (DockerException, OSError) as error:
        warn(f"could not take back the files that a container left in {tree}: {words(error)}")
    finally:
        engine.clear()


def _has_strangers(tree: Path) -> bool:
    """Whether some directory is not ours. Files can be removed whoever owns them."""
    me, pending = os.geteuid(), [str(tree)]
    try:
        for directory in pending:
            if os.lstat(directory).st_uid != me:
                return True
            with os.scandir(directory) as entries:
                pending += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return True
    return False

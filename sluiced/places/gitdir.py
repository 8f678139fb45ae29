"""A git directory that only sluice writes, and the commands run against it.

Commands that touch a checkout read no configuration but what is given here, so a candidate's attributes can
name no filter of the host's. Commands that fetch keep the host's, for its credentials. Unlike
`Git`, these need a umask and a work tree of their own, and end when their one run is cancelled.
"""

import os
import signal
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from sluice_core.text import one_line
from sluiced.git import settings
from sluiced.git.child import Child
from sluiced.git.cli import environment
from sluiced.places.seam import TICK_S, CannotJudge, Deadline

# The group may write, because that is how an image's user other than root gets to.
UMASK = 0o002
DIRECTORY_MODE = 0o777 & ~UMASK
TREE, LINK, SUBMODULE = "040000", "120000", "160000"

Entries = dict[str, tuple[str, str]]  # The mode and the id, by path.

_PINNED = {"core.hooksPath": os.devnull, "core.attributesFile": os.devnull}
_PINNED |= {"core.fsmonitor": "false", "gc.auto": "0", "maintenance.auto": "false"}


def create(path: Path, like: str, *, bare: bool, borrowing: Iterable[Path] = ()) -> None:
    """Lay out an empty repository whose ids are as long as `like`. `git init` would cost a process."""
    for name in ("hooks", "info", "objects/info", "refs/heads", "refs/tags"):
        (path / name).mkdir(parents=True, exist_ok=True)
    sha256 = len(like) == 64
    config = f"[core]\n\trepositoryformatversion = {sha256:d}\n\tfilemode = true\n\tbare = {bare:d}\n"
    config += "" if bare else "[submodule]\n\tactive = .\n"  # Or `--recurse-submodules` would pass them over.
    (path / "config").write_text(config + ("[extensions]\n\tobjectformat = sha256\n" if sha256 else ""))
    (path / "objects/info/alternates").write_bytes(b"".join(bytes(each) + b"\n" for each in borrowing))
    (path / "HEAD").write_text("ref: refs/heads/none\n")


def may_have_tags(path: Path) -> bool:
    """False only where the files plainly show none. The loose ones come first, since packing moves them."""
    with suppress(OSError):
        if not any((path / "refs/tags").iterdir()):
            return (path / "packed-refs").exists() and b" refs/tags/" in (path / "packed-refs").read_bytes()
    return True


class GitDir:
    def __init__(self, path: Path, deadline: Deadline) -> None:
        self.path, self._deadline = path, deadline

    def run(
        self,
        *args: str,
        config: Mapping[str, str] = {},
        env: Mapping[str, str] = {},
        fetching: bool = False,
    ) -> bytes:
        """Git's output. Raises `CannotJudge` with its words if it fails."""
        usual = environment(list({**_PINNED, **config}.items()), isolated=not fetching)
        process = Child(
            ["git", *args],
            cwd=env.get("GIT_WORK_TREE", self.path),
            env={**usual, "GIT_DIR": str(self.path), **env},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            umask=UMASK,
        )
        with process:
            try:
                out, err = self._wait(process)
            except BaseException:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise
        if process.returncode:
            raise CannotJudge(f"git {args[0]}: {one_line(err.decode(errors='replace'), 400)}")
        return out

    def settings(self, blob: str) -> settings.Settings:
        """What a submitted file in git's configuration format says, less anything that it includes."""
        return settings.parse(self.run(*settings.listing_command(blob)))

    def _wait(self, process: subprocess.Popen[bytes]) -> tuple[bytes, bytes]:
        while True:
            self._deadline.check()
            with suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=TICK_S)


def entries(git: GitDir, tree: str) -> Entries:
    lines = os.fsdecode(git.run("ls-tree", "-r", "-t", "-z", tree)).split("\0")[:-1]
    split = (line.partition("\t") for line in lines)
    return {path: (about[:6], about.rpartition(" ")[2]) for about, _, path in split}

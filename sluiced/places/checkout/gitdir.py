"""A git directory that only sluice writes, and the commands that a run gives it. They end when the run is cancelled.

Commands that touch a checkout read no configuration but what is given here, so a candidate's attributes can
name no filter of the host's. Commands that fetch keep the host's, for its credentials.
"""

import math
import os
from collections.abc import Mapping
from pathlib import Path

from sluice_core.base.text import one_line
from sluiced.git import settings
from sluiced.git.access import Access
from sluiced.git.cli import Git
from sluiced.git.passwords import NamedUrl
from sluiced.places.sandbox import GROUP_WRITES, CannotJudge, Deadline

TREE, LINK, SUBMODULE = "040000", "120000", "160000"

Entries = dict[str, tuple[str, str]]  # The mode and the id, by path.


class GitDir:
    def __init__(self, path: Path, deadline: Deadline, umask: int = GROUP_WRITES) -> None:
        self.path, self._deadline, self._umask = path, deadline, umask

    def run(
        self,
        *args: str,
        config: Mapping[str, str] = {},
        env: Mapping[str, str] = {},
        access: Access | None = None,
        remote: NamedUrl | None = None,
        stdin: bytes = b"",
    ) -> bytes:
        """Git's output. Raises `CannotJudge` with its words if it fails. Only a command that fetches has `access`."""
        self._deadline.check()
        git = Git(
            self.path,
            cwd=Path(env.get("GIT_WORK_TREE", self.path)) if access is None else access.cwd or self.path,
            config=access.unseen_by(self.path) if access else (),
            remote=remote,
            isolated=access is None,
            umask=self._umask,
            on_tick=self._deadline.check,
        )
        config = {"core.attributesFile": os.devnull, **config}
        if not (ran := git.run(*args, config=list(config.items()), env=env, stdin=stdin, timeout_s=math.inf)).ok:
            raise CannotJudge(f"git {args[0]}: {one_line(ran.words, 400)}")
        return ran.out

    def settings(self, blob: str) -> settings.Settings:
        """What a submitted file in git's configuration format says, less anything that it includes."""
        return settings.parse(self.run(*settings.listing_command(blob)))

    def entries(self, tree: str) -> Entries:
        lines = os.fsdecode(self.run("ls-tree", "-r", "-t", "-z", tree)).split("\0")[:-1]
        split = (line.partition("\t") for line in lines)
        return {path: (about[:6], about.rpartition(" ")[2]) for about, _, path in split}

"""How a private repository reaches the remote: with the settings that the user's own `git push` would have."""

import re
from collections import Counter
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from sluiced.git.cli import ALIAS, Git
from sluiced.git.environment import Config
from sluiced.git.passwords import NamedUrl

# These describe one repository, or say what to fetch and push. Any other setting may be one that a helper reads.
_NOT_SHARED = re.compile(
    r"(?!core\.(sshcommand|askpass|gitproxy)$)"
    r"(core|extensions|include|includeif|remote|branch|submodule|worktree|index|feature|hook"
    r"|fetch|push|receive|uploadpack|transfer|promisor|gc|maintenance|pack|repack)\."
)


class Access(NamedTuple):
    settings: Config = ()
    cwd: Path | None = None  # Relative paths in the settings start here.
    push_url: str = ""

    def git(self, git_dir: Path, url: str) -> Git:
        """A git that knows the remote as `ALIAS`."""
        git = Git(git_dir, cwd=self.cwd, config=self.unseen_by(git_dir), remote=NamedUrl(ALIAS, url, self.push_url))
        if not url.startswith(("/", "file:")):
            git.batch_ssh()
        return git

    def unseen_by(self, git_dir: Path) -> Config:
        """The settings to give a git that reads some of them for itself. Only helpers and headers add up."""
        seen: Counter[tuple[str, str]] = Counter()
        if any(key.endswith(".extraheader") for key, _ in self.settings):
            listed = Git(git_dir).run("config", "-z", "--get-regexp", r"\.extraheader$").text.split("\0")
            seen.update(entry.partition("\n")[::2] for entry in listed)
        has_helpers = any(re.fullmatch(r"credential\.(.*\.)?helper", key) for key, _ in self.settings)
        unseen = [("credential.helper", "")] if has_helpers else []  # That empties the list.
        for setting in self.settings:
            seen[setting] -= 1
            unseen += [setting] * (seen[setting] < 0)
        return unseen


def is_shared(key: str) -> bool:
    return not _NOT_SHARED.match(key)


def trusting(url: str) -> Access:
    """For a remote on a path that an operator has named. Git would refuse one that belongs to another user."""
    path = url.removeprefix("file://")
    if not path.startswith("/"):
        return Access()
    git = " ".join(["git", *(f"-c {quote(f'safe.directory={path}{end}')}" for end in ("", ".git", "/.git"))])
    programs = {"uploadpack": "upload-pack", "receivepack": "receive-pack"}
    return Access([(f"remote.{ALIAS}.{key}", f"{git} {program}") for key, program in programs.items()])

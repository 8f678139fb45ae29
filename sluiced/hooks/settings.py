"""What `hooks install` was told, kept in the git directory for the hooks and for `hooks remove`."""

import json
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from sluice_core.base.names import CI_BRANCHES
from sluiced.git.passwords import without_password
from sluiced.system.errors import BadInput

FILE = "sluice-hooks.json"


class Setup(NamedTuple):
    server: bool
    match: list[str]
    to: str
    protect: list[str]
    prefix: str
    remote: str = ""  # In a clone, the remote whose pushes count.
    profile: str = "refs"  # Where to look for the records first.
    python: str = sys.executable
    hooks_path: str | None = None  # Where git looked for hooks before, if sluice sends it elsewhere.
    hooks_path_was_local: bool = False  # Only earlier releases set it.

    def submits(self, ref: str) -> bool:
        return self._covers(self.match, ref) and not self.guards(ref) and ref != f"refs/heads/{self.to}"

    def guards(self, ref: str) -> bool:
        return self._covers(self.protect, ref)

    @property
    def command(self) -> str:
        """What installs these hooks again."""
        words = ["sluicectl hooks install --server" if self.server else "sluicectl hooks install"]
        words += [f"--match {quote(glob)}" for glob in self.match]
        words += [f"--protect {quote(glob)}" for glob in self.protect]
        if self.remote not in ("", "origin"):
            words.append(f"--remote {quote(without_password(self.remote))}")
        return " ".join([*words, "--to", quote(self.to)])

    def by_hand(self, update: "Update") -> str:
        """The command that does what a hook could not."""
        if update.new is None:
            return "sluicectl status, then sluicectl withdraw ID"
        return f"sluicectl submit {update.new[:12]} --to {quote(self.to)}"

    def _covers(self, globs: list[str], ref: str) -> bool:
        is_ours = ref.startswith((f"{self.prefix}/", f"refs/heads/{CI_BRANCHES}"))
        return not is_ours and any(fnmatchcase(ref, f"refs/heads/{glob}") for glob in globs)


class Update(NamedTuple):
    """A ref that a push moves. None is an absent ref."""

    ref: str
    old: str | None
    new: str | None

    @classmethod
    def of(cls, old: str, new: str, ref: str) -> "Update":
        return cls(ref, old if old.strip("0") else None, new if new.strip("0") else None)

    @property
    def branch(self) -> str:
        """Spelt as peers spell it, with `\\xNN` for what is not UTF-8."""
        return self.ref.removeprefix("refs/heads/").encode(errors="surrogateescape").decode(errors="backslashreplace")


def read_setup(common_dir: Path) -> Setup | None:
    path = common_dir / FILE
    try:
        return Setup(**json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None
    except (ValueError, TypeError) as error:
        hint = "delete it, then sluicectl hooks install"
        raise BadInput("bad_hooks", f"{path} cannot be read: {error}", hint) from None

"""The user's clone: where it is, which remote it means, and the few notes that sluice keeps in it.

Sluice adds no ref and no setting to a clone. All that it keeps is in `sluice/` in the git directory,
and may be deleted.
"""

import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from sluice_core.base.names import likely_default
from sluiced.git.access import Access, is_shared
from sluiced.git.cli import ALIAS, Git, require_git
from sluiced.git.environment import Config
from sluiced.git.passwords import NamedUrl, rewriting, without_password
from sluiced.system.errors import BadInput
from sluiced.system.files import locked, put

_REMOTE_ACCESS = ("proxy", "proxyauthmethod", "uploadpack", "receivepack", "vcs")
_PROMISOR = re.compile(r"remote\.(.+)\.(?:promisor|partialclonefilter)")
_REWRITE = re.compile(r"url\.(.*)\.insteadof")


class Clone:
    def __init__(self, directory: Path, remote: str | None = None, git_dir: Path | None = None) -> None:
        """Without `git_dir`, git finds the repository from `directory`."""
        if not directory.is_dir():
            raise BadInput("not_a_repository", f"there is no directory {directory}", "give -C a clone's path")
        self.directory, self._chosen, self._named_git_dir = directory.absolute(), remote, git_dir
        self._settings: dict[str, list[str]] = {}
        self._stored: list[tuple[str, str, str]] = []  # The scope, key and value of each setting that is in a file.
        fields = Git(git_dir, cwd=self.directory).run("config", "--list", "--show-scope", "-z").text.split("\0")
        for scope, entry in zip(fields[::2], fields[1::2], strict=False):
            key, has_value, value = entry.partition("\n")
            self._settings.setdefault(key, []).append(value if has_value else "true")
            if scope != "command":
                self._stored.append((scope, key, self._settings[key][-1]))
        self.git = Git(git_dir, cwd=self.directory, config=self._for_lazy_fetches)
        self.git_dir, self.common_dir = self._paths("--git-dir", "--git-common-dir")  # All worktrees share the second.

    def git_with_remote(self) -> Git:
        """A git in this clone that knows the remote as `ALIAS`."""
        remote = NamedUrl(ALIAS, self.url, self._push_url)
        git = Git(
            self._named_git_dir,
            cwd=self.directory,
            config=[*self._for_lazy_fetches, *self._alias_settings],
            remote=remote,
        )
        if not self.url.startswith(("/", "file:")):
            git.batch_ssh()
        return git

    def stored(self, key: str) -> dict[str, str]:
        """A setting by scope, weakest first, less any value that sluice's own git calls give it."""
        return {scope: value for scope, name, value in self._stored if name == key}

    def setting(self, key: str) -> str | None:
        """`key` is spelt as git lists it: its first and last parts in lower case."""
        return self._settings[key][-1] if key in self._settings else None

    @cached_property
    def top(self) -> Path:
        """The top of the worktree, or the git directory where there is none."""
        with suppress(BadInput):
            return self.worktree
        return self.git_dir

    @cached_property
    def worktree(self) -> Path:
        return self._paths("--show-toplevel")[0]

    @cached_property
    def remote_name(self) -> str:
        """It may be a URL, and is fit to be shown and given to git."""
        return without_password(self.remote_as_given)

    @cached_property
    def remote_as_given(self) -> str:
        """`--remote`, which may be a URL or a path; else the only remote, `origin`, or git's default."""
        names = [key[7:-4] for key in self._settings if key.startswith("remote.") and key.endswith(".url")]
        chosen = self._chosen
        if chosen is None:
            preferred = ("origin", self.setting("checkout.defaultremote"), self.setting("remote.pushdefault"))
            chosen = names[0] if len(names) == 1 else next((name for name in preferred if name in names), None)
        if chosen and (chosen in names or {":", "/"} & set(chosen) or (self.directory / chosen).is_dir()):
            return chosen
        hint = f"use --remote with one of: {', '.join(names)}" if names else "git remote add origin URL"
        raise BadInput("no_remote", f"this clone has no remote {'origin' if chosen is None else chosen!r}", hint)

    @cached_property
    def url(self) -> str:
        if urls := self._settings.get(f"remote.{self.remote_name}.url"):
            return self._locate(urls[0])
        return self._locate(self.remote_as_given, self.directory)

    @property
    def chosen_prefix(self) -> str | None:
        return os.environ.get("SLUICE_REF_PREFIX") or self.setting("sluice.refprefix")

    @cached_property
    def prefix(self) -> str:
        from sluice_core.base.names import DEFAULT_PREFIX

        given = self.chosen_prefix or DEFAULT_PREFIX
        prefix = given.strip().rstrip("/")
        if not prefix.startswith("refs/") or set(prefix) & set(" ~^:?*[\\\n") or ".." in prefix:
            hint = f"set SLUICE_REF_PREFIX or sluice.refPrefix to one like {DEFAULT_PREFIX}"
            raise BadInput("bad_prefix", f"{given!r} is not a ref prefix", hint)
        return prefix

    @cached_property
    def access(self) -> Access:
        """How this clone reaches its remote. Another repository would not see its own settings, or its includes."""
        top = self.directory
        with suppress(BadInput):
            top = self.worktree
        shared = ((key, value) for _, key, value in self._stored if is_shared(key))
        return Access([*shared, *self._alias_settings], top, self._push_url)

    @cached_property
    def _for_lazy_fetches(self) -> Config:
        """In a partial clone, almost any call may fetch what it lacks. These keep passwords off its command line."""
        promisors = [found[1] for key in self._settings if (found := _PROMISOR.fullmatch(key))]
        rules = [
            (start, found[1])
            for key, starts in self._settings.items()
            if (found := _REWRITE.fullmatch(key))
            for start in starts
        ]
        settings: list[tuple[str, str]] = []
        for number, name in enumerate(
            dict.fromkeys([*promisors, *self._settings.get("extensions.partialclone", ())]), 1
        ):
            written = self._settings.get(f"remote.{name}.url", [name])[0]
            fitting = (rule for rule in rules if written.startswith(rule[0]))
            start, base = max(fitting, key=lambda rule: len(rule[0]), default=("", ""))
            url = base + written.removeprefix(start)
            settings += (hiding := rewriting(written, url, number))
            if hiding and start == written:  # No rule outranks the user's, so git 2.46 and later are given a new URL.
                stand_in = f"sluice-promisor-{number}:"
                settings += [(f"remote.{name}.url", ""), (f"remote.{name}.url", stand_in), (hiding[0][0], stand_in)]
        return settings

    @property
    def _push_url(self) -> str:
        url = self.setting(f"remote.{self.remote_name}.pushurl")
        return self._locate(url) if url else ""

    @property
    def _alias_settings(self) -> Config:
        """The remote's settings, less its URLs, under `ALIAS`."""
        found = {key: self.setting(f"remote.{self.remote_name}.{key}") for key in _REMOTE_ACCESS}
        return [(f"remote.{ALIAS}.{key}", value) for key, value in found.items() if value is not None]

    def remote_head(self) -> str | None:
        """The remote's default branch, if git noted it when cloning."""
        folder = f"refs/remotes/{self.remote_name}/"
        ran = self.git.run("symbolic-ref", "--quiet", f"{folder}HEAD")
        return ran.text.removeprefix(folder) if ran.ok else None

    def known_branches(self) -> tuple[str, dict[str, str]]:
        """Where the remote's branches are, as last fetched, and their tips. With none, the repository's own."""
        folders = ["refs/heads/"]
        with suppress(BadInput):
            folders.insert(0, f"refs/remotes/{self.remote_name}/")
        for folder in folders:
            lines = self.git.run("for-each-ref", "--format=%(refname) %(objectname)", folder).text.splitlines()
            tips = {ref.removeprefix(folder): oid for ref, _, oid in (line.partition(" ") for line in lines)}
            tips.pop("HEAD", None)
            if tips:
                break
        return folder, tips

    def default_branch(self) -> str | None:
        """The remote's, as far as the clone can tell without asking it."""
        named = None
        with suppress(BadInput):
            named = self.remote_head()
        if self.setting("core.bare") == "true":
            named = named or self.git.run("symbolic-ref", "--quiet", "--short", "HEAD").text
        return likely_default(named, self.known_branches()[1])

    def identity(self) -> str:
        """The same in all worktrees of this clone, even once it is moved, and different in a copy of it."""
        path = self.common_dir / "sluice" / "identity"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            with locked(path.parent, is_directory=True):  # Several commands may be the first.
                if not path.exists():
                    put(path, f"{os.urandom(16).hex()}\n".encode())
        return f"{path.read_text(errors='replace')} {path.stat().st_ino}"

    def recall(self, note: str) -> str | None:
        """One of this worktree's notes."""
        with suppress(OSError, UnicodeError):
            return (self.git_dir / "sluice" / note).read_text(encoding="utf-8").strip() or None
        return None

    def remember(self, note: str, text: str) -> None:
        """A note is a convenience, so one that cannot be written must not fail what has already happened."""
        path = self.git_dir / "sluice" / note
        with suppress(OSError):
            path.parent.mkdir(exist_ok=True)
            put(path, f"{text}\n".encode())

    def _locate(self, url: str, base: Path | None = None) -> str:
        """A relative path is from the top of the worktree, or else of the clone that it is linked to."""
        if ":" in url.partition("/")[0] or url.startswith(("/", "~")):
            return url
        if base is None:
            base = self.common_dir if self.setting("core.bare") == "true" else self.common_dir.parent
            with suppress(BadInput):
                base = self.worktree if (self.worktree / url).exists() else base
        return str((base / url).resolve())

    def _paths(self, *options: str) -> list[Path]:
        ran = self.git.run("rev-parse", "--path-format=absolute", *options)
        if not ran.ok:
            require_git()
            message = f"cannot work in {self.directory}: {ran.words.removeprefix('fatal: ')}"
            raise BadInput("not_a_repository", message, "run sluicectl inside a clone, or give it -C DIR")
        return [Path(line) for line in ran.text.split("\n", len(options) - 1)]


def as_git_dir(directory: Path) -> Path | None:
    """The directory, if it is a bare repository. With `safe.bareRepository`, git opens one only when it is named."""
    return directory.absolute() if all((directory / name).exists() for name in ("HEAD", "objects", "refs")) else None

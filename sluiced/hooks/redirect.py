"""Sending git to a folder of sluice's hooks.

Tools such as husky set `core.hooksPath` each time that they run. So sluice leaves that line to them, and overrides it
from a file that the config includes further down. Its hooks look the other value up when they run.
"""

from pathlib import Path

from sluiced.git.clone import Clone
from sluiced.hooks.settings import FILE, read_setup
from sluiced.system.errors import BadInput

OWN = "sluice-hooks"

_INCLUDED = "sluice-hooks.config"
_KEY = "core.hooksPath"


def paths(clone: Clone) -> list[tuple[str, str]]:
    """Each value that `core.hooksPath` has now, after its scope. Git takes the last."""
    fields = clone.git.run("config", "--null", "--show-scope", "--get-all", _KEY).text.split("\0")
    return [(scope, path) for scope, path in zip(fields[::2], fields[1::2], strict=False) if scope != "command"]


def theirs(clone: Clone) -> str | None:
    """Where git would look but for sluice, if sluice may not put its hooks there."""
    found = [(scope, path) for scope, path in paths(clone) if Path(path).name != OWN]
    if found and found[-1][0] == "worktree":
        hint = "move it to the repository's config, and install again"
        raise BadInput("bad_hooks", "core.hooksPath is set for this worktree alone", hint)
    if found:
        return found[-1][1]
    hooks = clone.common_dir / "hooks"
    # In a new clone, husky sets the path only at the first `npm install`.
    return str(hooks) if hooks.is_symlink() or (clone.top / ".husky").is_dir() else None


def begin(clone: Clone) -> bool:
    """Say whether anything changed."""
    folder, config = str(clone.common_dir / OWN), clone.common_dir / "config"
    if [path for _, path in paths(clone)[-1:]] == [folder]:
        return False
    end(clone)
    _configure(clone, "--file", str(clone.common_dir / _INCLUDED), _KEY, folder)
    # Not by `git config`, which would add it to an earlier section of that name.
    start = "" if config.read_bytes().endswith(b"\n") else "\n"
    with config.open("a") as file:
        file.write(f"{start}[include]\n\tpath = {_INCLUDED}\n")
    return True


def end(clone: Clone) -> None:
    ours = ("include.path", f"^{_INCLUDED}$")
    if clone.git.run("config", "--local", "--get", *ours).ok:
        _configure(clone, "--local", "--unset-all", *ours)
    (clone.common_dir / _INCLUDED).unlink(missing_ok=True)


def give_back(clone: Clone, *, must_know: bool) -> None:
    """Earlier releases replaced the config's own line."""
    if Path(clone.git.run("config", "--local", _KEY).text).name != OWN:
        return
    before = read_setup(clone.common_dir)
    if must_know and not before:
        message = f"core.hooksPath names sluice's hooks, but {FILE}, which says what it was before, is gone"
        raise BadInput("bad_hooks", message, "set core.hooksPath as it was, or unset it, and install again")
    if before and before.hooks_path is not None and before.hooks_path_was_local:
        _configure(clone, "--local", _KEY, before.hooks_path)
    else:
        _configure(clone, "--local", "--unset", _KEY)


def _configure(clone: Clone, *words: str) -> None:
    if not (ran := clone.git.run("config", *words)).ok:
        raise BadInput("io", f"cannot change core.hooksPath: {ran.words}", "check permissions and free space")

"""Putting the hooks in place, and taking them away.

In the repository's own `hooks`, an earlier hook moves to a folder beside it, under its own name and among
links to its neighbours, since many hooks find their work from `$0`. A folder that `core.hooksPath` names may be
tracked or shared, so it is never written to: git is sent to a folder of sluice's, which hands every hook on.

pre-commit's hook runs the one called `NAME.legacy`, and moves any other hook there when it is installed. So where
pre-commit has a hook, that stays, and sluice's takes the name that it would be given.
"""

import json
import os
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

from sluiced.git.clone import Clone
from sluiced.git.passwords import without_password
from sluiced.hooks import access, redirect, scripts
from sluiced.hooks.redirect import OWN
from sluiced.hooks.settings import FILE, Setup, read_setup
from sluiced.system.files import put

_CHAINED = ".legacy"
_HOOKS = (
    *("applypatch-msg", "pre-applypatch", "post-applypatch", "pre-commit", "pre-merge-commit", "prepare-commit-msg"),
    *("commit-msg", "post-commit", "pre-rebase", "post-checkout", "post-merge", "pre-push", "pre-receive", "update"),
    *("post-receive", "post-update", "reference-transaction", "pre-auto-gc", "post-rewrite", "sendemail-validate"),
    "post-index-change",
)


def install(clone: Clone, setup: Setup) -> bool:
    """Say whether anything changed."""
    common = clone.common_dir
    redirect.give_back(clone, must_know=True)
    setup = setup._replace(hooks_path=redirect.theirs(clone))
    folder = common / ("hooks" if setup.hooks_path is None else OWN)
    wanted = set(scripts.names(setup))
    if setup.hooks_path is None:
        _set_aside(folder, wanted)
    else:
        # Some hooks change what git does by being there at all, so those are handed on only if they are.
        theirs = (common if setup.server else clone.worktree) / setup.hooks_path
        wanted |= {*_HOOKS, *(name for name in ("push-to-checkout", "proc-receive") if (theirs / name).exists())}
    mode = 0o644 if without_password(setup.remote) == setup.remote else 0o600
    changed = [_put(common / FILE, json.dumps(setup._asdict(), indent=2) + "\n", mode)]
    places = {name: _place(folder, name) for name in sorted(wanted)}
    changed += [_put(path, scripts.script(setup, name), 0o755) for name, path in places.items()]
    kept = {path.name for path in places.values()}
    changed += [
        _clear(common, folder_name, kept if folder_name == folder.name else set()) for folder_name in ("hooks", OWN)
    ]
    if setup.hooks_path is None:
        redirect.end(clone)
    else:
        changed.append(redirect.begin(clone))
    return any(changed)


def remove(clone: Clone) -> bool:
    """Say whether there was anything to remove."""
    common = clone.common_dir
    setup = read_setup(common)
    redirect.give_back(clone, must_know=False)
    redirect.end(clone)
    cleared = [_clear(common, folder_name, set()) for folder_name in ("hooks", OWN)]
    for name in (FILE, access.FILE):
        (common / name).unlink(missing_ok=True)
    if setup and setup.server:  # In a clone, commands share what the hooks cached.
        shutil.rmtree(common / "sluice", ignore_errors=True)
    return setup is not None or any(cleared)


def fault(clone: Clone, setup: Setup) -> str | None:
    """Why the hooks that were installed would not run, if they would not."""
    folder = clone.common_dir / ("hooks" if setup.hooks_path is None else OWN)
    if (path := _hooks_path(clone)) != (None if setup.hooks_path is None else str(folder)):
        return f"git looks for hooks in {path or 'hooks'}, and sluice's are in {folder}"
    for hook in (_place(folder, name) for name in scripts.names(setup)):
        if not (_is_ours(hook) and os.access(hook, os.X_OK)):
            return f"{hook} was removed, replaced or disabled"
        if hook.suffix == _CHAINED and b"PRE_COMMIT" not in hook.read_bytes():
            return f"pre-commit has moved {hook}, which was not written to be called by it"
    if _lacks_remote(clone, setup.remote):
        return f"the hooks are for the remote {setup.remote}, which this clone no longer has"
    return None if os.access(setup.python, os.X_OK) else f"the hooks need {setup.python}, which is gone"


def mending_command(clone: Clone, setup: Setup) -> str:
    """It names the remote only if the clone still has that one."""
    return (setup._replace(remote="") if _lacks_remote(clone, setup.remote) else setup).command


def _lacks_remote(clone: Clone, remote: str) -> bool:
    is_a_name = bool(remote) and not {":", "/"} & set(remote)
    return is_a_name and not clone.setting(f"remote.{remote}.url")


def _hooks_path(clone: Clone) -> str | None:
    return next(reversed(clone.stored("core.hookspath").values()), None)


def _is_ours(hook: Path) -> bool:
    return hook.is_file() and scripts.MARK.encode() in hook.read_bytes()[:200]


def _is_pre_commits(hook: Path) -> bool:
    return hook.is_file() and b"https://pre-commit.com" in hook.read_bytes()[:200]


def _place(folder: Path, name: str) -> Path:
    return folder / (name + _CHAINED if _is_pre_commits(folder / name) else name)


def _is_neighbour(entry: Path) -> bool:
    return entry.is_symlink() and entry.readlink() == Path("../hooks", entry.name)


def _set_aside(folder: Path, names: set[str]) -> None:
    kept = folder.with_name(scripts.KEPT)
    for name in sorted(names):
        place, earlier = _place(folder, name), kept / name
        # A link would lead back to sluice's own hook, and pre-commit's hook has run by the time that sluice's does.
        if _is_neighbour(earlier) or (place.suffix == _CHAINED and _is_pre_commits(earlier)):
            earlier.unlink()
        if os.path.lexists(place) and not _is_ours(place):
            kept.mkdir(exist_ok=True)
            if os.path.lexists(earlier):  # A tool has written its hook anew. The newer one is the one that ran last.
                earlier.rename(next(path for n in count(1) if not os.path.lexists(path := kept / f"{name}.{n}")))
            place.rename(earlier)
    for entry in folder.iterdir() if kept.is_dir() else ():
        if entry.name.removesuffix(_CHAINED) not in names and not os.path.lexists(kept / entry.name):
            (kept / entry.name).symlink_to(Path("../hooks", entry.name))


def _clear(common: Path, name: str, wanted: set[str]) -> bool:
    """Take sluice's hooks but the wanted ones out of a folder, and put back those that they displaced."""
    folder, kept = common / name, common / scripts.KEPT
    ours = [hook for hook in folder.glob("*") if hook.name not in wanted and _is_ours(hook)]
    for hook in ours:
        hook.unlink()
    for entry in list(kept.iterdir()) if name == "hooks" and kept.is_dir() else ():
        if _is_neighbour(entry):
            if not wanted:
                entry.unlink()
        elif not os.path.lexists(place := _place(folder, entry.name)):
            entry.rename(place)
    with suppress(OSError):  # It is absent, or still holds something.
        (kept if name == "hooks" else folder).rmdir()
    return bool(ours)


def _put(path: Path, text: str, mode: int) -> bool:
    path.parent.mkdir(exist_ok=True)
    return put(path, os.fsencode(text), mode)  # A push that is running the old text goes on reading it.

"""A cache of each submodule on this host.

Of `.gitmodules`, only `path`, `url` and `update = none` are believed, and `addresses` vets the URL.
"""

from pathlib import Path

from sluice_core.base.names import digest
from sluiced.git import layout
from sluiced.git.access import Access
from sluiced.git.passwords import NamedUrl
from sluiced.places import disk
from sluiced.places.checkout import addresses
from sluiced.places.checkout.gitdir import GitDir
from sluiced.places.sandbox import CannotJudge, Deadline


def fetched(shared: Path, url: str, commit: str, access: Access, deadline: Deadline) -> Path:
    """A bare repository that holds the commit. The network is used only if it was not there before."""
    git = GitDir(shared / "modules" / digest(url)[:16], deadline)
    if (git.path / "refs/kept" / commit).exists():
        return git.path
    with disk.locked(git.path.with_suffix(".lock"), deadline):
        if not (git.path / "HEAD").exists():
            layout.lay_out(git.path, sha256=len(commit) == 64)
        for stale in [*git.path.glob("*.lock"), *git.path.glob("refs/**/*.lock")]:
            disk.remove(stale)
        if not _keep(git, commit):
            _fetch(git, url, access, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
        if not _keep(git, commit):  # It is on no branch, but most servers will give it when asked by name.
            _fetch(git, url, access, f"{commit}:refs/kept/{commit}")
    return git.path


def _keep(git: GitDir, commit: str) -> bool:
    """Mark the commit as held, if all that it needs is here."""
    try:
        git.run("rev-list", "--quiet", "--objects", commit, "--not", "--all")
        git.run("update-ref", f"refs/kept/{commit}", commit)
    except CannotJudge:
        return False
    return True


def _fetch(git: GitDir, url: str, access: Access, *refspecs: str) -> None:
    git.run(
        *("fetch", "--quiet", "--prune", "--no-recurse-submodules", "submodule", *refspecs),
        remote=NamedUrl("submodule", url),
        env={"GIT_ALLOW_PROTOCOL": addresses.protocols(url)},
        access=access,
    )

"""What `.gitattributes` can say about merging a file: git's `union` driver, and drivers that sluice does not run.

A driver other than git's own is a command in one person's git config. Every peer must get the same merge, so none
runs it, and the file is merged as if no driver were named.
"""

import re
from collections.abc import Mapping

from sluice_core.base.text import some

# Git LFS marks each of its files `merge=lfs`, and by default defines no such driver.
_NEED_NO_COMMAND = frozenset({"text", "binary", "union", "lfs"})

_LISTS = "CHANGELOG|ChangeLog|CHANGES|HISTORY|NEWS|RELEASE[-_]?NOTES|AUTHORS|CONTRIBUTORS|THANKS"
_HAS_NO_SYNTAX = re.compile(
    rf"(?i:.+\.(md|markdown|rst|adoc))|({_LISTS})[^.]*|(?i:({_LISTS})[^.]*\.txt)|\.(gitignore|dockerignore|mailmap)"
)


def union_is_safe(path: str) -> bool:
    """Whether the file is prose or a plain list, and so stays valid when the lines of two sides are put together.

    `union` keeps only once the lines that both sides added alike, such as a closing brace or `[[package]]`. That
    corrupts code, lock files, JSON and the like, so a file of a kind that is not known is not safe.
    """
    return bool(_HAS_NO_SYNTAX.fullmatch(path.rpartition("/")[2]))


def not_run(named: Mapping[str, str]) -> dict[str, str]:
    """Of these paths and their drivers, those whose driver sluice does not run."""
    return {path: driver for path, driver in named.items() if driver not in _NEED_NO_COMMAND}


def explain(unrun: Mapping[str, str]) -> str:
    named = some([f"{driver} for {path}" for path, driver in unrun.items()])
    return f".gitattributes names a merge driver that sluice does not run ({named}), so git's usual merge was used"

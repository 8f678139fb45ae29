"""Paths that may not land. No check need read one, and once it had landed nobody could check the branch out."""

import re
from collections.abc import Iterable

from sluice_core.base.limits import MAX_CHANGED_PATHS, MAX_PATH_BYTES
from sluice_core.base.text import one_line

MAX_FILE_NAME_BYTES = 255

_RESERVED = re.compile(rb"(^|/)(\.\.?|(\.git|git~1)[. ]*)?(/|\Z)", re.IGNORECASE)
_SHOWN_CHARS = 120


def first_flaw(written: Iterable[tuple[bytes, bytes | None]]) -> str:
    """Why a head may not land, or "". `written` is each path that it adds or alters, with its target if a link."""
    for count, (path, link) in enumerate(written):
        if count >= MAX_CHANGED_PATHS:
            return f"it changes more than {MAX_CHANGED_PATHS} paths; submit it in parts"
        if path.startswith(b".jjconflict-"):
            return "it holds a conflict that jj has not resolved; run jj resolve"
        if why := _why_not(path, link):
            shown = one_line(path.decode(errors="backslashreplace"), _SHOWN_CHARS)
            return f"git will not check out its path {shown}: {why}"
    return ""


def _why_not(path: bytes, link: bytes | None) -> str:
    name = path.rpartition(b"/")[2]
    if len(name) > MAX_FILE_NAME_BYTES:
        return f"a name may have at most {MAX_FILE_NAME_BYTES} bytes"
    if len(path) > MAX_PATH_BYTES:
        return f"a path may have at most {MAX_PATH_BYTES} bytes"
    if _RESERVED.search(path):
        return "that name is reserved"
    if link is not None and (not 0 < len(link) <= MAX_PATH_BYTES or name.lower() == b".gitmodules"):
        return "it cannot be made as a symbolic link"
    return ""

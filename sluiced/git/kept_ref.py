"""The kept heads as commits, which one ref holds. Only those who need a head, or change the list, fetch that ref.

Its commit has the count of days in its message, and pages as its parents. A page lists some heads in its message, and
has them as its parents. No commit has the version before it as a parent, so a head that is left out is held no more.
A page that has not changed is the same commit, so git sends only what is new. Anything else at the ref reads as empty.
"""

import secrets
from itertools import groupby
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from sluice_core.model.kept import Kept, KeptHead
from sluiced.git.objects import Objects

PAGE_HEADS = 100

T = TypeVar("T")


def name(prefix: str) -> str:
    return f"{prefix}/kept/heads"


def read(objects: Objects, commit: str | None) -> Kept:
    if not commit or not objects.is_commit(commit) or (kept := _decode(objects, commit, Kept)) is None:
        return Kept()
    heads = []
    for page in objects.commit(commit).parents:
        held = set(objects.commit(page).parents)
        listed = _decode(objects, page, list[KeptHead]) or []
        heads += [one for one in listed if one.holder != "shared ref" or one.head in held]
    return replace(kept, heads=tuple(heads))


def write(objects: Objects, kept: Kept, now: float) -> str:
    tree, pages = objects.write_tree({}), []
    for _, of_one_day in groupby(kept.heads, lambda one: one.day):
        heads = list(of_one_day)
        for page in (heads[at : at + PAGE_HEADS] for at in range(0, len(heads), PAGE_HEADS)):
            parents = [one.head for one in page if one.holder == "shared ref"]
            pages.append(objects.write_commit(tree, parents, _message("Kept heads", page), int(min(page[-1].at, now))))
    # Git skips the lease if the ref is already at the pushed commit, so no two versions may be the same.
    heading = f"Kept heads, version {secrets.token_hex(12)}"
    return objects.write_commit(tree, pages, _message(heading, replace(kept, heads=())), int(now))


def _message(heading: str, content: object) -> str:
    return f"{heading}\n\n{msgspec.json.encode(content).decode()}\n"


def _decode(objects: Objects, commit: str, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(objects.prose(commit).message.partition(b"\n\n")[2], type=kind)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None

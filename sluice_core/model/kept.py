"""The heads that the remote keeps under one ref. `queue/kept_heads.py` has the rules."""

from typing import Literal

from msgspec import Struct

# What holds a head on the remote: the one shared ref; the submission's own, if the remote would not have it in the
# shared one; or nothing any more, which is noted so that no peer takes it in again.
Holder = Literal["shared ref", "own ref", "nothing"]


class KeptHead(Struct, frozen=True, array_like=True):
    branch: str
    id: str
    head: str
    holder: Holder = "shared ref"
    day: int = 0  # `Kept.day` when it came.
    at: float = 0.0  # Some host's wall clock then. It only dates a commit.


class Kept(Struct, frozen=True, kw_only=True, omit_defaults=True):
    heads: tuple[KeptHead, ...] = ()  # Oldest first.
    day: int = 0  # How many days peers have counted.
    counted_by: str = ""  # The host that counted the last one,
    counted_at: float = 0.0  # and its own wall clock then.

"""An object as git describes it."""

from msgspec import Struct


class Pushed(Struct, frozen=True, kw_only=True):
    """A commit, or whatever else a submission ref points to."""

    oid: str
    kind: str = "commit"
    message: bytes = b""  # Cut off one byte past MAX_ENVELOPE_BYTES.
    parents: tuple[str, ...] = ()
    committer: str = ""  # The e-mail address.
    time: int = 0
    authored: str = ""  # A digest of who wrote it and when, which an amend and a rebase keep.

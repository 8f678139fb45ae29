"""The bodies of the server's routes for records. Bytes travel as base64, so they arrive exactly."""

from msgspec import Struct

from sluiced.records.file_backend import Survey
from sluiced.records.profile import Profile
from sluiced.records.versioned_dir import Hash

# A write may name the records that it is meant for, in case the server has been given others since.
MARKER_HEADER = "Sluice-Marker"


class Holdings(Survey, frozen=True):
    profile: Profile


class Version(Struct, frozen=True):
    files: dict[str, bytes]  # Those at the top.
    archive: Hash | None  # The hash of the listing, which maps each file in a subfolder to its hash.


class Edit(Struct, frozen=True, forbid_unknown_fields=True):
    files: dict[str, bytes | None]

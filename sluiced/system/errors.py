"""The errors that a user can meet. Each has a code for scripts, a cause, and the next step."""

import re
from collections.abc import Mapping
from typing import Any

_CREDENTIALS = re.compile(r"(?<=://)([^/\s]+|[^/\s:@\[]+:(?![0-9]*/)[^\s@]*)@")  # A password may have a stray slash.


def redact(text: str) -> str:
    """The text without the credentials of any URL in it."""
    return _CREDENTIALS.sub("", text)


class SluiceError(Exception):
    exit_code = 70

    def __init__(self, code: str, message: str, hint: str = "") -> None:
        self.code, self.message, self.hint = code, redact(message), redact(hint)
        super().__init__(self.message)


class BadInput(SluiceError):
    """Bad usage, input or set-up."""

    exit_code = 2


class Denied(SluiceError):
    """A command that was understood, and refused."""

    exit_code = 6


class Unreachable(SluiceError):
    """The remote or the server did not answer."""

    exit_code = 7


class Damaged(SluiceError):
    """A private repository has lost objects or cannot be opened. Building it again mends that."""


def as_known(error: Exception) -> SluiceError:
    """Whatever was raised, as an error to show."""
    if isinstance(error, SluiceError):
        return error
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return BadInput("io", f"{place}{error.strerror or error}", "check permissions and free space")
    message = f"a bug in sluice: {type(error).__name__}: {error}"
    return SluiceError("bug", message, "run it again with SLUICE_DEBUG=1, and report what it prints")


def error_report(error: SluiceError) -> dict[str, Any]:
    """An error as `--json` prints it."""
    return {"error": {"code": error.code, "message": error.message, "hint": error.hint}}


def error_to(error: SluiceError) -> dict[str, Any]:
    """An error as JSON, for a client to raise again."""
    return {"code": error.code, "message": error.message, "hint": error.hint, "exit_code": error.exit_code}


def error_from(sent: Mapping[str, Any]) -> SluiceError:
    kinds = {kind.exit_code: kind for kind in (BadInput, Denied, Unreachable)}
    kind = kinds.get(sent.get("exit_code", 0), SluiceError)
    return kind(str(sent.get("code", "bug")), str(sent.get("message", "")), str(sent.get("hint", "")))

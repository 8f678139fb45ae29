"""One line of the doctor's report."""

from typing import Literal, NamedTuple

Status = Literal["ok", "warn", "fail"]


class Finding(NamedTuple):
    check: str
    status: Status
    message: str
    hint: str = ""

"""A job that one host has for now, such as a run or a callback. `queue/takeover.py` says when another may take it."""

from msgspec import Struct


class Duty(Struct, frozen=True):
    """Who has the job. A host that restarts is another incarnation, and does not have it any more."""

    holder: str
    incarnation: int

"""A command's refusal: a value, with a code for scripts and the next step for people."""

from msgspec import Struct


class Refusal(Struct, frozen=True):
    code: str
    message: str
    hint: str = ""


def unknown_id(id: str) -> Refusal:
    return Refusal("unknown_id", f"no submission has the id {id}", "sluicectl status --all")

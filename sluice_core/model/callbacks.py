"""The calls of the hosts' `admit` and `notify` commands that are due."""

from typing import Literal

from msgspec import Struct

from sluice_core.model.duties import Duty
from sluice_core.model.holds import HoldKind
from sluice_core.model.states import State

OPTIONAL_NOTICES = ("queued", "testing", "lifted")
USUAL_NOTICES = ("outcome", "held")


class Admit(Struct, frozen=True, tag="admit"):
    """May this submission be tested, or may it land?"""

    submission: str
    is_for_landing: bool = False

    @property
    def id(self) -> str:
        return f"{self.submission}-admit-again" if self.is_for_landing else f"{self.submission}-admit"


class SubmissionNotice(Struct, frozen=True, tag="submission"):
    submission: str
    state: State | Literal["testing"]

    @property
    def event(self) -> str:
        return self.state if self.state in OPTIONAL_NOTICES else "outcome"


class HoldNotice(Struct, frozen=True, tag="hold"):
    event: Literal["held", "lifted"]
    kind: HoldKind
    reason: str = ""


Notice = SubmissionNotice | HoldNotice


class Callback(Struct, frozen=True, omit_defaults=True):
    call: Admit | Notice
    duty: Duty | None = None
    takeovers: int = 0

    @property
    def command(self) -> Literal["admit", "notify"]:
        return "admit" if isinstance(self.call, Admit) else "notify"

"""The states of a submission, every legal move between them, and what else may happen on a branch."""

from typing import Literal

Waiting = Literal["queued", "testing", "landing"]
Final = Literal["landed", "failed", "conflict", "refused", "empty", "withdrawn", "replaced", "undone"]

# The records store every waiting submission as `queued`: `testing` and `landing` follow from the runs and
# the intent.
State = Literal["queued"] | Final

EventKind = Literal[
    "run", "held", "lifted", "paused", "resumed", "direct_push", "host_joined", "host_stopped", "host_silent"
]

MOVES: dict[State, frozenset[State]] = {
    "queued": frozenset({"landed", "failed", "conflict", "refused", "empty", "withdrawn", "replaced"}),
    "landed": frozenset({"undone"}),
    # The branch is the truth, so any other outcome gives way if the branch turns out to hold the submission.
    "failed": frozenset({"landed"}),
    "conflict": frozenset({"landed"}),
    "refused": frozenset({"landed"}),
    "empty": frozenset({"landed"}),
    "withdrawn": frozenset({"landed"}),
    "replaced": frozenset({"landed"}),
    "undone": frozenset({"landed"}),
}

"""The states of a submission, and every legal move between them."""

from typing import Literal

Waiting = Literal["queued", "testing", "landing"]
Outcome = Literal["landed", "failed", "conflict", "refused", "empty", "withdrawn", "replaced", "undone"]

# The records store every waiting submission as `queued`: `testing` and `landing` follow from the runs and
# the intent.
State = Literal["queued"] | Outcome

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

"""The points of a chart of time to land: when each of the latest submissions landed, and how long it had waited."""

from collections.abc import Sequence
from typing import Any

from sluice_core.model.records import Submission

MAX_LANDINGS_CHARTED = 100


def landing_points(landed: Sequence[Submission]) -> list[dict[str, Any]]:
    """`landed` is newest first, and the points are oldest first."""
    return [
        {
            "id": submission.id,
            "finished_at": submission.finished_at,
            "waited_s": round(max(0.0, submission.finished_at - submission.submitted_at), 3),
        }
        for submission in reversed(landed[:MAX_LANDINGS_CHARTED])
    ]

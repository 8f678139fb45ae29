"""How often a remote may be asked. Hosted services limit the rate of requests, and others do not."""

from typing import Literal, NamedTuple

PaceName = Literal["lan", "hosted"]


class Pace(NamedTuple):
    poll_s: float
    idle_poll_s: float  # Polls slow down to this while nothing changes.
    lease_s: float
    # Peers on a crowded branch push their cards often. So where pushes are rationed, it takes more to count as one.
    crowded_within_s: float = 40.0


PACES: dict[PaceName, Pace] = {
    "lan": Pace(poll_s=1.0, idle_poll_s=20.0, lease_s=30.0),
    "hosted": Pace(poll_s=15.0, idle_poll_s=120.0, lease_s=900.0, crowded_within_s=12.0),
}

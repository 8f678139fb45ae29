"""What each part of a round asks of the next one."""

import math

from msgspec import Struct


class Next(Struct, frozen=True, kw_only=True):
    within_s: float = math.inf  # When it is needed, if that is before the next poll.
    idle: bool = False  # Until then, there is nothing that this peer could advance.
    renew: bool = False  # The host's card must be renewed first.


AT_ONCE = Next(within_s=0.0)
IDLE = Next(idle=True)


def together(*asked: Next) -> Next:
    return Next(
        within_s=min((one.within_s for one in asked), default=math.inf),
        idle=all(one.idle for one in asked),
        renew=any(one.renew for one in asked),
    )

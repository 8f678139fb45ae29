"""Cutting a split check into shards.

Each shard pays for `setup` again, and a trial waits for the slowest. So more shards save ever less time, and take slots
from whatever comes next. The count is the one that costs least, where slots weigh more the longer the queue is.
It is never so low that a shard is likely to time out.
"""

import math
from collections.abc import Sequence
from heapq import heapreplace
from itertools import pairwise

from sluice_core.base import shares
from sluice_core.base.limits import MAX_SHARDS, MAX_SPLIT_FILES

# Neighbouring files are dealt out together, in at most this many blocks. That bounds the text of a share.
_BLOCKS = 256
# What a shard costs besides `setup`: a claim and a result.
_OVERHEAD_S = 1.0
# Runs vary, so the slowest of n takes about their mean times (1 + this * ln n).
_STRAGGLING = 0.16
# Taking every slot counts as being this much slower: with nobody else waiting, and in a busy queue.
_WEIGHT_ALONE, _WEIGHT_BUSY = 0.15, 0.8
# A shard is planned to take at most this share of the timeout.
_SAFE_SHARE = 0.7


def fewest(seconds: Sequence[float], setup_s: float, timeout_s: float) -> int:
    """How many shards it takes for each to end well within the timeout."""
    room_s = max(_SAFE_SHARE * timeout_s - setup_s, (1 - _SAFE_SHARE) * timeout_s)
    return math.ceil(sum(seconds) / room_s)


def count(seconds: Sequence[float], setup_s: float, slots: int, *, is_busy: bool, least: int = 1) -> int:
    weight = _WEIGHT_BUSY if is_busy else _WEIGHT_ALONE
    total_s, longest_s = sum(seconds), max(seconds, default=0.0)

    def cost(shards: int) -> float:
        each_s = setup_s + _OVERHEAD_S + max(total_s / shards, longest_s)
        return each_s * (1 + _STRAGGLING * math.log(shards)) * (1 + weight * shards / slots)

    most = min(max(slots, least), len(seconds), MAX_SHARDS) if len(seconds) <= MAX_SPLIT_FILES else 1
    return min(range(max(min(least, most), 1), max(most, 1) + 1), key=cost)


def cut(seconds: Sequence[float], shards: int, likely: int) -> tuple[str, ...]:
    """Shares that take about equally long. Those with one of the `likely` files come first."""
    if shards == 1:
        return (shares.WHOLE,)
    files = len(seconds)
    edges = sorted({files * block // _BLOCKS for block in range(_BLOCKS + 1)})
    blocks = [(sum(seconds[start:stop]), shares.every(stop - start) << start) for start, stop in pairwise(edges)]
    loads = [(0.0, shard, 0) for shard in range(shards)]
    for block_s, block in sorted(blocks, key=lambda block: -block[0]):
        load_s, shard, chosen = loads[0]
        heapreplace(loads, (load_s + block_s, shard, chosen | block))
    loads.sort(key=lambda load: (not load[2] & likely, load[1]))
    return tuple(shares.write(chosen, files) for _, _, chosen in loads if chosen)

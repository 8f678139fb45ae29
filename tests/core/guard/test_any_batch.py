"""Drawn batches: each member's verdict is the one that it would get alone, on any fleet."""

import random

import pytest

from tests.core.guard.suite import POLICY, SHARDED, Guarded


def change(rng, n):
    """The files, and whether it may land. Each has a test file of its own, so that none conflicts."""
    file = f"t/f{n}"
    return rng.choice(
        [
            ({f"code{n}": "good"}, True),
            ({f"t/new{n}": f"x{n} y{n} z{n}"}, True),
            ({file: f"renamed{n} b{n} p{n}[1]"}, True),
            ({file: f"a{n} b{n} p{n}[2]"}, True),
            ({file: f"a{n} b{n} p{n}[1] more{n}", f"conftest{n}": f"deselects a{n}"}, True),
            ({file: None, f"t/moved{n}": f"a{n} b{n} p{n}[1]"}, True),
            ({file: f"b{n} p{n}[1]"}, False),
            ({file: f"-a{n} b{n} p{n}[1] more{n}"}, False),
            ({f"conftest{n}": f"deselects a{n}"}, False),
            ({f"conftest{n}": f"skips b{n}"}, False),
            ({f"code{n}": f"fails a{n}"}, False),
        ]
    )


@pytest.mark.parametrize("seed", range(20))
def test_the_verdict_does_not_depend_on_the_batch(seed):
    rng, count = random.Random(seed), 8
    files = {f"t/f{n}": f"a{n} b{n} p{n}[1]" for n in range(count)}
    files["t/odd"] = rng.choice(["plain", "user?", "gpu@host-1", "gpu@host-1 mac@host-2 user?"])
    policy = rng.choice(["", "hedge = false\n", "batch = false\n"]) + rng.choice(
        [POLICY, SHARDED, SHARDED + "shards = false\n"]
    )
    queue, sent = Guarded(policy, files, hosts=rng.randint(1, 3), slots=rng.randint(1, 3)), []
    for n in range(count):
        changed, may_land = change(rng, n)
        has_reason = "fails" not in str(changed) and rng.random() < 0.1
        one = queue.submit(f"s{n}x", files=changed, drops_tests="on purpose" * has_reason)
        sent.append((one, "landed" if may_land or has_reason else "failed"))
        for _ in range(rng.choice([0, 0, 1, 3])):
            queue.rounds()
            if busy := [host for host in queue.live if host.running]:
                host = rng.choice(busy)
                host.finish(rng.choice(list(host.running)))
    queue.settle()
    assert [one.state for one, _ in sent] == [expected for _, expected in sent]
    assert not [test for one, _ in sent for test in one.lost.tests if test.file == "t/odd"]

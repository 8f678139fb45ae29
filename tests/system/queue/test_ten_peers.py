"""Ten daemons that share only a remote take 24 submissions, of which some are bad, clash or conflict."""

import pytest

from tests.support.audit import audit, landed_ids
from tests.support.containers import watched_image
from tests.support.images import busybox_image
from tests.support.waiting import until

pytestmark = [pytest.mark.long, pytest.mark.timeout(600)]

# The second of sleep stands for real work, during which other hosts have something to claim.
TESTS = """sleep 1
if grep -r BROKEN src; then exit 1; fi
if test -e src/left && test -e src/right; then echo 'left and right clash'; exit 1; fi"""
FILES = {"src/limit": "10\n"}
CHANGES = {f"good-{n}": {f"src/good-{n}": f"{n}\n"} for n in range(17)} | {
    **{f"bad-{n}": {f"src/bad-{n}": "BROKEN\n"} for n in range(3)},
    **{f"clash-{side}": {f"src/{side}": "\n"} for side in ("left", "right")},
    **{f"conflict-{limit}": {"src/limit": f"{limit}\n"} for limit in (20, 30)},
}
GOOD, OTHERS = list(CHANGES)[:17], list(CHANGES)[17:]
ORDER = [name for n, good in enumerate(GOOD) for name in (good, *(OTHERS[n // 2 : n // 2 + 1] if n % 2 else ()))]


def test_on_the_hosts(world):
    play(world, world.witness.check("tests", TESTS), host_checks=True)


def test_in_containers(world):
    with watched_image(busybox_image(), world.witness) as image:
        play(
            world,
            world.witness.check("tests", TESTS, image=image.tag),
            host_checks=False,
            left=image.containers,
        )
        assert len(image.heard) >= len(world.witness.saw("started")) > 0


def play(world, policy, host_checks, left=list):
    remote = world.remote(policy, FILES)
    agents = [remote.clone() for _ in range(4)]
    ids = {name: agents[n % 4].offer(CHANGES[name], subject=name) for n, name in enumerate(ORDER[:12])}
    peers = [world.daemon(remote, poll="500ms", host_checks=host_checks) for _ in range(10)]
    ids |= {name: agents[n % 4].offer(CHANGES[name], subject=name) for n, name in enumerate(ORDER[12:])}
    assert len(set(ids.values())) == 24

    states = dict(zip(ids, remote.outcomes(*ids.values(), timeout_s=400), strict=True))

    def of(kind):
        return sorted(state for name, state in states.items() if name.startswith(kind))

    assert of("good") == ["landed"] * 17
    assert of("bad") == ["failed"] * 3
    assert of("clash") == ["failed", "landed"]
    assert of("conflict") == ["conflict", "landed"]

    landed = [name for name in ids if states[name] == "landed"]
    expected = FILES | {path: text for name in landed for path, text in CHANGES[name].items()}
    assert {path: remote.read(path) for path in remote.files() if path.startswith("src/")} == expected
    assert sorted(landed_ids(remote)) == sorted(ids[name] for name in landed)
    assert audit(remote, world.witness)
    assert len({sighting.host for sighting in world.witness.saw("started")}) >= 4

    blamed = agents[0].status(ids["bad-0"])
    assert blamed["failed_checks"] == ["tests"]
    assert "src/bad-0:BROKEN" in blamed["log_tail"]
    assert "src/bad-0:BROKEN" in agents[1].ctl("logs", ids["bad-0"]).stdout
    [loser] = [ids[name] for name in ids if states[name] == "conflict"]
    assert agents[0].status(loser)["conflict_paths"] == ["src/limit"]

    until(lambda: not remote.refs("refs/sluice/for/") and not left())
    for peer in peers:
        peer.stop()
    assert not left()

"""The main story, small enough to tell once for each kind of remote."""

from tests.support.audit import audit, landed_ids
from tests.support.waiting import until

_TESTS = "if grep -r BROKEN src; then exit 1; fi; if test -e src/left && test -e src/right; then exit 1; fi"
_CHANGES = {
    "good-1": {"src/one": "1\n"},
    "clash-1": {"src/left": "\n"},
    "conflict-1": {"src/limit": "20\n"},
    "bad": {"src/bad": "BROKEN\n"},
    "clash-2": {"src/right": "\n"},
    "conflict-2": {"src/limit": "30\n"},
    "good-2": {"src/two": "2\n"},
}


def project(world):
    return {".sluice.toml": world.witness.check("tests", _TESTS), "src/limit": "10\n"}


def play(remote, *flags, prefix="refs/sluice"):
    """Three peers take good, bad, clashing and conflicting submissions. Gives the peers, stopped."""
    agents = [remote.clone() for _ in range(2)]
    ids = {name: agents[n % 2].offer(files, subject=name) for n, (name, files) in enumerate(_CHANGES.items())}
    peers = [remote.peer(*flags, poll="1s") for _ in range(3)]  # Only now, so that they meet combinations.
    until(lambda: not remote.refs(f"{prefix}/for/"), timeout_s=240, every_s=0.5)
    for peer in peers:
        peer.stop()
    states = dict(zip(ids, remote.outcomes(*ids.values()), strict=True))

    def of(kind):
        return sorted(state for name, state in states.items() if name.startswith(kind))

    assert (of("good"), of("bad")) == (["landed", "landed"], ["failed"])
    assert (of("clash"), of("conflict")) == (["failed", "landed"], ["conflict", "landed"])
    landed = [name for name in ids if states[name] == "landed"]
    expected = {path: text for name in landed for path, text in _CHANGES[name].items()}
    assert {path: remote.read(path) for path in remote.files() if path.startswith("src/")} == expected
    assert sorted(landed_ids(remote)) == sorted(ids[name] for name in landed)
    assert audit(remote, remote.world.witness)
    assert any(len(sighting.submissions) > len(ids["bad"]) for sighting in remote.world.witness.saw("started"))
    assert "src/bad:BROKEN" in agents[0].ctl("logs", ids["bad"]).stdout

    report = agents[0].ctl("doctor", "--json").json
    assert {finding["check"]: finding["status"] for finding in report["findings"]}["lease"] == "ok"
    assert not remote.refs(f"{prefix}/doctor/")
    return peers

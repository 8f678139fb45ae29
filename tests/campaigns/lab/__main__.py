"""Ten hosts each submit work, of which one piece is bad. Exits 1 unless exactly the rest landed, tested."""

import signal
import sys
import tempfile
import time

from tests.campaigns.lab.fleet import Fleet, Host, at_once
from tests.support.audit import audit, landed_ids
from tests.support.images import has_docker
from tests.support.waiting import until
from tests.support.world import World

HOSTS, CHANGES_EACH = 10, 2
STARTED = time.monotonic()


def say(words):
    print(f"{time.monotonic() - STARTED:4.0f}s  {words}", flush=True)


def work(host):
    return [host.offer({f"{host.name}/{number}.txt": "good"}) for number in range(CHANGES_EACH)]


def story(world, fleet):
    remote = fleet.serve(world.witness.policy(tests="test ! -e bad"))
    hosts = fleet.add_hosts(HOSTS)
    until(lambda: len(remote.refs("refs/sluice/hosts")) == HOSTS)
    say(f"{HOSTS} hosts serve {fleet.url} on the private network {fleet.name}")

    bad = hosts[0].offer({"bad": "breaks the tests"})
    good = [id for ids in at_once(work, hosts) for id in ids]
    say(f"each host submitted {CHANGES_EACH} good changes, and {hosts[0].name} a bad one too")

    outcomes = remote.outcomes(bad, *good)
    assert outcomes == ["failed"] + ["landed"] * len(good), outcomes
    runs = world.witness.saw("started")
    say(f"{len(good)} landed and the bad one failed, after {len(runs)} runs on {len({r.host for r in runs})} hosts")

    tips = audit(remote, world.witness)
    assert sorted(landed_ids(remote)) == sorted(good)
    assert len(remote.files() - {"README", ".sluice.toml"}) == len(good) and "bad" not in remote.files()
    say(f"the remote's reflog shows {len(tips)} landings: each forward, each to files that passed, nothing twice")

    assert at_once(Host.stop, hosts) == [0] * HOSTS
    assert not any("Traceback" in host.log for host in hosts)
    say("every host stopped cleanly")


def main():
    if not has_docker():
        sys.exit("error: no Docker engine answers\nhint: start one, or run `make demo`, which needs none")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that the lab is removed.
    with tempfile.TemporaryDirectory(prefix="sluice-fleet-") as root, World(root) as world, Fleet(world) as fleet:
        try:
            story(world, fleet)
        except AssertionError:
            for host in fleet.hosts:
                print(f"--- {host.name}", *host.log.splitlines()[-15:], sep="\n", file=sys.stderr)
            raise


if __name__ == "__main__":
    main()

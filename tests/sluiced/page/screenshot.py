"""Makes docs/page.png from a real queue: `python -m tests.sluiced.page.screenshot`.

Three daemons land some of the demo's changes, and are then given a backlog with a bad change in it. Every run after
the first failure is held, which keeps the queue at the moment when that failure is being narrowed.
"""

import itertools
import shlex
import tempfile
from contextlib import contextmanager

from tests.campaigns.demo.project import CHANGES, FILES, TESTS
from tests.sluiced.page.browser import chromium, free_port, wait_for_listener
from tests.support.project import PROJECT
from tests.support.waiting import until
from tests.support.world import World


@contextmanager
def busy_queue():
    """Gives the page's address."""
    with tempfile.TemporaryDirectory() as root, World(root) as world:
        armed, hold = world.root / "armed", world.root / "hold"
        is_armed, held = f"test -e {shlex.quote(str(armed))}", shlex.quote(str(hold))
        check = (
            f"if test -e {held}; then {world.witness.gate}; fi; set -- tests/test_*.py; export SECONDS_PER_TEST=0.1\n"
        )
        check += f"({TESTS}) || {{ {is_armed} && touch {held}; false; }}"
        remote = world.remote(world.witness.policy(tests=check), FILES)
        remote.path = remote.path.rename(world.root / "shop.git")
        remote.owner.git("remote", "set-url", "origin", remote.path)
        agents, port = itertools.cycle(f"agent-{n}" for n in range(1, 6)), free_port()
        listeners = (["--listen", f"127.0.0.1:{port}"], [], [])
        daemons = [world.daemon(remote, *flags, slots=2, poll="500ms") for flags in listeners]

        def offer(changes):
            return [
                remote.owner.offer(change.files, "--as", next(agents), subject=change.subject) for change in changes
            ]

        good, bad = ([change for change in CHANGES if change.kind == kind] for kind in ("good", "bad"))
        remote.outcomes(*offer([*good[:3], bad[0], *good[3:5]]))
        until(lambda: not remote.owner.ctl("status", "--json").json["branches"][0]["runs"])
        armed.touch()
        with daemons[0].frozen(), daemons[1].frozen(), daemons[2].frozen():
            offer([*good[5:7], bad[1], *good[7:19]])
        until(hold.exists)
        offer(good[19:])
        yield wait_for_listener(port)


def main():
    with busy_queue() as address, chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 1040}, device_scale_factor=1.5)
        page.goto(address)
        page.locator(".case .run .clock").first.wait_for(timeout=90_000)
        page.screenshot(path=PROJECT / "docs/page.png")


if __name__ == "__main__":
    main()

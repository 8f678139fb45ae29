"""Replays a project's last landings under the guard. Exits 1 if it lets a loss by, or stops over 3 in 100 for none."""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

from tests.campaigns.weakening.history import REPORT, History, landings
from tests.support.world import World

MOST_STOPPED_WRONGLY = 0.03
NAMES_SHOWN = 10


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.campaigns.weakening.replay", description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("command", help=f"runs the tests on this host, and writes {REPORT}")
    parser.add_argument("--to", default="HEAD", help="the last landing. The tests must pass before the first")
    parser.add_argument("--landings", type=int, default=100)
    options, replayed = parser.parse_args(), []
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with tempfile.TemporaryDirectory(prefix="sluice-replay-") as scratch, World(scratch) as world:
        repository = options.repository.resolve()
        commits = landings(world, repository, options.to, options.landings)
        history = History(world, repository, options.command, [commit for commit, _ in commits])
        for commit, subject in commits[1:]:
            replayed.append(one := history.replay(commit, subject))
            print(f"{commit[:8]} {one.outcome:9}{subject}", *_details(one), sep="\n    ", flush=True)
    return _sum_up(replayed)


def _details(one):
    if one.reason:
        yield one.reason
    if one.loss and one.loss.gone:
        yield f"its reports: {len(one.loss.gone)} gone, {len(one.loss.skipped)} skipped, {-one.loss.fewer:+} passing"
    if one.loss and one.loss.is_real:
        yield from (one.loss.skipped or one.loss.gone)[:NAMES_SHOWN]


def _sum_up(replayed):
    judged = [one for one in replayed if one.loss]
    stopped = [one for one in judged if one.outcome == "stopped"]
    wrongly = sum(not one.loss.is_real for one in stopped)
    missed = sum(one.loss.is_real for one in judged if one.outcome == "landed")
    print(f"{len(judged)} of {len(replayed)} judged; a name went away in {sum(bool(one.loss.gone) for one in judged)}")
    print(f"{len(stopped)} stopped, of which {wrongly} lost no test; {missed} lost one and landed")
    return 1 if not judged or missed or wrongly > MOST_STOPPED_WRONGLY * len(judged) else 0


if __name__ == "__main__":
    sys.exit(main())

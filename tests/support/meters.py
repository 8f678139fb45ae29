"""Measuring a process from outside: its time, its memory, and the git commands that it runs."""

import json
import os
import statistics
import time
from pathlib import Path

from tests.support.waiting import until


def seconds(action, *args, **options):
    began = time.perf_counter()
    action(*args, **options)
    return time.perf_counter() - began


def medians(times, **sides):
    """The median seconds that each side reports. Sides take turns, so noise falls on all alike, after a warm-up."""
    rows = [{name: side() for name, side in sides.items()} for _ in range(times + 1)][1:]
    return {name: statistics.median(row[name] for row in rows) for name in sides}


def cpu_s(*processes, children=True):
    """User and system time, with that of the children which have ended."""
    stats = (Path(f"/proc/{process.popen.pid}/stat").read_text().rpartition(")")[2].split() for process in processes)
    times = slice(11, 15 if children else 13)
    return sum(int(ticks) for fields in stats for ticks in fields[times]) / os.sysconf("SC_CLK_TCK")


def resident_mb(process):
    pages = int(Path(f"/proc/{process.popen.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def logged(event, *processes):
    """How often daemons that log JSON have logged `event`."""
    return sum(process.log.count(f'"{event}"') for process in processes)


class GitTrace:
    """The git commands that one user runs from now on, by git's own trace. A push counts whatever came of it."""

    def __init__(self, world, user):
        home = Path(world.env(user)["HOME"])
        self._path = home / "git-trace"
        self._path.touch()
        (home / ".gitconfig").write_text(f"[trace2]\n\teventTarget = {self._path}\n")

    def commands(self):
        return [event["name"] for event in self._events("cmd_name")]

    def pushes_to(self, refs):
        lines = (event["argv"] for event in self._events("start"))
        return sum("push" in words and any(f":{refs}" in word for word in words) for words in lines)

    def _events(self, kind):
        events = map(json.loads, self._path.read_text().split("\n")[:-1])
        return [event for event in events if event["event"] == kind and "/" not in event["sid"]]

    def count(self, command):
        return self.commands().count(command)

    def wait_for(self, command, more):
        enough = self.count(command) + more
        until(lambda: self.count(command) >= enough)

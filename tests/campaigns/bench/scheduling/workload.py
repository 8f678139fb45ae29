"""The work that every policy is given, and the clock that it runs against. Times are in minutes.

Submissions are numbered from 0, and a set of them is a bit mask. Arrivals are Poisson and runs lognormal.
Every run is an independent draw, but the k-th run that ends in a given submission is the same draw under every
policy, which takes most of the luck out of a ratio.

In a cell with a `setup`, a check is that and then FILES test files, which fill the rest of the median run. Each shard
has its own noise. A bad submission breaks one to three files and a clash one. Each file has its part of the flakes.
"""

from heapq import heappop, heappush
from itertools import accumulate, count
from math import inf, log
from random import Random
from statistics import median, quantiles
from typing import NamedTuple

MEDIAN_RUN, SIGMA, FLAKES, CLASHES = 5.0, 0.4, 0.02, 0.01
BACKLOG = inf
FILES, SHARD_SIGMA = 300, 0.2


class Cell(NamedTuple):
    rate: float  # Arrivals an hour. With BACKLOG, all are there from the start.
    bad: float
    slots: int = 10
    size: int = 1200
    seed: int = 0
    setup: float = 0.0
    shards: int = 1  # Of each of a baseline's runs.


class Score(NamedTuple):
    median: float
    p95: float
    hourly: float  # Landings an hour, up to the last.
    runs: float  # Runs started for each submission.
    good: int
    wronged: int  # Good submissions that were rejected.


class Workload:
    def __init__(self, cell):
        random = Random(f"work {cell.rate} {cell.bad} {cell.seed}")
        numbers = range(cell.size)
        self.cell = cell
        self.arrivals = list(accumulate(60 / cell.rate * random.expovariate(1) for _ in numbers))
        # The exact share, in random places, so that a small cell is still the cell that it is named for.
        self.bad = mask(random.sample(numbers, round(cell.bad * cell.size)))
        later = random.sample(numbers[1:], round(CLASHES * cell.size))
        self.clashes = [mask([each, random.randrange(max(each - 10, 0), each)]) for each in later]
        self._draws = {}
        bad = (1 << each for each in numbers if self.bad >> each & 1)
        self.breaks = {each: random.sample(range(FILES), random.randint(1, 3)) for each in bad}
        self.breaks |= {pair: [random.randrange(FILES)] for pair in self.clashes}

    def fails(self, content):
        return bool(content & self.bad) or any(content & pair == pair for pair in self.clashes)

    def broken_files(self, content):
        return {file for cause, files in self.breaks.items() if content & cause == cause for file in files}

    def draw(self, newest):
        """How long the next run that ends in `newest` takes, and whether it flakes."""
        if self.cell.setup:
            shards = [self.draw_shard(newest, FILES / self.cell.shards) for _ in range(self.cell.shards)]
            return max(minutes for minutes, _ in shards), any(flakes for _, flakes in shards)
        random = self._random(newest)
        return random.lognormvariate(log(MEDIAN_RUN), SIGMA), random.random() < FLAKES

    def draw_shard(self, newest, files):
        random, setup = self._random(newest), self.cell.setup
        minutes = (setup + (MEDIAN_RUN - setup) * files / FILES) * random.lognormvariate(0, SHARD_SIGMA)
        return minutes, random.random() < FLAKES * files / FILES

    def _random(self, newest):
        if newest not in self._draws:
            self._draws[newest] = Random(f"runs {self.cell.rate} {self.cell.bad} {self.cell.seed} {newest}")
        return self._draws[newest]


class Race:
    """One policy's go at one workload. A policy says what it does on `arrive` and `finish`, and then in `act`."""

    def __init__(self, cell):
        self.work, self.slots = Workload(cell), cell.slots // cell.shards
        self.now, self.tip, self.running = 0.0, 0, {}
        self.landed_at, self.started, self.wronged, self.decided = {}, 0, 0, 0
        self._ends, self._serial = [], count()

    def play(self):
        due = list(enumerate(self.work.arrivals))[::-1]
        while self.decided < self.work.cell.size:
            while self._ends and self.running.get(self._ends[0][2]) != self._ends[0][1]:
                heappop(self._ends)
            assert due or self._ends, "the queue is stuck"
            if due and (not self._ends or due[-1][1] <= self._ends[0][0]):
                self.now = due[-1][1]
                while due and due[-1][1] == self.now:
                    self.arrive(due.pop()[0])
            else:
                self.now, _, run, passed = heappop(self._ends)
                del self.running[run]
                self.finish(run, passed)
            self.act()
        return self.score()

    @property
    def free(self):
        return self.slots - len(self.running)

    def start(self, run, content, newest):
        minutes, flakes = self.work.draw(newest)
        self.occupy(run, minutes, not flakes and not self.work.fails(content))

    def occupy(self, run, minutes, outcome):
        assert self.free > 0 and run not in self.running
        self.running[run] = serial = next(self._serial)
        self.started += 1
        heappush(self._ends, (self.now + minutes, serial, run, outcome))

    def cancel(self, run):
        self.running.pop(run, None)

    def land(self, numbers):
        for number in numbers:
            self.tip |= 1 << number
            self.landed_at[number] = self.now
            self.decided += 1
        assert not self.work.fails(self.tip), "a broken tree has landed"

    def is_good(self, number):
        return not self.work.fails(self.tip | 1 << number)

    def reject(self, number):
        self.decided += 1
        self.wronged += self.is_good(number)

    def score(self):
        waits = [at - self.work.arrivals[each] for each, at in self.landed_at.items()]
        hourly, runs = 60 * len(waits) / max(self.landed_at.values()), self.started / self.decided
        return Score(median(waits), quantiles(waits, n=20)[-1], hourly, runs, len(waits) + self.wronged, self.wronged)


def mask(numbers):
    return sum(1 << number for number in numbers)

"""Other queues' policies, re-implemented from their published rules, and an oracle.

None of them retries, and none pays for that: a good submission that is ejected is back at the end of the queue
at once, with its clock running. A run is named by its content, so one that is still wanted is never restarted.
"""

from functools import partial
from heapq import heappop, heappush

from tests.campaigns.bench.scheduling.workload import Race, mask


class Baseline(Race):
    def __init__(self, cell):
        super().__init__(cell)
        self.queue, self.passed = [], {}

    def arrive(self, number):
        self.queue.append(number)

    def finish(self, run, passed):
        self.passed[run] = passed

    def eject(self, number):
        # Whatever was learnt with it goes with it, so that a flake does not follow it back in.
        self.passed = {run: said for run, said in self.passed.items() if not run >> number & 1 and run & ~self.tip}
        if self.is_good(number):
            self.arrive(number)
        else:
            self.reject(number)

    def keep_running(self, wanted):
        """Run the first of these `(content, newest)` that have no result, on all slots, and nothing else."""
        chosen = {}
        for content, newest in wanted:
            if content not in self.passed:
                chosen[content] = newest
                if len(chosen) == self.slots:
                    break
        for run in self.running.keys() - chosen.keys():
            self.cancel(run)
        for content, newest in chosen.items():
            if content not in self.running:
                self.start(content, content, newest)

    def chain(self):
        content = self.tip
        for number in self.queue:
            content |= 1 << number
            yield content, number

    def land_through(self, content):
        members = [each for each in self.queue if content >> each & 1]
        del self.queue[: len(members)]
        self.land(members)


class Bors(Baseline):
    """One batch at a time. A red batch is split in two, and both halves go first. Serial, with a cap of 1."""

    def __init__(self, cell, cap):
        super().__init__(cell)
        self.cap, self.batches = cap or cell.size, []

    def finish(self, run, passed):
        batch = self.batches.pop(0)
        if passed:
            self.land(batch)
        elif len(batch) == 1:
            self.eject(batch[0])
        else:
            self.batches[:0] = batch[: len(batch) // 2], batch[len(batch) // 2 :]

    def act(self):
        if self.queue and not self.batches:
            self.batches, self.queue = [self.queue[: self.cap]], self.queue[self.cap :]
        if self.batches and not self.running:
            self.start("batch", self.tip | mask(self.batches[0]), max(self.batches[0]))


class GitHub(Baseline):
    """A chain with one run for each submission. A green lands its whole prefix."""

    def __init__(self, cell, at_once):
        super().__init__(cell)
        self.at_once = at_once

    def finish(self, run, passed):
        super().finish(run, passed)
        if passed:
            self.land_through(run)
        elif self.at_once:
            self._drop(next(number for content, number in self.chain() if content == run))
        while self.queue and self.passed.get(self.tip | 1 << self.queue[0]) is False:
            self._drop(self.queue[0])

    def act(self):
        self.keep_running(self.chain())

    def _drop(self, number):
        self.queue.remove(number)
        self.eject(number)


class InOrder(Baseline):
    """Only the head of the queue is ever decided."""

    def act(self):
        while self.queue and (passed := self.passed.get(self.tip | 1 << self.queue[0])) is not None:
            self.decide(self.queue.pop(0), passed)
        self.keep_running(self.wanted())

    def decide(self, number, passed):
        if passed:
            self.land([number])
        else:
            self.eject(number)


class Zuul(InOrder):
    """Each is built on the nearest one ahead that is not failing, within a window that grows and halves."""

    def __init__(self, cell, window):
        super().__init__(cell)
        self.window = window

    def decide(self, number, passed):
        super().decide(number, passed)
        if self.window:
            self.window = self.window + 1 if passed else max(self.window // 2, 3)

    def wanted(self):
        base = self.tip
        for number in self.queue[: self.window]:
            yield (content := base | 1 << number), number
            base = content if self.passed.get(content, True) else base


class Uber(InOrder):
    """The likeliest paths of the tree of outcomes first, given the true share of bad submissions."""

    def wanted(self):
        bad, paths = self.work.cell.bad, [(-1.0, 0, self.tip)]
        while paths:
            chance, place, base = heappop(paths)
            if place < len(self.queue):
                yield (content := base | 1 << self.queue[place]), self.queue[place]
                good = self.passed.get(content, 1 - bad)
                for share, after in ((good, content), (1 - good, base)):
                    if share:
                        heappush(paths, (chance * share, place + 1, after))


class Mergify(Baseline):
    """A chain of batches, in which a green lands its prefix. A red one, once at the head, is split across the slots."""

    def __init__(self, cell, size):
        super().__init__(cell)
        self.size, self.batches = size, []

    def finish(self, run, passed):
        super().finish(run, passed)
        while passed and run != self.tip:
            self.land(self.batches.pop(0))

    def act(self):
        while self.batches and self.passed.get(self.tip | mask(self.batches[0])) is False:
            batch = self.batches.pop(0)
            if len(batch) == 1:
                self.eject(batch[0])
                self.queue[:0], self.batches = [each for behind in self.batches for each in behind], []
            else:
                parts = min(self.slots + 1, len(batch))  # The last part ends where the red did, and needs no run.
                self.batches[:0] = (
                    batch[len(batch) * n // parts : len(batch) * (n + 1) // parts] for n in range(parts)
                )
        self.keep_running(self.wanted())

    def wanted(self):
        content, place = self.tip, 0
        while self.passed.get(content, True) or not place:
            if place == len(self.batches):
                if not self.queue:
                    return
                self.batches.append(self.queue[: self.size])
                del self.queue[: self.size]
            content |= mask(self.batches[place])
            yield content, max(self.batches[place])
            place += 1


class Oracle(Baseline):
    """It knows the bad ones and never tests them. Each free slot runs all that waits, as soon as that is new."""

    def __init__(self, cell):
        super().__init__(cell)
        self.all = 0

    def arrive(self, number):
        if self.work.fails(self.all | 1 << number):
            self.decided += 1
        else:
            self.all |= 1 << number
            self.queue.append(number)

    def finish(self, run, passed):
        if passed:
            self.land_through(run)
            for spent in [each for each in self.running if not each & ~self.tip]:
                self.cancel(spent)

    def act(self):
        if self.queue and self.free and self.all not in self.running:
            self.start(self.all, self.all, self.queue[-1])


# Each policy, in all the settings among which its best is chosen.
BASELINES = {
    "Mergify": [partial(Mergify, size=size) for size in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)],
    "GitHub": [partial(GitHub, at_once=at_once) for at_once in (True, False)],
    "Zuul": [partial(Zuul, window=window) for window in (20, None)],
    "Uber": [Uber],
    "bors": [partial(Bors, cap=cap) for cap in (4, 8, 16, 32, None)],
    "serial": [partial(Bors, cap=1)],
}


def best(scores):
    """The best of each measure, with hindsight."""
    medians, p95s, hourlies, *_ = zip(*scores, strict=True)
    return min(scores)._replace(median=min(medians), p95=min(p95s), hourly=max(hourlies))


def play_all(cell):
    return {name: best([setting(cell).play() for setting in settings]) for name, settings in BASELINES.items()}

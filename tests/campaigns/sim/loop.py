"""Simulated time. Actors are greenlets that run one at a time, and change places only where one sleeps."""

from heapq import heappop, heappush
from itertools import count

from greenlet import GreenletExit, getcurrent, greenlet


class Loop:
    def __init__(self):
        self.now = 0.0
        self._until = 0.0
        self._due = []
        self._order = count()
        self._actors = []

    def later(self, seconds, call):
        heappush(self._due, (self.now + seconds, next(self._order), call))

    def spawn(self, work):
        actor = greenlet(work)
        actor.naps = 0
        self._actors.append(actor)
        self.later(0.0, lambda: self._resume(actor, 0))
        return actor

    def sleep(self, seconds):
        end = self.now + seconds
        if end <= self._until and not (self._due and self._due[0][0] <= end):
            self.now = end
            return
        actor = getcurrent()
        nap = actor.naps
        self.later(seconds, lambda: self._resume(actor, nap))
        actor.parent.switch()

    def wake(self, actor):
        """Cut an actor's sleep short."""
        nap = actor.naps
        self.later(0.0, lambda: self._resume(actor, nap))

    def kill(self, actor):
        if actor is getcurrent():
            raise GreenletExit
        actor.parent = getcurrent()
        actor.throw()

    def run_for(self, seconds):
        self._until = self.now + seconds
        while self._due and self._due[0][0] <= self._until:
            self.now, _, call = heappop(self._due)
            call()
        self.now = self._until

    def close(self):
        for actor in self._actors:
            self.kill(actor)
        self._due.clear()

    def _resume(self, actor, nap):
        if actor.naps == nap and not actor.dead:
            actor.naps += 1
            actor.parent = getcurrent()
            actor.switch()

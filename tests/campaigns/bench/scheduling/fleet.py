"""sluice itself: one-slot hosts that take real steps on a git in memory. A round takes no simulated time.

After each event the hosts that it concerns step, and then the idle ones until one finds nothing to claim.
"""

from sluice_core.checks import endings
from sluice_core.model.envelope import Envelope, read_arrival
from sluice_core.model.records import empty
from sluice_core.model.step_io import Ended, Peer, View
from sluice_core.step import step
from sluiced.git.fact_cache import FactCache
from tests.campaigns.bench.scheduling.workload import Race, mask
from tests.support.cards import card_of
from tests.support.model import Git

POLICY = '[checks.tests]\nrun = "test"\n'


class Fleet(Race):
    def __init__(self, cell, policy=POLICY, files=None):
        super().__init__(cell)
        self.git = Git()
        self.facts = FactCache(self.git.answer)
        self.root = self.commit = self.git.commit(None, {".sluice.toml": policy, **(files or {})})
        self.contents = {self.root: 0}
        self.records, self.refs, self.waiting = empty("main"), {}, set()
        names = [f"host-{number}" for number in range(cell.slots)]
        self.cards = {name: card_of(name, 1) for name in names}
        self.jobs, self.finished, self.began = {}, {}, {}

    def files_of(self, number):
        return {f"change-{number}": ""}

    def read_by(self, check):
        """The submissions that this check can see."""
        return -1

    def arrive(self, number):
        id, head = f"s{number:05}", self.git.commit(self.root, self.files_of(number))
        pin = self.git.envelope(head, Envelope(id=id, time=number, submitter="agent-1", subject="Change"))
        ref = f"refs/sluice/for/main/{id}"
        self.refs[ref] = read_arrival(ref, self.git.describe(pin))
        self.waiting.add(id)

    def begin(self, host, job, content, newest):
        self.start(host, content, newest)

    def ending(self, job, passed, seconds):
        return Ended("passed" if passed else "failed", "", b"", seconds)

    def finish(self, host, outcome):
        job = self.jobs.pop(host)
        ended = self.ending(job, outcome, 60 * (self.now - self.began[host]))
        self.finished[host] = (endings.finished(job, ended, host),)

    def act(self):
        declined = set()
        while True:
            dropped = (host for host, job in self.jobs.items() if job.run not in self.records.runs)
            idle = (host for host in self.cards if host not in self.jobs)
            host = next(
                (host for hosts in (self.finished, dropped, idle) for host in hosts if host not in declined), None
            )
            if host is None:
                return
            while (decision := self._round(host)).again or decision.move:
                declined.clear()
            if host not in self.jobs and not any(timer[0] == "leave" for timer in decision.timers):
                # The hosts are alike, so where this one left nothing to another, no idle one has work.
                declined.update(card for card in self.cards if card not in self.jobs)
            if host not in self.jobs or self.jobs[host].run not in self.records.runs:
                declined.add(host)

    def _round(self, host):
        job = self.jobs.get(host)
        view = View(tip=self.commit, settled=True, arrivals=tuple(self.refs.values()), cards=self.cards, now=self.now)
        running, finished = {job.run: job.key} if job else {}, self.finished.pop(host, ())
        me = Peer(card=self.cards[host], free_slots=1 - len(running), running=running, finished=finished)
        decision = step(self.records, view, me, self.facts)
        before, self.records = self.records, decision.records or self.records
        if job and job.run not in decision.keep:
            self.cancel(host)
            del self.jobs[host]
        for job in decision.jobs:
            numbers = [int(id[1:]) for id in job.submissions]
            self.jobs[host], self.began[host] = job, self.now
            content = (self.contents[job.base] | mask(numbers)) & self.read_by(job.check.name)
            self.begin(host, job, content, (content & mask(numbers)).bit_length() - 1)
        for ref in decision.delete:
            del self.refs[ref]
        if self.records.counters.outcomes != before.counters.outcomes:
            self._note_rejections()
        if decision.move:
            assert decision.move.old == self.commit
            self.waiting.difference_update(self.records.intent.members)
            self.land(int(id[1:]) for id in self.records.intent.members)
            self.commit = decision.move.new
            for work in self.records.intent.works:  # The search for a clash runs on any of them.
                self.contents[work.commit] = self.contents[work.before] | mask([int(work.id[1:])])
        return decision

    def _note_rejections(self):
        for submission in self.records.submissions.values():
            if not submission.waiting and submission.id in self.waiting:
                assert submission.state == "failed", submission
                self.waiting.remove(submission.id)
                self.reject(int(submission.id[1:]))

"""A queue to tell stories with: real `step`, `apply` and codec, on a git in memory and a clock that is told.

Time stands still until nothing else can happen; then the oldest runs end, or the next timer is due. A check
fails on a tree with a file whose text is `bad` or `bad CHECK`, or with two files that say `clash`, unless one says
`cure`; it gives no result on one that says `murky`. Every move of the branch is checked against promise 1 and 2.

A split check fails only in its files: where one says `bad`, where some file says `breaks FILE`, where two say
`clash FILE`, or where one says `breaks FILE with OTHER` and the run has both. A file that says `needs OTHER` fails
unless that ran before it, and one that says `skipped` has no test. With no arguments it runs every file under `t/`.
"""

from msgspec.structs import replace

from sluice_core import commands
from sluice_core.base import patterns
from sluice_core.base.refusal import Refusal
from sluice_core.checks import endings, keys, lists, trust
from sluice_core.follow import follow
from sluice_core.model import codec
from sluice_core.model.callbacks import Admit, HoldNotice, SubmissionNotice
from sluice_core.model.envelope import Envelope, read_arrival
from sluice_core.model.lists import FileTests
from sluice_core.model.records import Records, empty
from sluice_core.model.snapshots import Snapshot
from sluice_core.model.step_io import Ended, Peer, PushRefusal, Tested, View
from sluice_core.model.suites import FailedTest
from sluice_core.queue import holds, lookup, order
from sluice_core.reading import as_read
from sluice_core.report.queries import answer
from sluice_core.step import step
from sluiced.git.fact_cache import FactCache
from tests.support.cards import card_of, with_changes
from tests.support.model import Git

POLICY = '[checks.tests]\nrun = "test"\n'
LEASE_S = 30


class Sent:
    """A submission as the records have it now, with the fields of all its parts."""

    def __init__(self, queue, id, head):
        self._queue, self.id, self.head = queue, id, head

    @property
    def conflicts_with(self):
        return self.others if self.state == "conflict" else self.progress.conflicts_with

    @property
    def conflict_paths(self):
        return self.paths if self.state == "conflict" else self.progress.conflict_paths

    def __getattr__(self, name):
        found = lookup.find(self._queue.records, self.id)
        parts = (found, found.stage, found.progress, found.request, found.relations)
        return getattr(next((part for part in parts if hasattr(part, name)), found), name)


class Host:
    def __init__(self, queue, name, slots, **abilities):
        self.queue, self.name, self.alive = queue, name, True
        old = queue.cards.get(name)
        incarnation = old.incarnation + 1 if old else 1
        queue.cards[name] = card_of(name, slots, nonce=str(incarnation), incarnation=incarnation, **abilities)
        self.running, self.finished, self.callbacks_done, self.timers = {}, [], {}, {}
        self.facts = FactCache(queue.git.answer)
        self.verdict = None  # What it says of every run, if it is sick.
        self.push_refusal = self.remembered = self.copy = self.decision = self.seen = None

    def change_card(self, **changes):
        self.queue.cards[self.name] = with_changes(self.queue.cards[self.name], **changes)

    def follow(self):
        """Do what a peer does on a crowded branch in place of a step, and give that."""
        if following := follow(*self._inputs(crowded=True), self.facts):
            self._tend_runs(following.decision)
            self.change_card(published={"main": following.published})
        return following

    def decide(self, **seen):
        self.decision = decision = step(*self._inputs(**seen), self.facts)
        self.timers = {name: self.timers.get(name, self.queue.now) for name in decision.timers}
        return decision

    def _inputs(self, **seen):
        queue, card = self.queue, self.queue.cards[self.name]
        records, settled, self.seen = queue.records, self.seen is queue.records, queue.records
        if records.seq and holds.are_sound(records, self.remembered):
            self.remembered, self.copy = holds.remember(records), records
        view = View(
            tip=queue.tip,
            settled=settled,
            arrivals=tuple(queue.refs.values()),
            branches={"main": queue.tip, **queue.sources} if queue.tip else {},
            cards=dict(queue.cards),
            missing=frozenset(queue.missing),
            repairs=frozenset(queue.repair_commits),
            remembered=self.remembered,
            waited_s={name: queue.now - began for name, began in self.timers.items()},
            now=queue.now,
        )
        me = Peer(
            card=card,
            lease_s=LEASE_S,
            free_slots=card.slots - len(self.running),
            running={run: job.key for run, job in self.running.items()},
            finished=tuple(self.finished),
            callbacks_done=dict(self.callbacks_done),
            push_refusal=self.push_refusal,
        )
        return records, replace(view, **seen), me

    def round(self, *, push=True):
        """One round. True if it did anything, or wants another at once."""
        queue, decision = self.queue, self.decide()
        if decision.records:
            queue.write(decision.records)
        self._tend_runs(decision)
        called = decision.callbacks is not None and self._call_back(decision.callbacks)
        if decision.move and push:
            self._push(decision.move)
        for ref in decision.delete:
            del queue.refs[ref]
        for ref, pin in decision.repin.items():
            queue.push_ref(ref, pin)
        if decision.renew:
            self.change_card(renewal=queue.cards[self.name].renewal + 1)
        pushed = decision.records or decision.move or decision.delete or decision.repin or decision.renew
        return bool(pushed or decision.again or decision.jobs or called)

    def finish(self, run=None, verdict=None):
        """End one run, by default the oldest."""
        job = self.running.pop(run or next(iter(self.running)))
        ended = self.queue.repair(job) if job.repair else self._check(job, verdict)
        self.finished.append(endings.finished(job, ended, self.name))
        self.queue.ran.append((self.name, job, self.finished[-1].attempt.verdict))

    def _check(self, job, verdict):
        failed = self.queue.failing_files(job)
        verdict = verdict or self.verdict or ("failed" if failed else self.queue.judge(job))
        named = failed if job.check.report else []
        tests = tuple(FailedTest(f"test in {file}", file, "no") for file in named)
        ran = {f"test in {file}" for file in self.queue.files_run(job)}
        passed = job.sought & ran - {test.name for test in tests}
        tested = Tested(failed=tests, failed_files=frozenset(named), passed=passed, ran=len(ran))
        tested = self.queue.with_list(tested, job, self.name)
        seconds = self.queue.setup_s + self.queue.file_s * len(job.files) if job.files else 1.0
        return Ended(verdict, "", b"", seconds, tested=tested, setup_s=self.queue.setup_s)

    def _tend_runs(self, decision):
        self.finished = [each for each in self.finished if each.attempt.run not in decision.reported]
        self.running = {run: job for run, job in self.running.items() if run in decision.keep}
        self.running.update((job.run, job) for job in decision.jobs)
        assert len(self.running) <= self.queue.cards[self.name].slots

    def _push(self, move):
        if words := self.queue.refusal_of(move):
            times = self.push_refusal.times if self.push_refusal and self.push_refusal.commit == move.new else 0
            self.push_refusal = PushRefusal(move.new, words, times + 1)
        else:
            self.queue.move(move)

    def _call_back(self, ids):
        queue, done = self.queue, self.callbacks_done
        self.callbacks_done = {id: done[id] for id in ids if id in done}
        for id in (id for id in ids if id not in done):
            self.callbacks_done[id] = ""
            match queue.records.callbacks[id].call:
                case Admit(submission):
                    self.callbacks_done[id] = queue.objections.get(submission, "")
                case HoldNotice(event, kind):
                    queue.notices.append(kind if event == "held" else (event, kind))
                case SubmissionNotice(submission, state):
                    queue.notices.append((submission, state))
        return any(id not in done for id in ids)


class Queue:
    def __init__(self, policy=POLICY, *, hosts=2, slots=2, files=None):
        self.git = Git()
        self.root = self.tip = self.git.commit(None, {".sluice.toml": policy, "shared": "0", **(files or {})})
        self.records, self.files, self.writes, self.now = empty("main"), {}, 0, 1000.0
        self.refs, self.cards, self.hosts, self.missing, self.objections = {}, {}, {}, set(), {}
        self.ran, self.landings, self.notices = [], [], []
        self.repair_commits = set()  # Those that are on the remote.
        self.sources = {}  # The remote's other branches.
        self.refusal = ""  # The remote's words, while it refuses pushes to the branch.
        self.protected = {}  # Its words for each file that it will not have changed.
        self.flakes = 0  # This many runs that would pass fail first.
        self.flaky = {}  # For a file, whether it flakes in each of its next runs.
        self.setup_s, self.file_s = 1.0, 30.0
        self.outage = None  # What every run says, while something outside the tree is broken.
        self._count, self._purposes = 0, {}
        for number in range(1, hosts + 1):
            self.start(f"host-{number}", slots)

    def start(self, name, slots=2, **abilities):
        self.hosts[name] = Host(self, name, slots, **abilities)
        return self.hosts[name]

    def submit(self, name, *, bad=False, files=None, on=None, head=None, id=None, after=(), replaces=(), **envelope):
        self._count += 1
        id = id or f"{name}{self._count:04}"
        text = f"{envelope.get('subject', name)}\n\n{id}"
        head = head or self.git.commit(on.head if on else self.tip, files or {name: "bad" if bad else "good"}, text)
        after, replaces = (tuple(getattr(each, "id", each) for each in named) for named in (after, replaces))
        envelope = {"time": self._count, "submitter": "agent-1", "subject": name, **envelope}
        pin = self.git.envelope(head, Envelope(id=id, after=after, replaces=replaces, **envelope))
        self.push_ref(f"refs/sluice/for/main/{id}", pin)
        return Sent(self, id, head)

    def push_ref(self, ref, oid):
        self.refs[ref] = arrival = read_arrival(ref, self.git.describe(oid))
        return Sent(self, arrival.envelope.id, arrival.head)

    def push(self, files):
        """A direct push to the branch."""
        self.tip = self.git.commit(self.tip, files, "Direct")
        return self.tip

    def command(self, command):
        """The refusal's code, or None."""
        read = as_read(
            self.records, FactCache(self.git.answer), self.tip, tuple(self.refs.values()), self.now, self.cards
        )
        changed = commands.carry_out(command, read, self.cards, self.now)
        if isinstance(changed, Refusal):
            return changed.code
        if changed:
            self.write(changed)
        return None

    def ask(self, about, **details):
        queue = as_read(self.records, FactCache(self.git.answer), self.tip, (), self.now, self.cards)
        snapshot = Snapshot(queues={"main": queue}, tips={"main": self.tip}, cards=self.cards, now=self.now)
        return answer(snapshot, {"about": about, **details}, "origin")

    def withdraw(self, submission):
        return self.command(commands.Withdraw(id=submission.id, at=self.now))

    def approve(self, submission):
        """With no key."""
        return self.command(commands.Approve(id=submission.id))

    def write(self, records):
        files = {path: data for path, data in (self.files | codec.encode(records)).items() if data is not None}
        self.load(files)
        assert replace(self.records, archive=records.archive) == records
        self.writes += 1
        self._purposes |= {id: run.purpose for id, run in records.runs.items()}

    def load(self, files):
        self.files, self.records = files, codec.decode(files) if files else empty("main")
        assert isinstance(self.records, Records), self.records

    def refusal_of(self, move):
        old, new = self.git.files(move.old), self.git.files(move.new)
        return next((words for path, words in self.protected.items() if old.get(path) != new.get(path)), self.refusal)

    def move(self, move):
        if self.tip != move.old:
            return
        assert self.git.contains(move.new, move.old)
        ask = FactCache(self.git.answer)
        if marks := self.git.marks(move.new, move.old):
            tip = keys.read_tip(ask, "main", move.old)
            needed = keys.needed(ask, tip, self.git.tree(move.new), [mark.head for mark in marks])
            for need, check in needed.items():
                passed = [job for _, job, said in self.ran if said == "passed" and job.key == need.key]
                files = {file for file in self.git.files(move.new) if patterns.matches(check.split, file)}
                if check.is_sharded:
                    assert passed and {file for job in passed for file in job.files} == files
                else:
                    assert any(not job.files for job in passed)
            self.landings.append([mark.id for mark in marks])
        else:
            assert self.git.tree(move.new) == self.git.tree(move.old)
        self.tip = move.new

    def with_list(self, tested, job, host):
        found = self.tests_of(job, host, tested.failed_files)
        data = lists.encode(found or {})
        self.git.lists[lists.ref_of(data).digest] = data
        return replace(tested, listed=data, ran=None if found is None else tested.ran)

    def tests_of(self, job, host, failed_files):
        """What its report lists, or None if it leaves none."""
        names = {file: (f"test in {file}",) for file in self.files_run(job)}
        return {file: FileTests(**{"failed" if file in failed_files else "passed": names[file]}) for file in names}

    def files_run(self, job):
        files = self.git.files(job.commit)
        found = sorted(file for file in files if file.startswith("t/") and (job.check.split or job.check.report))
        return [file for file in job.files or found if files[file] != "skipped"]

    def failing_files(self, job):
        files, run = self.git.files(job.commit), self.files_run(job)
        texts = list(files.values())
        return [
            file
            for place, file in enumerate(run)
            if (self.flaky.get(file) and self.flaky[file].pop(0))
            or files[file] == "bad"
            or f"breaks {file}" in texts
            or texts.count(f"clash {file}") > 1
            or any(f"breaks {file} with {other}" in texts for other in run)
            or (files[file].startswith("needs ") and files[file].removeprefix("needs ") not in run[:place])
        ]

    def judge(self, job):
        texts = list(self.git.files(job.commit).values())
        if self.outage or "murky" in texts:
            return self.outage or "unjudged"
        if self.files_run(job):
            return "failed" if "will not build" in texts else "passed"
        if "cure" not in texts and ("bad" in texts or f"bad {job.check.name}" in texts or texts.count("clash") > 1):
            return "failed"
        self.flakes, flaked = max(self.flakes - 1, 0), self.flakes
        return "failed" if flaked else "passed"

    def rounds(self):
        """Let every peer do all that it can while no run ends and no time passes."""
        for _ in range(200):
            if not sum(host.round() for host in self.live):
                return
        raise AssertionError("the peers never stop")

    def finish(self, *submissions, verdict=None):
        """End the runs of exactly these submissions."""
        ids = tuple(submission.id for submission in submissions)
        found = [(host, run) for host in self.live for run, job in host.running.items() if job.submissions == ids]
        assert found, f"{ids} is not among {self.testing}"
        for host, run in found:
            host.finish(run, verdict)
        self.rounds()

    def wait(self, seconds):
        """Let time pass while no run ends."""
        end = self.now + seconds
        self.rounds()
        while self.now < end:
            self.now = min(self.now + self._soonest_s(), end)
            self.rounds()

    def wait_for_a_run(self, within_s):
        end = self.now + within_s
        while not self.testing:
            self.wait(self._soonest_s())
            assert self.now <= end

    def settle(self):
        """Go on until every peer would exit under `--until-idle`."""
        for _ in range(1000):
            self.rounds()
            if busy := [host for host in self.live if host.running]:
                for host in busy:
                    host.finish()
            elif all(host.decision.idle for host in self.live):
                assert self.held or not self.live or not self._due, f"idle, with {self._due} waiting"
                return
            else:
                self.now += self._soonest_s()
        raise AssertionError("the queue never settles")

    def _soonest_s(self):
        return min((left for host in self.live for left in host.decision.timers.values() if left > 0), default=1e6)

    @property
    def live(self):
        return [host for host in self.hosts.values() if host.alive]

    @property
    def waiting(self):
        return [submission.id for submission in lookup.waiting(self.records)]

    @property
    def _due(self):
        """Those that wait, but not for an approval, nor behind one that does."""
        unapproved = {one.id for one in lookup.waiting(self.records) if trust.awaits_approval(one)}
        graph = order.dependencies(self.records)
        return [id for id in self.waiting if unapproved.isdisjoint(order.dependencies_first([id], graph))]

    @property
    def testing(self):
        return [job.submissions for host in self.live for job in host.running.values()]

    @property
    def deciding_runs(self):
        """The jobs that have ended, less the audits and those that only explain."""
        return [job for _, job, _ in self.ran if self._purposes[job.run] == "decide"]

    @property
    def landed(self):
        return [id for ids in self.landings for id in ids]

    @property
    def held(self):
        return hold.kind if (hold := holds.held(self.records, self.cards)) else None


def states(*submissions):
    return " ".join(submission.state for submission in submissions)


def ids(*submissions):
    return [submission.id for submission in submissions]

"""What people and agents can do on one branch. Each command is an actor with its own link, and races with all."""

from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

from sluice_core import commands
from sluice_core.base.names import records_name
from sluice_core.base.refusal import Refusal
from sluice_core.checks import trust
from sluice_core.model import codec
from sluice_core.model.envelope import Envelope, read_arrival
from sluice_core.model.kept import KeptHead
from sluice_core.queue import holds, kept_heads, lookup
from sluiced.client import snapshot
from sluiced.git.protocol import Won
from sluiced.records.protocol import Change
from tests.campaigns.sim import cases
from tests.campaigns.sim.audit import Offer
from tests.campaigns.sim.keys import key_of
from tests.campaigns.sim.link import Link
from tests.campaigns.sim.policies import APPROVER, SIGNERS

_MOST_TRIES = 8
_SHARE_NEVER_APPROVED = 0.25


class Users:
    def __init__(self, world, branch):
        self._world, self._branch, self.audit = world, branch, branch.audit
        self.ids = []
        self.busy = 0
        self._mending = None  # The last submission that was to mend a broken check.

    def submit(self, kind="good", *, on=None, head=None, cut_from=None, bare=False, **options):
        """Offer a new change, made on the tip, on an earlier one that it is `cut_from`, or `on` another submission.

        The `options` are those of its envelope.
        """
        world, git = self._world, self._world.project.git
        parent = self.audit.offers[on].head if on else cut_from or self._branch.tip
        if kind.endswith(cases.WITH_A_REASON) and not bare and world.rng.random() < 0.5:
            kind, options["drops_tests"] = kind.removesuffix(cases.WITH_A_REASON), "a reason"
        head = head or world.project.change(parent, kind, stacked=bool(on))
        id = world.new_name("sub")
        options = {name: tuple(value) if isinstance(value, list) else value for name, value in options.items()}
        if bare:
            ref, pin = self._branch.ref_of(f"topic-{id}"), head
            id = read_arrival(ref, git.describe(head)).envelope.id
        else:
            envelope = Envelope(id=id, submitter="agent-1", time=world.time(), subject=kind, **options)
            ref, pin = self._branch.ref_of(id), git.envelope(head, envelope)
        self.ids.append(id)
        self._branch.pins[ref] = pin
        claims = (*options.get("replaces", ()), *options.get("including", ()))
        offer = Offer(head, world.loop.now, options.get("source", ""), claims, drops_tests="drops_tests" in options)
        self.audit.acknowledged(id, offer._replace(no_repair=options.get("no_repair", False)), ref)
        said = "".join(f", {name} {value}" for name, value in {"on": on, **options}.items() if value)
        world.say("user", f"submits {id} to {self._branch.name} ({kind} {head[:7]}{said})")
        if kind in ("policy", "submodule"):
            self._decide_on(id, head)
        elif (offer.drops_tests or head in world.project.with_a_reason) and world.project.has_approvers:
            world.in_flight(world.rng.random() * 3 * world.setup.pace.lease_s, partial(self.approve, id))
        world.ring_a_host()
        return id

    def push_source(self, name, kind="good", *, on_top=False):
        """Push a new change to a branch that `submit_from` covers, and by default to a new one."""
        world, sources = self._world, self._branch.sources
        name = name or world.new_name(f"ready/{self._branch.name}/")
        below = sources.get(name) if on_top else None
        sources[name] = world.project.change(below or self._branch.tip, kind, stacked=bool(below))
        self.audit.source_pushed(name, sources[name])
        world.say("user", f"pushes {kind} {sources[name][:7]} to {name}{', on top' * bool(below)}")
        world.ring_a_host()
        return name

    def delete_source(self, name):
        self._branch.sources.pop(name, None)
        self._world.say("user", f"deletes {name}")

    def do(self, command, skew_s=0.0):
        self.busy += 1
        self._world.loop.spawn(partial(self._do, command, skew_s))

    def approve(self, id):
        self.audit.gate.approved.add(id)
        self.do(commands.Approve(id=id, signature=self._consent(id)))

    def undo(self, *ids, **options):
        id = self._world.new_name("undo")
        self.do(commands.Undo(id=id, submitter="operator", at=self._world.time(), ids=ids, **options))
        return id

    def read(self, link, skew_s=0.0):
        """The queue as `sluicectl` shows it, from the link's last fetch."""
        return self._look(link, skew_s).queues[self._branch.name]

    def _look(self, link, skew_s):
        fetched, name = link.fetch(), self._branch.name
        with patch.object(snapshot, "time", SimpleNamespace(time=lambda: self._world.time() + skew_s)):
            taken = snapshot.take_snapshot(link, link, fetched, default_branch=name)
        self.audit.was_read(taken, taken.queues[name])
        return taken

    def approve_the_rest(self):
        """Those that the queue asks about, unless it is plain that they need no approval."""
        gate = self.audit.gate
        for submission in filter(trust.awaits_approval, lookup.waiting(self.audit.records)):
            is_reversal = submission.undoes or submission.relations.restores
            may_need_it = is_reversal or gate.guarded(self._branch.tip, submission.head)
            if may_need_it and submission.head not in gate.ignored:
                self.approve(submission.id)
        for submission in lookup.waiting(self.audit.records) if self._world.project.has_approvers else ():
            if submission.drops_tests and not submission.progress.approval and submission.head not in gate.ignored:
                self.approve(submission.id)

    def lift_hold(self):
        """Do as the runbook says for the hold in force."""
        world, branch, records = self._world, self._branch, self.audit.records
        kind = records.hold.kind if records.hold else None
        copies = [host.copies[branch.name] for host in world.hosts if branch.name in host.copies and host.alive]
        if records.pause and (not records.pause.is_freeze or world.wrong_clock_until):
            self.do(commands.Resume(at=world.time()))
        if kind == "records_lost" and copies and world.rng.random() < 0.7:
            self.do(commands.Restore(copy=codec.decode(world.rng.choice(copies)), at=world.time()))
        elif kind == "rewound" and self.audit.rewound_from and world.rng.random() < 0.4:
            world.reach("a rewound branch is put back", "user")
            branch.force(self.audit.rewound_from.pop())
        elif holds.is_lost(records) or kind == "rewound":
            self.do(commands.Accept(at=world.time()))
        elif kind == "red" and self.audit.shortcuts.is_awaited(records):
            return
        elif kind in ("red", "policy", "no_host") and (mended := world.project.mend(branch.tip)):
            branch.force(mended)
        elif kind in ("red", "no_host") and world.project.has_a_broken_check(branch.tip):
            self._mend_the_check()
        elif kind in ("red", "no_host") and lookup.waiting(records) and not (records.checks.recheck_in or records.runs):
            self.do(commands.Recheck())

    def pick(self):
        """Some submission, and by choice one that is landing."""
        world, intent = self._world, self.audit.records.intent
        if intent and world.rng.random() < 0.7:
            return world.rng.choice(intent.members)
        return world.rng.choice(self.ids[-3:]) if self.ids else self._pick_a_pull_requests()

    def _pick_a_pull_requests(self):
        return self._world.rng.choice([*self.audit.offers, "nosuchid"]) if self._world.forge else self.submit()

    def pick_that_is(self, state, *, undo=False):
        """By choice a submission in this state, or else one that is on its way there."""
        records = self.audit.records
        ids = [id for id, offer in self.audit.offers.items() if offer.is_undo == undo]
        going = [work.id for waiting in lookup.waiting(records) for work in waiting.undoes if work.id in ids]
        found = [id for id in ids if lookup.state_of(records, id) == state] or going
        return self._world.rng.choice(found) if found else self.pick()

    def pick_source(self):
        names = list(self._branch.sources)
        return self._world.rng.choice(names) if names else self.push_source(None)

    def _consent(self, id):
        """The signature that the policy asks of an approval, if any."""
        settings, known = self._world.project.settings, lookup.find(self.audit.records, id)
        if not self._world.project.has_approvers:
            return ""
        key = key_of(APPROVER if "policy.approvers" in settings else SIGNERS[0])
        undoes = [work.id for work in known.undoes] if known else []
        return key.sign(trust.consent(self._branch.name, self.audit.offers[id].head, undoes, id))

    def _decide_on(self, id, head):
        world = self._world
        if world.rng.random() < _SHARE_NEVER_APPROVED:
            self.audit.gate.ignored.add(head)
        else:
            world.in_flight(world.rng.random() ** 3 * 3 * world.setup.pace.lease_s, partial(self.approve, id))

    def _mend_the_check(self):
        """Through the queue, never by a direct push."""
        if self._mending is None or self._branch.ref_of(self._mending) not in self._branch.pins:
            self._mending = self.submit("working policy")
            self.approve(self._mending)

    def _drop_the_head(self, link, submission):
        """As `sluicectl withdraw` does for one that was rejected."""
        going = [KeptHead(self._branch.name, submission.id, submission.head, "nothing")]
        for _ in range(_MOST_TRIES * submission.is_head_dropped):
            version, kept = link.read_kept()
            if isinstance(link.write_kept(version, kept_heads.with_heads(kept, going, "", self._world.time())), Won):
                self.audit.heads.withdrawn(submission.id)
                return

    def _do(self, command, skew_s):
        world, name, stored_as = self._world, type(command).__name__, records_name(self._branch.name)
        link = Link(world, "user")
        world.say("user", f"tries {name if name == 'Restore' else command} on {self._branch.name}")
        for _ in range(_MOST_TRIES):
            taken = self._look(link, skew_s)
            read = taken.queues[self._branch.name]
            changed = commands.carry_out(command, read, taken.cards, taken.now)
            records = changed or read.records
            if isinstance(records, Refusal):
                world.reach(f"a command is refused as {records.code}", "user", name)
                break
            self.audit.freezes.commanded(command)
            if isinstance(command, commands.Withdraw):
                self.audit.heads.withdrawing(command.id)
            stored = link.read(stored_as)
            carry = records.intent.commit if records.intent and link.has(records.intent.commit) else None
            change = Change(codec.encode(records), carry)
            if not changed or isinstance(link.write(stored_as, stored and stored.version, change), Won):
                world.reach(f"{name} succeeds", "user")
                if isinstance(command, commands.Withdraw):
                    self._drop_the_head(link, lookup.find(records, command.id))
                break
            world.loop.sleep(world.rng.random() * world.setup.push_s)
        self.busy -= 1

"""The simulated forge: the stand-ins' model, a peer's unreliable way to it, and what people do on it."""

from itertools import pairwise
from typing import assert_never

import httpx2

from sluice_core.commands import Withdraw
from sluice_core.model import forge as tasks
from sluice_core.model.forge import Event, OwnStatus, Protection, PullRequest, Readiness, Review, Rewrite, Status
from sluice_core.queue import lookup
from sluiced.forges.github.forge import GitHub
from sluiced.forges.protocol import Declined, ForgeConfig, Outage
from tests.campaigns.sim.audit import Offer
from tests.campaigns.sim.forge_audit import ForgeAudit
from tests.campaigns.sim.settings import of_table
from tests.support.forges import github
from tests.support.forges.model import BOT, STRANGER, WRITERS, Model
from tests.support.forges.standin import TOKEN

_STATES = {"success": "passed", "failure": "failed"}


class Forge:
    def __init__(self, world):
        self._world, self._git = world, world.project.git
        self.model = Model(self, world.time, detects=world.setup.forge in ("detected", "github"))
        self.model.protect(approvals=world.setup.approvals)
        self._table = of_table(world.project.settings, "pull_requests")
        self._label = self._table.get("label", "queue")
        self.audit = ForgeAudit(world, self.model, self._table)
        self.standin = github.GitHub(self.model)
        self.served, self.is_down = {}, False
        self.shown = {}  # sluice's own status, by commit.
        self.verdicts = {}  # The forge's own, by number, where it gives one.

    def __getattr__(self, name):
        return getattr(self.model, name)

    def connect(self, host):
        if self._world.setup.forge != "github":
            return Connection(self._world, host)
        config = ForgeConfig(kind="github", url="https://github.invalid", repository="team/shop", token=TOKEN)

        def answer(request):
            self._world.loop.sleep(0.2)
            return self.standin(request)

        return GitHub(config, httpx2.MockTransport(answer))

    def tips(self):
        return {name: branch.tip for name, branch in self._world.origin.branches.items()} | self._world.origin.topics

    def contains(self, commit, ancestor):
        return self._git.contains(commit, ancestor)

    def serve(self, number, commit):
        self.served[f"refs/pull/{number}/head"] = commit

    def show(self, head, status):
        self.audit.shows(head, status)
        self.shown[head] = status

    # People

    def propose(self, kind="good", *, on=None, fork=False, **options):
        world, lower = self._world, self.model.pulls.get(on)
        head = world.project.change(self.audit.heads[on][-1] if on else world.main.tip, kind, stacked=bool(on))
        branch = world.new_name("topic")
        if not fork:
            world.origin.topics[branch] = head
        who = {"by": STRANGER, "fork_head": head} if fork else {}
        number = self.model.open(branch, base=lower.branch if lower else "main", title=kind, **who, **options)
        self._pushed(number, head, f"opens #{number} ({kind}{', a fork' * fork}{f', on #{on}' * bool(on)})")
        return number

    def add_to(self, number, kind="good"):
        pull = self.model.pulls[number]
        head = self._world.project.change(self.audit.heads[number][-1], kind, stacked=True)
        if pull.is_fork:
            self.model.push(number, head)
        else:
            self._world.origin.topics[pull.branch] = head
        self._pushed(number, head, f"pushes {kind} to #{number}")
        self.model.sync()
        return head

    def label(self, number, by="dev"):
        self._act(number, f"labels #{number}", vouches=self.model.is_writer(by))
        self.model.label(number, by, self._label)

    def unlabel(self, number, by="dev"):
        self.model.unlabel(number, by, self._label)

    def review(self, number, by="lead", *, approves=True):
        self._act(number, f"{'approves' if approves else 'objects to'} #{number}", vouches=approves and by != STRANGER)
        self.model.review(number, by, approves=approves)
        for name in self._table.get("statuses", ()) if approves else ():
            self.model.status(self.model.pulls[number].head, name, "success")

    def say(self, number, text, by="dev"):
        self._act(number, f"says {text!r} on #{number}", vouches=self.model.pulls[number].head[:7] in text)
        return self.model.say(number, text, by)

    def pick(self):
        """An open one, and by choice one that is landing."""
        records, rng = self._world.audit.records, self._world.rng
        landing = [link.number for id in records.landing if (link := records.submissions[id].pull_request)]
        numbers = [number for number, pull in self.model.pulls.items() if pull.state == "open"]
        likely = [number for number in landing if number in numbers] if rng.random() < 0.7 else []
        return rng.choice(likely or numbers) if numbers else self.queue()

    def queue(self, kind="good", **options):
        number = self.propose(kind, **options)
        self.label(number)
        if self._world.setup.approvals or self._table.keys() & {"approvals", "statuses"}:
            self._world.in_flight(self._world.rng.random() ** 2 * 10, lambda: self.review(number))
        return number

    def make_all_ready(self):
        """And withdraw what waits for a pull request that it will never have."""
        self.model.sync()
        for undo in (one for one in lookup.waiting(self._world.audit.records) if one.undoes):
            self._approve_undo(undo)
        heads = {pull.head for pull in self.model.pulls.values() if pull.state == "open"}
        for one in lookup.waiting(self._world.audit.records):
            if not (one.pull_request or one.undoes or one.head in heads or self._world.users.busy):
                self._world.users.do(Withdraw(id=one.id, at=self._world.time()))
        for number, pull in self.model.pulls.items():
            if pull.state == "open" and self.audit.is_for_review(pull) and not self.audit.is_ready(pull, 1):
                self.model.set_draft(number, False)
                self.review(number)
        self._take_the_offers()
        self._close_the_abandoned()

    def _take_the_offers(self):
        """The author of a fork pulls the repair, as the comment says."""
        world = self._world
        for one in lookup.waiting(world.audit.records):
            pull = one.offer and self.model.pulls[one.pull_request.number]
            is_served = pull and one.offer.commit in world.main.repair_refs.values()
            if is_served and pull.is_fork and pull.head == one.head and pull.state == "open":
                world.project.carried[one.offer.commit] = world.project.carried[one.head]
                self.model.push(pull.number, one.offer.commit)
                self._pushed(pull.number, one.offer.commit, f"takes the repair of #{pull.number}")
                world.reach("a fork takes its repair")

    def _close_the_abandoned(self):
        """Those that have left the queue for good, if others wait for them or `auto` would go on watching them."""
        world, opened = self._world, [pull for pull in self.model.pulls.values() if pull.state == "open"]
        queued = {one.head for one in lookup.waiting(world.audit.records)} | {mark.head for mark in world.audit.marks}
        for pull in (pull for pull in opened if not pull.labels and self.audit.heads[pull.number][-1] not in queued):
            is_awaited = any(other.body == f"Depends-On: #{pull.number}" for other in opened)
            is_old = world.time() - pull.updated_at > world.setup.pace.idle_poll_s
            is_base = any(other.base == pull.branch for other in opened)
            if is_old and not is_base and (is_awaited or self._table.get("auto")):
                self._act(pull.number, f"closes #{pull.number}", vouches=False)
                self.model.close(pull.number)

    def _approve_undo(self, undo):
        for target in (lookup.find(self._world.audit.records, work.id) for work in undo.undoes):
            if target and target.pull_request:
                for writer in WRITERS if self.audit.approvals and self._table.get("review_undos", True) else ():
                    self.say(target.pull_request.number, "/sluice approve", writer)
            elif self.audit.approvals and not undo.progress.approval and not self._world.users.busy:
                self._world.users.approve(undo.id)

    def _act(self, number, words, *, vouches):
        self.model.sync()
        self._world.say("user", words)
        self.audit.vouched.update([self.model.pulls[number].head] * vouches)
        self._world.last_push_at = self._world.loop.now

    def _pushed(self, number, head, words):
        self.audit.heads.setdefault(number, []).append(head)
        self._world.audit.pull_heads[head] = Offer(head, self._world.loop.now, f"pull/{number}")
        self._world.say("user", f"{words}: {head[:7]}")
        self._world.last_push_at = self._world.loop.now


class Connection:
    """A `Forge` for one peer, which may die before or after any call."""

    def __init__(self, world, host):
        self._world, self._host, self._model = world, host, world.forge.model
        self.pulls = self.ci = self
        self.sigil = "#"

    def account(self):
        return self._call(lambda: BOT)

    def begin_round(self):
        pass

    def open_pull_requests(self):
        return self._call(lambda: [_pull(pull) for pull in self._model.pulls.values() if pull.state == "open"])

    def closed_lately(self):
        return self._call(lambda: [_pull(pull) for pull in self._model.pulls.values() if pull.state != "open"])

    def pull_request(self, number):
        return self._call(lambda: _pull(self._model.pulls[number]))

    def events(self, number):
        return self._call(lambda: list(map(_event, self._model.pulls[number].events)))

    def is_writer(self, account):
        return self._model.is_writer(account)

    def rewrites(self, pull):
        def read():
            pushes = [one for one in self._model.pulls[pull.number].events if one.kind == "pushed"]
            return [Rewrite(pushes[0].id), *(Rewrite(new.id, old.text) for old, new in pairwise(pushes))]

        return self._call(read)

    def may_merge(self, account, branch):
        return True

    may_review = may_merge

    def is_long_lived(self, branch):
        return branch == "main"

    def protection(self, branch):
        return Protection(approvals=self._model.rules.approvals, statuses=tuple(self._model.rules.statuses))

    def last_head(self, pull):
        return pull.head

    def own_status(self, pull):
        return self._call(lambda: self._world.forge.shown.get(pull.head, OwnStatus("absent")))

    def readiness(self, pull, branch):
        def read():
            found = self._model.pulls[pull.number]
            self._world.forge.audit.was_read(self._host.name, found, pull)
            reviews = (self._review(found, one) for one in self._model.verdicts(found))
            return Readiness(
                verdict=self._world.forge.verdicts.get(pull.number),
                protection=self.protection(branch),
                reviews=tuple(reviews),
                statuses=self._statuses(pull.head),
            )

        return self._call(read)

    def report(self, commit):
        return self._call(lambda: self._world.ci.report(commit))

    def cancel(self, commit):
        self._call(lambda: self._world.ci.cancelled.add(commit))

    def merging(self):
        return self._world.setup.forge

    def head_ref(self, number):
        return f"refs/pull/{number}/head"

    def do(self, number, task: tasks.ApiTask):
        match task:
            case tasks.AddLabel(label):
                self._change(f"labels #{number}", lambda: self._model.label(number, BOT, label))
            case tasks.RemoveLabel(label):
                self._change(f"unlabels #{number}", lambda: self._model.unlabel(number, BOT, label))
            case tasks.Comment(text, replaces):
                self._comment(number, text, replaces)
            case tasks.DeleteComment(id):
                self._change(f"deletes a comment on #{number}", lambda: self._model.unsay(id))
            case tasks.Retarget(base):
                self._retarget(number, base)
            case tasks.SetStatus(head, status):
                self._change(f"shows #{number} as {status.state}", lambda: self._world.forge.show(head, status))
            case tasks.MarkMerged(_, commit):
                self._mark_merged(number, commit)
            case tasks.Close() | tasks.Reopen():
                self._set_open(number, isinstance(task, tasks.Reopen))
            case _:
                assert_never(task)

    def _comment(self, number, text, replaces):
        def post():
            self._world.forge.audit.posts(number, text)
            self._model.say(number, text, BOT)

        def edit():
            if any(comment.id == replaces for comment in self._model.pulls[number].comments):
                self._model.edit(replaces, text)

        self._change(f"comments on #{number}: {text.splitlines()[1][:90]}", edit if replaces else post)

    def _retarget(self, number, base):
        def change():
            pull, tips = self._model.pulls[number], self._world.forge.tips()
            if pull.state != "open" or base not in tips or self._world.forge.contains(tips[base], pull.head):
                raise Declined("it cannot be retargeted", 422)
            self._model.retarget(number, base, BOT)

        self._change(f"retargets #{number} to {base}", change)

    def _set_open(self, number, is_open):
        def change():
            if self._model.pulls[number].state == "merged":
                raise Declined("it is merged", 412)
            if not is_open:
                self._world.forge.audit.ends(number, self._host.name)
            (self._model.reopen if is_open else self._model.close)(number, BOT)

        self._change(f"{'reopens' if is_open else 'closes'} #{number}", change)

    def _mark_merged(self, number, commit):
        def change():
            pull = self._model.pulls[number]
            if pull.state != "open" or not self._world.forge.contains(self._world.forge.tips()[pull.base], commit):
                raise Declined("it cannot be marked as merged", 409)
            self._world.forge.audit.ends(number, self._host.name)
            self._model.merge(number, commit)

        self._change(f"marks #{number} as merged", change)

    def _review(self, pull, review):
        is_writer = self._model.is_writer(review.by)
        return Review(
            author=review.by,
            approves=review.approves,
            commit=review.head,
            by_writer=is_writer,
            counts=is_writer,
            retargetings=sum(one.kind == "retargeted" and one.id < review.id for one in pull.events),
            at=review.id,
        )

    def _statuses(self, commit):
        found = self._model.statuses.get(commit, [])
        return tuple(
            Status(name=one.name, state=_STATES.get(one.state, one.state), id=one.id, reporter=one.by) for one in found
        )

    def _call(self, answer):
        world = self._world
        self._host.effect("call of the forge")
        world.loop.sleep(world.vary(world.setup.fetch_s) / 4)
        if world.forge.is_down or self._host.link.cut or world.strikes("call of the forge fails", self._host.name):
            raise Outage("the forge does not answer")
        self._model.sync()
        if isinstance(found := answer(), PullRequest):
            world.forge.audit.last_head_read[self._host.name] = found.head
        return found

    def _change(self, words, change):
        def answer():
            change()
            self._world.say(self._host.name, words)
            self._world.last_push_at = self._world.loop.now

        self._call(answer)
        self._host.effect("answer of the forge")
        if self._world.strikes("call of the forge works and reports failure", self._host.name):
            raise Outage("the connection was cut")


def _event(one):
    bases = (one.old, one.text) if one.kind == "retargeted" else ()
    return Event(id=one.id, kind=one.kind, actor=one.by, text=one.text, edited=one.at != one.updated_at, bases=bases)


def _pull(pull):
    return PullRequest(
        number=pull.number,
        url=f"https://forge.invalid/team/shop/pulls/{pull.number}",
        repository="team/shop",
        title=pull.title,
        body=pull.body,
        author=pull.author,
        state=pull.state,
        draft=pull.draft,
        base=pull.base,
        branch="" if pull.is_fork else pull.branch,
        head=pull.head,
        labels=tuple(pull.labels),
        changed=str(len(pull.comments) and pull.comments[-1].id),
    )

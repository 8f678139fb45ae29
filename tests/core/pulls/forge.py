"""A queue with a forge in memory. A host with a token reads every pull request in each round, and does its tasks.

Everyone is a writer but the `STRANGER`.
"""

from itertools import count

from msgspec.structs import replace

from sluice_core.model import forge
from sluice_core.model.cards import ForgeAccess
from sluice_core.model.forge import Event, ForgeView, OwnStatus, PullRequest, Readiness, Review, Rewrite, Seen
from sluice_core.pulls import dependencies, links
from sluice_core.pulls.events import MARKER
from sluice_core.pulls.routing import Router
from tests.support.story import POLICY, Host, Queue

BOT, WRITER, STRANGER = "sluice-bot", "writer", "stranger"


class Pull:
    """A pull request, and what people can do to it."""

    def __init__(self, queue, now):
        self._queue, self.now, self.number = queue, now, now.number
        self.events, self.readiness = [], Readiness()
        self.status, self.rewrites = OwnStatus("absent"), [Rewrite(next(queue.event_ids))]
        self.is_remembered = True  # Whether the forge still lists it.
        self.done = []  # The tasks that were carried out on it.

    def change(self, **changes):
        self.now = replace(self.now, **changes)
        if self.now.branch and "head" in changes:
            self._queue.sources[self.now.branch] = self.now.head

    def label(self, by=WRITER):
        self.change(labels=("queue",))
        return self._happen("labelled", by, "queue")

    def unlabel(self, by=WRITER):
        self.change(labels=())
        return self._happen("unlabelled", by, "queue")

    def say(self, text, by=WRITER, *, edited=False):
        return self._happen("comment", by, text, edited=edited)

    def say_in_a_review(self, text, by=WRITER):
        """As on GitHub, these ids are not in step with those of comments."""
        self._happen("review", by, text)
        self.events[-1] = replace(self.events[-1], id=self.events[-1].id + 10**6)
        return self

    def edit(self, old, new):
        self.events = [replace(one, text=new, edited=True) if one.text == old else one for one in self.events]
        return self

    def push(self, text="better", *, head=None):
        self.rewrites.append(Rewrite(next(self._queue.event_ids), self.now.head))
        self.change(head=head or self._queue.git.commit(self.now.head, {self.now.title: text}))
        return self._happen("pushed", self.now.author)

    def close(self):
        self.change(state="closed")
        return self._happen("closed", WRITER)

    def retarget(self, base, by=WRITER):
        bases = self.now.base, base
        self.change(base=base)
        return self._happen("retargeted", by, bases=bases)

    def review(self, by=WRITER, *, approves=True):
        is_writer = by != STRANGER
        review = Review(author=by, approves=approves, commit=self.now.head, by_writer=is_writer, counts=is_writer)
        retargetings = sum(event.kind == "retargeted" for event in self.events)
        review = replace(review, retargetings=retargetings, at=next(self._queue.event_ids))
        others = (one for one in self.readiness.reviews if one.author != by)
        self.readiness = replace(self.readiness, reviews=(*others, review))
        return self

    @property
    def submission(self):
        return links.latest(self._queue.records, self.number)

    @property
    def states(self):
        """Of all its submissions, oldest first."""
        return " ".join(one.state for one in links.by_number(self._queue.records).get(self.number, ()))

    @property
    def comment(self):
        (text,) = (text for text in self.comments if text.startswith(MARKER))
        return text

    @property
    def answer(self):
        """The last, to a request that was not carried out."""
        return [text for text in self.notices if "request was not carried out" in text][-1]

    @property
    def notices(self):
        return [text for text in self.comments if not text.startswith(MARKER)]

    @property
    def comments(self):
        return [event.text for event in self.events if event.actor == BOT and event.kind == "comment"]

    def did(self, *kinds):
        return [task for task in self.done if isinstance(task, kinds)]

    def carry_out(self, task):
        self.done.append(task)
        if isinstance(task, forge.SetStatus):
            self.status = task.status
        else:
            self._carry_out(task)

    def _carry_out(self, task):
        match task:
            case forge.AddLabel():
                self.label(BOT)
            case forge.RemoveLabel():
                self.unlabel(BOT)
            case forge.Comment(text, None):
                self.say(text, BOT)
            case forge.Comment(text, id):
                self.events = [replace(one, text=text, edited=True) if one.id == id else one for one in self.events]
            case forge.DeleteComment(id):
                self.events = [one for one in self.events if one.id != id]
            case forge.Retarget(base, number):
                self._queue.pulls[number or self.number].retarget(base, BOT)
            case forge.MoveBranch(branch, _, None):
                del self._queue.sources[branch]
            case forge.MoveBranch(_, old, new):
                assert old == self.now.head
                self.rewrites.append(Rewrite(next(self._queue.event_ids), old))
                self.change(head=new)
            case forge.MarkMerged():
                self.change(state="merged")
            case forge.Close():
                self.close()
            case forge.Reopen():
                self.change(state="open")

    def _happen(self, kind, by, text="", **more):
        id = next(self._queue.event_ids)
        self.events.append(Event(id=id, kind=kind, actor=by, by_writer=by != STRANGER, text=text, **more))
        return self


class HostWithAToken(Host):
    def decide(self, **seen):
        work = self.decision and self.decision.forge
        return super().decide(forge=self.queue.view(work.about_to_land if work else ()), **seen)

    def round(self, *, push=True):
        before = self.decision and self.decision.forge and self.decision.forge.about_to_land
        is_busy, work = super().round(push=push), self.decision.forge
        if not (work and work.is_talker):
            return is_busy
        due = [(n, task) for n, tasks in work.tasks.items() for task in tasks if type(task) not in self.queue.stalled]
        for number, task in due:
            self.queue.pulls[number].carry_out(task)
        return is_busy or bool(due or work.about_to_land not in ((), before))


class Forge(Queue):
    """`rules` are the lines of `[pull_requests]`."""

    def __init__(self, rules="", *, merging="call", merge="merge", hosts=1, checks=POLICY, files=None):
        self.pulls, self.event_ids, self.merging = {}, count(1), merging
        self.stalled = set()  # The kinds of task that get no answer.
        self.given_up = frozenset()  # Those that the forge keeps refusing.
        self.mergers = self.reviewers = frozenset((BOT, WRITER, "author", "lead", "second"))
        self.reviews_needed = 0  # Of an undo.
        self.lag = 0  # By how many versions the readings are older than the records.
        self.unread = {}  # Why some pull requests cannot be read.
        super().__init__(f'merge = "{merge}"\n{checks}[pull_requests]\n{rules}\n', hosts=hosts, files=files)

    def start(self, name, slots=2, **abilities):
        self.hosts[name] = HostWithAToken(self, name, slots, forge=ForgeAccess(account=BOT), **abilities)
        return self.hosts[name]

    def open(self, name, *, bad=False, files=None, on=None, head=None, fork=False, **fields):
        """With `on`, it is stacked on that pull request."""
        number, files = len(self.pulls) + 1, files or {name: "bad" if bad else "good"}
        head = head or self.git.commit(on.now.head if on else self.tip, files, name)
        author, branch = (STRANGER, "") if fork else ("author", name)
        base, url = on.now.branch if on else "main", f"https://forge.invalid/team/shop/pulls/{number}"
        now = PullRequest(number=number, url=url, title=name, author=author, base=base, branch=branch, head=head)
        self.pulls[number] = pull = Pull(self, now)
        pull.change(head=head, repository="team/shop", **fields)
        return pull

    def run(self):
        """End runs until there is none. No time passes."""
        self.rounds()
        while busy := [host for host in self.live if host.running]:
            for host in busy:
                host.finish()
            self.rounds()

    def view(self, about_to_land):
        for pull in self._open() if self.merging == "detected" else ():
            if pull.now.base == "main" and self.git.contains(self.tip, pull.now.head):
                pull.change(state="merged")
        router = Router({pull.number: pull.now for pull in self._open()}, {"main": self.records}, "main".__eq__)
        routes = {pull.number: router.route(pull.now) for pull in self._open()}
        under = {number: route.under for number, route in routes.items() if route.branch == "main"}
        seen = {
            number: Seen(
                pull=pull.now,
                events=tuple(pull.events),
                readiness=pull.readiness,
                dependencies=self._dependencies(),
                rewrites={one.now.branch: tuple(one.rewrites) for one in self.pulls.values() if one.is_remembered},
                status=pull.status,
                mergers=self.mergers,
                reviewers=self.reviewers,
                merging=self.merging,
                may_change_branch=router.may_change_branch(pull.now),
                given_up=self.given_up,
                is_for_landing=number in about_to_land,
                read_in=self.records.seq - self.lag,
            )
            for number, pull in self.pulls.items()
            if number not in self.unread
        }
        listed = {number: self.pulls[number].now for number in under}
        return ForgeView(
            prefix="refs/sluice",
            listed=listed,
            listed_in=self.records.seq,
            under=under,
            seen=seen,
            unread=self.unread,
            unserved={number: route.branch for number, route in routes.items() if route.branch != "main"},
            at_hand=frozenset(self.git.commits),
            reviews_needed=self.reviews_needed,
        )

    def _dependencies(self):
        """The repository `team/twin` has the same pull requests, and no records here."""
        return {
            forge.Reference(repository, number): forge.Dependency(
                pull.now.state,
                dependencies.references(pull.now, "team/shop"),
                pull.status,
                pull.now.base,
                tuple(
                    one
                    for one in pull.events
                    if one.text.startswith(MARKER) and dependencies.needs_comments(pull.status)
                ),
            )
            for number, pull in self.pulls.items()
            for repository in ("", "team/twin")
        }

    def _open(self):
        return [pull for pull in self.pulls.values() if pull.now.state == "open"]

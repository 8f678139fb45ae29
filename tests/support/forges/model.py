"""A forge in memory, on any git that can name a branch's tip. It shares no code with sluice.

As on GitHub and GitLab, a pull request is merged when its base comes to hold the head that the forge has stored. If
its head is moved to a commit that the base holds already, it is closed.
"""

import itertools
import time
from dataclasses import dataclass, field
from types import SimpleNamespace

BOT, WRITERS, TRIAGER, STRANGER = "sluice", ("agent", "dev", "lead"), "triager", "stranger"


@dataclass
class Pull:
    number: int
    title: str
    body: str
    author: str
    base: str
    branch: str
    head: str
    is_fork: bool
    draft: bool
    state: str = "open"
    labels: list = field(default_factory=list)
    events: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    owners: list = field(default_factory=list)  # The code owners whose review is awaited.
    updated_at: float = 0.0
    merged_as: str = ""

    @property
    def comments(self):
        return [event for event in self.events if event.kind == "comment"]


class Model:
    """`git` has `tips()`, `contains(commit, ancestor)` and `serve(number, commit)`."""

    def __init__(self, git, clock=time.time, *, detects=True):
        self.git, self.detects, self._clock = git, detects, clock
        self.pulls, self.statuses, self.labels = {}, {}, ["queue"]
        self.workflows = {}  # By commit: `id`, `ref`, `is_over` and `is_cancelled`.
        self.logs = {}  # By the id of a status.
        self.rules = None  # The protection of main.
        self._ids, self._last_at = itertools.count(1), 0.0

    def now(self):
        self._last_at = max(self._last_at + 0.001, self._clock())
        return self._last_at

    def is_writer(self, name):
        return name in (BOT, *WRITERS)

    def sync(self):
        tips = self.git.tips()
        for pull in (pull for pull in list(self.pulls.values()) if pull.state == "open"):
            base = tips.get(pull.base)
            if self.detects and base and self.git.contains(base, pull.head):
                self.merge(pull.number, pull.head)
            elif not pull.is_fork and pull.branch not in tips:
                self.close(pull.number, pull.author)
            elif not pull.is_fork and tips[pull.branch] != pull.head:
                self.push(pull.number, tips[pull.branch])
                if self.detects and base and self.git.contains(base, pull.head):
                    self.close(pull.number, pull.author)

    def open(self, branch, *, base="main", title="A change", body="", by="dev", draft=False, fork_head=None):
        number, head = len(self.pulls) + 1, fork_head or self.git.tips()[branch]
        self.pulls[number] = Pull(number, title, body, by, base, branch, head, bool(fork_head), draft)
        self.push(number, head)
        return number

    def push(self, number, head):
        self.pulls[number].head = head
        self.git.serve(number, head)
        self._event(number, "pushed", self.pulls[number].author, head)

    def label(self, number, by="dev", name="queue"):
        if name not in self.pulls[number].labels:
            self.labels += [name] * (name not in self.labels)
            self.pulls[number].labels.append(name)
            self._event(number, "labelled", by, name)

    def unlabel(self, number, by="dev", name="queue"):
        if name in self.pulls[number].labels:
            self.pulls[number].labels.remove(name)
            self._event(number, "unlabelled", by, name)

    def say(self, number, text, by="dev"):
        return self._event(number, "comment", by, text).id

    def edit(self, id, text, by="dev"):
        comment = next(event for pull in self.pulls.values() for event in pull.comments if event.id == id)
        comment.text, comment.updated_at = text, self.now() + 1

    def unsay(self, id):
        for pull in self.pulls.values():
            pull.events = [event for event in pull.events if event.id != id]

    def review(self, number, by="lead", *, approves=True, text=""):
        self.sync()
        pull = self.pulls[number]
        pull.reviews.append(
            SimpleNamespace(id=next(self._ids), by=by, approves=approves, head=pull.head, at=self.now(), text=text)
        )
        pull.updated_at = self.now() if text else pull.updated_at
        pull.owners = [owner for owner in pull.owners if owner != by]

    def ask_owner(self, number, owner):
        self.pulls[number].owners.append(owner)

    def status(self, commit, name, state, by="agent", **more):
        """`state` is success, failure or pending. The CI also has queued, skipped and cancelled."""
        self.statuses.setdefault(commit, []).append(
            SimpleNamespace(id=next(self._ids), name=name, state=state, by=by, **more)
        )
        return self.statuses[commit][-1].id

    def begin_workflow(self, commit, ref):
        self.workflows[commit] = SimpleNamespace(id=next(self._ids), ref=ref, is_over=False, is_cancelled=False)
        return self.workflows[commit]

    def cancel_workflow(self, id):
        next(workflow for workflow in self.workflows.values() if workflow.id == id).is_cancelled = True

    def set_draft(self, number, draft):
        self.pulls[number].draft, self.pulls[number].updated_at = draft, self.now()

    def retarget(self, number, base, by="dev"):
        old, self.pulls[number].base = self.pulls[number].base, base
        self._event(number, "retargeted", by, base).old = old

    def close(self, number, by="dev"):
        self.pulls[number].state = "closed"
        self._event(number, "closed", by)

    def reopen(self, number, by="dev"):
        self.pulls[number].state, self.pulls[number].updated_at = "open", self.now()

    def merge(self, number, commit):
        self.pulls[number].state, self.pulls[number].merged_as = "merged", commit
        self.pulls[number].updated_at = self.now()

    def protect(self, *, approvals=0, statuses=(), owners=False):
        self.rules = SimpleNamespace(approvals=approvals, statuses=list(statuses), owners=owners)

    def look(self, number):
        """As its page shows it."""
        self.sync()
        pull = self.pulls[number]
        comments = [event.text for event in pull.comments if event.by == BOT]
        return SimpleNamespace(
            state=pull.state, labels=list(pull.labels), comments=comments, base=pull.base, head=pull.head
        )

    def verdicts(self, pull):
        return list({review.by: review for review in pull.reviews}.values())

    def _event(self, number, kind, by, text=""):
        pull, at = self.pulls[number], self.now()
        pull.events.append(SimpleNamespace(id=next(self._ids), kind=kind, by=by, text=text, at=at, updated_at=at))
        pull.updated_at = at
        return pull.events[-1]

"""What must become of each submission. It imports nothing of sluice, and is never told the merge method.

A head's *new* commits are those that it did not get from the branch. A commit *stands* from when it lands until it
is undone. A head's *own* commits are the new ones that neither stand nor lie under one that does. Landing it is git's
merge of just those.

A head is refused if its own commits hold another branch's withdrawn or replaced head that nobody has asked for again,
or if what it is built on fails, or is undone, while it waits. Where the docs leave a refusal open, both answers pass.

A direct push stands like a landing, but nothing depends on it. Once it is undone, it is new in any head that is cut
straight from it, unless that head was waiting then.
"""

from dataclasses import dataclass, field
from enum import IntEnum

WAITING = "waiting"
DROPPED = ("withdrawn", "replaced")
REJECTED = ("failed", "conflict", "refused")
BUG = "BUG"  # The check fails on a tree with a file that holds this word.


class Refusal(IntEnum):
    WRONG = 0
    ALLOWED = 1
    REQUIRED = 2


@dataclass(eq=False)
class Submission:
    name: str
    head: str | None = None  # An undo has none.
    branch: str | None = None
    including: tuple = ()
    undoes: tuple = ()  # Newest first.
    is_push: bool = False  # It went past the queue, and has no head either.
    bystanders: frozenset = frozenset()  # Of a push: the heads that were waiting when it was undone.
    needs: frozenset = frozenset()  # The commits that must stand while it is landed.
    id: str = ""
    state: str = WAITING
    heir: "Submission | None" = None  # What replaced it.
    changed_by: "Submission | None" = None  # The latest undo to take it back, or to land it again.
    may_be_refused: bool = False  # Something that called for a refusal has happened while it waited.
    lost: set = field(default_factory=set)  # Heads under it that were rejected or undone while it waited.
    may_fail: bool = False
    own_then: frozenset = frozenset()  # Its own commits when it was rejected, and its hint was written.
    before: str = ""  # The branch before it landed,
    commit: str = ""  # and after.
    brought: frozenset = frozenset()  # The commits that its landing made stand,
    removed: frozenset = frozenset()  # and those that it took back.

    def __repr__(self):
        return self.name


class Oracle:
    def __init__(self, graph, tip):
        self.graph, self.tips = graph, [tip]
        self.submissions, self.standing = [], frozenset()

    @property
    def tree(self):
        return self.graph.tree(self.tips[-1])

    def in_state(self, *states):
        return [found for found in self.submissions if found.state in states]

    def passes(self, tree):
        return not any(BUG in text for text in self.graph.files(tree).values())

    # Whose commits are whose

    def fork(self, head):
        ancestors = self.graph.ancestors(head)
        tips = [tip for tip in reversed(self.tips) if tip in ancestors]
        above = ancestors - self.graph.ancestors(tips[0])
        pushes = (found for found in self.submissions if found.is_push and found.changed_by)
        undone = {push.commit for push in pushes if not push.bystanders & above}
        return next(tip for tip in tips if tip not in undone)

    def new(self, head):
        return self.graph.ancestors(head) - self.graph.ancestors(self.fork(head)) if head else frozenset()

    def own(self, head):
        new = self.new(head)
        return new.difference(*map(self.graph.ancestors, new & self.standing))

    def below(self, upper, *states):
        """The others in these states whose heads are among its own commits."""
        return [other for other in self.in_state(*states) if other is not upper and other.head in self.own(upper.head)]

    def result(self, submission, ahead=None):
        """The tree once it has landed on the tip, or just after `ahead` has. None on a conflict."""
        graph, tree, standing = self.graph, self.tree, self.standing
        if ahead:
            brought, removed = self._effect(ahead)
            tree, standing = self.result(ahead), (standing | brought) - removed
        for target in submission.undoes:
            tree = tree and graph.apply(tree, target.commit, target.before)
        if not submission.head:
            return tree
        new = self.new(submission.head)
        return tree and graph.merge(tree, {self.fork(submission.head), *(new & standing)}, submission.head)

    def may_conflict(self, submission):
        """Undone work is applied again first, and that may conflict even where the head as a whole does not."""
        tree = self.tree
        for undone in sorted(self.in_state("undone"), key=lambda undone: self.tips.index(undone.commit)):
            if undone.head in self.own(submission.head):
                tree = tree and self.graph.apply(tree, undone.before, undone.commit)
        return not tree or not self.result(submission)

    # Refusals

    def refusal(self, submission):
        if not submission.head:
            return Refusal.REQUIRED if self.objection(submission.undoes) else Refusal.WRONG
        if submission.lost & self.own(submission.head):
            return Refusal.REQUIRED
        claims = [self.claim(dropped, submission) for dropped in self.below(submission, *DROPPED)]
        # Merging the branch takes undone work out of a head only if that was landed by a merge, so it may be there yet.
        merged = self.graph.ancestors(submission.head) - self.new(submission.head) - self.standing
        claims += [Refusal.ALLOWED for dropped in self.in_state(*DROPPED) if dropped.head in merged]
        return max(claims, default=Refusal.WRONG)

    def claim(self, dropped, upper):
        """Whether `upper` is to be refused for holding this withdrawn or replaced head."""
        if _asks_for(upper, dropped):
            return Refusal.WRONG
        holders = [other for other in self.submissions if other is not upper and self._holds(other, dropped)]
        later = [other for other in holders if self.submissions.index(other) > self.submissions.index(dropped)]
        asking = [other for other in later if _asks_for(other, dropped)]
        carried = [other for other in asking if self._holds(upper, other)]
        if any(other.state in (WAITING, "failed", "conflict", "undone") for other in carried):
            return Refusal.WRONG
        if any(other in upper.including and other.branch == dropped.branch for other in carried):
            return Refusal.WRONG
        if (heir := _last_heir(dropped)).state == WAITING and heir in holders:
            return Refusal.WRONG
        is_open = (
            upper.head == dropped.head
            or any(other.commit or other in upper.including for other in holders)
            or any(other.state not in DROPPED or other.branch == upper.branch for other in asking)
            or any(other.head == dropped.head and other.state not in (*DROPPED, "refused") for other in later)
        )
        return Refusal.ALLOWED if is_open else Refusal.REQUIRED

    def _holds(self, upper, lower):
        return bool(upper.head) and lower.head in self.graph.ancestors(upper.head)

    # Undos

    def with_dependents(self, target):
        """The target, and all that has landed on a commit which would go with it. Newest first."""
        taken = [target]
        for going in taken if target.head else ():  # An undo of an undo is refused instead.
            taken += [other for other in self.in_state("landed") if other not in taken and other.needs & going.brought]
        return tuple(sorted(taken, key=lambda found: -self.tips.index(found.commit)))

    def objection(self, targets):
        """Whether undoing these would land work twice, or leave something `landed` without one of its commits."""
        undo = Submission("undo", undoes=targets)
        brought, removed = self._effect(undo)
        states = {found: found.state for found in self.submissions} | _changes(undo)
        standing = (self.standing | brought) - removed
        landed = [found for found, state in states.items() if state == "landed"]
        return bool(brought & self.standing) or any(not found.needs <= standing for found in landed)

    def _effect(self, submission):
        """The commits that its landing would make stand, and those that it would take back."""
        brought, removed = self.own(submission.head), frozenset()
        for target in submission.undoes:
            brought, removed = (brought - target.brought) | target.removed, (removed - target.removed) | target.brought
        return brought, removed

    # What happens

    def submit(self, submission):
        for old in self.in_state(WAITING):
            if submission.branch and old.branch == submission.branch:
                old.state, old.heir = "replaced", submission
        self.submissions.append(submission)
        self._note_refusals()

    def push(self, push, commit):
        push.brought = self.graph.ancestors(commit) - self.graph.ancestors(self.tips[-1])
        self.submissions.append(push)
        self._move_tip(push, commit)

    def withdraw(self, submission):
        submission.state = "withdrawn"
        self._note_refusals()

    def conclude(self, submission, state, commit):
        """Check an outcome that sluice has given, and go on from it."""
        tree = self.result(submission)
        if state == "landed":
            self._check_landing(submission, tree, commit)
            self._land(submission, commit)
        else:
            is_right = {
                "refused": submission.may_be_refused,
                "conflict": state == "conflict" and self.may_conflict(submission),
                "empty": tree == self.tree,
                "failed": submission.may_fail or (tree and not self.passes(tree)),
            }
            assert is_right.get(state), f"{submission} is {state} for no reason"
            submission.state, submission.own_then = state, self.own(submission.head)
            if state in REJECTED:
                self._lose(submission)
        self._note_refusals()

    def _check_landing(self, submission, tree, commit):
        assert self.refusal(submission) != Refusal.REQUIRED, f"{submission} landed, and should have been refused"
        skipped = [other for other in self.below(submission, WAITING) if other.head != submission.head]
        assert not skipped, f"{submission} landed the work of {skipped}, which still waits"
        assert tree, f"{submission} landed, and should have been a conflict"
        right, found = self.graph.files(tree), self.graph.files(self.graph.tree(commit))
        wrong = sorted(name for name in right.keys() | found.keys() if right.get(name) != found.get(name))
        assert not wrong, f"{submission} landed the wrong files: {wrong} differ; {sorted(right)} are right"

    def _move_tip(self, submission, commit):
        for waiting in self.in_state(WAITING):  # It may be blamed on any tip that it has waited on.
            waiting.may_fail |= bool((tree := self.result(waiting)) and not self.passes(tree))
        submission.state, submission.before, submission.commit = "landed", self.tips[-1], commit
        self.tips.append(commit)
        self.standing = (self.standing | submission.brought) - submission.removed

    def _land(self, submission, commit):
        submission.brought, submission.removed = self._effect(submission)
        pushed = (found.brought for found in self.in_state("landed") if found.is_push)
        submission.needs = self.new(submission.head).difference(*pushed) | self.own(submission.head)
        self.graph.join(commit, submission.head)
        self._move_tip(submission, commit)
        for push in (target for target in submission.undoes if target.is_push):
            push.bystanders |= {waiting.head for waiting in self.in_state(WAITING)}
        for changed, state in _changes(submission).items():
            changed.state, changed.changed_by = state, submission
            if state == "undone":
                self._lose(changed)
        for waiting in self.in_state(WAITING):
            waiting.may_be_refused |= bool(self.new(waiting.head) & submission.removed)

    def _lose(self, lost):
        """Those that wait on its head, or on an earlier head that it replaced, must not land that work."""
        for waiting in self.in_state(WAITING):
            for other in self.below(waiting, lost.state, "replaced"):
                if _last_heir(other) is lost and not (other is not lost and _asks_for(waiting, other)):
                    waiting.lost.add(other.head)

    def _note_refusals(self):
        for waiting in self.in_state(WAITING):
            waiting.may_be_refused |= self.refusal(waiting) != Refusal.WRONG


def _asks_for(upper, dropped):
    return upper.branch == dropped.branch or dropped in upper.including


def _last_heir(submission):
    return _last_heir(submission.heir) if submission.heir else submission


def _changes(undo, state="landed"):
    """Once an undo has that state, its targets have the other, and so on down."""
    other = "undone" if state == "landed" else "landed"
    changes = {}
    for target in undo.undoes:
        changes |= {target: other} | _changes(target, other)
    return changes

"""Draws what users do, and when the peer gets to work. A choice among things is an index, with the newest at 0."""

import sys
from collections import Counter
from itertools import count

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from tests.campaigns.histories.history import METHODS, History
from tests.campaigns.histories.oracle import DROPPED, WAITING, Refusal

INDEX = st.sampled_from((0, 0, 0, 1, 1, 2, 3, 4, 5))
EDIT = st.tuples(st.sampled_from(("add",) * 5 + ("edit", "edit", "edit", "delete", "delete", "rename", "break")), INDEX)
EDITS = st.lists(EDIT, min_size=1, max_size=2)
PEER = st.sampled_from(("away", "away", "look", "look", "finish_runs", "settle", "settle"))
SEND = st.sampled_from(("submit", "submit", "submit", "forecast", "forecast", "including", "first", "keep"))


class Machine(RuleBasedStateMachine):
    reached = Counter()  # noqa: RUF012 - It counts over all histories.

    def __init__(self):
        super().__init__()
        self.history, self._numbers, self._heard = None, count(3), set()

    @initialize(method=st.sampled_from(METHODS), batch=st.sampled_from((True, True, False)), slots=st.integers(1, 2))
    def begin(self, method, batch, slots):
        self.history = History(method, batch=batch, slots=slots)
        self.oracle = self.history.oracle

    def teardown(self):
        if self.history and (error := sys.exception()):
            self.history.__exit__(type(error), error, None)
        elif self.history:
            with self.history:
                self.history.settle()
            self.reached.update(self.history.reached, histories=1)

    @rule(commits=st.lists(EDITS, min_size=1, max_size=2), send=SEND, peer=PEER)
    def start_from_the_tip(self, commits, send, peer):
        self._start(None, commits, send, peer)

    @precondition(lambda self: self._submitted())
    @rule(index=INDEX, edits=EDITS, send=SEND, peer=PEER)
    def stack(self, index, edits, send, peer):
        self._start(_pick(self._submitted(), index).head, [edits], send, peer)

    @precondition(lambda self: self._turned_back())
    @rule(index=INDEX, edits=EDITS, send=SEND, peer=PEER)
    def stack_on_one_that_is_gone(self, index, edits, send, peer):
        self._start(_pick(self._turned_back(), index).head, [edits], send, peer)

    @rule(shared=EDITS, first=EDITS, second=EDITS, send=SEND, between=PEER, peer=PEER)
    def start_two_on_one_commit(self, shared, first, second, send, between, peer):
        self._start(None, [shared], "keep", "away")
        base = self.history.heads[self.history.branch]
        self._commit(first)
        self._send("submit", between)
        self._start(base, [second], send, peer)

    @precondition(lambda self: self._inner_commits())
    @rule(index=INDEX, edits=EDITS, send=SEND, peer=PEER)
    def share_a_commit(self, index, edits, send, peer):
        self._start(_pick(self._inner_commits(), index), [edits], send, peer)

    @precondition(lambda self: self.history.heads)
    @rule(index=INDEX, edits=EDITS, amend=st.booleans(), send=SEND, peer=PEER)
    def commit(self, index, edits, amend, send, peer):
        has_commits = self._switch(index)
        self._commit(edits, amend and has_commits)
        self._send(send, peer)

    @precondition(lambda self: self.history.heads)
    @rule(
        index=INDEX,
        how=st.sampled_from(("as it is", "merge the tip", "merge the tip", "rebase", "merge another", "drop a commit")),
        other=INDEX,
        send=SEND,
        peer=PEER,
    )
    def submit_again(self, index, how, other, send, peer):
        history, has_commits = self.history, self._switch(index)
        if how == "rebase":
            history.rebase()
        elif how.startswith("merge"):
            history.merge(_pick(list(history.heads), other) if how == "merge another" else None)
        elif how == "drop a commit" and has_commits:
            history.drop_commit()
        self._send(send, peer)

    @precondition(lambda self: self.oracle.in_state(WAITING))
    @rule(index=INDEX, peer=PEER)
    def withdraw(self, index, peer):
        self.history.withdraw(_pick(self.oracle.in_state(WAITING), index))
        self._work(peer)

    @precondition(lambda self: self._undoable())
    @rule(index=INDEX, cascade=st.booleans(), peer=PEER)
    def undo(self, index, cascade, peer):
        self.history.undo(_pick(self._undoable(), index), cascade=cascade)
        self._work(peer)

    @precondition(lambda self: not self.oracle.in_state(WAITING))
    @rule(behind=st.sampled_from((0, 0, 1, 2)), is_undone=st.booleans(), peer=PEER)
    def push_past_the_queue(self, behind, is_undone, peer):
        tips = self.oracle.tips
        stale = tips[-1 - behind] if 0 < behind < len(tips) else None
        push = self.history.push(f"add f{next(self._numbers)}", stale=stale)
        if is_undone:
            self.history.undo(push)
        self._work(peer)

    @precondition(lambda self: self._pushed_commits())
    @rule(index=INDEX, edits=EDITS, send=SEND, peer=PEER)
    def stack_on_a_push(self, index, edits, send, peer):
        self._start(_pick(self._pushed_commits(), index), [edits], send, peer)

    def _start(self, base, commits, send, peer):
        self.history.start(_letters(len(self.history.heads)), base)
        for edits in commits:
            self._commit(edits)
        self._send(send, peer)

    def _switch(self, index):
        """Says whether that branch has a commit of its own."""
        self.history.switch(_pick(list(self.history.heads), index))
        return bool(self.oracle.new(self.history.heads[self.history.branch]))

    def _commit(self, edits, amend=False):
        files, words = sorted(self.history.files(), key=lambda name: int(name[1:])), []
        for verb, index in edits:
            new = f"f{next(self._numbers)}"
            if verb in ("add", "break") or not files:
                words.append(f"{'break' if verb == 'break' else 'add'} {new}")
            else:
                files.remove(old := _pick(files, index))
                words.append(f"{verb} {old}" + f" {new}" * (verb == "rename"))
        self.history.commit(*words, amend=amend)

    def _send(self, send, peer):
        history = self.history
        if send == "forecast":
            history.forecast()
        own = self.oracle.own(history.heads[history.branch])
        dropped = [found for found in self.oracle.in_state(*DROPPED) if found.head in own]
        if send != "keep":
            history.submit(including=dropped if send == "including" else (), priority=5 * (send == "first"))
        self._work(peer)

    def _work(self, peer):
        """Let the peer work. Then the author of a head that it has just turned back may follow the hint."""
        if peer != "away":
            getattr(self.history, peer)()
        news = [found for found in self.oracle.in_state("conflict", "refused") if found not in self._heard]
        self._heard.update(news)
        if (found := next(filter(self._has_a_hint, news), None)) and next(self._numbers) % 3:
            self.history.follow_hint(found)
            self.history.submit(including=found.including)

    def _has_a_hint(self, found):
        is_for_dropped = any(
            self.oracle.claim(other, found) == Refusal.REQUIRED for other in self.oracle.below(found, *DROPPED)
        )
        is_mendable = found.state == "conflict" or (found.state == "refused" and is_for_dropped and not found.lost)
        return found.head and is_mendable and self.history.heads[found.branch] == found.head

    def _submitted(self):
        return [found for found in self.oracle.submissions if found.head]

    def _pushed_commits(self):
        pushes = (found for found in self.oracle.submissions if found.is_push)
        return [commit for push in pushes for commit in self.history.graph.oldest_first(push.brought)]

    def _turned_back(self):
        return [found for found in self._submitted() if found.state not in (WAITING, "landed", "empty")]

    def _inner_commits(self):
        """Those that no submission has as its head."""
        commits = [
            commit
            for head in self.history.heads.values()
            for commit in self.history.graph.oldest_first(self.oracle.new(head))
        ]
        return [commit for commit in dict.fromkeys(commits) if all(found.head != commit for found in self._submitted())]

    def _undoable(self):
        """What has landed, less each undo whose targets another undo has changed since."""
        return [found for found in self.oracle.in_state("landed") if _is_in_force(found)]


def _is_in_force(undo):
    return all(target.changed_by is (undo.changed_by or undo) for target in undo.undoes)


def _pick(things, index):
    return things[-1 - index % len(things)]


def _letters(number):
    return chr(ord("A") + number % 26) * (1 + number // 26)

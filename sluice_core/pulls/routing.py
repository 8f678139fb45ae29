"""Which branch's queue an open pull request belongs to.

Usually that is its base. But a pull request whose base is another one's branch is *stacked* on that one, and belongs
where the bottom of the stack does. A branch that is protected, is the default, or has had a queue is never part of a
stack: a pull request into `develop` lands on `develop`, even while another asks to merge `develop` into `main`.
"""

import re
from collections.abc import Callable, Mapping

from msgspec import Struct

from sluice_core.model.facts import Facts, PolicyText, TreeOf
from sluice_core.model.forge import PullRequest
from sluice_core.model.records import Records

MAX_STACK_DEPTH = 64

# Every branch's policy is looked at, and most need not be parsed. A key may be spelt with `-`, or with an escape.
_MAY_HAVE_THE_TABLE = re.compile(rb"pull[-_]requests|\\[uUx]")


def possible_targets(branches: Mapping[str, str], ask: Facts) -> set[str]:
    """The branches whose policy may have `[pull_requests]`."""
    texts = {name: ask(PolicyText(ask(TreeOf(tip)))) for name, tip in branches.items()}
    return {name for name, text in texts.items() if _MAY_HAVE_THE_TABLE.search(text or b"")}


class Route(Struct, frozen=True):
    branch: str
    under: tuple[int, ...] | None  # Nearest first. None if it was queued in a stack that has since come apart.


class Router:
    """`queues` are the records of every branch that has any."""

    def __init__(
        self, pulls: Mapping[int, PullRequest], queues: Mapping[str, Records], is_long_lived: Callable[[str], bool]
    ) -> None:
        self._queues, self._is_long_lived = queues, is_long_lived
        self._of_branch: dict[str, list[PullRequest]] = {}  # Those that have each branch as their head.
        for _, pull in sorted(pulls.items()):
            if pull.branch:
                self._of_branch.setdefault(pull.branch, []).append(pull)
        in_hand = [
            (records, submission, link)
            for records in queues.values()
            for submission in records.submissions.values()
            if (link := submission.pull_request) and (submission.waiting or submission.is_unshown)
        ]
        self._queued_in = {link.number: records for records, _, link in in_hand}
        # A forge may show a pull request as merged before those on top of it have been retargeted.
        self._landing_on = {link.branch: records.branch for records, one, link in in_hand if one.waiting or one.work}

    def route(self, pull: PullRequest) -> Route:
        under: list[int] = []
        base = self._base(pull)
        while base in self._of_branch and not self.is_target(base):
            lower = self._of_branch[base][0]
            if lower.number in (pull.number, *under) or len(under) >= MAX_STACK_DEPTH:
                return Route(base, None)
            under.append(lower.number)
            base = self._base(lower)
        if base in self._landing_on and not self.is_target(base):
            base = self._landing_on[base]
        records = self._queued_in.get(pull.number)
        tracked = records.forge.pull_requests.get(pull.number) if records else None
        if records and tracked and records.branch != base and tracked.base == pull.base:
            return Route(records.branch, None)  # Its base is the same, so what was under it has gone elsewhere.
        return Route(base, tuple(under))

    def may_change_branch(self, pull: PullRequest) -> bool:
        """Whether sluice may move or delete this pull request's branch."""
        others = [other for other in self._of_branch.get(pull.branch, ()) if other.number != pull.number]
        return bool(pull.branch) and not others and not self.is_target(pull.branch)

    def _base(self, pull: PullRequest) -> str:
        """Its base as its author set it. sluice changes that for a landing, which may yet be dropped."""
        records = self._queues.get(pull.base)
        tracked = records.forge.pull_requests.get(pull.number) if records else None
        return tracked.base if tracked and tracked.retargeted and tracked.base in self._of_branch else pull.base

    def is_target(self, branch: str) -> bool:
        """Whether work lands on this branch, so that it is no part of a stack."""
        return (branch in self._queues and self._queues[branch].counters.admitted > 0) or self._is_long_lived(branch)

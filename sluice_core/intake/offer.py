"""What a submitter works out around `push.effect`, from the waiting submissions as `status` reports them."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from sluice_core.base.limits import MAX_AFTER
from sluice_core.base.names import WORKTREE_SOURCE, digest
from sluice_core.intake import push
from sluice_core.model.reports import SubmissionReport


class Options(NamedTuple):
    """What a submitter asks for besides the head. Each has the name that it has in an envelope."""

    priority: int
    after: tuple[str, ...]
    including: tuple[str, ...]
    message: str
    drops_tests: str
    no_repair: bool

    def over(self, duplicate: SubmissionReport) -> "Options":
        """A head that is queued anew keeps all that was not asked for anew."""
        return Options(
            priority=self.priority or duplicate["priority"],
            after=self.after or tuple(duplicate["after"]),
            including=(*self.including, *duplicate["including"]),
            message=self.message or duplicate["message"] or "",
            drops_tests=self.drops_tests or duplicate["drops_tests"] or "",
            no_repair=self.no_repair or duplicate.get("no_repair", False),
        )


def is_amended(
    duplicate: SubmissionReport,
    message: str,
    including: Iterable[str],
    drops_tests: str,
    *,
    no_repair: bool = False,
    finishes: bool = False,
) -> bool:
    """Whether a head that is waiting is to be queued anew, since it would now land differently or finish other work."""
    is_same = message in ("", duplicate.get("message")) and set(including) <= set(duplicate.get("including", ()))
    is_same &= drops_tests in ("", duplicate.get("drops_tests"))
    is_same &= not finishes and (not no_repair or duplicate.get("no_repair", False))
    return not is_same and duplicate["state"] != "landing"


def asks_more(duplicate: SubmissionReport, priority: int, after: Iterable[str]) -> bool:
    """Whether a submit that is a duplicate asked for a priority or an order that the waiting one lacks."""
    return priority not in (0, duplicate["priority"]) or not set(after) <= set(duplicate["after"])


def not_carried_over(new: SubmissionReport, replaces: Sequence[str], waiting: Sequence[SubmissionReport]) -> str:
    """The `--priority` and `--after` options that the replaced submission had, and that the new one lacks."""
    old = next((submission for submission in reversed(waiting) if submission["id"] in replaces), None)
    if old is None:
        return ""
    priority = [f"--priority {old['priority']}"] if old["priority"] and not new["priority"] else []
    after = [f"--after {id}" for id in old["waits_for"]] if old["after"] and not new["after"] else []
    return " ".join(priority + after)


def too_late_to_replace(ids: Sequence[str], waiting: Iterable[SubmissionReport]) -> dict[str, str]:
    """Those of `ids` that are landing, each with a warning. One that the remote refuses is called off."""
    return {
        submission["id"]: f"{submission['id']} is landing already, so this does not replace it"
        for submission in waiting
        if submission["id"] in ids
        and submission["state"] == "landing"
        and not (submission["held"] and submission["held"]["kind"] == "push_refused")
    }


def is_source(ref: str, target: str, remote: str) -> bool:
    """Whether heads that are taken from this ref replace each other. Those of the target branch do not."""
    return ref not in (f"refs/heads/{target}", f"refs/remotes/{remote}/{target}")


def source_name(submitter: str, clone: str, ref: str) -> str:
    return digest(submitter, clone, ref)[:24]


def line_of_work(
    waiting: Iterable[SubmissionReport], worktree: str, fresh: str, rewrites: Callable[[SubmissionReport], bool]
) -> tuple[str, tuple[str, ...]]:
    """The source of a head that has no branch of its own, and the submissions from its worktree that it rewrites.

    It goes on with the source of the last of those. With none it begins a source, which `fresh` tells from the others.
    """
    prefix = f"{WORKTREE_SOURCE}{worktree}-"
    rewritten = [old for old in _staying(waiting) if old["source"].startswith(prefix) and rewrites(old)]
    return rewritten[-1]["source"] if rewritten else prefix + fresh, tuple(old["id"] for old in rewritten)


def effect_on(waiting: Iterable[SubmissionReport], source: str, head: str | None) -> push.Effect:
    queue = (push.Queued(report["id"], report["head"], report["source"]) for report in _staying(waiting))
    return push.effect(source, head, queue)


def _staying(waiting: Iterable[SubmissionReport]) -> list[SubmissionReport]:
    return [report for report in waiting if not report["withdrawal_pending"] and not report["undoes"]]


def succession(source: str, earlier: Sequence[str], after: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """The `source` and `replaces` of a new envelope. It cannot replace a submission that it is to land after."""
    if set(earlier) & set(after):
        return "", ()  # Peers replace by source too, so that must go as well.
    return source, tuple(earlier[-MAX_AFTER:])

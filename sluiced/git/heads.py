"""What a revision in the user's clone stands for."""

import re
from typing import NamedTuple

from sluice_core.base.limits import MAX_COMMITS
from sluice_core.model import messages
from sluice_core.model.reports import TargetReport
from sluiced.git.clone import Clone
from sluiced.system.errors import BadInput


class Head(NamedTuple):
    oid: str
    subject: str
    committer: str
    branch: str | None  # The full name of the branch that it was named by, if it was.
    checked_out: bool
    is_detached: bool  # It was named as HEAD, and that is on no branch.


def resolve_head(clone: Clone, rev: str) -> Head:
    git = clone.git
    verify = ("rev-parse", "--verify", "--quiet")
    # In two steps, because some revisions, such as `:/text`, would swallow the suffix.
    named = rev if rev == "HEAD" else git.run(*verify, "--end-of-options", rev).text
    show = ("rev-list", "-1", "--no-commit-header", "--encoding=UTF-8", "--format=%H%x00%ce%x00%s")
    shown = git.run(*show, f"{named}^{{commit}}", "--") if named and not named.startswith("^") else None
    if not shown or not shown.ok:
        hint = "commit your work first" if rev == "HEAD" else "name a branch, a tag or a hash from git log"
        raise BadInput("unknown_revision", f"{rev!r} is not a commit in this clone", hint)
    oid, committer, subject = shown.out.decode(errors="replace").split("\0", 2)
    name = git.run(*verify, "--symbolic-full-name", "--end-of-options", rev).text
    return Head(
        oid=oid,
        subject=subject,
        committer=committer,
        branch=name if name.startswith(("refs/heads/", "refs/remotes/")) else None,
        checked_out=rev == "HEAD" or git.run(*verify, "HEAD").text == oid,
        is_detached=name == "HEAD",
    )


def commit_with_hash(clone: Clone, start: str) -> str | None:
    """The one commit whose hash begins so."""
    if not re.fullmatch(r"[0-9a-f]{7,64}", start):
        return None
    found = clone.git.run("rev-parse", "--verify", "--quiet", f"{start}^{{commit}}").text
    return found if found.startswith(start) else None


def title_of(clone: Clone, head: Head, target: TargetReport) -> str:
    """The subject that names a head, as far as the clone can tell which commits are its own. A peer corrects it."""
    # After a squash or a rebase, the tip does not contain the heads that it has landed.
    others = [target["tip"], *target.get("landed_heads", ()), *(waiting["head"] for waiting in target["submissions"])]
    known = "".join(f"^{commit}\n" for commit in others if commit and commit != head.oid)
    lacking = ("--ignore-missing", "--missing=allow-any")  # The second keeps a partial clone from fetching them.
    listing = ("rev-list", *lacking, "--stdin", "--no-merges", "--reverse", "--topo-order")
    shown = ("--no-commit-header", "--encoding=UTF-8", "--format=%s", f"--max-count={MAX_COMMITS}")
    branch = f"^refs/remotes/{clone.remote_name}/{target['name']}"
    subjects = clone.git.run(*listing, *shown, head.oid, branch, "--", stdin=known.encode()).text.split("\n")
    return subjects[messages.naming(subjects)] or head.subject


def has_uncommitted_changes(clone: Clone) -> bool:
    ran = clone.git.run("--no-optional-locks", "status", "--porcelain", "--ignore-submodules=dirty")
    return ran.ok and bool(ran.out)


def may_bring_back(clone: Clone, head: str, target: TargetReport) -> bool:
    """Whether it might bring undone work back. It cannot if it has the last undo, and adds no undone head to that."""
    if not (undo := target.get("last_undo")):  # A server that is yet to be upgraded does not say.
        return False
    if not clone.git.run("merge-base", "--is-ancestor", undo, head).ok:
        return True
    added = set(clone.git.run("rev-list", head, f"^{undo}", "--").text.split())
    return any(work["head"] in added for work in target["undone"])


def is_checked_out(clone: Clone) -> bool:
    """Whether HEAD is a combination that failed. Merging a later tip into it would test another."""
    noted = (clone.recall("checkout") or "").partition(" ")[0]
    return bool(noted) and noted == clone.git.run("rev-parse", "HEAD").text

"""Merging the branch's tip into a copy of the working tree, the way a peer merges a submission."""

from contextlib import suppress
from pathlib import Path
from shlex import quote

from sluice_core.base.text import short, some
from sluice_core.model.facts import Conflicted, Form, Part
from sluice_core.report.advice import rebase_hint
from sluiced.git.answers import Answers
from sluiced.git.cli import ALIAS, Git
from sluiced.git.clone import Clone
from sluiced.git.fact_cache import FactCache
from sluiced.git.mirror import Mirror
from sluiced.system.errors import BadInput, Damaged, redact
from sluiced.terminal import output

MAX_TIP_FETCH_SILENCE_S = 15

_WITHOUT = "sluicectl check --no-merge tests the working tree as it is"


def merged(clone: Clone, repository: Path, commit: str, branch: str, known_tip: str) -> tuple[str, str] | None:
    """The tip, and the merge, both in `repository`. None if there is nothing to merge. The clone is not changed."""
    git, tip = Git(repository, isolated=True), fetch_tip(clone, repository, branch, known_tip)
    fork = git.run("merge-base", commit, tip).text if tip else ""
    if fork in ("", tip):
        return None
    try:
        formed = FactCache(Answers(Mirror(repository, clone.common_dir)).answer)(Form(tip, (Part(commit),)))
    except Damaged as error:  # The clone is shallow or partial.
        raise BadInput("cannot_merge", f"this clone lacks what it takes to merge {branch}: {error}", _WITHOUT) from None
    if isinstance(formed, Conflicted):
        message = f"the working tree conflicts with {branch}@{short(tip)} in {some(formed.paths) or 'a large merge'}"
        remote = "origin"
        with suppress(BadInput):
            remote = clone.remote_name
        rebase = rebase_hint(branch, redact(remote), ()).partition(", then ")[0]
        raise BadInput("conflict", message, f"{rebase}, then sluicectl check --to {quote(branch)}; or {_WITHOUT}")
    return tip, formed.commit


def fetch_tip(clone: Clone, repository: Path, branch: str, known: str) -> str:
    """The remote's, if it answers."""
    try:
        git = clone.access.git(repository, clone.url)
    except BadInput:  # The clone has no remote.
        git = None
    if git:
        fetch = ("fetch", "--progress", "--no-tags", "--no-auto-gc", "--no-recurse-submodules", ALIAS)
        ran = git.run(*fetch, f"+refs/heads/{branch}:refs/tip", timeout_s=MAX_TIP_FETCH_SILENCE_S)
        if ran.ok:
            return git.run("rev-parse", "refs/tip").text
        if known.startswith("refs/remotes/"):
            output.warn(f"{branch} is taken as it was last fetched: {ran.words}")
    return clone.git.run("rev-parse", "--verify", "--quiet", known).text if known else ""

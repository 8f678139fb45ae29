"""`sluicectl repair`: try the policy's repairs on a copy of the working tree, and apply their work as a patch.

The patch goes in whole or not at all, and is kept, so that whatever it replaced can be had back.
"""

import os
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING

import click

from sluice_core.base.names import digest
from sluice_core.base.text import some
from sluice_core.model.reports import Report
from sluiced.client.session import Session
from sluiced.ctl import local_runs
from sluiced.ctl.options import with_session
from sluiced.git.cli import Git
from sluiced.git.clone import Clone
from sluiced.git.heads import is_checked_out
from sluiced.system import environment
from sluiced.system.errors import BadInput
from sluiced.system.files import put
from sluiced.terminal import output, render

if TYPE_CHECKING:
    from sluice_core.model.facts import Facts, Merge
    from sluice_core.model.step_io import Ended, Job
    from sluice_core.policy.model import Policy, Repair


def repair(
    session: Session,
    name: str | None,
    to: str | None,
    pass_env: Sequence[str],
    cancel: threading.Event,
    echo: Callable[[bytes], None] | None,
    *,
    dry_run: bool = False,
) -> Report:
    """A repair that is named runs even if there is no trouble for it."""
    from sluice_core.checks.keys import Tip
    from sluice_core.model.facts import TreeOf
    from sluiced.ctl import unfinished_merge, with_tip
    from sluiced.ctl.local_repairs import Round
    from sluiced.git.answers import Answers
    from sluiced.git.fact_cache import FactCache
    from sluiced.git.mirror import Mirror
    from sluiced.places.checkout import worktree

    clone = session.clone
    url, branch, _, known_tip = local_runs.target(clone, to)
    with worktree.room(clone, environment.cache_dir() / "check", cancel, output.warn) as room:
        repository = room / "worktree.git"
        commit, git = worktree.commit_worktree(clone, repository), Git(repository, isolated=True)
        ask = FactCache(Answers(Mirror(repository, clone.common_dir)).answer)
        policy = local_runs.policy(ask, commit, branch)
        repairs, is_merging = _chosen(policy, name, branch), bool(unfinished_merge.read(clone))
        onto, head, merge = _merge(clone, git, ask, commit, with_tip.fetch_tip(clone, repository, branch, known_tip))
        commands = [*policy.checks, *(one.command for one in repairs)]
        runner, source = local_runs.runner(clone, room, url, commands, pass_env, echo)

        def run(job: "Job") -> "Ended":
            ended = runner.run(job, source, 0, cancel)
            if cancel.is_set():
                raise click.Abort
            return ended

        tip = Tip(branch=branch, commit=onto, tree=ask(TreeOf(onto)), policy=policy, keys={})
        done = Round(ask, run, tip, head, merge)
        done.mend(repairs)
        if name and not done.tried:
            done.attempt(repairs[0], repairs[0].on[0])
        compared = ("diff-tree", "-r", "--no-renames", merge.commit, done.merge.commit)
        patch = git.run(*compared, "--patch", "--binary", "--full-index").out
        changed = _paths(git.run(*compared, "-z", "--name-only").out)
    left, saved, hint, is_applied = done.merge.conflicts, _saved(clone, patch, "patch"), None, False
    settled = {*merge.conflicts} - {*left}
    if (changed or settled) and not dry_run:
        if merge.conflicts and not is_merging:
            hint = f"to take this work: commit, merge {branch} with git, and run sluicectl repair again"
        else:
            is_applied, hint = _apply(clone, branch, saved, {*changed} - {*left} if is_merging else (), settled)
    has_helped = not done.tried or any(one["verdict"] == "passed" for one in done.tried)
    return {
        "ok": has_helped and not (left or done.failed or done.unjudged),
        "branch": branch,
        "repairs": done.tried,
        "conflict_paths": done.merge.conflict_paths,
        "failed_checks": [failure.check for failure in done.failed.failures] if done.failed else [],
        "applied": is_applied,
        "patch": str(saved) if saved else None,
        "warnings": done.unjudged,
        "hint": hint,
    }


def _chosen(policy: "Policy", name: str | None, branch: str) -> list["Repair"]:
    if not policy.repairs:
        raise BadInput("unknown_repair", f"the policy has no repairs for {branch}", "add a table [repairs.NAME] to it")
    if not (chosen := [one for one in policy.repairs if name in (None, one.name)]):
        hint = f"it has {', '.join(one.name for one in policy.repairs)}"
        raise BadInput("unknown_repair", f"the policy has no repair {name!r} for {branch}", hint)
    return chosen


def _merge(clone: Clone, git: Git, ask: "Facts", commit: str, tip: str) -> tuple[str, str, "Merge"]:
    """The target's side, the other, and their merge. `commit` is the working tree's."""
    from sluice_core.model.facts import Merge, Merging, Part
    from sluiced.ctl import unfinished_merge
    from sluiced.system.errors import Damaged

    def is_landed(side: str) -> bool:
        return bool(tip) and git.run("merge-base", "--is-ancestor", side, tip).ok

    if sides := unfinished_merge.read(clone):
        onto, head, stages = sides.swapped() if is_landed(sides.head) and not is_landed(sides.onto) else sides
        return onto, head, Merge(commit, tuple(sorted({stage.path for stage in stages})), stages)
    fork = git.run("merge-base", commit, tip).text if tip else ""
    if fork in ("", tip, commit) or is_checked_out(clone):
        return fork or clone.git.run("rev-parse", "--verify", "--quiet", "HEAD").text or commit, commit, Merge(commit)
    hint = "merge the branch with git, and run sluicectl repair again"
    try:
        merge = ask(Merging(tip, Part(commit)))
    except Damaged as error:  # The clone is shallow or partial.
        raise BadInput("cannot_merge", f"this clone lacks what it takes to merge: {error}", hint) from None
    if not merge.commit:
        raise BadInput("cannot_merge", "git gives up on merging the working tree with the branch", hint)
    return tip, commit, merge


def _saved(clone: Clone, content: bytes, suffix: str) -> Path | None:
    if not content:
        return None
    path = clone.git_dir / "sluice" / "repairs" / f"{digest(content.hex())[:12]}.{suffix}"
    path.parent.mkdir(parents=True, exist_ok=True)
    put(path, content)
    return path


def _apply(
    clone: Clone, branch: str, patch: Path | None, to_stage: Collection[str], settled: Collection[str]
) -> tuple[bool, str]:
    """Whether it could be, and a hint. A file that the user has changed and not staged stays so."""
    top = ("-C", str(clone.worktree))
    unstaged = _paths(clone.git.run(*top, "ls-files", "-z", "--modified", "--others", "--exclude-standard").out)
    if patch and not (ran := clone.git.run(*top, "apply", "--whitespace=nowarn", str(patch))).ok:
        why = " ".join(ran.words.split())
        return False, f"its work does not fit the working tree ({why}): merge {branch}, and run sluicectl repair again"
    git = "git" if clone.worktree.samefile(".") else f"git -C {quote(str(clone.worktree))}"
    back = [f"{git} apply -R {quote(str(patch))}"] if patch else []
    if paths := {*to_stage}.difference(unstaged).union(settled):
        index = _saved(clone, _index_info(clone, paths), "index")
        # Until git has looked at the files again, it takes them for changed, and will not abort the merge.
        back += [f"{git} update-index -z --index-info < {quote(str(index))}", f"{git} status"]
        listed = b"".join(os.fsencode(path) + b"\0" for path in sorted(paths))
        if not (ran := clone.git.run(*top, "update-index", "--add", "--remove", "-z", "--stdin", stdin=listed)).ok:
            output.warn(f"its work could not be staged: {ran.words}")
    return True, f"{' && '.join(back)} takes it back"


def _index_info(clone: Clone, paths: Collection[str]) -> bytes:
    """What gives these paths the entries that they now have in the index, or none."""
    entries = _paths(clone.git.run("-C", str(clone.worktree), "ls-files", "-z", "--stage").out)
    nothing = "0" * len(clone.git.run("rev-parse", "HEAD").text)
    lines = [f"0 {nothing}\t{path}" for path in sorted(paths)]
    lines += [entry for entry in entries if entry.partition("\t")[2] in paths]
    return os.fsencode("".join(f"{line}\0" for line in lines))


def _paths(listed: bytes) -> list[str]:
    return os.fsdecode(listed).split("\0")[:-1]


def _text(report: Report) -> Iterator[output.Line]:
    def row(one: Report) -> output.Line:
        verdict = ("no result", "yellow") if one["verdict"] == "unjudged" else render.state(one["verdict"])
        what = one["reason"] or (f"changed {some(one['paths'])}" if one["paths"] else "changed nothing")
        return [(one["name"], "bold"), f"on {one['on']}", verdict, render.age(one["duration_s"]), what]

    yield []
    yield from render.table(map(row, report["repairs"]), indent="") or [["No repair applies."]]
    yield from render.conflict((), report["conflict_paths"])
    yield from ([("  still fails: ", "red"), name] for name in report["failed_checks"])
    if report["applied"]:
        yield ["The working tree has their work."]
    elif report["patch"]:
        yield [f"The working tree is as it was. Their work is in {report['patch']}"]
    if report["hint"]:
        yield output.hint_line(report["hint"])


@click.command("repair", epilog="Example: sluicectl repair changelog")
@click.argument("name", required=False)
@click.option("--to", metavar="BRANCH", help="Whose repairs to run.  [default: the remote's default]")
@click.option("--dry-run", is_flag=True, help="Run them, and leave the working tree as it is.")
@click.option("--pass-env", multiple=True, metavar="NAME", help="A variable that host repairs get. May be repeated.")
@with_session
def command(session: Session, name: str | None, to: str | None, dry_run: bool, pass_env: Sequence[str]) -> int:
    """Try the policy's repairs, or the one named, on the merge in progress or else on the working tree and the tip.

    They run on a copy, and their work is applied as a patch that can be taken back. Secrets come from the environment.
    Exits 1 if trouble remains, and 2 if that is because a run gave no result.
    """
    echo = local_runs.echo_to(sys.stderr if session.json else sys.stdout)
    report = repair(session, name, to, pass_env, local_runs.cancelled_by_signals(), echo, dry_run=dry_run)
    for warning in report["warnings"]:
        output.warn(warning)
    output.show(report, _text, as_json=session.json)
    is_unjudged = report["warnings"] or any(one["verdict"] == "unjudged" for one in report["repairs"])
    return 0 if report["ok"] else 2 if is_unjudged else 1

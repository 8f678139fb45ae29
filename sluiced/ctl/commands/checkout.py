"""`sluicectl checkout`: at a detached HEAD, what a submission failed on, the merge that conflicts, or its head.

No branch moves, and it refuses to cover a change or a file, or to leave a commit that nothing else holds.
"""

from collections.abc import Iterator
from pathlib import Path
from shlex import quote

import click

from sluice_core.model.reports import Report
from sluiced.client.session import Session
from sluiced.ctl.options import with_session
from sluiced.git.clone import Clone
from sluiced.system.errors import BadInput, Denied
from sluiced.system.files import put
from sluiced.terminal import output, render


def checkout(session: Session, id: str, worktree: Path | None = None) -> Report:
    clone = session.clone
    submission = session.submission(id)
    found, brief, merge, is_plain, mending = session.direct.bring_combination(submission["id"])
    commit, steps, back = merge.commit if merge else found["commit"], [], None
    if worktree:
        path = (clone.directory / worktree).resolve()
        ran = clone.git.run("worktree", "add", "--detach", "--", str(path), commit)
        steps.append(f"cd {quote(str(path))}")
        hint = "name a directory that does not exist yet"
    else:
        path = clone.worktree
        hint = f"commit or stash your work, or leave it be: sluicectl checkout {found['id']} --worktree DIR"
        back = _way_back(session, commit, hint)
        ran = clone.git.run("switch", "--quiet", "--no-overwrite-ignore", "--detach", commit)
    if not ran.ok:
        raise Denied("work_in_the_way", f"git would not check it out: {ran.words}", hint)
    there = Clone(path) if worktree else clone
    if (path / ".gitmodules").exists():
        steps.append("git submodule update --init --recursive")
    if merge:
        from sluiced.ctl import unfinished_merge  # Slow to import.

        kind: unfinished_merge.Kind = "merge" if is_plain else "cherry-pick"
        unfinished_merge.begin(there, found["base"], found["head"], merge, f"{submission['subject']}\n", kind)
        there.remember("merging", f"{found['base']} {back or ''}")
        steps += ["git commit --no-edit", f"sluicectl submit --replaces {found['id']}"]
        back = back and f"git {kind} --abort; {back}"
    elif found["base"]:
        there.remember("checkout", f"{commit} {back or ''}")
        steps.append(f"sluicectl check --to {quote(found['branch'])} {' '.join(map(quote, found['failed_checks']))}")
    elif mending:
        steps.append(mending)
    return {**found, "path": str(path), "brief": _written(there, brief), "next": steps, "back": back}


def _written(clone: Clone, brief: str) -> str | None:
    from sluiced.places.checkout.merging import BRIEF  # Slow to import.

    path = clone.git_dir / BRIEF
    if not brief:
        path.unlink(missing_ok=True)  # It would be another submission's.
        return None
    put(path, brief.encode(errors="replace"))
    return str(path)


def _way_back(session: Session, commit: str, hint: str) -> str | None:
    """The command that returns to the user's work. Raises `Denied` if leaving could lose any."""
    clone, git = session.clone, session.clone.git
    if git.run("--no-optional-locks", "status", "--porcelain", "--untracked-files=no", "--ignore-submodules").out:
        raise Denied("work_in_the_way", "this worktree has uncommitted changes", hint)
    if branch := git.run("branch", "--show-current").text:
        return f"git switch {quote(branch)}"
    head = git.run("rev-parse", "HEAD").text
    for note in ("checkout", "merging"):
        last, _, back = (clone.recall(note) or "").partition(" ")
        if last == head:
            return back or None
    is_loose = git.run("rev-list", "-1", head, "--not", "--branches", "--tags", "--remotes", commit, "--").out
    if is_loose and not _is_handed_in(session, head):
        raise Denied("work_in_the_way", "HEAD has commits that are on no branch", "git switch -c NAME keeps them")
    return f"git switch --detach {head}"


def _is_handed_in(session: Session, head: str) -> bool:
    """Whether the remote has this commit, or has its work on the branch."""
    try:
        found = session.submission(head)
    except BadInput:  # It was never submitted, or is forgotten.
        return False
    is_its_head = found["head"] == head and not found["undoes"]
    return is_its_head and (found["waiting"] or found["state"] in ("landed", "empty") or session.direct.keeps(head))


def _text(report: Report) -> Iterator[output.Line]:
    onward = "Next:"
    if report["base"] and not report["failed_checks"]:
        merged = render.combination(report["branch"], report["base"], report["submissions"])
        yield [f"{report['path']} now has ", (merged, "bold"), " as a merge in progress"]
        yield from render.conflict((), report["conflict_paths"])
        onward = "Resolve and git add those, or try sluicectl repair. Then:" if report["conflict_paths"] else onward
    elif report["base"]:
        onward = "To see it fail:"
        tested = render.combination(report["branch"], report["base"], report["submissions"])
        yield [f"{report['path']} is now at ", (tested, "bold"), f", where {', '.join(report['failed_checks'])} failed"]
    else:
        yield [f"{report['path']} is now at the head of ", (report["id"], "bold")]
    if report["brief"]:
        yield ["What it is for, and what went wrong: ", report["brief"]]
    back = [report["back"]] if report["back"] else []
    for title, steps in ((onward, report["next"]), ("To go back to your work:", back)):
        if steps:
            yield from ([], [title])
            yield from ([(f"  {step}", "cyan")] for step in steps)


@click.command("checkout", epilog="Example: sluicectl checkout k3x9 && sluicectl check")
@click.argument("id", required=False)
@click.option("--worktree", type=Path, metavar="DIR", help="Put it in a new worktree, and leave this one as it is.")
@with_session
def command(session: Session, id: str | None, worktree: Path | None) -> None:
    """Check out the combination that a submission failed on: the branch as it then was, plus the submission.

    After a conflict, begin its merge with the tip; after a refusal, check out its head. The remote keeps a head for
    14 days.
    """
    report = checkout(session, session.id_or_latest(id), worktree)
    for warning in report["warnings"]:
        output.warn(warning)
    output.show(report, _text, as_json=session.json)

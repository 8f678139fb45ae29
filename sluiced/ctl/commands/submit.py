"""`sluicectl submit`: queue a commit. The core says what it replaces, and peers judge whether it can land."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, cast

import click

from sluice_core.base.limits import (
    HASH_CHARS,
    MAX_AFTER,
    MAX_DROPS_REASON_CHARS,
    MAX_GIVEN_MESSAGE_CHARS,
    MAX_NAME_CHARS,
)
from sluice_core.base.names import make_id
from sluice_core.base.text import one_line, short
from sluice_core.intake import offer, push
from sluice_core.model import messages
from sluice_core.model.reports import Report, SubmissionReport, Submitted, TargetReport, held_line
from sluiced.client.replacing import Comparison
from sluiced.client.session import Session, listed_ids
from sluiced.ctl.nothing_new import nothing_new
from sluiced.ctl.options import name_option, priority_option, timeout_option, with_session
from sluiced.git.clone import Clone
from sluiced.git.heads import (
    Head,
    commit_with_hash,
    has_uncommitted_changes,
    is_checked_out,
    may_bring_back,
    resolve_head,
    title_of,
)
from sluiced.system.errors import BadInput, SluiceError, redact
from sluiced.terminal import output


def submit(
    session: Session,
    rev: str = "HEAD",
    branch: str | None = None,
    *,
    name: str | None = None,
    priority: int = 0,
    after: Sequence[str] = (),
    including: Sequence[str] = (),
    message: str = "",
    drops_tests: str | None = None,
    replaces: Sequence[str] = (),
    no_repair: bool = False,
    must_be_new: bool = False,
) -> Submitted:
    """The submission, once the remote holds it. With `must_be_new`, a HEAD that the branch has already is an error."""
    message, reason = messages.tidy(message), _reason_for_dropping(drops_tests)
    _require_within_limits(after, including, replaces, message)
    clone = session.clone
    head = resolve_head(clone, rev)
    submitter = submitter_of(session, name, head.committer)
    if session.server:
        session.server.permit(submitter)
    rejected = [session.submission(id, fresh=not place) for place, id in enumerate(listed_ids(replaces))]
    target = session.target(branch or next((old["branch"] for old in rejected), None), fresh=True)
    if must_be_new and (idle := nothing_new(clone, target["name"], target["tip"])):
        raise BadInput("nothing_new", str(idle), "commit your work, and give the worktree that has it as `directory`")
    _require_finished_work(clone, head, target, rejected)
    ahead = session.ids_on(target["name"], after, "--after")
    included = _included(session, target["name"], including)
    finished = session.ids_on(target["name"], [old["id"] for old in rejected], "--replaces")
    warnings = _work_that_comes_back(session, head, target)
    asked = offer.Options(priority, ahead, included, message, reason, no_repair)
    report = _queue(session, head, target, submitter, asked, finished)
    session.note_latest(report["id"])
    warnings += _warnings(clone, head, target)  # Only now, so that the queue does not wait for `git status`.
    return {**report, "warnings": warnings + report["warnings"]}


def _queue(
    session: Session, head: Head, target: TargetReport, submitter: str, asked: offer.Options, finished: Sequence[str]
) -> Submitted:
    """Send the head, unless it waits already just as it is asked for."""
    from sluice_core.model.envelope import Envelope

    clone, branch = session.clone, target["name"]
    sender, rewritten = sender_of(clone, submitter, head, target)
    effect = offer.effect_on(target["submissions"], sender["source"], head.oid)
    same = next((waiting for waiting in target["submissions"] if waiting["id"] == effect.same), None)
    options, taken = _finishing(session, branch, finished, asked.over(same) if same else asked)
    finishes = len(taken) < len(finished)
    if same and not offer.is_amended(
        same, asked.message, asked.including, asked.drops_tests, no_repair=asked.no_repair, finishes=finishes
    ):
        warnings = list(_of_a_duplicate(same, asked, effect))
        return cast(Submitted, {**same, "replaces": [], "already_waiting": True, "warnings": warnings})
    source, earlier = offer.succession(sender["source"], rewritten or effect.earlier, options.after)
    left_out = Comparison(clone, head.oid, target).left_out(earlier)
    earlier = (*finished, *earlier, *([same["id"]] if same else ()))[-MAX_AFTER:]
    envelope = Envelope(
        id=make_id(os.urandom(16).hex()),
        submitter=submitter,
        time=time.time(),
        subject=messages.subject_of(options.message or title_of(clone, head, target)),
        replaces=earlier,
        source=source,
        source_branch=sender["source_branch"],
        leaves_out=tuple(old["id"] for old in left_out),
        **options._asdict(),
    )
    report = session.client.submit(branch, head.oid, envelope)
    warnings = [f"{id} was taken over or given up already: see sluicectl history" for id in taken]
    spared = offer.too_late_to_replace(earlier, target["submissions"])
    if lost := offer.not_carried_over(report, earlier, target["submissions"]):
        warnings.append(f"what it replaces had {lost}; to keep that: sluicectl reorder {report['id']} {lost}")
    warnings += (*spared.values(), *_of_work_left_out([old for old in left_out if old["id"] not in spared], report))
    replaced = [id for id in earlier if id not in spared]
    return cast(Submitted, {**report, "replaces": replaced, "already_waiting": False, "warnings": warnings})


def _finishing(
    session: Session, branch: str, ids: Sequence[str], options: offer.Options
) -> tuple[offer.Options, list[str]]:
    """The options with what is kept of these rejected submissions, and those of them that are taken already."""
    if not ids:
        return options, []
    kept = session.ask("finishing", branch=branch, ids=list(ids), after=list(options.after))
    return options._replace(after=tuple(kept["after"]), message=options.message or kept["message"]), kept["taken"]


def _of_a_duplicate(same: SubmissionReport, asked: offer.Options, effect: push.Effect) -> Iterator[str]:
    if offer.asks_more(same, asked.priority, asked.after):
        yield f"it keeps its priority and order: change them with sluicectl reorder {same['id']}"
    if effect.action == "withdraw":  # The user is here to ask, and that one may be what this is stacked on.
        for id in effect.earlier:
            yield f"{id}, from this branch, still waits: sluicectl withdraw {id} if it should not"


def _of_work_left_out(olds: Sequence[SubmissionReport], new: SubmissionReport) -> Iterator[str]:
    if olds:
        from sluice_core.report.advice import work_left_out  # Slow to import.

        yield from (work_left_out(old, new["id"]) for old in olds)


def _included(session: Session, branch: str, given: Sequence[str]) -> tuple[str, ...]:
    """Each is a submission, or a commit of this clone. A head or a landing is both."""
    commits = {name: commit_with_hash(session.clone, name) for name in listed_ids(given)}
    ids = session.ids_on(branch, [name for name, commit in commits.items() if not commit], "--including")
    for commit in filter(None, commits.values()):
        with suppress(BadInput):
            ids += session.ids_on(branch, [commit], "--including")
    hashes = (commit[:HASH_CHARS] for commit in commits.values() if commit)
    return tuple(dict.fromkeys((*ids, *hashes)))[:MAX_AFTER]


def _require_within_limits(
    after: Sequence[str], including: Sequence[str], replaces: Sequence[str], message: str
) -> None:
    if len(set(listed_ids(after))) > MAX_AFTER:
        raise BadInput("usage", f"a submission may land after at most {MAX_AFTER} others", "name only the last")
    if len(set(listed_ids(including))) > MAX_AFTER:
        raise BadInput("usage", f"--including takes at most {MAX_AFTER} ids", "squash those commits into your own")
    if len(set(listed_ids(replaces))) > MAX_AFTER:
        raise BadInput("usage", f"--replaces takes at most {MAX_AFTER} ids", "withdraw the others")
    if len(message) > MAX_GIVEN_MESSAGE_CHARS:
        raise BadInput("usage", f"a message may have at most {MAX_GIVEN_MESSAGE_CHARS} characters", "shorten it")


def _require_finished_work(
    clone: Clone, head: Head, target: TargetReport, rejected: Sequence[SubmissionReport]
) -> None:
    if not rejected or not head.checked_out:
        return
    if clone.git.run("ls-files", "--unmerged", ":/").out:
        raise BadInput("nothing_new", "a conflict here is not resolved yet", "resolve it, git add, and git commit")
    if is_checked_out(clone):
        raise BadInput("nothing_new", "HEAD is still what failed", "commit the mended work first")
    if idle := nothing_new(clone, target["name"], target["tip"]):
        raise BadInput("nothing_new", str(idle), "commit the mended work first")


def _reason_for_dropping(given: str | None) -> str:
    if given is None:
        return ""
    if len(given) > MAX_DROPS_REASON_CHARS:
        raise BadInput("usage", f"a reason may have at most {MAX_DROPS_REASON_CHARS} characters", "shorten it")
    if not (reason := messages.reason_for_dropping([f"{messages.DROPS_TESTS}: {one_line(given, len(given))}"])):
        raise BadInput("usage", f"{given!r} is no reason to drop tests", "say why they should go, or leave it out")
    return reason


def submitter_of(session: Session, name: str | None, committer: str) -> str:
    email = session.clone.setting("user.email") or os.environ.get("GIT_AUTHOR_EMAIL") or os.environ.get("EMAIL")
    candidates = (name, os.environ.get("SLUICE_AGENT"), session.bound_name, email, committer)
    return next(filter(None, (one_line(candidate or "", MAX_NAME_CHARS) for candidate in candidates)), "unknown")


def sender_of(clone: Clone, submitter: str, head: Head, target: TargetReport) -> tuple[Report, tuple[str, ...]]:
    """The fields of an envelope that say who submits and from where, and the waiting submissions that it rewrites.

    Those are looked for only where the head has no branch of its own, since a branch's new head replaces in any case.
    """
    here = offer.source_name(submitter, clone.identity(), head.branch) if head.branch else ""
    if head.branch and offer.is_source(head.branch, target["name"], clone.remote_name):
        name = head.branch.removeprefix("refs/heads/").removeprefix(f"refs/remotes/{clone.remote_name}/")
        return {"submitter": submitter, "source": here, "source_branch": name}, ()
    source, rewritten = "", tuple[str, ...]()
    if head.is_detached or (head.branch and head.checked_out):
        worktree = offer.source_name(submitter, clone.identity(), os.path.relpath(clone.git_dir, clone.common_dir))
        rewrites = Comparison(clone, head.oid, target).rewrites
        source, rewritten = offer.line_of_work(target["submissions"], worktree, os.urandom(4).hex(), rewrites)
    # Every clone has a branch of the target's name, so there the name alone says nothing.
    return {"submitter": submitter, "source": source, "source_branch": here}, rewritten


def _work_that_comes_back(session: Session, head: Head, target: TargetReport) -> list[str]:
    if not (tip := target["tip"]) or not may_bring_back(session.clone, head.oid, target):
        return []
    from sluice_core.report.advice import work_brought_back  # Slow to import.

    try:
        own = session.direct.ownership(head.oid, tip)
    except SluiceError as error:
        return [f"cannot tell whether this brings back work that was undone: {error.message}"]
    return list(work_brought_back(own, target["name"], redact(session.clone.remote_name)))


def _warnings(clone: Clone, head: Head, target: TargetReport) -> Iterator[str]:
    if head.checked_out and has_uncommitted_changes(clone):
        yield "uncommitted changes are not part of this submission"
    if head.checked_out and (idle := nothing_new(clone, target["name"], target["tip"])) and idle.elsewhere:
        yield str(idle)
    if target["problem"]:
        yield f"the records of {target['name']} cannot be read: {target['problem']}"
    held = target["held"]
    if held and held.get("first_policy") and _has_policy(clone, head):
        yield f"this brings the first .sluice.toml of {target['name']}, so it waits for sluicectl approve"
    elif held:
        yield f"{target['name']} is {held_line(held)}; way out: {held['hint']}"
    if not target["peers"]:
        yield "no peer is known, so it waits until one starts: sluiced --repo URL"


def _has_policy(clone: Clone, head: Head) -> bool:
    from sluice_core.policy.model import POLICY_PATH

    return clone.git.run("cat-file", "-e", f"{head.oid}:{POLICY_PATH}").ok


def show_submitted(session: Session, report: Submitted, wait: bool, timeout_s: float | None) -> int:
    for warning in report["warnings"]:
        output.warn(warning)
    done = "already waiting" if report["already_waiting"] else "submitted"
    place = f", place {report['position']}" if report["position"] else f": {report['state']}"
    replacing = f", replacing {', '.join(report['replaces'])}" if report["replaces"] else ""
    what = f" {short(report['head'])} ({report['subject']}) for {report['branch']} as {report['id']}"
    output.say((f"{done}:", "green"), what, place, replacing)
    return show_id_or_wait(session, report, wait, timeout_s)


def show_id_or_wait(session: Session, report: SubmissionReport, wait: bool, timeout_s: float | None) -> int:
    """How every command that makes a submission ends."""
    if not (wait and session.json):  # With both, stdout is one JSON value: the outcome.
        output.show(report, lambda report: [[report["id"]]], as_json=session.json)
    if wait:
        from sluiced.ctl.commands.wait import wait_and_show  # Slow to import.

        return wait_and_show(session, report["id"], timeout_s, reached=True)
    if timeout_s is not None:
        output.warn("--timeout has no effect without --wait")
    return 0


@click.command("submit", epilog="Example: sluicectl submit --to main --after k3x9 --wait")
@click.argument("rev", default="HEAD")
@click.option("--to", "branch", metavar="BRANCH", help="Where it is to land.  [default: the remote's default]")
@name_option("The submitter.")
@priority_option(0)
@click.option("--after", multiple=True, metavar="ID", help="Land only after this one has. May be repeated.")
@click.option("--including", multiple=True, metavar="ID", help="Land this dropped submission or lost commit too.")
@click.option("-m", "--message", multiple=True, metavar="TEXT", help="Its name, and its merge's or squash's message.")
@click.option("--drops-tests", metavar="REASON", help="Why it may lose tests that pass without it.")
@click.option("--replaces", multiple=True, metavar="ID", help="Finish this rejected submission, whoever sent it.")
@click.option("--no-repair", is_flag=True, help="Run none of the policy's repairs on it.")
@click.option("--wait", is_flag=True, help="Follow it to its outcome, and exit as `wait` does.")
@timeout_option("With --wait, give up after this long.")
@with_session
def command(session: Session, message: tuple[str, ...], wait: bool, timeout_s: float | None, **asked: Any) -> int:
    """Queue a commit, by default HEAD, and print its id once the remote holds it.

    A new commit from the same branch of this clone replaces the one that is waiting. On a detached HEAD, or on
    the target branch, only one that was amended or rebased does.
    """
    if asked["branch"] == "":  # Likely an unset variable, and the default may be the wrong branch to land on.
        raise BadInput("usage", "--to is empty", "name a branch, or leave --to out for the remote's default")
    report = submit(session, message="\n\n".join(message), **asked)  # As in `git commit`, each -m is a paragraph.
    return show_submitted(session, report, wait, timeout_s)

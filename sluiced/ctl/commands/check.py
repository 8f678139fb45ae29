"""`sluicectl check`: run the policy on the working tree, the way a peer runs it on a candidate."""

import difflib
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import starmap
from typing import TYPE_CHECKING

import click

from sluice_core.base.limits import MAX_LOG_TAIL_CHARS
from sluice_core.base.text import short, tail
from sluice_core.model.reports import Report, lost_line
from sluiced.client.session import Session
from sluiced.ctl import local_runs
from sluiced.ctl.nothing_new import unchanged_warnings
from sluiced.ctl.options import with_session
from sluiced.git.clone import Clone
from sluiced.git.heads import is_checked_out
from sluiced.system import environment
from sluiced.system.errors import BadInput
from sluiced.terminal import output, render

if TYPE_CHECKING:
    from sluice_core.model.facts import Facts
    from sluice_core.policy.model import Check, Policy

_STYLES = {"passed": "green", "failed": "red", "unjudged": "yellow"}
_EXIT_CODES = {"passed": 0, "failed": 1, "unjudged": 2}


def check(
    session: Session,
    names: Sequence[str],
    to: str | None,
    pass_env: Sequence[str],
    cancel: threading.Event,
    echo: Callable[[bytes], None] | None,
    files: Sequence[str] = (),
    *,
    merge: bool = True,
) -> Report:
    """A check that is not required counts towards the verdict only when it is named."""
    from msgspec.structs import replace

    from sluice_core.checks import keys
    from sluice_core.model.step_io import Ended, Job
    from sluice_core.report import advice, tests
    from sluiced.ctl import lost_tests, queue_demands, with_tip
    from sluiced.git.answers import Answers
    from sluiced.git.fact_cache import FactCache
    from sluiced.git.mirror import Mirror
    from sluiced.places.checkout import worktree

    clone = session.clone
    url, branch, base, tip = local_runs.target(clone, to)
    results, hint = [], None
    with worktree.room(clone, environment.cache_dir() / "check", cancel, output.warn) as room:
        repository = room / "worktree.git"
        commit = worktree.commit_worktree(clone, repository)
        is_to_merge = merge and not is_checked_out(clone)
        merged = with_tip.merged(clone, repository, commit, branch, tip) if is_to_merge else None
        onto, commit = merged or (base, commit)
        if merged:
            output.say((f"testing the working tree merged with {branch}@{short(onto)}", "dim"))
        ask = FactCache(Answers(Mirror(room / "policy.git", repository)).answer)
        policy = local_runs.policy(ask, commit, branch)
        outgoing = _outgoing(clone, policy, branch, base, tip)
        checks = [*outgoing, *policy.checks]
        runner, source = local_runs.runner(clone, room, url, checks, pass_env, echo)
        sharded = {form: check for check in checks if check.is_sharded for form in (check, keys.plain(check))}

        def run(job: "Job") -> "Ended":
            if not files and job.check in sharded:
                timeout_s = queue_demands.whole_s(session, ask, job, sharded[job.check])
                job = replace(job, check=replace(job.check, timeout_s=timeout_s))
            return runner.run(job, source=source, slot=0, cancel=cancel)

        finder, reason = lost_tests.Finder(session, ask, room, run), _reason_for_dropping(clone, base)
        chosen = _chosen(checks, names, branch)
        left_to_ci = [check.name for check in chosen if check.statuses]
        if len(left_to_ci) == len(chosen):
            message = f"only the forge's CI can run {', '.join(left_to_ci)}"
            raise BadInput("ci_only", message, "push your branch to have the CI run, or sluicectl submit")
        here = [check for check in chosen if not check.statuses]
        plain = {} if files else queue_demands.plain_forms(session, branch, here)
        outgoing += [plain[check] for check in outgoing if check in plain]
        guarded = [check for check in checks if check.required and check.guard_tests and not check.statuses]

        @cache
        def tried(check: "Check", given: tuple[str, ...]) -> "tuple[Job, Ended]":
            whose = f", as {branch} has it" if check in outgoing else ""
            whose += ", with no arguments, since its audit failed" if check in plain.values() else ""
            output.say((f"==> {check.name} {f'in {check.image}' if check.image else 'on this host'}{whose}", "bold"))
            job = Job(
                run=check.name, key="", check=check, commit=commit, branch=branch, base=onto or commit, files=given
            )
            return job, run(job) if files else queue_demands.judged(ask, job, run(job), run)

        def besides(check: "Check") -> "Iterator[tuple[Job, Ended]]":
            others = [one for one in guarded if check not in (one, keys.plain(one))]
            yield from starmap(tried, _files_for(ask, others, commit, ()).items())

        for check, given in _files_for(ask, [*here, *plain.values()], commit, files).items():
            job, ended = tried(check, given)
            found = lost_tests.Found() if files else finder.find(job, ended, besides(check))
            if found.breach and not reason:
                ended, hint = replace(ended, verdict="failed", reason=found.breach), advice.for_lost_tests()
            has_run = ended.verdict != "unjudged" and ended.setup_s < ended.duration_s
            if lacks_report := bool(check.report) and has_run and ended.tested.ran is None:
                output.warn(": ".join(tests.no_report(check)))
            if ended.verdict == "passed" and ended.tested.ran == 0:
                output.warn(f"no test ran in {check.name}")
            unset = [name for name in check.secrets if name not in source.secrets]
            results.append(
                {
                    "name": check.name,
                    "verdict": ended.verdict,
                    "reason": f"set {', '.join(unset)} in the environment" if unset else ended.reason,
                    "required": check.required,
                    "outgoing": check in outgoing,
                    "duration_s": round(ended.duration_s, 3),
                    "log_tail": tail(ended.log.decode(errors="replace"), MAX_LOG_TAIL_CHARS),
                    "failed_tests": tests.named(ended.tested.failed if ended.verdict == "failed" else ()),
                    "lost_tests": tests.lost(found.lost),
                    "lost_test_count": found.lost.count,
                    "renamed_test_count": found.lost.renamed,
                    "report_missing": lacks_report,
                }
            )
            if cancel.is_set():
                raise click.Abort
    counted = {result["verdict"] for result in results if names or result["required"]}
    verdict = next((worst for worst in ("failed", "unjudged") if worst in counted), "passed")
    failed = list(dict.fromkeys(result["name"] for result in results if result["verdict"] == "failed"))
    return {
        "ok": verdict == "passed",
        "verdict": verdict,
        "branch": branch,
        "merged_with": onto if merged else None,
        "failed_checks": failed,
        "checks": results,
        "left_to_ci": left_to_ci,
        "directory": str(clone.worktree),
        "warnings": unchanged_warnings(clone, branch),
        "hint": hint,
    }


def _reason_for_dropping(clone: Clone, base: str) -> str:
    from sluice_core.model import messages

    return messages.reason_for_dropping(
        [clone.git.run("log", "--no-show-signature", "--format=%B", f"{base}..HEAD", "--").text]
    )


def _files_for(
    ask: "Facts", checks: Sequence["Check"], commit: str, only: Sequence[str]
) -> dict["Check", tuple[str, ...]]:
    """The checks to run, each with its arguments. Given files, those that have none of them are left out."""
    from sluice_core.base import shares
    from sluice_core.checks import arguments, keys

    suites = {check: keys.suite(ask, check, commit) for check in checks}
    for check in (check for check in checks if check.is_sharded and not arguments.are_used(check.run)):
        output.warn(f'checks.{check.name}.run has no "$@", so each of its shards would run everything')
    for file in (file for file in only if file == shares.REST or not any(file in suite for suite in suites.values())):
        hint = "give its path from the root, as a check's `split` matches it"
        raise BadInput("unknown_file", f"no check that is to run has the file {file!r}", hint)
    every_file = -1  # A bit for each.
    found = {check: shares.find(only, suite) if only else every_file for check, suite in suites.items()}
    for check in (check for check in checks if only and found[check] and check.guard_tests):
        output.warn(f"guard_tests was not applied to {check.name}; to find lost tests, run it without --file")
    return {
        check: tuple(shares.arguments(shares.write(chosen, len(suites[check])), suites[check]))
        for check, chosen in found.items()
        if chosen
    }


def _outgoing(clone: Clone, policy: "Policy", branch: str, base: str, tip: str) -> list["Check"]:
    """The branch's checks that HEAD's own commits drop or alter, which a peer would still hold them to."""
    from sluice_core.policy.model import POLICY_PATH, Policy
    from sluice_core.policy.parse import read_policy

    if not tip or clone.git.run("diff-tree", "--quiet", base, "HEAD", "--", f":(top){POLICY_PATH}").ok:
        return []
    others = (":(top)", f":(top,exclude){POLICY_PATH}")
    if clone.git.run("diff-tree", "-r", "--quiet", base, "HEAD", "--", *others).ok:
        return []  # A change of the policy alone is judged by the checks that it brings.
    old = read_policy(clone.git.run("cat-file", "blob", f"{tip}:{POLICY_PATH}").out, branch)
    checks = old.checks if isinstance(old, Policy) else ()
    return [check for check in checks if check.required and check not in policy.checks]


def _chosen(offered: Sequence["Check"], names: Sequence[str], branch: str) -> list["Check"]:
    checks = list(dict.fromkeys(check.name for check in offered))
    for name in names:
        if name not in checks:
            nearest = difflib.get_close_matches(name, checks, n=1)
            hint = f"did you mean {nearest[0]}?" if nearest else f"it has {', '.join(checks)}"
            raise BadInput("unknown_check", f"the policy has no check {name!r} for {branch}", hint)
    return [check for name in dict.fromkeys(names or checks) for check in offered if check.name == name]


def _text(report: Report) -> Iterator[output.Line]:
    yield []
    yield from render.table([_row(check, report["branch"]) for check in report["checks"]], indent="")
    yield from ([(name, "bold"), ("  not run here: the forge's CI runs it", "dim")] for name in report["left_to_ci"])
    for check in (check for check in report["checks"] if check["lost_test_count"]):
        line = lost_line(check["lost_tests"], check["lost_test_count"], check["renamed_test_count"])
        yield [(check["name"], "bold"), (f"  it {line}", "yellow")]
    if report["hint"]:
        yield output.hint_line(report["hint"])


def _row(result: Report, branch: str) -> output.Line:
    verdict = result["verdict"]
    note = "" if result["required"] else "(not required)"
    return [
        (result["name"], "bold"),
        ("no result" if verdict == "unjudged" else verdict, _STYLES[verdict]),
        render.age(result["duration_s"]),
        result["reason"],
        (f"(as {branch} has it)" if result["outgoing"] else note, "dim"),
    ]


@click.command("check", epilog="Example: sluicectl check lint tests")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--to", metavar="BRANCH", help="Whose checks to run.  [default: the remote's default]")
@click.option("--file", "files", multiple=True, metavar="PATH", help="Only this file of a `split`. May be repeated.")
@click.option("--pass-env", multiple=True, metavar="NAME", help="A variable that host checks get. May be repeated.")
@click.option("--no-merge", is_flag=True, help="Do not merge the branch's tip first.")
@with_session
def command(
    session: Session,
    names: Sequence[str],
    to: str | None,
    pass_env: Sequence[str],
    files: Sequence[str],
    no_merge: bool,
) -> int:
    """Run the policy's checks, or those named, on a copy of the working tree merged with the tip, as a peer would.

    Uncommitted and untracked files count, and ignored ones do not. Secrets come from the environment.
    Exits 0 if all pass, 1 if one fails, and 2 if one gives no result.
    """
    cancel = local_runs.cancelled_by_signals()
    echo = local_runs.echo_to(sys.stderr if session.json else sys.stdout)
    report = check(session, names, to, pass_env, cancel, echo, files, merge=not no_merge)
    for warning in report["warnings"]:
        output.warn(warning)
    output.show(report, _text, as_json=session.json)
    return _EXIT_CODES[report["verdict"]]

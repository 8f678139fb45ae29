"""`sluicectl init`: write a first policy, and say what comes next."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from shlex import quote

import click

from sluice_core.model.reports import Report
from sluiced.client.session import Session
from sluiced.ctl.detect import doubts, propose, repairs
from sluiced.ctl.detect.project import Project, Proposal
from sluiced.ctl.options import with_session
from sluiced.git.clone import Clone
from sluiced.system.errors import BadInput, redact
from sluiced.terminal import output

_HEADING = """\
# The merge queue's policy. It is read from the tip of the branch, so a change counts once it has landed.

# merge = "merge"    # or "squash", "rebase"
# retries = 1        # further runs of a failed check before anyone is blamed
"""

_PULL_REQUESTS = """
# A pull request is queued by its label, and lands once the forge's rules for the branch are met.
[pull_requests]
# label = "queue"
# approvals = 0            # at least this many, besides what the branch's protection asks
# statuses = []            # these must pass on its own head, besides what the protection asks
# required = true          # a submission with no pull request waits for one
# delete_branch = false
# auto = false             # true queues each one once it is ready, with no label; a review must be required
# review_undos = true      # an undo needs the reviews that the branch needs
# ignore_rules = []        # the forge's rules that sluice cannot evaluate, and may land without; doctor names them
# page_url = "https://sluice.example.com"   # the live page, which the status `sluice` links to
"""

_CI = """
[checks.ci]
# The forge's CI runs this, on a branch under sluice-ci/ that has what would land. Each of these must pass.
statuses = [{statuses}]
# reported_by = ["ACCOUNT"]   # only these accounts or apps count; without it, any writer's status does
# concurrency = 5             # runs at once
# start_timeout = "10m"       # a run that has not started by then gives no result
"""

_CHECK = """
[checks.{name}]
# Given to `sh -ec` in a checkout of what would land. Exit 0 passes; exit 75 means "could not judge".
run = {run}

# The test files. Those that fail are given to `run` as "$@", to find the cause sooner.
{split}
# With false, a pass takes one run with no arguments. Turn shards on, to spread the files over the hosts, only if the
# suite is slow, `split` matches just the files that the runner takes, and each has a test and needs no other file's.
{shards}
# JUnit XML that `run` writes. It names the tests that fail, and a failure is bisected with only their files.
{report}
# Fail a change that skips a passing test, leaves fewer, or gets rid of one that it failed, unless it gives a reason.
{guard}

# Runs first, with the network, which `run` lacks in a container.
{setup}

# The container to run it in. With none it runs on the host, and only peers with --allow-host-checks take it.
{image}

# Running over is a failure.
# timeout = "30m"

# Run it only when these change. List all that it reads: the first two stand for the files at the root.
# paths = ["/*", "!/*/", "src/**", "tests/**"]
"""


def init(session: Session, check: str | None = None, image: str | None = None, *, force: bool = False) -> Report:
    from sluice_core.policy.model import POLICY_PATH, BadPolicy
    from sluice_core.policy.parse import read_policy
    from sluiced.forges.registry import find_workflows

    clone = session.clone
    path = clone.worktree / POLICY_PATH
    if (path.exists() or path.is_symlink()) and not force:
        raise BadInput("policy_exists", f"{path} already exists", "edit it, or replace it with --force")
    url = ""
    with suppress(BadInput):  # A policy may be written before there is a remote.
        url = redact(clone.url)
    forge, project = _forge(url) if url else None, _project(clone)
    flows = find_workflows(clone.worktree, forge["kind"] if forge else "") if check is None and image is None else []
    statuses = list(dict.fromkeys(name for workflow in flows for name in workflow.statuses))
    flows = flows if statuses else []
    # Where the remote is on no known forge, there may be no CI to run them, so the project's own commands come first.
    proposals = [] if check is None else [Proposal("tests", "", check)]
    if check is None and not (flows and forge):
        proposals = propose(project)
    if not proposals and not flows:
        message = "found no test command by way of a workflow, pytest, package.json, Cargo.toml, go.mod or a Makefile"
        raise BadInput("no_check", message, "name the command, as in sluicectl init --check 'make test'")
    flows = [] if proposals else flows
    of_ci = _CI.format(statuses=", ".join(map(_toml, statuses))) if flows else ""
    tables = [_HEADING, *(_table(proposal, image) for proposal in proposals), of_ci, _PULL_REQUESTS if forge else ""]
    tables.append(repairs.propose(project, [proposal.name for proposal in proposals]))
    text = "".join(tables).encode(errors="surrogateescape")
    if isinstance(policy := read_policy(text, "main"), BadPolicy):
        raise BadInput("bad_policy", policy.reason, "give a command, as in sluicectl init --check 'make test'")
    path.unlink(missing_ok=True)
    path.write_bytes(text)
    for doubt in doubts.about_make(project, "\n".join(proposal.run for proposal in proposals)):
        output.warn(doubt)
    file = POLICY_PATH if session.directory.resolve() == clone.worktree else quote(str(path))
    edited = (os.path.relpath(clone.worktree / one.path, session.directory.resolve()) for one in flows if one.trigger)
    files = " ".join([file, *map(quote, edited)])
    on_host = " --allow-host-checks" if image is None else ""
    steps = [
        *([] if flows else ["sluicectl check"]),
        f"git add {files} && git commit -m 'Add the merge queue policy' {files}",
        f"sluiced --repo {quote(url or 'URL')}{' --slots 0' if flows else on_host}",
        "sluicectl submit && sluicectl approve && sluicectl wait",
        "sluicectl submit --wait",
    ]
    checks: list[Report] = [
        {"name": one.name, "run": one.run, "found_in": one.found_in or None}
        | {"split": list(one.split), "report": one.report or None, "to_guard": _step_to_guard(one)}
        for one in proposals
    ]
    if flows:
        found_in = ", ".join(one.path for one in flows)
        checks.append({"name": "ci", "run": None, "statuses": statuses, "found_in": found_in})
    triggers = [{"path": one.path, "add": one.trigger} for one in flows if one.trigger]
    left_out = [f"{job} in {one.path}" for one in flows for job in one.left_out]
    return {
        "path": str(path),
        "checks": checks,
        "next": steps,
        "forge": forge,
        "triggers": triggers,
        "left_out": left_out,
    }


def _step_to_guard(proposal: Proposal) -> str | None:
    how = f" ({proposal.reporter})" if proposal.reporter else ""
    return None if proposal.report else f"have `run` write JUnit XML{how}, then set `report` and `guard_tests`"


def _forge(url: str) -> Report | None:
    """The forge that the remote is on, if any, with what to do there and what a peer's config must say of it."""
    from sluiced.forges.hosts import ask_kind, kind_of, site_of
    from sluiced.forges.registry import BY_KIND

    if not (site := site_of(url)) or not (kind := kind_of(site) or (url.startswith("http") and ask_kind(site))):
        return None
    table = f'{{ kind = "{kind}", url = {_toml(site)}, token = {{ file = "forge-token" }} }}'
    config, driver = f"[[repo]]\nurl = {_toml(url)}\nforge = {table}\n", BY_KIND[kind]
    return {"kind": kind, "title": driver.title, "url": site, "steps": list(driver.steps), "config": config}


def _project(clone: Clone) -> Project:
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    files = clone.git.run("-C", str(clone.worktree), *listing).text.split("\0")
    return Project(clone.worktree, frozenset(files))


def _table(proposal: Proposal, image: str | None) -> str:
    install = proposal.install
    steps, tool = install.setup, install.from_pip
    if image is not None and tool:
        steps = f"command -v {tool} || pip install {tool}; {steps}"
    setup = f"setup = {_toml(steps)}" if steps else '# setup = "pip install -e ."'
    if install.caches:
        setup += f"\ncaches = [{', '.join(map(_toml, install.caches))}]"
    offered = f"# image = {_toml(install.likely_image)}" + (f"   # it must have {tool}" if tool else "")
    split = f"split = [{', '.join(map(_toml, proposal.split))}]" if proposal.split else '# split = ["tests/**/test_*"]'
    return _CHECK.format(
        name=proposal.name,
        run=_toml(proposal.run),
        setup=setup,
        image=offered if image is None else f"image = {_toml(image)}",
        split=split,
        shards="shards = false" if proposal.split else "# shards = false",
        report=f"report = {_toml(proposal.report)}" if proposal.report else '# report = "report.xml"',
        guard="guard_tests = true" if proposal.report else "# guard_tests = true",
    )


def _toml(text: str) -> str:
    """A JSON string is a TOML one, but for the DEL character."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _text(report: Report) -> Iterator[output.Line]:
    *attempt, commit, start, land, submit = report["next"]
    yield [f"Wrote {report['path']}"]
    for check in report["checks"]:
        if check["found_in"]:
            what = check["run"] or ", ".join(check["statuses"])
            yield ["  ", (check["name"], "bold"), f", from {check['found_in']}: {what}"]
        if step := check.get("to_guard"):
            yield [
                "  ",
                ("not guarded: ", "yellow"),
                f"a change may skip or delete the tests of {check['name']}. To stop that, {step}.",
            ]
    for job in report["left_out"]:
        yield ["  ", ("not required: ", "yellow"), f"{job} may not run on a trial. If it does, add it to statuses."]
    forge = report["forge"]["config"].splitlines() if report["forge"] else []
    if forge:
        yield from ([], [f"On {report['forge']['title']}:"])
        for number, step in enumerate(report["forge"]["steps"], 1):
            first, *rest = step.splitlines()
            yield from ([f"  {number}. {first}"], *([f"     {line}"] for line in rest))
    for title, steps in (
        ("Try it here, as a peer would run it:", attempt),
        *(
            (f"So that the CI can test what would land, work these lines into {one['path']}:", one["add"].splitlines())
            for one in report["triggers"]
        ),
        ("Commit it:", [commit]),
        ("Save the token as ~/.config/sluice/forge-token, and this beside it as sluiced.toml:", forge),
        ("Check the token and the forge's settings:", ["sluicectl doctor"] if forge else []),
        ("Start a peer, on as many hosts as you like:", [start]),
        ("Land it through the queue, which works where the branch is protected too:", [land]),
        (f"Then{', label a pull request queue; or' if forge else ''}, from any branch with work on it:", [submit]),
    ):
        yield from ([], [title]) if steps else ()
        yield from ([(f"  {step}", "cyan")] for step in steps)


@click.command("init", epilog="Example: sluicectl init --check 'pytest -q' --image python:3.12")
@click.option("--check", metavar="CMD", help="The command that must pass.  [default: proposed from the project]")
@click.option("--image", metavar="IMAGE", help="The container image to run it in.  [default: on the host]")
@click.option("--force", is_flag=True, help="Replace a policy that is already there.")
@with_session
def command(session: Session, check: str | None, image: str | None, force: bool) -> None:
    """Write a commented .sluice.toml at the root of this worktree, and print the commands that come next."""
    output.show(init(session, check, image, force=force), _text, as_json=session.json)

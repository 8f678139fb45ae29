"""`sluicectl init`: write a first policy, and say what comes next."""

import json
from collections.abc import Iterator
from shlex import quote

import click

from sluice_core.model.reports import Report
from sluiced.client.session import Session
from sluiced.ctl.detect import Project, Proposal, propose
from sluiced.ctl.options import shared_options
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
"""

_CHECK = """
[checks.{name}]
# Given to `sh -ec` in a checkout of what would land. Exit 0 passes; exit 75 means "could not judge".
run = {run}

# Runs first, with the network, which `run` lacks in a container.
{setup}

# The container to run it in. With none it runs on the host, and only peers with --allow-host-checks take it.
{image}

# timeout = "30m"                  # running over is a failure
# paths = ["src/**", "tests/**"]   # run it only when these change
"""


def init(session: Session, check: str | None = None, image: str | None = None, *, force: bool = False) -> Report:
    from sluice_core.policy.model import POLICY_PATH, BadPolicy
    from sluice_core.policy.parse import read_policy

    clone = session.clone
    path = clone.worktree / POLICY_PATH
    if (path.exists() or path.is_symlink()) and not force:
        raise BadInput("policy_exists", f"{path} already exists", "edit it, or replace it with --force")
    proposals = _found(clone) if check is None else [Proposal("tests", "", check)]
    forge = _forge(clone)
    tables = [_HEADING, *(_table(proposal, image) for proposal in proposals), _PULL_REQUESTS * bool(forge)]
    text = "".join(tables).encode(errors="surrogateescape")
    if isinstance(policy := read_policy(text, "main"), BadPolicy):
        raise BadInput("bad_policy", policy.reason, "give a command, as in sluicectl init --check 'make test'")
    path.unlink(missing_ok=True)
    path.write_bytes(text)
    try:
        url = quote(redact(clone.url))
    except BadInput:
        url = "URL"  # A policy may be written before there is a remote.
    file = POLICY_PATH if session.directory.resolve() == clone.worktree else quote(str(path))
    steps = [
        "sluicectl check",
        f"git add {file} && git commit -m 'Add the merge queue policy' {file}",
        f"sluiced --repo {url}{' --allow-host-checks' if image is None else ''}",
        "sluicectl submit && sluicectl approve && sluicectl wait",
        "sluicectl submit --wait",
    ]
    checks = [
        {"name": proposal.name, "run": proposal.run, "found_in": proposal.found_in or None} for proposal in proposals
    ]
    return {"path": str(path), "checks": checks, "next": steps, "forge": forge}


def _forge(clone: Clone) -> Report | None:
    """The forge that the remote is on, if any, with what a peer's config must say of it."""
    from sluiced.config.forge import kind_of, site_of
    from sluiced.forges.opening import recognise

    try:
        url = redact(clone.url)
    except BadInput:
        return None
    if not (site := site_of(url)) or not (kind := recognise(site) if url.startswith("http") else kind_of(site)):
        return None
    table = f'{{ kind = "{kind}", url = {_toml(site)}, token = {{ env = "FORGE_TOKEN" }} }}'
    return {"kind": kind, "url": site, "config": f"[[repo]]\nurl = {_toml(url)}\nforge = {table}\n"}


def _found(clone: Clone) -> list[Proposal]:
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    files = clone.git.run("-C", str(clone.worktree), *listing).text.split("\0")
    if proposals := propose(Project(clone.worktree, files)):
        return proposals
    message = "found no tests by way of pyproject.toml, package.json, Cargo.toml, go.mod or a Makefile"
    raise BadInput("no_check", message, "name the command, as in sluicectl init --check 'make test'")


def _table(proposal: Proposal, image: str | None) -> str:
    setup = f"setup = {_toml(proposal.setup)}" if proposal.setup else '# setup = "pip install -e ."'
    if proposal.caches:
        setup += f"\ncaches = [{', '.join(map(_toml, proposal.caches))}]"
    image_line = f"# image = {_toml(proposal.likely_image)}" if image is None else f"image = {_toml(image)}"
    return _CHECK.format(name=proposal.name, run=_toml(proposal.run), setup=setup, image=image_line)


def _toml(text: str) -> str:
    """A JSON string is a TOML one, but for the DEL character."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _text(report: Report) -> Iterator[output.Line]:
    attempt, commit, start, land, submit = report["next"]
    yield [f"Wrote {report['path']}"]
    for check in report["checks"]:
        if check["found_in"]:
            yield ["  ", (check["name"], "bold"), f", from {check['found_in']}: {check['run']}"]
    forge = report["forge"]["config"].splitlines() if report["forge"] else []
    for title, steps in (
        ("Try it here, as a peer would run it:", [attempt]),
        ("Commit it:", [commit]),
        ("Give the peers a token for the forge, in ~/.config/sluice/sluiced.toml:", forge),
        ("Start a peer, on as many hosts as you like:", [start]),
        ("Land it through the queue, which works where the branch is protected too:", [land]),
        (f"Then{', label a pull request queue; or' * bool(forge)}, from any branch with work on it:", [submit]),
    ):
        yield from ([], [title]) if steps else ()
        yield from ([(f"  {step}", "cyan")] for step in steps)


@click.command("init", epilog="Example: sluicectl init --check 'pytest -q' --image python:3.12")
@click.option("--check", metavar="CMD", help="The command that must pass.  [default: proposed from the project]")
@click.option("--image", metavar="IMAGE", help="The container image to run it in.  [default: on the host]")
@click.option("--force", is_flag=True, help="Replace a policy that is already there.")
@shared_options
@click.pass_obj
def command(session: Session, check: str | None, image: str | None, force: bool) -> None:
    """Write a commented .sluice.toml at the root of this worktree, and print the commands that come next."""
    output.show(init(session, check, image, force=force), _text, as_json=session.json)

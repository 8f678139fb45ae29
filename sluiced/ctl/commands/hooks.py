"""`sluicectl hooks`: enqueue on push, and guard a branch."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

import click

from sluice_core.model.reports import Report
from sluiced.client.session import Session
from sluiced.ctl.options import shared_options, with_session
from sluiced.git.clone import Clone, as_git_dir
from sluiced.hooks import access
from sluiced.hooks import install as hooks
from sluiced.hooks.settings import Setup
from sluiced.system import environment
from sluiced.system.errors import BadInput, Denied
from sluiced.terminal import output

# Not every branch: work that is pushed only to keep it safe must not land.
_DEFAULT_MATCH = "ready/*"
_MAY_SUBMIT = ("submitter", "operator", "owner")


def install(session: Session, *, server: bool, match: Sequence[str], to: str | None, protect: Sequence[str]) -> Report:
    clone = _open(session)
    is_bare = clone.git.run("rev-parse", "--is-bare-repository").text == "true"
    if server and not is_bare:
        raise BadInput("usage", "--server is for a bare repository", "run it in the remote itself, or drop --server")
    if is_bare and not server:
        raise BadInput("usage", "this is a bare repository", "sluicectl hooks install --server")
    if protect and not server:
        raise BadInput("usage", "only the remote can protect a branch", "run it there, with --server")
    if server:
        session.remote = str(clone.common_dir)
        del session.clone
    globs, guarded = [_glob(given) for given in match or [_DEFAULT_MATCH]], [_glob(given) for given in protect]
    if (client := session.server) and (role := client.listing["role"]) not in _MAY_SUBMIT:
        hint = f"set SLUICE_TOKEN to {'an operator' if server else 'a submitter'}'s, and install again"
        raise Denied("forbidden", f"the hooks could queue nothing with a {role}'s token", hint)
    target = _target(session, to, server=server)  # This also finds the prefix that the peers use.
    setup = Setup(
        server=server,
        match=globs,
        protect=guarded,
        to=target,
        prefix=session.clone.prefix,
        remote="" if server else clone.remote_as_given,
        profile=environment.records_profile(),
    )
    changed = hooks.install(clone, setup)
    if client:
        is_shared = clone.setting("core.sharedrepository") not in (None, "0", "false", "umask")
        changed |= access.keep_server(clone.common_dir, for_group=is_shared)
    return {"changed": changed, "server": server, "match": setup.match, "to": setup.to, "protect": setup.protect}


def _glob(given: str) -> str:
    glob = given.strip().removeprefix("refs/heads/")
    if not glob or any(char <= " " or char in "\\~^:\x7f" for char in glob):
        raise BadInput("usage", f"no branch can match {given!r}", "give a glob like 'ready/*', in quotes")
    return glob


def _target(session: Session, to: str | None, *, server: bool) -> str:
    git = session.clone.git
    if server and not git.run("for-each-ref", "--count=1", "refs/heads").out:  # Its first push is yet to come.
        name = (to or git.run("symbolic-ref", "HEAD").text).strip().removeprefix("refs/heads/")
        if not git.run("check-ref-format", f"refs/heads/{name}").ok:
            raise BadInput("usage", f"{name!r} is not a branch's name", "give --to one branch, such as main")
        return name
    return str(access.open_client(session, to, "refs")["name"])


def _installed(report: Report) -> Iterator[output.Line]:
    done = "installed:" if report["changed"] else "already installed:"
    yield [(done, "green"), f" a push to {' or '.join(report['match'])} is a submission to {report['to']}"]
    if report["protect"]:
        yield [f"a direct push to {' or '.join(report['protect'])} is refused"]


@click.group("hooks", epilog="Example: sluicectl hooks install --match 'ready/*' --to main")
@shared_options
def command() -> None:
    """Enqueue on push, and guard a branch."""


def _open(session: Session) -> Clone:
    """These commands are for bare repositories too, and need no warning that the hooks are not in order."""
    session.git_dir, session.on_open = as_git_dir(session.directory), lambda _: None
    return session.clone


@command.command("install", epilog="Example: sluicectl hooks install --server --protect main")
@click.option("--server", is_flag=True, help="In the bare repository itself, for everyone who pushes to it.")
@click.option(
    "--match", multiple=True, metavar="GLOB", help=f"Branches to queue. May be repeated.  [default: {_DEFAULT_MATCH}]"
)
@click.option("--to", metavar="BRANCH", help="Where they are to land.  [default: the remote's default]")
@click.option("--protect", multiple=True, metavar="GLOB", help="With --server, refuse direct pushes. May be repeated.")
@with_session
def _install(session: Session, server: bool, match: Sequence[str], to: str | None, protect: Sequence[str]) -> None:
    """Make a push to a matching branch a submission. Hooks that are already there keep running."""
    report = install(session, server=server, match=match, to=to, protect=protect)
    for glob in report["protect"]:
        branches = session.clone.git.run("for-each-ref", "--format=%(refname:strip=2)", "refs/heads").text.split("\n")
        if not any(fnmatchcase(branch, glob) for branch in branches):
            output.warn(f"no branch matches --protect {glob} yet")
    output.show(report, _installed, as_json=session.json)


@command.command("remove", epilog="Example: sluicectl hooks remove")
@click.option("--server", is_flag=True, hidden=True, expose_value=False)
@with_session
def _remove(session: Session) -> None:
    """Take sluice's hooks away, and put back what was there."""
    changed = hooks.remove(_open(session))
    words = "removed sluice's hooks" if changed else "sluice has no hooks here"
    output.show({"changed": changed}, lambda _: [[words]], as_json=session.json)

"""The commands that act on a whole branch: `pause`, `resume`, `recheck`, `accept` and `restore`."""

import time
from contextlib import suppress

import click

from sluice_core.base.units import parse_duration
from sluice_core.commands import Accept, Command, PauseBranch, Recheck, Restore, Resume
from sluice_core.report.causes import way_out
from sluiced.client.copies import last_copy
from sluiced.client.session import Session
from sluiced.ctl.commands.submit import submitter_of
from sluiced.ctl.options import branch_option, name_option, with_session
from sluiced.ctl.views import board
from sluiced.system.clock import parse_moment
from sluiced.terminal import output, render


def _give(session: Session, branch: str, command: Command, done: str) -> None:
    """Apply the command, and show the branch as it then is."""
    session.client.do(branch, command)
    output.say((done, "green"))
    output.show(session.status(branch), board, as_json=session.json)


def _read_end(typed: str) -> tuple[float, float]:
    """A time, or else a duration. That is left to a peer, since this host's clock may be wrong."""
    with suppress(ValueError):
        if for_s := parse_duration(typed):
            return 0.0, for_s
    try:
        return parse_moment(typed, is_ahead=True), 0.0
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="'--until'") from None


@click.command("pause", epilog="Example: sluicectl pause --reason 'release at noon' --allow k3x9")
@branch_option
@click.option("--reason", default="", metavar="TEXT", help="Shown to everyone who waits.")
@click.option("--allow", multiple=True, metavar="ID", help="Still test and land this one. May be repeated.")
@click.option("--until", metavar="WHEN", help="Resume by itself then: 12h, 17:00 or 2030-01-31T17:00.")
@name_option("Who pauses it.")
@with_session
def pause_command(
    session: Session, branch: str | None, reason: str, allow: tuple[str, ...], until: str | None, name: str | None
) -> None:
    """Stop a branch from landing until `resume`, or `--until`. Submissions are still taken, and wait.

    Pausing again adds to those allowed. A landing that is already decided goes through.
    """
    ends_at, for_s = (0.0, 0.0) if until is None else _read_end(until)
    if branch is None and allow:
        branch = session.submission(allow[0])["branch"]
    target = session.target(branch)["name"]
    allow, by = session.ids_on(target, allow, "--allow"), submitter_of(session, name, "")
    pause = PauseBranch(reason=reason, allow=allow, until=ends_at, for_s=for_s, by=by, at=time.time())
    _give(session, target, pause, f"{target} is paused")


@click.command("resume", epilog="Example: sluicectl resume --to main")
@branch_option
@name_option("Who resumes it.")
@with_session
def resume_command(session: Session, branch: str | None, name: str | None) -> None:
    """Let a paused branch land again. Repeating it is harmless, and it lifts no other hold."""
    target = session.target(branch)["name"]
    _give(session, target, Resume(by=submitter_of(session, name, ""), at=time.time()), f"{target} is not paused")


@click.command("recheck", epilog="Example: sluicectl recheck --to main")
@branch_option
@with_session
def recheck_command(session: Session, branch: str | None) -> None:
    """Test the tip again now, as when a red branch was mended by something outside it.

    Hosts that stopped claiming because others contradicted them get another chance too.
    """
    name = session.target(branch)["name"]
    _give(session, name, Recheck(), f"the tip of {name} will be tested again")


@click.command("accept", epilog="Example: sluicectl accept --to main")
@branch_option
@with_session
def accept_command(session: Session, branch: str | None) -> None:
    """Take the branch as it is, and lift a `rewound` or `records_lost` hold.

    After a rewind, what the branch no longer holds becomes `undone`. After a loss, the queue goes on without
    what was lost; `restore` brings that back instead.
    """
    name = session.target(branch)["name"]
    session.client.do(name, Accept(at=time.time()))
    output.say((f"{name} is taken as it is", "green"))
    later = f"Any landing that {name} has lost is now undone: see sluicectl status"
    output.show(session.status(name), lambda _: [[later]], as_json=session.json)


@click.command("restore", epilog="Example: sluicectl restore --to main")
@branch_option
@with_session
def restore_command(session: Session, branch: str | None) -> None:
    """Lift a `records_lost` hold, with the last copy that the peer on this host saw.

    It lists the waiting submissions and leaves the branch paused, since the copy cannot know what was withdrawn later.
    Withdraw what should not land, and then resume.
    """
    name = session.target(branch)["name"]
    if session.server:
        session.server.restore(name)
    else:
        session.client.do(name, Restore(copy=last_copy(session.clone, name), at=time.time()))
    report = session.status(name)
    waiting = [submission["id"] for submission in report["branches"][0]["submissions"]]
    warning = f"later withdrawals are unknown to the copy, so {name} is paused: withdrawn work may be waiting again"
    done = f"the records of {name} are restored, with {render.count(len(waiting), 'submission')} waiting"
    output.say((done, "green"))
    shown = {**report, "restored": waiting, "warnings": [warning]}
    output.show(shown, lambda _: board(report, everything=True), as_json=session.json)
    output.warn(warning)
    output.say(*output.hint_line(f"sluicectl withdraw ID for each that must not land, then {way_out('paused', name)}"))

"""`sluicectl status`: the queue, or one submission."""

import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import cast

import click

from sluice_core.model.reports import Report, StatusReport, SubmissionReport
from sluiced.client.session import Session
from sluiced.ctl.follow import follow, steady
from sluiced.ctl.options import with_session
from sluiced.ctl.views import board
from sluiced.system.errors import BadInput, Unreachable, error_from
from sluiced.terminal import output, render


def status(
    session: Session,
    id: str | None = None,
    branch: str | None = None,
    *,
    everything: bool = False,
    refresh: bool = False,
) -> Report:
    details: Report = {"branch": branch, "all": everything} if id is None else {"id": id, "timeline": True}
    about = "status" if id is None else "submission"
    try:
        return session.ask(about, fresh=refresh, **details)
    except BadInput as error:
        if error.code != "not_a_repository" or not session.directory.is_dir():
            raise
        from sluiced.client.every_repository import ask_all  # Slow to import.

        repositories = ask_all({"about": about, **details}, refresh)
        if repositories is None:
            raise BadInput(error.code, f"{error.message}, and no sluiced answers on this host", error.hint) from None
    answered = [repository for repository in repositories if "answer" in repository]
    if (id or branch) and not answered:
        raise error_from(repositories[0]["error"])
    return {**answered[0]["answer"], "repo": answered[0]["name"]} if id else _of_this_host(repositories)


def _of_this_host(repositories: list[Report]) -> Report:
    """Every repository of this host's daemon, each branch naming its own."""
    branches, listed = [], []
    for repository in repositories:
        name, problem = repository["name"], repository.get("error", {}).get("message")
        branches += [{**branch, "repo": name} for branch in repository.get("answer", {}).get("branches", ())]
        listed.append({"name": name, "url": repository["url"], "problem": problem})
    return {"branches": branches, "repositories": listed}


def _watch(session: Session, ask: Callable[[], Report], draw: Callable[[Report], Iterable[output.Line]]) -> None:
    live = output.Live(sys.stdout)
    last: object = None
    pause: Callable[[float], None] = time.sleep
    with suppress(BadInput):  # Outside a clone there is no client to wait on.
        pause = session.client.wait
    for seen in follow(pause, ask):
        subject = "outage" if isinstance(seen, Unreachable) else steady(seen)
        if isinstance(seen, Unreachable):
            if subject != last:
                live.clear()
                output.say(("still trying: ", "yellow"), seen.message)
        elif not session.json:
            live.update([*draw(seen), []], subject)
        elif subject != last:
            output.show(seen, draw, as_json=True)
        last = subject


@click.command("status", epilog="Example: sluicectl status --to main --watch")
@click.argument("id", required=False)
@click.option("--to", "branch", metavar="BRANCH", help="Show only this branch.")
@click.option("--all", "everything", is_flag=True, help="Add every finished submission.")
@click.option("--refresh", is_flag=True, help="Read the remote now, even where a daemon could answer.")
@click.option("--watch", is_flag=True, help="Show each change until interrupted.")
@with_session
def command(session: Session, id: str | None, branch: str | None, everything: bool, refresh: bool, watch: bool) -> None:
    """Show what is landing, what is under test, what waits and why, and what failed.

    With an ID, show that submission in full, with its timeline. In place of an id, any command takes the start
    of one, a head, a landed commit, a source branch or #PULL_REQUEST.
    """
    ask = partial(status, session, id, branch, everything=everything, refresh=refresh)

    def draw(report: Report) -> Iterable[output.Line]:
        if id is None:
            return board(cast(StatusReport, report), everything=everything)
        return render.submission(cast(SubmissionReport, report))

    with suppress(BadInput):  # Outside a clone, each repository is shown with its problem.
        if cut_off := session.cut_off:
            output.warn(f"the peer {cut_off.host} does nothing, though it may be counted as running: {cut_off.why}")
    if watch:
        _watch(session, ask, draw)
    else:
        output.show(ask(), draw, as_json=session.json)

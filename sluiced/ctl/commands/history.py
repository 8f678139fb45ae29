"""`sluicectl history`: what happened, in order."""

from collections.abc import Iterator
from typing import get_args

import click

from sluice_core.base.text import one_line, short
from sluice_core.model.reports import Report
from sluice_core.model.states import EventKind, Final
from sluiced.client.session import Session
from sluiced.ctl.options import moment_option, with_session
from sluiced.system.clock import local
from sluiced.terminal import output, render

STATES = tuple(name for name in (*get_args(Final), *get_args(EventKind)) if name != "run")

_USUALLY_SHOWN = 100
_SUBJECT_CHARS, _NAME_CHARS, _REASON_CHARS = 40, 24, 200


def _text(report: Report) -> Iterator[output.Line]:
    events = report["events"]
    if not events:
        yield ["Nothing of that kind is on record."]
    is_one_branch = len({event["branch"] for event in events if "branch" in event}) < 2
    yield from render.table([_row(event, "" if is_one_branch else event.get("branch", "")) for event in events], "")


def _row(event: Report, branch: str) -> output.Line:
    what = event.get("id") or event.get("host") or short(event.get("commit") or "")
    subject = event.get("subject") or event.get("kind", "")
    source = f" [{event['source_branch']}]" if event.get("source_branch") else ""
    until = f" (until {local(event['until'])})" if event.get("until") else ""
    why = f"as {short(event['commit'])}" if event["event"] == "landed" and event["commit"] else event.get("reason", "")
    why += render.repaired_by(event) if event["event"] == "landed" else ""
    why += f"; drops tests: {event['drops_tests']}" if event.get("drops_tests") and event["commit"] else ""
    return [
        (local(event["at"]), "dim"),
        branch,
        render.state(event["event"]),
        (what, "bold"),
        render.clipped(subject, _SUBJECT_CHARS) + source,
        (render.clipped(event.get("by") or event.get("submitter", ""), _NAME_CHARS), "dim"),
        one_line(why, _REASON_CHARS) + until,
    ]


@click.command("history", epilog="Example: sluicectl history --since 12h --state failed")
@moment_option("--since", "Only from then on")
@click.option("--as", "name", metavar="NAME", help="Only what NAME submitted, paused, pushed or undid.")
@click.option("--state", type=click.Choice(STATES), metavar="S", help="Only this outcome or event, such as failed.")
@click.option("--to", "branch", metavar="BRANCH", help="Only this branch.")
@click.option("--last", type=click.IntRange(1), metavar="N", help="Only the last N.  [default: all, or 100 as text]")
@with_session
def command(
    session: Session, since: float | None, name: str | None, state: str | None, branch: str | None, last: int | None
) -> None:
    """Show what happened, oldest first: outcomes, holds, pauses, undos, direct pushes, and hosts that came and went."""
    last = last or (None if since or session.json else _USUALLY_SHOWN)
    report = session.ask("history", branch=branch, since=since, name=name, state=state, last=last)
    output.show(report, _text, as_json=session.json)
    if report["more"]:
        output.say(("there are earlier events; choose with --since, --as, --state or --last", "dim"))

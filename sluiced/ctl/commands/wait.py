"""`sluicectl wait`: follow a submission to its outcome, and turn that into an exit code."""

import sys
import threading
from collections.abc import Callable
from contextlib import suppress

import click

from sluice_core.model.reports import SubmissionReport
from sluiced.client.session import Session
from sluiced.ctl.follow import follow
from sluiced.ctl.options import timeout_option, with_session
from sluiced.system.errors import Unreachable
from sluiced.system.limits import MAX_FIRST_OUTAGE_S, MAX_HTTP_WAIT_S, MAX_READER_POLL_S
from sluiced.terminal import output, render

DEFAULT_TIMEOUT_S = 9 * 60.0  # Agents' shells commonly end a command at ten minutes.

_STILL_WAITING, _STILL_HELD = 5, 8
_EXIT_CODES = {
    "landed": 0,
    "empty": 0,
    "failed": 1,
    "conflict": 3,
    "withdrawn": 4,
    "replaced": 4,
    "undone": 4,
    "refused": 6,
}


def wait(
    session: Session,
    id: str,
    timeout_s: float,
    progress: Callable[[SubmissionReport | Unreachable], None],
    *,
    reached: bool = False,
) -> SubmissionReport:
    """The submission at its outcome, or as it stands at the timeout."""
    report: SubmissionReport | None = None

    def ask() -> SubmissionReport:
        return session.submission(report["id"] if report else id)  # In full: a prefix may stop being unique.

    # A server holds the wait until something changes, but a terminal shows times that must keep moving.
    longest_s = MAX_HTTP_WAIT_S if session.server and not sys.stderr.isatty() else MAX_READER_POLL_S
    # A remote that hangs must not carry the wait far past its timeout.
    alarm = threading.Timer(timeout_s + MAX_FIRST_OUTAGE_S, session.client.interrupt)
    alarm.start()
    try:
        for seen in follow(session.client.wait, ask, timeout_s, reached=reached, longest_s=longest_s):
            if not isinstance(seen, Unreachable):
                report = seen
                if not report["waiting"]:
                    break
            progress(seen)
        else:
            if report and timeout_s > MAX_READER_POLL_S:  # At a slow pace, the last reading may be old.
                with suppress(Unreachable):
                    report = session.submission(report["id"], fresh=True)
    finally:
        alarm.cancel()
    assert report  # `follow` ends with an answer, or raises.
    return report


def exit_code(report: SubmissionReport) -> int:
    if report["waiting"]:
        return _STILL_HELD if report["held"] else _STILL_WAITING
    return _EXIT_CODES[report["state"]]


def wait_and_show(session: Session, id: str, timeout_s: float | None, *, reached: bool = False) -> int:
    live, is_redrawn = output.Live(sys.stderr), output.is_terminal(sys.stderr)
    printed: list[output.Line] = []

    def progress(seen: SubmissionReport | Unreachable) -> None:
        if isinstance(seen, Unreachable):
            live.update([[("still trying: ", "yellow"), seen.message]], "outage")
        else:
            advice = _hold_and_hint(seen)
            news = [line for line in advice if is_redrawn or line not in printed]
            live.update([*_progress(seen), *news], (seen["state"], seen["reason"], seen["position"], advice))
            printed[:] = advice

    try:
        report = wait(session, id, DEFAULT_TIMEOUT_S if timeout_s is None else timeout_s, progress, reached=reached)
    except Unreachable as outage:
        hint = f"the submission is not affected: sluicectl wait {id} once the remote answers"
        raise Unreachable(outage.code, outage.message, hint) from None
    finally:
        live.clear()
    output.show(report, render.submission, as_json=session.json)
    if report["waiting"]:
        output.say(f"still waiting at the timeout; to go on: sluicectl wait {report['id']}")
    return exit_code(report)


def _progress(report: SubmissionReport) -> list[output.Line]:
    where = f" (place {report['position']}, {render.age(report['waited_s'])}{render.estimate(report, ', ')}): "
    lines: list[output.Line] = [
        [
            (report["id"], "bold"),
            " ",
            render.state(report["state"]),
            where,
            report["reason"] + render.repaired_by(report),
        ]
    ]
    if output.is_terminal(sys.stderr):
        lines += render.runs(report["branch"], report["runs"])
    return lines


def _hold_and_hint(report: SubmissionReport) -> list[output.Line]:
    lines = [render.hold(report["held"])] if report["held"] else []
    if report["hint"]:
        lines.append(output.hint_line(report["hint"]))
    return lines


@click.command("wait", epilog="Example: sluicectl wait k3x9 --timeout 20m")
@click.argument("id", required=False)
@timeout_option("Give up after this long. The submission stays queued.")
@with_session
def command(session: Session, id: str | None, timeout_s: float | None) -> int:
    """Follow a submission, by default this worktree's latest, to its outcome.

    Exits 0 if it landed or was empty, 1 failed, 3 conflict, 4 withdrawn, replaced or undone, and 6 refused.
    At the timeout it exits 5, or 8 if the branch is held.
    """
    return wait_and_show(session, session.id_or_latest(id), timeout_s)

"""What a hook does on push: it submits the pushed head or withdraws a deleted branch's, and tells the pusher."""

import os
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from sluice_core.base.limits import MAX_NAME_CHARS, MAX_SUBJECT_CHARS
from sluice_core.base.text import one_line
from sluice_core.commands import Withdraw
from sluice_core.intake import offer
from sluice_core.intake.source_branches import push_id, source_of
from sluice_core.model.envelope import Envelope
from sluice_core.model.reports import SubmissionReport, TargetReport, held_line
from sluice_core.report.advice import work_left_out
from sluiced.client import sending
from sluiced.client.replacing import Comparison
from sluiced.client.session import Session
from sluiced.git.heads import resolve_head
from sluiced.git.protocol import Refused, Unknown
from sluiced.hooks.settings import Setup, Update
from sluiced.system.errors import BadInput
from sluiced.terminal import output


def enqueue(session: Session, setup: Setup, update: Update, target: TargetReport) -> str:
    """Make the queue follow one branch, and give the words for the pusher. `target` is a reading since the push."""
    source, name = source_of(update.branch), update.branch
    action, earlier, same = offer.effect_on(target["submissions"], source, update.new)
    if action == "withdraw":
        for id in reversed(earlier):  # One that is landing comes first and may be refused, which must spare no other.
            session.client.do(setup.to, Withdraw(id=id, at=time.time()))
    if update.new is None:
        return f"withdrew {', '.join(earlier)}: {name} was deleted" if earlier else f"nothing of {name} was waiting"
    left_out = [] if same else Comparison(session.clone, update.new, target).left_out(earlier)
    if same:
        report = next(waiting for waiting in target["submissions"] if waiting["id"] == same)
        if report["source"] == source:
            _name_submitter(session, setup, report)
    else:
        id = push_id(setup.to, name, update.new, partial(_find, session), anew=bool(earlier))
        if _find(session, id):
            report = session.submission(id)
            _name_submitter(session, setup, report)
        else:
            report = _submit(session, setup, update.new, id, source, tuple(old["id"] for old in left_out))
    if not setup.server:
        session.note_latest(report["id"])
    return _words(report, name, earlier, left_out, target)


def _submit(
    session: Session, setup: Setup, oid: str, id: str, source: str, leaves_out: tuple[str, ...]
) -> SubmissionReport:
    head = resolve_head(session.clone, oid)
    # A server's own settings say nothing of who pushed.
    email = None if setup.server else session.clone.setting("user.email")
    named = _named_pusher(session)
    submitter = named or one_line(email or head.committer, MAX_NAME_CHARS) or "unknown"
    subject = one_line(head.subject, MAX_SUBJECT_CHARS)
    envelope = Envelope(
        id=id,
        submitter=submitter,
        time=time.time(),
        subject=subject,
        source=source,
        named=bool(named),
        leaves_out=leaves_out,
    )
    return session.client.submit(setup.to, head.oid, envelope)


def _named_pusher(session: Session) -> str:
    return one_line(os.environ.get("SLUICE_AGENT") or session.bound_name or "", MAX_NAME_CHARS)


def _name_submitter(session: Session, setup: Setup, report: SubmissionReport) -> None:
    """Whoever saw the push first had only the commit to go by. The usual ref may be taken, so this uses another."""
    if (named := _named_pusher(session)) in ("", report["submitter"]):
        return
    id, subject, source = report["id"], report["subject"], report["source"]
    envelope = Envelope(id=id, subject=subject, source=source, submitter=named, time=time.time(), named=True)
    arrival = sending.prepare(session.clone, f"{setup.to}/named-by-hook", report["head"], envelope)
    if isinstance(written := sending.push(session.clone, arrival), Refused | Unknown):
        output.warn(f"{report['id']} stays filed under {report['submitter']}: {written.words}")


class _Known(NamedTuple):
    head: str
    state: str


def _find(session: Session, id: str) -> _Known | None:
    try:
        report = session.submission(id)
    except BadInput as error:
        if error.code not in ("unknown_id", "forgotten_id", "ambiguous_id"):
            raise
        return _Known("", "replaced") if error.code == "forgotten_id" else None
    if report["id"] != id:  # It only begins a longer one.
        return None
    return _Known(report["head"], "withdrawn" if report["withdrawal_pending"] else report["state"])


def _words(
    report: SubmissionReport,
    name: str,
    earlier: Sequence[str],
    left_out: Sequence[SubmissionReport],
    target: TargetReport,
) -> str:
    id = report["id"]
    if report["state"] not in ("queued", "testing", "landing"):
        words = f"not queued: this commit of {name} is {id}, whose outcome is {report['state']}: sluicectl status {id}"
        return words if report["state"] in ("landed", "empty") else f"{words}\nto queue it again: sluicectl retry {id}"
    spared = offer.too_late_to_replace(earlier, target["submissions"])
    replaced = [id for id in earlier if id not in spared]
    replacing = f", replacing {', '.join(replaced)}" if replaced else ""
    words = f"queued {name} for {report['branch']} as {id}{replacing}; follow it with sluicectl wait {id}"
    if held := target["held"]:
        words += f"\n{target['name']} is {held_line(held)}"
    lost = [work_left_out(old, id) for old in left_out if old["id"] in replaced]
    return "\n".join([words, *spared.values(), *lost])

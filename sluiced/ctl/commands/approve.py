"""`sluicectl approve`: consent to one head."""

from pathlib import Path

import click

from sluice_core.model.reports import SubmissionReport
from sluiced.client.session import Session
from sluiced.config.signing import sign_as_a_person
from sluiced.ctl.options import with_session
from sluiced.system import environment
from sluiced.system.errors import Denied
from sluiced.terminal import output, render


def _sign(submission: SubmissionReport, key: Path, approvers: list[str]) -> str:
    from sluice_core.base import sshsig
    from sluice_core.checks import trust
    from sluice_core.policy.model import POLICY_PATH

    message = trust.consent(submission["branch"], submission["head"], submission["undoes"], submission["id"])
    signature = sign_as_a_person(key, message)
    if sshsig.signer(signature, message) not in approvers:
        where = f"{POLICY_PATH} on {submission['branch']}"
        raise Denied("not_an_approver", f"{where} does not name {key} as an approver", "give another with --key")
    return signature


def _usual_key(session: Session) -> Path:
    named = session.clone.setting("user.signingkey") if session.clone.setting("gpg.format") == "ssh" else None
    return environment.absolute(named or "~/.ssh/id_ed25519")


@click.command("approve", epilog="Example: sluicectl approve k3x9")
@click.argument("id", required=False)
@click.option("--key", type=Path, metavar="FILE", help="An SSH key.  [default: git's, or ~/.ssh/id_ed25519]")
@with_session
def command(session: Session, id: str | None, key: Path | None) -> None:
    """Let in a change of the policy, a new submodule or LFS URL, or a change under `require_approval`.

    It needs a key only where the policy names approvers or signers. It holds for that one submission: a new head, or
    the same one sent again, needs a new approval.
    """
    from sluice_core.commands import Approve

    found = session.submission(session.id_or_latest(id), fresh=True)
    approvers = session.target(found["branch"])["approvers"]
    signature = _sign(found, key or _usual_key(session), approvers) if approvers else ""
    session.client.do(found["branch"], Approve(id=found["id"], signature=signature))
    output.show(session.submission(found["id"]), render.submission, as_json=session.json)

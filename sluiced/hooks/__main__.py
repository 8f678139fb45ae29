"""What the hooks run: `python -m sluiced.hooks HOOK GIT_COMMON_DIR GIT_PID [ARGUMENT...]`.

It exits 0 once it has told the pusher what happened, good or bad, and 6 where the guard refuses. The shell
takes anything else for a broken hook. No ref is given longer than MAX_HOOK_S.
"""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from shlex import quote

from sluice_core.base.text import printable
from sluiced.client.session import Session
from sluiced.hooks.pending import Notes, detach, git_above
from sluiced.hooks.settings import Setup, Update, read_setup
from sluiced.system.errors import Denied, SluiceError, Unreachable, as_known, redact
from sluiced.system.urls import canonical

MAX_HOOK_S = 20


class _OutOfTime(BaseException):
    """No `Exception`, so that nothing on the way up takes it for a reason to try again."""


def main(hook: str, common_dir: str, git_pid: str, *arguments: str) -> int:
    common = Path(common_dir).resolve()
    if (setup := read_setup(common)) is None:
        return 1
    lines = [os.fsdecode(line).split(" ") for line in sys.stdin.buffer.read().splitlines()]
    notes = Notes(common, git_above(int(git_pid)))
    session = Session(remote=setup.remote or str(common))
    match hook:
        case "pre-receive":
            updates = [Update.of(*line) for line in lines if setup.guards(line[2])]
            refused = [update for update in updates if not _passes(common, setup, update)]
            return Denied.exit_code if refused else 0
        case "post-receive":
            _follow(session, setup, [Update.of(*line) for line in lines if setup.submits(line[2])], confirm=True)
        case "pre-push":
            # The first field is the revision as the user typed it, which may have spaces.
            updates = [Update.of(old, new, ref) for *_, new, ref, old in lines if setup.submits(ref)]
            if updates and (arguments[0] == setup.remote or canonical(arguments[1]) == canonical(session.clone.url)):
                notes.leave(updates)
                if detach():
                    _follow(session, setup, notes.left_after_git(), confirm=True)
        case "reference-transaction":
            tracking = f"refs/remotes/{setup.remote}/"
            moved = {(ref.replace(tracking, "refs/heads/", 1), Update.of(old, new, ref).new) for old, new, ref in lines}
            _follow(session, setup, notes.take(lambda noted: (noted.ref, noted.new) in moved), confirm=False)
    return 0


def _passes(common: Path, setup: Setup, update: Update) -> bool:
    from sluiced.hooks.guard import objection

    try:
        with _deadline():
            why, prefix = objection(common, setup, update)
    except (SluiceError, OSError) as error:
        known = as_known(error)
        _say(f"{update.branch} is protected: its records cannot be read: {known.message}")
        _say(f"hint: {known.hint or 'push again, or run sluicectl doctor'}")
        return False
    if why:
        _say(f"{update.branch} is protected: {why}")
        if update.new:
            _say(f"to queue a change: sluicectl submit --to {quote(update.branch)}")
            _say(f"or with git alone: git push origin {quote(f'HEAD:{prefix}/for/{update.branch}/NAME')}")
    return why is None


def _follow(session: Session, setup: Setup, updates: list[Update], *, confirm: bool) -> None:
    stalled = None
    # Deletions first: a renamed branch would take over the old one's submission, which would then be withdrawn.
    for update in sorted(updates, key=lambda update: update.new is not None):
        failed = f"not {'queued' if update.new else 'withdrawn'}: {update.branch}"
        try:
            if stalled:  # One deadline is enough for a push of many branches.
                raise stalled
            with _deadline():
                if confirm and _on_remote(session, update.ref) != update.new:
                    _say(f"{failed}: the remote does not show this push")
                else:
                    _enqueue(session, setup, update)
        except (SluiceError, OSError) as error:
            known = as_known(error)
            if isinstance(error, Unreachable):
                stalled, failed = error, f"perhaps {failed}"
            hints = (f"hint: {hint}" for hint in (known.hint, setup.by_hand(update)) if hint)
            _say("\n".join([f"{failed}: {known.message}", *hints]))


def _enqueue(session: Session, setup: Setup, update: Update) -> None:
    from sluiced.client.this_host import wake_daemon
    from sluiced.hooks.access import open_client
    from sluiced.hooks.enqueue import enqueue

    clone = session.clone
    if not clone.chosen_prefix:
        clone.prefix = setup.prefix
    target = open_client(session, setup.to, setup.profile)
    # The peers may have chosen a prefix among the branches since the hooks were installed.
    if setup._replace(prefix=clone.prefix).submits(update.ref):
        _say(enqueue(session, setup, update, target))
        wake_daemon(clone.url)


def _on_remote(session: Session, ref: str) -> str | None:
    from sluiced.git.cli import ALIAS

    if not (ran := session.clone.git_with_remote().run("ls-remote", "--heads", "--", ALIAS, ref)).ok:
        raise Unreachable("unreachable", ran.words)
    listed = (line.partition("\t") for line in ran.text.split("\n"))
    return next((oid for oid, _, name in listed if name == ref), None)


@contextmanager
def _deadline() -> Iterator[None]:
    def expire(*_: object) -> None:
        raise _OutOfTime

    signal.signal(signal.SIGALRM, expire)
    signal.alarm(MAX_HOOK_S)
    try:
        yield
    except _OutOfTime:
        raise Unreachable("timeout", f"no answer in {MAX_HOOK_S} s") from None
    finally:
        signal.alarm(0)


def _say(text: str) -> None:
    with suppress(OSError):  # The pusher may have gone, and the other branches are still to be queued.
        os.write(2, "".join(f"sluice: {line}\n" for line in printable(redact(text)).split("\n")).encode())


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except Exception as error:
        _say(as_known(error).message)
        sys.exit(SluiceError.exit_code)

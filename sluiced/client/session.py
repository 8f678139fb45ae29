"""What one run of `sluicectl` works on: a clone, and the client that answers for its remote."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast

from sluice_core.base.names import digest
from sluice_core.model.reports import Report, StatusReport, SubmissionReport, TargetReport
from sluiced.client.protocol import Client
from sluiced.client.socket import SocketClient
from sluiced.client.this_host import CutOff
from sluiced.git.clone import Clone
from sluiced.system import environment
from sluiced.system.errors import BadInput

if TYPE_CHECKING:
    from sluiced.client.direct import DirectClient
    from sluiced.client.http import HttpClient


def listed_ids(given: Iterable[str]) -> list[str]:
    """Each value may list several. An empty one stays, since it is likely to be a variable that was not set."""
    return [id for value in given for id in value.replace(",", " ").split() or [value]]


class Session:
    """Nothing is looked at until a command needs it."""

    def __init__(self, directory: Path = Path(), remote: str | None = None, *, json: bool = False) -> None:
        self.directory, self.remote, self.json = directory, remote, json
        self.git_dir: Path | None = None  # Set where the repository is named, and not to be searched for.
        self.on_open: Callable[[Clone], None] = lambda _: None

    @cached_property
    def clone(self) -> Clone:
        named = os.environ.get("GIT_DIR") if self.directory == Path() else None
        clone = Clone(self.directory, self.remote, self.git_dir or (Path(named).resolve() if named else None))
        self.on_open(clone)
        return clone

    @cached_property
    def client(self) -> Client:
        return self.server or SocketClient(self.clone, environment.records_profile(), lambda: self.direct)

    @cached_property
    def server(self) -> "HttpClient | None":
        if environment.records_profile() != "server":
            return None
        from sluiced.client.http import HttpClient  # Slow to import.

        return HttpClient(self.clone)

    @cached_property
    def direct(self) -> "DirectClient":
        """For what needs the clone's own commits, which no daemon has."""
        from sluiced.client.direct import DirectClient  # Slow to import, and a local daemon may make it needless.

        return self.server.direct if self.server else DirectClient(self.clone)

    @property
    def cut_off(self) -> CutOff | None:
        return self.client.cut_off if isinstance(self.client, SocketClient) else None

    @property
    def bound_name(self) -> str | None:
        """The one name that this session may submit under, if its token has one."""
        return self.server.bound_name if self.server else None

    def ask(self, about: str, *, fresh: bool = False, **details: object) -> Report:
        """An `id` that the queue does not know may be this clone's name for a commit, such as `HEAD`."""
        question = {"about": about, "remote": self.clone.remote_name, **details}
        report = self._ask(question, fresh)
        told = [report] if about == "submission" else report["outcomes"] if about == "inbox" else []
        heads = {one["head"] for one in told if one["state"] in ("conflict", "refused") and one["hint"]}
        if lacking := sorted(head for head in heads if not self._has_on_a_branch(head)):
            return self._ask(question | {"lacking": " ".join(lacking)}, fresh=False)
        return report

    def _ask(self, question: Report, fresh: bool) -> Report:
        try:
            return self.client.ask(question, fresh=fresh)
        except BadInput as error:
            if error.code == "unknown_id" and (commit := self.commit_named(str(question.get("id", "")))):
                with suppress(BadInput):
                    return self.client.ask({**question, "id": commit})
            raise

    def _has_on_a_branch(self, commit: str) -> bool:
        missing = self.clone.git.run("rev-list", "-1", commit, "--not", "--branches", "HEAD", "--")
        return missing.ok and not missing.out

    def commit_named(self, name: str) -> str | None:
        if not name.strip() or not name.isprintable():
            return None
        ran = self.clone.git.run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name.strip()}^{{commit}}")
        return ran.text if ran.ok else None

    def submission(self, id: str, *, on: str = "", fresh: bool = False) -> SubmissionReport:
        """`on` is the branch to look in first."""
        return cast(SubmissionReport, self.ask("submission", id=id, on=on, fresh=fresh))

    def target(self, branch: str | None, *, fresh: bool = False) -> TargetReport:
        """That branch, or the remote's default."""
        return cast(TargetReport, self.ask("target", branch=branch, fresh=fresh))

    def status(self, branch: str) -> StatusReport:
        return cast(StatusReport, self.ask("status", branch=branch))

    def ids_on(self, branch: str, given: Iterable[str], option: str, hint: str = "") -> tuple[str, ...]:
        """The whole ids of the submissions that an option names, which must all be to `branch`."""
        found = [self.submission(id, on=branch) for id in listed_ids(given)]
        if other := next((named for named in found if named["branch"] != branch), None):
            message = f"{other['id']} was submitted to {other['branch']}, not to {branch}"
            raise BadInput("other_branch", message, f"{option} takes a submission to the same branch{hint}")
        return tuple(dict.fromkeys(named["id"] for named in found))

    def note_latest(self, id: str) -> None:
        """Remember what was last submitted from this worktree: by anyone, and under this `SLUICE_AGENT`."""
        agent = _agent_key()
        self.clone.remember("latest", f"{id} {agent}")
        if agent:
            self.clone.remember(f"latest-{agent}", id)

    def id_or_latest(self, id: str | None) -> str:
        """The id given, or else the one that this worktree last submitted. An agent is never given another's."""
        if id is not None:
            return id
        agent = _agent_key()
        latest, _, submitted_by = (self.clone.recall("latest") or "").partition(" ")
        if agent and submitted_by not in ("", agent):
            latest = self.clone.recall(f"latest-{agent}") or ""
        if latest:
            return latest
        message = "nothing has been submitted from this worktree" + (" under this SLUICE_AGENT" if submitted_by else "")
        raise BadInput("no_submission", message, "give an id from sluicectl status, or run sluicectl submit")


def _agent_key() -> str:
    """`SLUICE_AGENT` in a form that can be part of a file's name, or "" if it is not set."""
    name = os.environ.get("SLUICE_AGENT", "").strip()
    return digest(name)[:16] if name else ""

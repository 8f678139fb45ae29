"""Fetching from the remote and pushing to it.

Every push is leased and none is forced. When one does not plainly succeed, the ref is read again and that
decides: a lost race reads like a refusal, and a cut connection like a failure although the push landed.
"""

import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.text import tail
from sluiced.git.access import Access
from sluiced.git.cli import ALIAS, Git, Progress, Ran
from sluiced.git.database import damaged, disk_full
from sluiced.git.history import contains
from sluiced.git.mirror import Mirror, raw_ref
from sluiced.git.objects import show
from sluiced.git.protocol import Lost, Refused, Unknown, Won, Written
from sluiced.system.errors import Unreachable, redact
from sluiced.system.limits import MAX_GIT_SILENCE_S, MAX_GIT_UPKEEP_S

MAX_PUSH_RETRIES = 3

_FETCH = ("fetch", "--prune", "--no-tags", "--progress", "--no-write-fetch-head", "--no-show-forced-updates")
_QUIET = (("advice.fetchShowForcedUpdates", "false"),)
_LOCAL_FAULT = re.compile(r"^(error|fatal): .*(is corrupt|is empty|reference broken)", re.MULTILINE)
_LOCK = re.compile(r"'([^'\n]+\.lock)'")
_PASSING = re.compile(
    r"internal (server )?error|bad gateway|unavailable|temporar|timed? ?out|try again|too many requests"
    r"|(error|HTTP):? (5\d\d|429)\b|unpacker error|failed to update ref|fatal error in commit_refs",
    re.IGNORECASE,
)


class Update(NamedTuple):
    """Take a ref from `old` to `new`. None is an absent ref."""

    old: str | None
    new: str | None


class _Status(NamedTuple):
    """One line of `git push --porcelain`."""

    flag: str
    summary: str


class Transport:
    """The part of `GitRemote` that moves refs. Its `git` runs in the private repository, with the remote as `ALIAS`."""

    def __init__(self, url: str, private: Mirror, prefix: str, access: Access, progress: Progress | None) -> None:
        self.refs: dict[str, str] = {}  # The remote's, as last fetched or pushed from here.
        self.url, self.prefix, self._private, self._access = locate(url), prefix.rstrip("/"), private, access
        self._on_demand = (f"{self.prefix}/logs/", f"{self.prefix}/kept/")
        self._progress = progress or (lambda _: None)
        self._stalls = 0
        self.git = self._new_git()

    def readdress(self, url: str, access: Access | None = None) -> None:
        """Reach the same repository another way, as with a new token."""
        if (locate(url), access or self._access) != (self.url, self._access):
            self.url, self._access = locate(url), access or self._access
            self.git = self._new_git()

    def _new_git(self) -> Git:
        access = self._access
        if self._private.borrows_in_part:
            access = access._replace(settings=[*access.settings, ("core.alternateRefsCommand", "true")])
        return access.git(self._private.directory, self.url)

    def _fetch_all(self) -> None:
        """Mirror the branches, the tags and all of sluice's refs but those that are fetched on demand."""
        folders = ["refs/heads", "refs/tags"]
        if not self.prefix.startswith(("refs/heads/", "refs/tags/")):
            folders.append(self.prefix)
        with self._private.turn():
            left_out = (f"^{folder}*" for folder in self._on_demand)
            self._fetch(*(f"+{folder}/*:{folder}/*" for folder in folders), *left_out)
            self.refs = self._private.refs()
        self._private.fetched()

    def fetch_ref(self, ref: str) -> str | None:
        """Fetch one ref that `fetch` leaves out, and give its value."""
        # As a pattern, so that a ref which is absent is pruned and is no error.
        pattern = "*/".join(ref.rsplit("/", 1))
        with self._private.turn():
            self._fetch(f"+{pattern}:{pattern}")
            self._remember(ref, self._private.objects.database.ref(ref))
        return self.refs.get(ref)

    def fetch_commit(self, name: str) -> None:
        with self._private.turn():
            self._try_fetch((name,))

    def default_branch(self) -> str | None:
        ran = self.git.run("ls-remote", "--symref", ALIAS, "HEAD", timeout_s=MAX_GIT_SILENCE_S)
        if not ran.ok and is_passing_trouble(ran.words):
            ran = self.git.run("ls-remote", "--symref", ALIAS, "HEAD", timeout_s=MAX_GIT_SILENCE_S)
        if not ran.ok:
            raise self._unreachable(ran)
        found = re.search(rb"^ref: refs/heads/(.+)\tHEAD$", ran.out, re.MULTILINE)
        return show(found[1]) if found else None

    def push(self, updates: Mapping[str, Update], riders: Mapping[str, Update] | None = None) -> Written:
        """Push `updates`. The `riders` go in the same push and have no say in the verdict."""
        written = self._push(updates, riders or {})
        if riders and isinstance(written, Refused):
            written = self._push(updates, {})  # A hook declines a whole push for any one ref in it.
        for attempt in range(MAX_PUSH_RETRIES):
            if not (isinstance(written, Refused) and is_passing_trouble(written.words)):
                break
            time.sleep(0.05 * 2**attempt)
            written = self._push(updates, {})
        if isinstance(written, Refused) and (lock := _LOCK.search(written.words)):
            return Refused(f"the remote has a lock file, {lock[1]}; if no push is running there, remove it")
        return written

    def _fetch(self, *refspecs: str) -> None:
        ran = self._try_fetch(refspecs)
        if not ran.ok and not ran.stopped:
            self._private.require_usable()
            if full := disk_full(ran.words):
                raise full
            if not (listed := self.git.run("ls-remote", "--heads", ALIAS, timeout_s=MAX_GIT_SILENCE_S)).ok:
                raise self._unreachable(ran)
            if listed.out and (sha256 := listed.out.index(b"\t") == 64) != self._private.sha256:
                self._private.start_again(sha256=sha256)
            ran = self._try_fetch(refspecs)  # A ref may have gone between its listing and its fetch.
            if not ran.ok and not ran.stopped and self._is_to_blame(ran):
                raise damaged(ran.words)
        if not ran.ok:
            raise self._unreachable(ran)

    def _is_to_blame(self, ran: Ran) -> bool:
        """Whether a fetch from a remote that answers failed because of the private repository."""
        local = _LOCAL_FAULT.search(ran.err)
        return bool(local or self._private.locks()) or not self._private.is_sound()

    def _try_fetch(self, refspecs: tuple[str, ...]) -> Ran:
        # Git shows no progress while it unpacks a small pack, however slow the line. It does if it keeps it.
        config = [*_QUIET, ("fetch.unpackLimit", "1")] if self._stalls else _QUIET
        silence_s = min(MAX_GIT_SILENCE_S * 2**self._stalls, MAX_GIT_UPKEEP_S)
        ran = self.git.run(*_FETCH, ALIAS, *refspecs, config=config, timeout_s=silence_s, progress=self._progress)
        # A remote that never began to answer earns no more patience.
        self._stalls = self._stalls + 1 if ran.stopped and ran.err else 0
        return ran

    def _unreachable(self, ran: Ran) -> Unreachable:
        hint = f"check the address and your access with: git ls-remote {self.url}"
        return Unreachable("unreachable", f"cannot fetch from {self.url}: {ran.words}", hint)

    def _push(self, updates: Mapping[str, Update], riders: Mapping[str, Update]) -> Written:
        everything = {**riders, **updates}
        ran = self._send(everything)
        statuses = _statuses(ran)
        done = {ref for ref, status in statuses.items() if status.flag != "!"}
        for ref in done & everything.keys():
            self._private.note(ref, everything[ref].new)
            self._remember(ref, everything[ref].new)
        pending = {ref: update for ref, update in updates.items() if ref not in done}
        verdict = self._judge(pending, ran, statuses) if pending else None
        return verdict or Won(next(iter(updates.values())).new or "")

    def _send(self, updates: Mapping[str, Update], *options: str) -> Ran:
        leases = [raw_ref(f"--force-with-lease={ref}:{update.old or ''}") for ref, update in updates.items()]
        refspecs = [raw_ref(f"{update.new or ''}:{ref}") for ref, update in updates.items()]
        command = ("push", "--porcelain", "--progress", "--no-verify", *options)
        return self.git.run(*command, *leases, ALIAS, *refspecs, progress=self._progress)

    def _remember(self, ref: str, oid: str | None) -> None:
        if oid:
            self.refs[ref] = oid
        else:
            self.refs.pop(ref, None)

    def _judge(self, pending: Mapping[str, Update], ran: Ran, statuses: Mapping[str, _Status]) -> Written | None:
        """What became of updates that git did not report as done. None if they were, after all."""
        if ran.stopped or not self._read_again(next(iter(pending))):
            return Unknown(ran.words)
        pending = {ref: update for ref, update in pending.items() if self.refs.get(ref) != update.new}
        moved = [ref for ref, update in pending.items() if self.refs.get(ref) != update.old]
        summaries = [statuses[ref].summary if ref in statuses else "" for ref in pending]
        answered = all(summary.startswith(("[rejected]", "[remote rejected]")) for summary in summaries)
        if not pending or (not answered and all(self._overtaken(ref, update) for ref, update in pending.items())):
            return None
        if moved:
            return Lost() if answered else Unknown(ran.words)
        return self._explain(pending, ran, summaries if answered else [])

    def _explain(self, pending: Mapping[str, Update], ran: Ran, summaries: list[str]) -> Written:
        """Why refs are still where they were leased."""
        pushed = [update.new for update in pending.values() if update.new]
        if pushed and not self._private.is_whole(*pushed):
            raise damaged(ran.words)
        if summaries and all(summary.startswith("[rejected]") for summary in summaries):
            return Lost()  # The ref was elsewhere, and has come back.
        if summaries:
            said = [line for line in ran.words.split("\n") if line.startswith("remote:")]
            return Refused(tail("\n".join([*said, *dict.fromkeys(summaries)]), MAX_REASON_CHARS))
        # A remote that lets this user read and not write turns even a dry run away, with the same words.
        probe = self._send(pending, "--dry-run")
        return Refused(ran.words) if not probe.ok and probe.words == ran.words else Unknown(ran.words)

    def _read_again(self, ref: str) -> bool:
        try:
            if ref.startswith(self._on_demand):
                self.fetch_ref(ref)
            else:
                self._fetch_all()
        except Unreachable:
            return False
        return True

    def _overtaken(self, ref: str, update: Update) -> bool:
        """Whether the push landed and others have built on it since."""
        objects, now = self._private.objects, self.refs.get(ref)
        if not (now and update.new and now != update.old and objects.is_commit(now)):
            return False
        return contains(objects, now, update.new)


def is_passing_trouble(words: str) -> bool:
    """Whether the remote's words say that it could not do it just now, and not that it will not."""
    return bool(_PASSING.search(words) or _LOCK.search(words))


def locate(url: str) -> str:
    """The URL, with a relative path made absolute."""
    is_path = ":" not in url.partition("/")[0]
    return str(Path(url).expanduser().absolute()) if is_path else url


def _statuses(ran: Ran) -> dict[str, _Status]:
    lines = (show(line).split("\t", 2) for line in ran.out.split(b"\n"))
    return {fields[1].partition(":")[2]: _Status(fields[0], redact(fields[2])) for fields in lines if len(fields) == 3}

"""The commits of a landing, the same on every host.

Whatever the mode, each submission ends in one commit that has the tree that was tested, and the mark.
`merge` makes that a merge of the head. `squash` makes it the only commit. `rebase` first replays the head's
own commits, and folds one that does not apply by itself into the next. A head that was built on a candidate is
rebased in place of a merge, which would put that candidate on the branch.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sluice_core.base import sshsig
from sluice_core.model import messages
from sluice_core.model.facts import Build, Built, Conflicted, Entry
from sluice_core.model.ownership import mark_landing
from sluice_core.model.trailers import COMMITTER_HEADER, quote, write_headers, write_message
from sluiced.git.history import describe
from sluiced.git.merges import Clash, Merger, Step
from sluiced.git.objects import Headers, Objects
from sluiced.system.limits import MAX_MESSAGE_BYTES

AUTHOR = re.compile(rb"([^<>\n\0]* <[^<>\n\0]*>) (?:0|[1-9]\d{0,17}) [+-]\d{4}")
# These speak of the very bytes of the commit that they are in, or are for sluice alone to write.
_NOT_COPIED = (b"gpgsig", b"mergetag", b"jj:", b"sluice")


class Words(NamedTuple):
    """A commit's message, author and extra headers."""

    text: str
    author: bytes = b""
    headers: Headers = ()


class Builder:
    """Answers one `Build`."""

    def __init__(self, objects: Objects, merger: Merger, query: Build, sign: Callable[[bytes], str]) -> None:
        self._objects, self._merger, self._query = objects, merger, query
        self._sign_with_own_key, self._given = sign, iter(query.signatures)
        self._signatures: list[str] = []
        self._signers: set[str | None] = set()
        self._time = objects.commit(query.base).time + 1 if query.preview else query.time

    def build(self) -> Built | Conflicted:
        base, entries = self._query.base, self._query.entries
        steps = self._merger.steps(base, [entry.part for entry in entries])
        if isinstance(steps, Conflicted):
            return steps
        ends = [base]
        for entry, step in zip(entries, steps, strict=True):
            ends.append(self._land(ends[-1], entry, step))
        why_empty = messages.INQUIRY_MESSAGE if self._query.is_an_inquiry else messages.VOID_MESSAGE
        commit = ends[-1] if entries else self._commit(self._tree(base), [base], Words(why_empty))
        signer = next(iter(self._signers)) if len(self._signers) == 1 else None
        return Built(commit, tuple(ends[1:]), tuple(self._signatures) if signer else (), signer or "")

    def _land(self, before: str, entry: Entry, step: Step) -> str:
        head, mark = entry.part.head, replace(entry.mark, before=before)
        parents, words = [before], Words("\n\n".join(filter(None, (mark.subject, entry.message))))
        if head and step.own:
            commits = [describe(self._objects, oid) for oid in step.own.commits]
            # A commit from outside the queue that comes back with it gives it neither its name nor its author. Nor does
            # an earlier landing that the branch has lost.
            marks = filter(None, map(self._merger.lineages.graph.mark, step.own.commits))
            submitted = set(step.own.submitted) - {lost.commit for lost in marks if lost.branch == mark.branch}
            authored = [commit.oid for commit in messages.authored(commits)] or [head]
            mode = self._query.mode
            if mode == "merge" and any(map(messages.is_candidate, commits)):
                mode = "rebase"
            if mode == "merge":
                parents.append(head)
                commits.sort(key=lambda commit: commit.oid not in submitted)
                words = Words(entry.message or messages.title(commits) or self._join([head]).text)
            elif mode == "squash":
                authored.sort(key=lambda oid: oid not in submitted)
                words = self._join(authored, entry.message)._replace(headers=())
            else:
                parents[0], left = self._replay(before, authored)
                words = self._join(left)
            merged = self._merger.lineages.graph.commits_beyond(head, [before]) if mode == "merge" else [head]
            mark = mark_landing(mark, step.own, merged)
        if self._query.preview:
            return self._write(step.tree, parents, words)
        address = self._query.committer.partition("<")[2].removesuffix(">")
        ours = write_headers(mark) | ({COMMITTER_HEADER: address} if address else {})
        headers = words.headers + tuple((name.encode(), value.encode()) for name, value in ours.items())
        return self._commit(
            step.tree, parents, Words(write_message(words.text, mark, parents[0]), words.author, headers)
        )

    def _replay(self, onto: str, commits: Sequence[str]) -> tuple[str, list[str]]:
        """Replay all but the last commit. Gives the newest made, and the commits left for the last."""
        sources, tree = self._merger.sources(self._query.base), self._tree(onto)
        folded: list[str] = []
        for oid in commits[:-1]:
            folded.append(oid)
            parents = self._objects.commit(folded[0]).parents
            old = self._tree(parents[0]) if parents else self._objects.write_tree({})
            merged = self._merger.three_way(old, tree, self._tree(oid), sources)
            if isinstance(merged, Clash):
                continue
            # As in `git rebase`, a commit whose change is there already is dropped.
            if merged != tree or old == self._tree(oid):
                onto = self._write(merged, [onto], self._join(folded))
            tree, folded = merged, []
        return onto, [*folded, commits[-1]]

    def _join(self, commits: Sequence[str], given: str = "") -> Words:
        """The words of one commit that stands for several. It has the author and the headers of the first."""
        texts, authors, room = [], [], MAX_MESSAGE_BYTES
        for oid in commits:
            prose = self._objects.prose(oid)
            texts.append(quote(prose.message[:room].decode(errors="replace")))
            room = max(room - len(prose.message), 0)
            if author := AUTHOR.fullmatch(prose.author):
                authors.append(author)
        coauthors = list(dict.fromkeys(author[1].decode(errors="replace") for author in authors))[1:]
        headers = self._objects.prose(commits[0]).headers
        kept = tuple(
            header for header in headers if not header[0].startswith(_NOT_COPIED) and b"\0" not in b"".join(header)
        )
        return Words(messages.combine(quote(given), texts, coauthors), authors[0][0] if authors else b"", kept)

    def _write(self, tree: str, parents: Sequence[str], words: Words) -> str:
        return self._commit(tree, parents, words._replace(text=(quote(words.text) or "(no message)") + "\n"))

    def _commit(self, tree: str, parents: Sequence[str], words: Words) -> str:
        text, author, headers = words
        return self._objects.write_commit(
            tree, parents, text, self._time, author, headers, committer=self._query.committer, sign=self._sign
        )

    def _sign(self, commit: bytes) -> str:
        signature = self._sign_with_own_key(commit) if self._query.sign else next(self._given, "")
        signer = sshsig.signer(signature, commit, sshsig.GIT_NAMESPACE) if signature else None
        self._signatures.append(signature)
        self._signers.add(signer)
        return signature if signer else ""

    def _tree(self, commit: str) -> str:
        return self._objects.commit(commit).tree

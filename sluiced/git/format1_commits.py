"""The commits of a landing as format 1 worded them, so that a landing which it stored can be checked and finished.

The trees are today's. Only the messages differ, and sluice's headers are absent.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from sluice_core.model.facts import Entry
from sluice_core.model.messages import subject_of
from sluice_core.model.trailers import write_message
from sluiced.git.commits import AUTHOR, Builder, Words
from sluiced.git.merges import Step
from sluiced.system.limits import MAX_MESSAGE_BYTES


class Format1Builder(Builder):
    def _land(self, before: str, entry: Entry, step: Step) -> str:
        head, subject = entry.part.head, entry.mark.subject
        parents, words = [before], Words(subject)
        if head and self._query.mode == "merge":
            parents.append(head)
        elif head and step.own:
            commits = [oid for oid, its_parents in step.own.commits.items() if len(its_parents) < 2] or [head]
            if self._query.mode == "rebase":
                parents[0], commits = self._replay(before, commits)
                subject = ""
            words = self._join(commits, subject)
        message = write_message(words.text, replace(entry.mark, before=before), parents[0])
        return self._objects.write_commit(step.tree, parents, message, self._time, words.author)

    def _join(self, commits: Sequence[str], given: str = "") -> Words:
        texts, authors, room = [], [], MAX_MESSAGE_BYTES
        for prose in map(self._objects.prose, commits):
            texts.append(prose.message[:room].decode(errors="replace").replace("\0", "").strip())
            room = max(room - len(prose.message), 0)
            if author := AUTHOR.fullmatch(prose.author):
                authors.append(author)
        text = "\n\n".join(filter(None, [given if given != subject_of(texts[0]) else "", *texts]))
        others = list(dict.fromkeys(author[1].decode(errors="replace") for author in authors))[1:]
        credits = "\n".join(line for other in others if (line := f"Co-authored-by: {other}") not in text)
        return Words("\n\n".join(filter(None, [text, credits])), authors[0][0] if authors else b"")

"""The answer to each of the core's queries."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from sluice_core.base.limits import MAX_CHANGED_PATHS, MAX_POLICY_BYTES, MIB
from sluice_core.base.names import digest
from sluice_core.checks.lists import WORD
from sluice_core.model import facts, messages
from sluice_core.model.checkable import first_flaw
from sluice_core.model.lineage import added
from sluice_core.model.ownership import ownership
from sluice_core.policy.model import POLICY_PATH
from sluiced.git import history
from sluiced.git.commits import Builder
from sluiced.git.contents import Digests
from sluiced.git.libgit2 import pygit2
from sluiced.git.merges import Merger
from sluiced.git.mirror import Mirror
from sluiced.git.objects import Objects
from sluiced.git.settings import UrlReader
from sluiced.git.trees import changed_paths, written_paths
from sluiced.system.clock import utc_offset

MAX_UNION_BYTES = 4 * MIB
MAX_TEST_FILE_BYTES = 16 * MIB
MAX_EDITED_BYTES = MIB


class Answers:
    def __init__(self, private: Mirror, sign: Callable[[bytes], str] = lambda _: "") -> None:
        self._objects, self._sign = private.objects, sign
        self._merger = Merger(private)
        self._digests = Digests(private.objects)
        self._urls = UrlReader(private)

    def answer(self, query: facts.Query[Any]) -> facts.Answer:
        if isinstance(query, facts.UtcOffset):
            return utc_offset(query.zone, query.quarter)
        return self._about_trees(query)

    def _about_trees(self, query: facts.Query[Any]) -> facts.Answer:
        objects = self._objects
        match query:
            case facts.TreeOf(commit):
                return objects.commit(commit).tree
            case facts.PolicyText(tree):
                return objects.file(tree, POLICY_PATH, MAX_POLICY_BYTES)
            case facts.BesidesPolicy(tree):
                return digest(repr([entry for entry in objects.tree(tree).items() if entry[0] != POLICY_PATH.encode()]))
            case facts.Urls(tree):
                return self._urls.urls(tree)
            case facts.Submodules(tree):
                return self._urls.submodules(tree)
            case facts.Contents(tree, paths):
                return self._digests.of(tree, paths)
            case facts.Files(tree, paths):
                return self._digests.files(tree, paths)
            case facts.ChangedPaths(before, after):
                return frozenset(islice(changed_paths(objects, before, after), MAX_CHANGED_PATHS))
        return self._about_files(query)

    def _about_files(self, query: facts.Query[Any]) -> facts.Answer:
        objects = self._objects
        match query:
            case facts.WordsIn(tree, path):
                return _words_in(objects, tree, path)
            case facts.LinesIn(tree, path):
                text = (objects.file(tree, path, MAX_TEST_FILE_BYTES) or b"").decode(errors="replace")
                return tuple(filter(None, map(str.rstrip, text.splitlines())))
            case facts.OnlyAdds(before, after, path):
                return _only_adds(objects, before, after, path)
            case facts.Edits(before, after, path):
                return _edits(objects, before, after, path)
            case facts.Hunks(before, after, path):
                return _hunks(objects, before, after, path)
            case facts.IsAtHand(commit):
                return objects.is_commit(commit)
            case facts.Merging(onto, part):
                return self._merger.merging(onto, part)
            case facts.OfferCommit(tree, parents, message):
                return objects.write_commit(
                    tree, parents, message, max(objects.commit(one).time for one in parents) + 1
                )
            case facts.MergeDrivers(commit, paths):
                return self._merger.drivers(commit, paths)
        return self._about_history(query)

    def _about_history(self, query: facts.Query[Any]) -> facts.Answer:
        objects = self._objects
        match query:
            case facts.Contains(commit, ancestor):
                return history.contains(objects, commit, ancestor)
            case facts.Describe(commit):
                return history.describe(objects, commit)
            case facts.Diverge(head, tip):
                return history.diverge(objects, head, tip)
            case facts.Added(commit, since):
                return added(self._merger.lineages.graph, commit, since)
            case facts.Own(head, tip):
                return ownership(self._merger.lineages.graph, self._merger.lineages.trace(head, tip))
            case facts.FromOutside(commit, tip, branch):
                return self._merger.lineages.outside(commit, tip, branch)
            case facts.PathFlaw(base, head):
                return first_flaw(written_paths(objects, objects.commit(base).tree, objects.commit(head).tree))
            case facts.Marks(tip, since):
                return history.marks(objects, tip, since)
        return self._about_merges(query)

    def _about_merges(self, query: facts.Query[Any]) -> facts.Answer:
        objects = self._objects
        match query:
            case facts.Form(base, parts):
                return self._merger.form(base, parts)
            case facts.ConflictsWith(part, before, after):
                return self._merger.conflicts_with(part, before, after)
            case facts.CiCommit(tree, base, run):
                return objects.write_commit(tree, [base], messages.of_ci_run(run), objects.commit(base).time + 1)
            case facts.Build():
                return Builder(objects, self._merger, query, self._sign).build()
        raise AssertionError(f"nothing answers {query!r}")


def _words_in(objects: Objects, tree: str, path: str) -> frozenset[str] | None:
    text = objects.file(tree, path, MAX_TEST_FILE_BYTES)
    return None if text is None else frozenset(WORD.findall(text.decode(errors="replace")))


def _only_adds(objects: Objects, before: str, after: str, path: str) -> bool:
    old, new = (objects.file(objects.commit(oid).tree, path, MAX_UNION_BYTES) for oid in (before, after))
    if old is None or new is None or len(new) > MAX_UNION_BYTES or b"\0" in new:
        return False
    lines = iter(new.splitlines())
    return all(line in lines for line in old.splitlines())


def _differing_texts(objects: Objects, before: str, after: str, path: str) -> tuple[bytes, bytes] | None:
    old, new = (objects.file(objects.commit(oid).tree, path, MAX_EDITED_BYTES) for oid in (before, after))
    texts = old or b"", new or b""
    return None if old == new or any(len(text) > MAX_EDITED_BYTES or b"\0" in text for text in texts) else texts


def _hunks(objects: Objects, before: str, after: str, path: str) -> str | None:
    if not (texts := _differing_texts(objects, before, after, path)):
        return None
    patch = pygit2.Patch.create_from(*texts).data
    return b"".join(patch.partition(b"\n@@")[1:]).decode(errors="replace").lstrip()


def _edits(objects: Objects, before: str, after: str, path: str) -> str | None:
    """A `#!` line counts as near, since it says what the others mean."""
    if not (texts := _differing_texts(objects, before, after, path)):
        return None
    patch = pygit2.Patch.create_from(*texts)
    first = texts[1].partition(b"\n")[0].decode(errors="replace")
    lines = (line for hunk in patch.hunks for line in (hunk.header, *(one.content for one in hunk.lines)))
    return (f"{first}\n" if first.startswith("#!") else "") + "".join(lines)

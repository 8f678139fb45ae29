"""Forming candidates.

A head is merged from the bases that `ownership` gives it, and otherwise as `git merge` would: with
the attributes of the candidate's base and nobody's own settings.
With one merge base the result depends on three trees alone, and is kept by them: after a landing, the rest of
a candidate is formed again without merging anything. Trees that changed apart are merged in this process.
"""

import hashlib
import re
import signal
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from sluice_core.base.limits import MAX_CONFLICT_PATHS, MAX_REPAIRED_CONFLICTS
from sluice_core.model.facts import Conflicted, Formed, Merge, Part, Stage, original_path
from sluice_core.model.lineage import Landed, Lineages
from sluice_core.model.messages import CANDIDATE_MESSAGE
from sluice_core.model.ownership import Ownership, ownership
from sluiced.git.attributes import Attributes, Sources
from sluiced.git.cache import Cache
from sluiced.git.database import as_damage, damaged
from sluiced.git.environment import Config
from sluiced.git.history import History
from sluiced.git.mirror import Mirror
from sluiced.git.objects import show
from sluiced.git.trees import copy_paths, merge_disjoint
from sluiced.system.errors import Unreachable
from sluiced.system.files import put

_STAGE = re.compile(rb"([0-7]+) ([0-9a-f]+) ([123])\t(.*)", re.DOTALL)
_OID = re.compile(rb"[0-9a-f]{40,64}")
_NO_DRIVER = (b"set", b"unset", b"unspecified", b"")


class Clash(NamedTuple):
    """A merge with conflicts: where they are, and the tree that has git's markers in it."""

    paths: tuple[bytes, ...] = ()
    tree: str = ""
    stages: tuple[Stage, ...] = ()


@dataclass(frozen=True, eq=False)  # Compared by identity, so that it is a cheap key for the step after it.
class Step:
    """One part, merged."""

    tree: str
    own: Ownership | None
    landed: Landed


class Merger:
    def __init__(self, private: Mirror) -> None:
        self._private, self._objects = private, private.objects
        self.lineages = Lineages(History(private.objects))
        self._attributes = Attributes(private.objects)
        self._steps: Cache[tuple[str | Step, Part], Step | Clash] = Cache()
        self._trees: Cache[tuple[str, str, str, Sources], str | Clash] = Cache()

    def form(self, base: str, parts: Sequence[Part]) -> Formed | Conflicted:
        steps = self.steps(base, parts)
        if isinstance(steps, Conflicted):
            return steps
        commit = self._commit(steps[-1].tree, base, *(part.head for part in parts if part.head)) if steps else base
        return Formed(commit, tuple(step.tree for step in steps), tuple(step.own for step in steps))

    def merging(self, onto: str, part: Part) -> Merge:
        assert part.head
        merged = self._steps.get((onto, part), partial(self._merge, onto, (), part))
        if not isinstance(merged, Clash):
            return Merge(self._commit(merged.tree, onto, part.head))
        conflicts = tuple(sorted(map(show, merged.paths)))
        are_text = all(show(path).encode() == path for path in merged.paths)  # Otherwise they name no real file.
        is_workable = merged.tree and are_text and 0 < len(conflicts) <= MAX_REPAIRED_CONFLICTS
        return Merge(self._commit(merged.tree, onto, part.head) if is_workable else "", conflicts, merged.stages)

    def steps(self, base: str, parts: Sequence[Part]) -> list[Step] | Conflicted:
        steps: list[Step] = []
        for index, part in enumerate(parts):
            step = self._steps.get((steps[-1] if steps else base, part), partial(self._merge, base, steps, part))
            if isinstance(step, Clash):
                return Conflicted(index, tuple(sorted(_paths_of(step))[:MAX_CONFLICT_PATHS]))
            if not self._objects.has(step.tree):
                raise damaged(f"the candidate's tree {step.tree} has been pruned")
            steps.append(step)
        return steps

    def conflicts_with(self, part: Part, before: str, after: str) -> tuple[str, ...]:
        """The paths in which a part conflicts with one change of the branch.

        Where it was in conflict before that change, the change is tried on the tree that has git's markers in it. It
        applies cleanly there unless it meets the part's lines.
        """
        paths = _paths_of(self._merge(after, (), part))
        earlier = self._merge(before, (), part) if paths else None
        if isinstance(earlier, Clash) and earlier.tree and (old := paths & _paths_of(earlier)):
            marked = self.three_way(self._tree(before), self._tree(after), earlier.tree, self.sources(before))
            paths -= old - _paths_of(marked)
        return tuple(sorted(paths))

    def drivers(self, commit: str, paths: Iterable[str]) -> tuple[tuple[str, str], ...]:
        """The paths for which the commit's attributes name a merge driver, each with that name."""
        sources = self.sources(commit)
        if b"merge=" not in self._attributes.text(sources):
            return ()
        config = self._with_attributes(sources)
        listed = b"".join(path.encode(errors="replace") + b"\0" for path in sorted(paths))
        ran = self._private.git.run("check-attr", "--stdin", "-z", "merge", stdin=listed, config=config)
        fields = ran.out.split(b"\0")
        named = zip(fields[::3], fields[2::3], strict=False)
        return tuple((show(path), show(value)) for path, value in named if value not in _NO_DRIVER)

    def sources(self, base: str) -> Sources:
        return self._attributes.sources(self._tree(base))

    def three_way(self, base: str, ours: str, theirs: str, sources: Sources) -> str | Clash:
        """Merge two trees that both came from a third."""

        def merge() -> str | Clash:
            if tree := merge_disjoint(self._objects, base, ours, theirs):
                return tree
            root = self._commit(base)
            return self._ask_git(self._commit(ours, root), self._commit(theirs, root), sources)

        return self._trees.get((base, ours, theirs, sources), merge)

    def _merge(self, base: str, ahead: Sequence[Step], part: Part) -> Step | Clash:
        tree, sources = ahead[-1].tree if ahead else self._tree(base), self.sources(base)
        if part.head:
            lineage = self.lineages.trace(part.head, base)
            own = ownership(self.lineages.graph, lineage, (step.landed for step in ahead))
            if part.repair:
                made_on = self._objects.commit(part.repair).parents[0]
                merged = self.three_way(self._tree(made_on), tree, self._tree(part.repair), sources)
            else:
                merged = self._merge_head(tree, part.head, own, sources)
            return merged if isinstance(merged, Clash) else Step(merged, own, Landed(part.id, frozenset(own.commits)))
        for work in part.undoes:
            merged = self.three_way(self._tree(work.commit), tree, self._tree(work.before), sources)
            if isinstance(merged, Clash):
                return merged
            tree = merged
        return Step(tree, None, Landed(part.id, frozenset(), tuple(work.id for work in part.undoes)))

    def _merge_head(self, tree: str, head: str, own: Ownership, sources: Sources) -> str | Clash:
        if not own.bases:
            return Clash()
        if len(own.bases) > 1 and not own.superseded:
            return self._ask_git(self._commit(tree, *own.bases), head, sources)
        # A squashed commit clashes with its own landing wherever it was changed later, and the landing is the newer.
        base, *others = sorted(own.bases, key=lambda commit: commit in own.superseded)
        for other in others:
            merged = self._ask_git(base, other, sources)
            if isinstance(merged, Clash):
                if not merged.tree:
                    return merged
                stale = merged.paths if other in own.superseded else ()
                merged = copy_paths(self._objects, merged.tree, self._tree(base), stale)
            base = self._commit(merged, base, other)
        return self.three_way(self._tree(base), tree, self._tree(head), sources)

    def _tree(self, commit: str) -> str:
        return self._objects.commit(commit).tree

    def _commit(self, tree: str, *parents: str) -> str:
        time = max((self._objects.commit(parent).time for parent in parents), default=0) + 1
        return self._objects.write_commit(tree, parents, CANDIDATE_MESSAGE, time)

    def _ask_git(self, ours: str, theirs: str, sources: Sources) -> str | Clash:
        config = self._with_attributes(sources)
        ran = self._private.git.run("merge-tree", "--write-tree", "-z", ours, theirs, config=config)
        if ran.timed_out or ran.code in (-signal.SIGABRT, -signal.SIGSEGV):
            return Clash()  # Git cannot finish some tangles of renames, however often it is asked.
        if ran.stopped:
            raise Unreachable("interrupted", f"a merge did not finish: {ran.stopped}", "try again")
        tree, *fields = ran.out.split(b"\0")
        # A missing object exits 1, as a conflict does, and git 2.39 even merges on past a missing tree.
        unread = re.search(r"^error: .*(could not read|unable to|corrupt|is empty)", ran.err, re.I | re.M)
        if ran.code not in (0, 1) or not _OID.fullmatch(tree) or unread:
            raise damaged(ran.words)
        return tree.decode() if ran.ok else _clash(tree.decode(), fields)

    def _with_attributes(self, sources: Sources) -> Config:
        text = self._attributes.text(sources)
        path = self._private.directory / f"attributes-{hashlib.sha256(text).hexdigest()[:16]}"
        with as_damage():
            put(path, text)
        return [("core.attributesFile", str(path))]


def _paths_of(merged: Step | str | Clash) -> set[str]:
    return {original_path(show(path)) for path in merged.paths} if isinstance(merged, Clash) else set()


def _clash(tree: str, fields: list[bytes]) -> Clash:
    """Its paths are the conflicted files; or, where there is none, the paths in git's messages about conflicts."""
    end = [*fields, b""].index(b"")
    entries, messages = [one.groups() for one in map(_STAGE.fullmatch, fields[:end]) if one], fields[end + 1 :]
    paths = [path for *_, path in entries]
    stages = (Stage(show(path), int(number), mode.decode(), oid.decode()) for mode, oid, number, path in entries)
    while not end and messages and messages[0].isdigit() and len(messages[0]) < 10:
        count = int(messages[0])
        if count + 1 < len(messages) and messages[count + 1].startswith(b"CONFLICT"):
            paths += messages[1 : count + 1]
        messages = messages[count + 3 :]
    return Clash(tuple(dict.fromkeys(paths)), tree, tuple(stages))

"""Commits, and the answer to each of the core's queries. Ids depend on content alone.

Each commit has a bit, given in the order of making, and knows its history as a mask of those bits. So ancestry
is one AND, and the highest bit of a shared history is always a best merge base.
"""

import re
from hashlib import sha1
from typing import NamedTuple

from msgspec.structs import replace

from sluice_core.base import sshsig
from sluice_core.base.limits import MAX_COMMITS, MAX_ENVELOPE_BYTES, MAX_POLICY_BYTES
from sluice_core.checks import lists
from sluice_core.merge.conflicts import overlap
from sluice_core.model import facts
from sluice_core.model.checkable import first_flaw
from sluice_core.model.envelope import write_envelope
from sluice_core.model.lineage import Landed, Lineages, added
from sluice_core.model.messages import CANDIDATE_MESSAGE, COMMITTER_EMAIL, of_ci_run, of_repair
from sluice_core.model.ownership import mark_landing, ownership
from sluice_core.model.pushed import Pushed
from sluice_core.model.runs import RepairResult
from sluice_core.model.trailers import COMMITTER_HEADER, Trailers, quote, read_mark, write_headers, write_message
from sluice_core.policy.model import POLICY_PATH, URL_FILES
from sluice_core.repairs import taking
from sluiced.system.clock import utc_offset
from sluiced.system.limits import MAX_HISTORY_COMMITS
from tests.support.model.trees import EMPTY, Trees


class Commit(NamedTuple):
    tree: str
    parents: tuple[str, ...]
    message: str
    committer: str
    time: int
    bit: int
    history: int
    line: int  # Its first-parent history.
    mark: Trailers | None


class Git:
    """An object store with no refs: whoever uses it keeps those."""

    def __init__(self):
        self.trees = Trees()
        self.commits = {}
        self.lists = {}  # Of tests, by their digests.
        self._by_bit = []
        self.lineages = Lineages(self)

    def commit(self, parent, change, message="Change", *, committer="agent@example.com", time=0):
        """A commit on `parent`, or a root. `change` maps a path to its text, or to None to delete it."""
        tree = self.trees.draft(self.tree(parent) if parent else EMPTY).write(dict(change))
        return self.write(tree, (parent,) if parent else (), message, committer, time)

    def envelope(self, head, envelope):
        return self.commit(head, {}, write_envelope(envelope).decode(), time=int(envelope.time))

    def write(self, tree, parents, message, committer=COMMITTER_EMAIL, time=0, headers=None):
        oid = sha1(repr((tree, parents, message, committer, time, *(headers or {}).items())).encode()).hexdigest()
        if oid not in self.commits:
            bit = len(self._by_bit)
            mark = read_mark(oid, parents, committer, message, headers or {})
            history = self._history(parents) | 1 << bit
            line = (self.commits[parents[0]].line if parents else 0) | 1 << bit
            self.commits[oid] = Commit(tree, parents, message, committer, time, bit, history, line, mark)
            self._by_bit.append(oid)
        return oid

    def parents(self, commit):
        return self.commits[commit].parents

    def mark(self, commit):
        return self.commits[commit].mark

    def fork(self, head, tip):
        shared = self.commits[tip].line & self.commits[head].history
        return self._by_bit[shared.bit_length() - 1] if shared else None

    def commits_beyond(self, head, others):
        return self._listed(self.commits[head].history & ~self._history(others))

    def merge_bases(self, ours, theirs):
        return self._merge_bases(self._history(ours) & self.commits[theirs].history)

    def own(self, head, tip, ahead=()):
        return ownership(self, self.lineages.trace(head, tip), ahead)

    def path_flaw(self, base, head):
        diff = self.trees.diff(self.tree(base), self.tree(head))
        return first_flaw((path.encode(), None) for path, _, after in diff if after is not None)

    def tree(self, commit):
        return self.commits[commit].tree

    def files(self, commit):
        return self.trees.files(self.tree(commit))

    def contains(self, commit, ancestor):
        return ancestor in self.commits and bool(self.commits[commit].history >> self.commits[ancestor].bit & 1)

    def answer(self, query):
        return _ANSWERS[type(query)](self, query)

    def describe(self, oid):
        each = self.commits[oid]
        message = each.message.encode()[: MAX_ENVELOPE_BYTES + 1]
        about = {"committer": each.committer, "time": each.time, "authored": each.message.strip()}
        return Pushed(oid=oid, message=message, parents=each.parents, **about)

    def diverge(self, head, tip):
        ours, theirs = self.commits[tip].history, self.commits[head].history
        fork = self.fork(head, tip)
        own = self._listed(theirs & ~self._history([fork] if fork else []))
        bases = self._merge_bases(ours & theirs)
        diff = self.trees.diff(self.tree(bases[0]) if bases else EMPTY, self.tree(head))
        paths = frozenset(path for path, _, _ in diff)
        return facts.Divergence(fork, bool(bases), frozenset(own[-MAX_COMMITS - 1 :]), paths)

    def marks(self, tip, since=None):
        known = self.commits[since].history if since in self.commits else 0
        found = []
        for oid, _ in zip(self._line(tip), range(MAX_HISTORY_COMMITS), strict=False):
            if known >> self.commits[oid].bit & 1:
                break
            found.append(self.commits[oid].mark)
        return tuple(mark for mark in reversed(found) if mark)

    def form(self, base, parts):
        steps = self._steps(base, parts)
        if isinstance(steps, facts.Conflicted):
            return steps
        trees = tuple(tree for _, tree in steps)
        heads = (part.head for part in parts if part.head)
        commit = self.write(trees[-1], (base, *heads), CANDIDATE_MESSAGE) if parts else base
        return facts.Formed(commit, trees, tuple(own for own, _ in steps))

    def conflicts_with(self, part, before, after):
        steps, changed = self._steps(after, [part]), self.diverge(after, before).paths
        paths = steps.paths if isinstance(steps, facts.Conflicted) else ()
        return tuple(path for path in paths if overlap(frozenset([path]), changed))

    def build(self, query, sign=lambda commit: ""):
        """`sign` stands for the key of the host that asks."""
        writer = _LandingWriter(self, query, sign)
        if not query.entries:
            message = "Test whether the remote takes a push\n" if query.is_an_inquiry else "Cancel a landing\n"
            return writer.built(writer.write(self.tree(query.base), (query.base,), message, {}), ())
        steps = self._steps(query.base, [entry.part for entry in query.entries])
        if isinstance(steps, facts.Conflicted):
            return steps
        ends = [query.base]
        for entry, (own, tree) in zip(query.entries, steps, strict=True):
            head, parents, mark = entry.part.head, (ends[-1],), replace(entry.mark, before=ends[-1])
            if head and query.mode == "merge":
                parents += (head,)
            elif head and query.mode == "rebase":
                parents = (self._replay(ends[-1], own.commits, query.time),)
            if head:
                mark = mark_landing(mark, own, self.commits_beyond(head, ends[-1:]) if parents[1:] else [head])
            text = entry.message or mark.subject
            if query.preview:
                ends.append(self.write(tree, parents, quote(text) + "\n"))
            else:
                message = write_message(text, mark, parents[0])
                ends.append(writer.write(tree, parents, message, write_headers(mark)))
        return writer.built(ends[-1], tuple(ends[1:]))

    def _steps(self, base, parts):
        """For each part: its own commits, and the tree after it."""
        draft, ahead, steps = self.trees.draft(self.tree(base)), [], []
        for index, part in enumerate(parts):
            own = self.own(part.head, base, ahead) if part.head else None
            if own and not own.bases:
                return facts.Conflicted(index, ())
            changes = [(self.tree(work.commit), self.tree(work.before)) for work in part.undoes]
            changes += [self._change_of(part, own)] if own else []
            for old, new in changes:
                if clashes := draft.merge(self.trees.diff(old, new)):
                    return facts.Conflicted(index, clashes)
            ahead.append(Landed(part.id, frozenset(own.commits if own else ()), tuple(w.id for w in part.undoes)))
            steps.append((own, draft.id))
        return steps

    def _change_of(self, part, own):
        if part.repair:
            return self.tree(self.parents(part.repair)[0]), self.tree(part.repair)
        return self._tree_below(own), self.tree(part.head)

    def merging(self, onto, part):
        own, draft = self.own(part.head, onto), self.trees.draft(self.tree(onto))
        if not own.bases:
            return facts.Merge()
        conflicts = draft.merge(self.trees.diff(*self._change_of(part, own)))
        return facts.Merge(self.write(draft.id, (onto, part.head), CANDIDATE_MESSAGE), tuple(sorted(conflicts)))

    def repaired(self, job, change):
        """What sluice takes from a repair that has made this change, or why it takes nothing."""
        before = self.files(job.merge.commit)
        change = {
            path: text for path, text in change.items() if taking.may_take(job, path) and before.get(path) != text
        }
        tree = self.trees.draft(self.tree(job.merge.commit)).write(change)
        left = tuple(path for path in job.merge.conflicts if (self.trees.files(tree).get(path) or "").startswith("<<<"))
        if not change and job.on != "overlap":
            return "it changed nothing that it may change"
        if not left and tree == self.tree(job.onto):
            return "it left nothing of the submission"
        commit = self.write(tree, (job.onto, job.head), of_repair(job.repair.name, job.on))
        return RepairResult(commit=commit, paths=tuple(sorted(change)), conflicts=left)

    def _tree_below(self, own):
        history = self._history(base for base in own.bases if base not in own.superseded)
        tree = self._base_tree(history)
        for other in (self.commits[base] for base in own.superseded):
            draft, before = self.trees.draft(tree), self.trees.files(tree)
            clashes = draft.merge(self.trees.diff(self._base_tree(history & other.history), other.tree))
            tree, history = draft.write({path: before.get(path) for path in clashes}), history | other.history
        return tree

    def _replay(self, onto, own, time):
        """Replay all but the last commit. One that does not apply is folded into the next."""
        old, tree = None, self.tree(onto)
        for each in [self.commits[oid] for oid, parents in own.items() if len(parents) < 2][:-1]:
            old = old or (self.tree(each.parents[0]) if each.parents else EMPTY)
            draft = self.trees.draft(tree)
            if not draft.merge(self.trees.diff(old, each.tree)):
                if draft.id != tree or old == each.tree:
                    onto = self.write(draft.id, (onto,), quote(each.message) + "\n", time=time)
                tree, old = draft.id, None
        return onto

    def _base_tree(self, shared):
        """Several merge bases are first merged with each other, as git does."""
        if not shared:
            return EMPTY
        first, *others = (self.commits[oid] for oid in self._merge_bases(shared))
        if not others:
            return first.tree
        draft, history = self.trees.draft(first.tree), first.history
        for other in others:
            draft.merge(self.trees.diff(self._base_tree(history & other.history), other.tree))
            history |= other.history
        return draft.id

    def _merge_bases(self, shared):
        bases = []
        while shared:
            bases.append(self._by_bit[shared.bit_length() - 1])
            shared &= ~self.commits[bases[-1]].history
        return bases

    def _history(self, commits):
        mask = 0
        for oid in commits:
            mask |= self.commits[oid].history
        return mask

    def _listed(self, mask):
        """Parents before children."""
        oids = []
        while mask:
            bit = mask.bit_length() - 1
            oids.append(self._by_bit[bit])
            mask ^= 1 << bit
        return oids[::-1]

    def _line(self, oid):
        while oid:
            yield oid
            oid = next(iter(self.commits[oid].parents), None)

    def _urls(self, tree):
        """Only plain `url = ...` lines: tests/sluiced/git has the rest of git's syntax."""
        texts = ((path, self.trees.files(tree).get(path)) for path in URL_FILES)
        return frozenset((path, url) for path, text in texts if text for url in re.findall(r"url *= *(\S+)", text))

    def words_in(self, tree, path):
        text = self.trees.files(tree).get(path)
        return None if text is None else frozenset(re.findall(r"\w+", text))

    def _policy_text(self, tree):
        text = self.trees.files(tree).get(POLICY_PATH)
        return None if text is None else text.encode()[: MAX_POLICY_BYTES + 1]


class _LandingWriter:
    """Writes the commits of one `Build`, with its committer and its signatures."""

    def __init__(self, git, query, sign):
        self._git, self._query, self._sign = git, query, sign
        self._given, self._signatures, self._signers = iter(query.signatures), [], set()

    def write(self, tree, parents, message, headers):
        query = self._query
        if address := query.committer.partition("<")[2].removesuffix(">"):
            headers = headers | {COMMITTER_HEADER: address}
        content = repr((tree, parents, message, query.time, headers)).encode()
        signature = self._sign(content) if query.sign else next(self._given, "")
        signer = sshsig.signer(signature, content, sshsig.GIT_NAMESPACE) if signature else None
        self._signatures.append(signature)
        self._signers.add(signer)
        headers = headers | {"gpgsig": signature} if signer else headers
        return self._git.write(tree, parents, message, address or COMMITTER_EMAIL, query.time, headers)

    def built(self, commit, ends):
        signer = next(iter(self._signers)) if len(self._signers) == 1 else None
        return facts.Built(commit, ends, tuple(self._signatures) if signer else (), signer or "")


_ANSWERS = {
    facts.TreeOf: lambda git, query: git.tree(query.commit),
    facts.PolicyText: lambda git, query: git._policy_text(query.tree),
    facts.BesidesPolicy: lambda git, query: git.trees.without(query.tree, POLICY_PATH),
    facts.Urls: lambda git, query: git._urls(query.tree),
    facts.Submodules: lambda git, query: frozenset(),
    facts.Contents: lambda git, query: git.trees.digest(query.tree, query.paths),
    facts.Files: lambda git, query: git.trees.matching(query.tree, query.paths),
    facts.ChangedPaths: lambda git, query: frozenset(path for path, *_ in git.trees.diff(query.before, query.after)),
    facts.CompareLists: lambda git, query: lists.compare(query, lambda run: git.lists.get(run.list.digest)),
    facts.WordsIn: lambda git, query: git.words_in(query.tree, query.path),
    facts.LinesIn: lambda git, query: _lines(git.trees.files(query.tree).get(query.path, "")),
    facts.OnlyAdds: lambda git, query: False,  # A file has no lines here.
    facts.Edits: lambda git, query: "\n".join(
        git.files(one).get(query.path, "") for one in (query.before, query.after)
    ),
    facts.Hunks: lambda git, query: f"+{git.files(query.after).get(query.path, '')}",
    facts.ConflictsWith: lambda git, query: git.conflicts_with(query.part, query.before, query.after),
    facts.MergeDrivers: lambda git, query: (),
    facts.UtcOffset: lambda git, query: utc_offset(query.zone, query.quarter),
    facts.Contains: lambda git, query: git.contains(query.commit, query.ancestor),
    facts.IsAtHand: lambda git, query: query.commit in git.commits,
    facts.Describe: lambda git, query: git.describe(query.commit),
    facts.Diverge: lambda git, query: git.diverge(query.head, query.tip),
    facts.Added: lambda git, query: added(git, query.commit, query.since),
    facts.Own: lambda git, query: git.own(query.head, query.tip),
    facts.FromOutside: lambda git, query: git.lineages.outside(query.commit, query.tip, query.branch),
    facts.PathFlaw: lambda git, query: git.path_flaw(query.base, query.head),
    facts.Marks: lambda git, query: git.marks(query.tip, query.since),
    facts.Form: lambda git, query: git.form(query.base, query.parts),
    facts.Merging: lambda git, query: git.merging(query.onto, query.part),
    facts.Build: lambda git, query: git.build(query),
    facts.OfferCommit: lambda git, query: git.write(query.tree, query.parents, query.message),
    facts.CiCommit: lambda git, query: git.write(query.tree, (query.base,), of_ci_run(query.run)),
}


def _lines(text):
    """In a text of one line, each word stands for a line."""
    return tuple(filter(str.strip, text.splitlines()) if "\n" in text else text.split())

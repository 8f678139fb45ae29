"""The commits as they would be if every landing were a merge, and what plain git makes of them."""

import subprocess

import pygit2

_NOBODY = pygit2.Signature("oracle", "oracle@example.invalid", 0, 0)


class Graph:
    """It reads the objects of other repositories, and writes only to its own."""

    def __init__(self, path, object_directories):
        pygit2.init_repository(path, bare=True)
        (path / "objects/info/alternates").write_text("".join(f"{folder}\n" for folder in object_directories))
        self._path, self._repository = path, pygit2.Repository(path)
        self._landed_heads, self._ancestors, self._copies = {}, {}, {}

    def join(self, landing, head):
        """Take the head for a parent of the commit that it landed as."""
        self._landed_heads[landing] = head

    def parents(self, commit):
        parents = [str(parent) for parent in self._repository[commit].parent_ids]
        return list(dict.fromkeys([*parents, *filter(None, [self._landed_heads.get(commit)])]))

    def ancestors(self, commit):
        """With the commit itself."""
        if commit not in self._ancestors:
            self._ancestors[commit] = frozenset([commit]).union(*map(self.ancestors, self.parents(commit)))
        return self._ancestors[commit]

    def oldest_first(self, commits):
        return sorted(commits, key=lambda commit: (len(self.ancestors(commit)), self.subject(commit)))

    def subject(self, commit):
        return self._repository[commit].message.partition("\n")[0]

    def tree(self, commit):
        return str(self._repository[commit].tree_id)

    def files(self, tree):
        return {entry.name: entry.data.decode() for entry in self._repository[tree]}

    def merge(self, tree, shared, commit):
        """`git merge` of a commit into a tree that has only `shared` in common with it. None on a conflict."""
        return self._merge(self._commit(tree, map(self._copy, self.oldest_first(shared))), self._copy(commit))

    def apply(self, tree, old, new):
        """Make in a tree the change from one commit to another. None on a conflict."""
        base = self._commit(self.tree(old), [])
        return self._merge(self._commit(tree, [base]), self._commit(self.tree(new), [base]))

    def _merge(self, ours, theirs):
        done = subprocess.run(
            ["git", f"--git-dir={self._path}", "merge-tree", "--write-tree", ours, theirs], capture_output=True
        )
        assert done.returncode in (0, 1) and done.stdout, done
        return None if done.returncode else done.stdout.decode().strip()

    def _copy(self, commit):
        if commit not in self._copies:
            self._copies[commit] = self._commit(self.tree(commit), map(self._copy, self.parents(commit)), commit)
        return self._copies[commit]

    def _commit(self, tree, parents, message=""):
        return str(self._repository.create_commit(None, _NOBODY, _NOBODY, message, tree, list(parents)))

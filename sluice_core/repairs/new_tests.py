"""What the files tell of the tests that a repaired submission brings, where the run of its author's head does not."""

from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property

from sluice_core.checks import lists, source_text
from sluice_core.checks.changed_files import MAX_FILES_SEARCHED, Changes
from sluice_core.checks.edited_lines import Edit
from sluice_core.checks.lists import WORD
from sluice_core.model.facts import ChangedPaths, LinesIn, WordsIn
from sluice_core.model.lists import AddedTest, LostTest
from sluice_core.repairs import losses


class NewTests:
    """Each is one change. The author's and the tip's are both since the author's base."""

    def __init__(self, author: Changes, tip: Changes, repair: Changes) -> None:
        self.ask, self.author, self.tip, self.repair = author.ask, author, tip, repair

    def switched_off(self, passing: Collection[AddedTest]) -> list[str]:
        """Those of the author that the repair took out, or that do not pass after it named them or added a skip."""
        (base, head), (before, after) = self.author.trees, self.repair.trees
        written, repaired = (losses.code_paths(self.ask, *one.trees) for one in (self.author, self.repair))
        new = {path: self._begun(head, [path]) - self._begun(base, [path]) for path in written}
        both = {*written, *repaired}
        cut = (self._begun(before, repaired) - self._begun(after, repaired)) & (
            self._begun(head, both) - self._begun(after, both)  # The tip may have written the same test.
        )
        passed: dict[str, set[str]] = {}
        for test in passing:
            passed.setdefault(test.file, set()).update(WORD.findall(test.name))
        undone = Edit(self._edit.put_in, self._edit.taken_out)
        named, adds_a_skip = undone.words_cut.keys(), self._edit.skips and not undone.skips

        def is_off(name: str, path: str) -> bool:
            words = {*WORD.findall(name)}
            is_aimed_at = adds_a_skip or words <= named or path.rpartition("/")[2].rsplit(".", 1)[0] in named
            return name in cut or (is_aimed_at and not any(words <= passed.get(file, set()) for file in (path, "")))

        return [name for path, names in new.items() for name in names if is_off(name, path)]

    def is_named_by_the_repair(self, test: LostTest) -> bool:
        """Whether it puts in or takes out the test's own name, or a word of its parameters."""
        name, parameters = ({*WORD.findall(part)} for part in lists.parts(test.name))
        return name <= self._repairs_words or not parameters.isdisjoint(self._repairs_words)

    def is_a_case_that_the_tip_cut(self, test: LostTest) -> bool:
        return any(word in self._words_cut_by_the_tip for word in WORD.findall(lists.parts(test.name)[1]))

    @cached_property
    def _edit(self) -> Edit:
        """A line that has gone to another file is in neither part."""
        paths = losses.code_paths(self.ask, *self.repair.trees)
        old, new = (
            Counter(line.lstrip() for path in paths for line in self.ask(LinesIn(tree, path)))
            for tree in self.repair.trees
        )
        return Edit(old - new, new - old)

    @cached_property
    def _repairs_words(self) -> set[str]:
        return {*self._edit.words_cut, *Edit(self._edit.put_in, self._edit.taken_out).words_cut}

    @cached_property
    def _words_cut_by_the_tip(self) -> set[str]:
        cut = set[str]()
        for path in sorted(self.ask(ChangedPaths(*self.tip.trees)))[:MAX_FILES_SEARCHED]:
            if (old := self.ask(WordsIn(self.tip.trees[0], path))) is not None:
                new = self.ask(WordsIn(self.tip.trees[1], path))
                cut.update((*old, *WORD.findall(path)) if new is None else old - new)
        return cut

    def _begun(self, tree: str, paths: Iterable[str]) -> Counter[str]:
        return Counter(name for path in paths for name in source_text.tests_begun(self.ask(LinesIn(tree, path))))

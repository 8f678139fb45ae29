"""A commit's reason for losing tests is spent once another submission has brought what that commit does.

It may have come as it is, or as a copy. An empty commit stands for those under it, and its reason must have landed too.
"""

from collections.abc import Sequence

from sluice_core.checks.edited_lines import Edit
from sluice_core.merge import stacks
from sluice_core.model.facts import ChangedPaths, Facts, Marks, Own, TreeOf, WordsIn
from sluice_core.model.submissions import Submission


def are_all_spent(
    ask: Facts, member: Submission, tip: str, ahead: Sequence[Submission], trees: tuple[str, str]
) -> bool:
    """`trees` are the candidate's, before and after this member, and `ahead` are the members before it."""
    assert member.analysis
    own = ask(Own(member.head, member.analysis.base))
    if not own.bases or not (reasons := stacks.giving_a_reason(ask, own)):
        return False
    whole = ask(TreeOf(own.bases[0])), ask(TreeOf(member.head))

    def changed_for_good(before: str, after: str) -> frozenset[str]:
        return ask(ChangedPaths(before, after)) & ask(ChangedPaths(*whole))

    def is_there(before: str, after: str, path: str) -> bool:
        if path not in ask(ChangedPaths(*trees)):
            is_in_head, is_here = (ask(WordsIn(tree, path)) is not None for tree in (whole[1], trees[1]))
            return is_here or not is_in_head  # Otherwise the file has been renamed, and is changed under that name.
        in_all = Edit.of(ask, *whole, path)
        lasting = Edit.of(ask, before, after, path).shared_with(in_all)
        brought = in_all.without(Edit.of(ask, *trees, path))
        return not lasting.is_empty and lasting.without(brought).is_empty

    def is_spent(commit: str) -> bool:
        before, after = (ask(TreeOf(one)) for one in ((*own.commits[commit], commit)[0], commit))
        if before != after:
            paths = changed_for_good(before, after)
            return bool(paths) and all(is_there(before, after, path) for path in paths)
        if after == whole[0]:  # Nothing is under it, so it stands for the next.
            after = ask(TreeOf(next((one for one, parents in own.commits.items() if commit in parents), commit)))
        if own.restores or not all(is_there(whole[0], after, path) for path in changed_for_good(whole[0], after)):
            return False
        return any(one.drops_tests == reasons[commit] for given in (ahead, ask(Marks(tip, None))) for one in given)

    return all(map(is_spent, reasons))

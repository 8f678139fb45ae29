"""Tests that go on under another name, in files that are laid out as source is."""

import re

import pytest

from sluice_core.base.names import WORKTREE_SOURCE
from sluice_core.model.lists import FileTests
from sluice_core.model.reports import lost_line
from tests.core.guard.suite import POLICY, Guarded, lost
from tests.core.guard.test_hidden_losses import settled
from tests.support.story import states

SKIPPED_WHOLE = "skip the file\n"


class Written(Guarded):
    """`def NAME: CASE …` is a test, and `-` skips it or a case. All that has the word `online` skips in an outage."""

    is_offline = False

    def __init__(self, files, **fleet):
        super().__init__(POLICY, dict.fromkeys(("t/a", "t/b", "t/c"), "") | files, **fleet)
        self.warm()

    def _cases(self, job, file):
        text = self.git.files(job.commit)[file]
        for mark, name, cases, body in re.findall(r"^def (-?)(\w+):(.*)\n((?: .*\n)*)", text, re.MULTILINE):
            for case in cases.split() or [""]:
                is_skipped = bool(mark or case.startswith("-") or (self.is_offline and "online" in body))
                yield f"{file[2:]}::{name}" + f"[{case.lstrip('-')}]" * bool(case), is_skipped, body

    def _failing(self, job, file):
        broken = self.git.files(job.commit).get("broken")
        return [
            name for name, is_skipped, body in self._cases(job, file) if broken and broken in body and not is_skipped
        ]

    def tests_of(self, job, host, failed_files):
        def of(file):
            text, failed = self.git.files(job.commit)[file], tuple(self._failing(job, file))
            if text.startswith(SKIPPED_WHOLE) or (self.is_offline and text.startswith("online")):
                return FileTests(skipped=(file.replace("/", "."),))
            cases = [case for case in sorted(self._cases(job, file)) if case[0] not in failed]
            return FileTests(*(tuple(one[0] for one in cases if one[1] == skips) for skips in (False, True)), failed)

        return {file: tests for file in self.files_run(job) if (tests := of(file)) != FileTests()}


def written(name, *lines, cases=""):
    return f"def {name}: {cases}\n" + "".join(f"    {line}\n" for line in lines or ["assert True"])


def escapes(name="escapes", line="assert page.escape('<') == '&lt;'"):
    return written(name, "page = Page()", line)


def keeps(cases="a b", name="keeps"):
    return written(name, "assert keep(text) == text", cases=cases)


TRIVIAL = {"t/z": written("one") + written("two") + written("three") + written("four")}
LAST = written("last", "assert tax(10) == 2")
LATER = escapes("-later", "assert page.escape('>') == '&gt;'")


@pytest.mark.parametrize("neighbours", [0, 2])
@pytest.mark.parametrize(
    ("files", "skipped"),
    [
        ({"t/a": escapes("-markup") + keeps() + LAST}, "a::escapes"),
        ({"t/a": keeps() + LAST, "t/b": escapes("-markup") + written("more")}, "a::escapes"),
        ({"t/a": escapes() + keeps("a -known_bug") + LAST}, "a::keeps[b]"),
        ({"t/a": escapes() + keeps("a -b", "leaves") + LAST}, "a::keeps[b]"),
        ({"t/a": None, "t/m": SKIPPED_WHOLE + escapes() + keeps() + LAST}, "a::escapes"),
        ({"t/a": keeps() + LAST, "t/idle": SKIPPED_WHOLE + escapes("markup")}, "a::escapes"),
    ],
)
def test_a_skip_under_a_new_name_fails_beside_new_tests(files, skipped, neighbours):
    queue = Written({"t/a": escapes() + keeps() + LAST, "t/idle": SKIPPED_WHOLE})
    others = [queue.submit("other", files={f"t/n{n}": written(f"new{n}")}) for n in range(neighbours)]
    weak = settled(queue, "weak", files=files | TRIVIAL)
    assert (weak.state, lost(weak)[0]) == ("failed", (skipped, "skipped"))
    assert all(other.state == "landed" for other in others)


@pytest.mark.parametrize(
    "files",
    [
        {"t/a": escapes("markup") + LATER + keeps("a -b")},
        {"t/a": escapes("markup") + escapes("-copy") + keeps("a -b")},
        {"t/a": escapes("markup", "assert quoted(page, 'x') is SAFE") + LATER + keeps("a -b")},
        {"t/a": escapes() + keeps("c -d")},
        {"t/a": escapes() + keeps("a -b", "leaves")},
        {"t/a": None, "t/m": escapes() + keeps("a -b"), "t/gpu": SKIPPED_WHOLE + escapes()},
    ],
)
def test_a_new_test_may_be_skipped_while_another_is_renamed(files):
    assert settled(Written({"t/a": escapes() + keeps("a -b")}), "good", files=files).state == "landed"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (escapes("markup") + LAST, "has moved or renamed 1 test: a::escapes"),
        (written("nothing") + LAST, "loses 1 test that passed without it: a::escapes (removed)"),
        (escapes("markup"), "loses 1 test that passed without it: a::last (removed); it has moved or renamed 1 more"),
    ],
)
def test_only_what_is_known_to_go_on_is_told_as_renamed(text, line):
    queue = Written({"t/a": escapes() + LAST})
    report = queue.ask("submission", id=settled(queue, "one", files={"t/a": text}).id)
    assert lost_line(report["lost_tests"], report["lost_test_count"], report["renamed_test_count"]) == line


@pytest.mark.parametrize(
    ("broken", "text", "state"),
    [
        ("escape", written("nothing") + keeps(), "failed"),
        ("escape", written("escapes_markup", "pass") + keeps(), "failed"),
        ("escape", escapes("quotes", "assert page.quote('<') == '&lt;'") + keeps(), "landed"),
        ("keep(", escapes() + written("keeps", "assert leave(text)", cases="c d"), "landed"),
    ],
)
def test_the_test_that_fails_on_a_red_tip_may_be_renamed_but_not_swapped(broken, text, state):
    queue = Written({"t/a": escapes() + keeps()})
    queue.push({"broken": broken})
    fix = settled(queue, "fix", files={"t/a": text, "broken": None})
    assert (fix.state, "fails without it, and no longer runs" in fix.reason) == (state, state == "failed")


@pytest.mark.parametrize("source", ["", f"{WORKTREE_SOURCE}here-{{}}"], ids=["by hash", "detached"])
@pytest.mark.parametrize(("written_as", "state"), [("Work", "failed"), ("Other work", "landed")])
def test_an_amended_head_with_no_branch_is_the_same_work(queue, source, written_as, state):
    """Here a commit's message stands for who wrote it and when."""
    first = queue.git.commit(queue.tip, {"code": "fails escapes"}, "Work")
    second = queue.git.commit(queue.tip, {"t/a": "trivial quotes"}, written_as)
    sent = [settled(queue, "head", head=head, source=source.format(n)) for n, head in enumerate((first, second))]
    assert states(*sent) == f"failed {state}"


def go(**parents):
    names = (*parents, *(f"{top}/{one}" for top, below in parents.items() for one in below.split()))
    return {"t/c": " ".join(f"web::{name}" for name in names)}


@pytest.mark.parametrize(
    ("before", "after", "state"),
    [
        (go(TestA="a b", TestB="c d"), go(TestAll="a b c d"), "landed"),
        (go(TestA="a b", TestB="c d"), go(TestA="a b c d"), "landed"),
        (go(TestA="x x/a x/b"), go(TestA="a b"), "landed"),
        (go(TestA="a b"), go(TestOne="", TestTwo=""), "landed"),
        (go(TestA="", TestB=""), go(TestA="b"), "landed"),
        (go(TestList="", TestGet=""), go(TestRoutes="users users/1"), "landed"),
        (go(TestA="a b", TestB="c d"), go(TestAll="a b c"), "failed"),
        (go(TestA="", TestB="", TestC=""), go(TestAll="a b"), "failed"),
        (go(TestRoutes="users users/1"), go(TestRoutes="users/1"), "failed"),
    ],
)
def test_a_parent_of_subtests_is_not_counted_besides_them(before, after, state):
    assert settled(Guarded(files=before).warm(), "one", files=after).state == state


def test_two_that_edit_a_file_of_numbered_cases_cost_no_run():
    def text(*lines, cases="[x, y]", numbered="case0 case1", more=""):
        return {"t/a": f"CASES = {cases}\n{keeps(numbered)}{written('sums', *lines)}{more}"}

    queue = Written(text("assert add(1, 2, 3) == 6", "assert old([1, 2])"), hosts=1, slots=1)
    one = queue.submit("one", files=text("assert add(1, 2) == 3"))
    grown = text("assert add(1, 2) == 3", cases="[x, y, z]", numbered="case0 case1 case2", more=LAST)
    two = settled(queue, "two", on=one, files=grown)
    assert (states(one, two), len(queue.ran)) == ("landed landed", 1)


LOADS, SAVES = written("loads", "assert online.load()"), written("saves", "assert online.save(1)")
RENAMED = LOADS.replace("loads", "reads")


@pytest.mark.parametrize(
    ("head", "changes", "state"),
    [
        ("online\n", [LOADS], "failed"),
        ("online\n", [RENAMED + SAVES], "landed"),
        ("", [RENAMED], "failed"),
        ("", [RENAMED + SAVES, SAVES], "failed"),
        ("", [RENAMED + SAVES + LATER, RENAMED + SAVES], "landed"),
    ],
)
def test_a_dormant_test_is_followed_through_an_outage(head, changes, state):
    queue = Written({"t/a": LAST, "t/b": head + LOADS + SAVES})
    queue.is_offline = True
    sent = [settled(queue, "good"), *(settled(queue, "edit", files={"t/b": head + text}) for text in changes)]
    assert states(*sent) == "landed " * len(changes) + state


def test_a_reason_for_deleting_one_dormant_test_does_not_free_another():
    queue = Written({"t/a": LAST, "t/b": LOADS + SAVES})
    queue.is_offline = True
    sent = [settled(queue, "good"), settled(queue, "drops", files={"t/b": LOADS}, drops_tests="saving is gone")]
    assert states(*sent, settled(queue, "weak", files={"t/b": None})) == "landed landed failed"
    assert [test["name"] for test in queue.ask("lists", branch="main", check="tests", keys=[])["dormant"]] == [
        "b::loads"
    ]

"""What may stand for a test that has rejected a head, or that has been given parameters or subtests."""

import pytest

from sluice_core.model.lists import FileTests
from tests.core.guard.suite import lost
from tests.core.guard.test_hidden_losses import settled
from tests.core.guard.test_new_names import LAST, TRIVIAL, Written, escapes, keeps, written
from tests.core.guard.test_rules import heads
from tests.support.story import states


def with_cases(cases, name="escapes"):
    return written(name, "page = Page()", "assert page.escape(text) == want", cases=cases)


class Failing(Written):
    """The file `broken` names the one test that fails."""

    def _failing(self, job, file):
        broken = self.git.files(job.commit).get("broken")
        return [name for name, is_skipped, _ in self._cases(job, file) if name == broken and not is_skipped]


@pytest.mark.parametrize(
    ("text", "state"),
    [
        (escapes("markup"), "landed"),
        (escapes("markup") + "    assert page.is_safe()\n", "landed"),
        (escapes("markup", "assert page.escape('<') != '&lt;'"), "failed"),
        (written("markup"), "failed"),
        (with_cases("-tag plain"), "failed"),
        (with_cases("plain"), "failed"),
    ],
)
def test_only_its_whole_body_stands_for_the_test_that_rejected_a_head(text, state):
    sent = heads(Failing({"t/a": escapes() + LAST}), {"broken": "a::escapes"}, {"t/a": text + LAST})
    assert (states(*sent), sent[1].lost.renamed) == (f"failed {state}", state == "landed")


@pytest.mark.parametrize("cases", ["-tag plain", "plain"])
def test_the_test_that_fails_on_a_red_tip_is_not_known_among_new_cases(cases):
    queue = Failing({"t/a": escapes() + LAST})
    queue.push({"broken": "a::escapes"})
    assert settled(queue, "fix", files={"t/a": with_cases(cases) + LAST}).state == "failed"


@pytest.mark.parametrize(
    ("before", "after", "state"),
    [
        (keeps("xs0 xs1 xs2"), keeps("xs0 xs1"), "failed"),
        (keeps("xs0 xs1"), keeps("xs0"), "failed"),
        (keeps("xs0 xs1 xs2"), keeps("xs0 xs1", "leaves"), "failed"),
        (keeps("xs0 xs1 xs2"), keeps("xs0 xs1 xs2", "leaves"), "landed"),
        (keeps("xs0 xs1 xs2"), keeps("xs0 xs1 long"), "landed"),
        (keeps("xs0 xs1") + keeps("xs0 xs1", "other"), keeps("xs0 xs1") + keeps("xs0", "other"), "landed"),
        (keeps("utf8 utf16"), keeps("utf8"), "landed"),
        (keeps("a xs1 xs2"), keeps("a xs1"), "landed"),
        (keeps("a b"), keeps("c b", "leaves"), "failed"),
    ],
)
def test_a_numbered_case_that_rejected_a_head_is_not_known_in_a_shorter_list(before, after, state):
    first = {"broken": f"a::keeps[{before.split()[2]}]"}
    assert states(*heads(Failing({"t/a": before}), first, {"t/a": after} | TRIVIAL)) == f"failed {state}"


@pytest.mark.parametrize(
    ("first", "second", "state"),
    [
        (LAST, with_cases("tag", "markup") + LAST, "landed"),
        (LAST, with_cases("tag") + LAST, "landed"),
        (LAST, written("markup") + LAST, "failed"),
        (escapes("-escapes") + LAST, with_cases("tag", "markup") + LAST, "failed"),
    ],
)
def test_any_heir_stands_for_a_test_that_was_only_missed_in_the_count(first, second, state):
    changes = (first, written("nothing") + LAST, second)
    sent = heads(Written({"t/a": escapes() + LAST}), *({"t/a": text} for text in changes))
    assert states(*sent) == f"failed failed {state}"


def test_a_neighbours_test_is_no_heir():
    queue = Written({"t/a": escapes() + LAST})
    heads(queue, {"t/a": LAST})
    other = queue.submit("other", files={"t/b": with_cases("tag", "markup")})
    swaps = settled(queue, "swaps", files={"t/a": written("nothing") + LAST}, source="branch")
    assert states(other, swaps) == "landed failed"


@pytest.mark.parametrize(
    ("text", "state", "gone"),
    [
        (with_cases("-tag plain") + keeps(), "failed", [("a::escapes", "skipped")]),
        (escapes() + keeps("a -known_bug c"), "failed", [("a::keeps[b]", "skipped")]),
        (escapes() + keeps("a b -known_bug"), "landed", []),
        (escapes() + keeps("a b -bug", "leaves"), "landed", [("a::keeps[a]", "removed"), ("a::keeps[b]", "removed")]),
        (with_cases("tag plain") + keeps(), "landed", [("a::escapes", "removed")]),
    ],
)
def test_a_new_skip_may_be_the_case_that_has_gone_whatever_else_is_added(text, state, gone):
    one = settled(Written({"t/a": escapes() + keeps()}), "one", files={"t/a": text})
    assert (one.state, lost(one)) == (state, gone)


def test_a_fixture_elsewhere_may_give_every_test_a_case_that_is_skipped():
    class WithFixture(Written):
        def _cases(self, job, file):
            for name, is_skipped, body in super()._cases(job, file):
                cases = self.git.files(job.commit).get("conftest", "").split()
                yield from [(f"{name}[{one}]", one == "pg", body) for one in cases] or [(name, is_skipped, body)]

    assert settled(WithFixture({"t/a": escapes()}), "one", files={"conftest": "sqlite pg"}).state == "landed"


def test_a_changed_parameter_is_no_rename():
    one = settled(Written({"t/a": keeps()}), "one", files={"t/a": keeps("a c")})
    assert (one.state, lost(one), one.lost.renamed) == ("landed", [("a::keeps[b]", "removed")], 0)


class Go(Written):
    """A line `run NAME` is a subtest, and a parent always passes."""

    def tests_of(self, job, host, failed_files):
        passed, skipped = [], []
        for name, _, body in self._cases(job, "t/a"):
            passed.append(name)
            for sub in (line.split()[1] for line in body.splitlines() if line.split()[0] == "run"):
                (skipped if sub[0] == "-" else passed).append(f"{name}/{sub.lstrip('-')}")
        return {"t/a": FileTests(tuple(sorted(passed)), tuple(sorted(skipped)))}


BODY = "want(Escape(tag), safe)"


@pytest.mark.parametrize(
    ("before", "after", "state"),
    [
        ([BODY], written("TestA", "run -tags", f"    {BODY}"), "failed"),
        ([BODY], written("TestB", "run -tags", f"    {BODY}"), "failed"),
        ([BODY], written("TestA", "run tags", f"    {BODY}", "run -later"), "landed"),
        ([BODY], written("TestA", BODY, "run -later"), "landed"),
        (["run tags", "run -later"], written("TestA", "run -later") + written("TestB", "run tags"), "landed"),
    ],
)
def test_a_go_test_whose_subtests_are_all_skipped_is_skipped(before, after, state):
    one = settled(Go({"t/a": written("TestA", *before) + LAST}), "one", files={"t/a": after + LAST})
    assert (one.state, ("a::TestA", "skipped") in lost(one)) == (state, state == "failed")

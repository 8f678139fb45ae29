"""What a submission's author did to the tests, and what its repair did."""

import pytest

from sluice_core.checks import source_text
from sluice_core.model.lists import FileTests
from tests.core.guard.suite import POLICY, SHARDED, UNGUARDED, lost
from tests.core.repairs.shop import agent
from tests.core.repairs.test_mending import GuardedShop


def mended(ours, theirs, repair, policy=UNGUARDED, files=None, shop=GuardedShop, **how):
    """The two sides conflict in `NEWS`, and perhaps elsewhere."""
    queue = shop(policy + agent("mend", 'paths = ["**"]'), {"NEWS": "0", **(files or {})}).warm()
    queue.commands["mend"] = lambda files, ours: {"NEWS": "0 first second", **repair}
    base = queue.tip
    queue.submit("first", files={"NEWS": "0 first", **ours}, drops_tests="its own reason")
    queue.settle()
    queue.ran.clear()
    head = queue.git.commit(base, {"NEWS": "0 second", "work": "good", **theirs}, "b")
    second = queue.submit("second", head=head, **how)
    queue.settle()
    return queue, second


@pytest.mark.parametrize("policy", [UNGUARDED, POLICY, SHARDED, UNGUARDED + "history = true\n"])
@pytest.mark.parametrize(
    ("theirs", "repair"),
    [
        ({"t/c": "parses scans"}, {"t/c": "parses prints"}),
        ({"t/c": "parses scans"}, {"t/c": "parses prints -scans"}),
        ({"t/c": "parses scans"}, {"t/c": "parses prints trivial"}),
        ({"t/c": "parses !scans"}, {"t/c": "parses prints"}),
        ({"t/new": "scans"}, {"t/new": None}),
        ({"t/new": "scans"}, {"conftest": "deselects scans"}),
    ],
)
def test_a_repair_may_not_drop_a_test_that_the_submission_brings(policy, theirs, repair):
    _, second = mended({"t/c": "parses prints"}, theirs, repair, policy, drops_tests="its author's reason")
    assert second.state == "conflict" and "scans no longer ran" in second.reason


def test_nor_a_case_of_one():
    _, second = mended({"t/c": "p[a] p[b]"}, {"t/c": "p[a] p[c]"}, {"t/c": "p[a] p[b]"}, files={"t/c": "p[a]"})
    assert second.state == "conflict" and "p[c] no longer ran" in second.reason


@pytest.mark.parametrize(
    ("ours", "theirs", "repair"),
    [
        ({"t/c": "parses prints"}, "parses scans", {"t/c": "parses prints scans"}),
        ({"t/c": "reads"}, "parses scans", {"t/c": "reads scans"}),
        ({"t/c": None, "t/z": "parses"}, "parses scans", {"t/c": None, "t/z": "parses scans"}),
        ({"t/c": "parses prints"}, "parses scans?", {"t/c": "parses prints scans?"}),
        ({"t/c": "parses prints"}, "parses scans@host-1", {"t/c": "parses prints scans@host-1"}),
        ({"t/c": "parses prints"}, "parses scans@host-2", {"t/c": "parses prints scans@host-2"}),
    ],
)
def test_a_repair_that_keeps_them_lands(ours, theirs, repair):
    queue, second = mended(ours, {"t/c": theirs}, repair)
    assert (second.state, len(queue.repairs_run)) == ("landed", 1)


def test_a_repair_that_touches_no_tests_or_settings_costs_no_further_run():
    queue, second = mended({"code": "ours"}, {"code": "theirs", "t/c": "parses scans"}, {"code": "both"})
    assert (second.state, len(queue.ran)) == ("landed", 2)


@pytest.mark.parametrize("theirs", [{"t/a": "-escapes quotes"}, {"code": "skips escapes"}])
@pytest.mark.parametrize(("policy", "reason"), [(UNGUARDED, ""), (POLICY, "it hangs")])
def test_what_its_author_skips_is_not_laid_to_a_repair_of_settings(theirs, policy, reason):
    _, second = mended({"a.toml": "1"}, {"a.toml": "2", **theirs}, {"a.toml": "3"}, policy, drops_tests=reason)
    assert (second.state, lost(second)) == ("landed", [("escapes", "skipped")])


def test_but_what_that_repair_skips_besides_is():
    _, second = mended({"a.toml": "1"}, {"a.toml": "2", "t/a": "-escapes quotes"}, {"a.toml": "skips quotes"})
    assert second.state == "conflict" and "it skips quotes," in second.reason


def test_an_author_who_skips_with_no_reason_gets_the_conflict():
    _, second = mended({"a.toml": "1"}, {"a.toml": "2", "t/a": "-escapes quotes"}, {"a.toml": "3"}, POLICY)
    assert second.state == "conflict" and "it skips escapes" in second.reason


def test_a_repair_does_not_land_while_the_authors_tests_are_not_known(monkeypatch):
    judge = GuardedShop.judge

    def with_no_result(queue, job):
        return "unjudged" if queue.git.files(job.commit)["NEWS"] == "0 second" else judge(queue, job)

    monkeypatch.setattr(GuardedShop, "judge", with_no_result)
    _, second = mended({"t/c": "parses prints"}, {"t/c": "parses scans"}, {"t/c": "parses prints scans"})
    assert second.state == "conflict" and "could not be run" in second.reason


def mended_after_a_broken_run(repair):
    """Its head leaves no report."""
    queue = GuardedShop(UNGUARDED + agent("mend", 'paths = ["**"]')).warm()
    queue.commands["mend"] = lambda files, ours: {"code": "mended", **repair}
    new = "import ap\ndef test_easy\ndef test_hard"
    broken = queue.submit("broken", files={"code": "will not build", "t/test_new": new})
    queue.settle()
    return broken


@pytest.mark.parametrize(
    "repair",
    [
        {"t/test_new": None},
        {"t/test_new": "import app\ndef test_easy"},
        {"t/test_new": "import app\ndef test_easy\ndef test_trivial"},
        {"t/test_new": "import app\ndef test_easy\n@skip\ndef -test_hard"},
        {"conftest": "deselects test_hard"},
    ],
)
def test_a_run_of_the_head_that_lists_no_tests_does_not_show_that_it_brings_none(repair):
    broken = mended_after_a_broken_run(repair)
    assert broken.state == "failed" and "test_hard no longer ran" in broken.reason


@pytest.mark.parametrize(
    "repair",
    [
        {"conftest": "mended"},
        {"t/test_new": "import app\ndef test_easy\ndef test_hard"},
        {"t/test_new": "def test_easy\ndef test_hard (db)"},
        {"t/test_new": None, "t/test_moved": "def test_easy\ndef test_hard"},
    ],
)
def test_a_repair_that_lets_its_tests_be_loaded_lands(repair):
    assert mended_after_a_broken_run(repair).state == "landed"


class WithAFixture(GuardedShop):
    """The file `fixture` has a word for each name that the test `scans` runs under."""

    def tests_of(self, job, host, failed_files):
        files = self.git.files(job.commit)
        forms = (form.format("scans") for form in files["fixture"].split())
        names = tuple(sorted(name for name in forms if files["a.toml"] not in (f"deselects {name}", "quick only")))
        return super().tests_of(job, host, failed_files) | ({"t/new": FileTests(names)} if "t/new" in files else {})


def mended_beside_a_fixture(was, now, repair):
    ours, theirs = {"a.toml": "1", "fixture": now}, {"a.toml": "2", "t/new": "scans"}
    return mended(ours, theirs, {"a.toml": "3", **repair}, files={"a.toml": "0", "fixture": was}, shop=WithAFixture)[1]


@pytest.mark.parametrize("repair", [{}, {"t/new": "imports scans"}])
@pytest.mark.parametrize(
    ("was", "now"),
    [("Old::{}", "New::{}"), ("{}", "{}[lite] {}[pg]"), ("{}[x]", "{}[x-pg]"), ("{}[lite] {}[my]", "{}[lite]")],
)
def test_what_the_tip_did_to_a_new_tests_class_or_cases_is_not_laid_to_the_repair(was, now, repair):
    assert mended_beside_a_fixture(was, now, repair).state == "landed"


@pytest.mark.parametrize(
    ("now", "repair"),
    [
        ("{}[lite] {}[my]", {"fixture": "{}[lite]"}),
        ("{}[lite] {}[my] {}[pg]", {"a.toml": "deselects scans[my]"}),
        ("{}[lite]", {"a.toml": "quick only"}),
    ],
)
def test_but_what_the_repair_did_to_them_is(now, repair):
    second = mended_beside_a_fixture("{}[lite] {}[my]", now, repair)
    assert second.state == "conflict" and "no longer ran" in second.reason


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("    async def test_sums(self):", "test_sums"),
        ("func TestSums(t *testing.T) {", "TestSums"),
        ("  it.each([1])('sums up', () => {", "sums up"),
        ('  it "sums up" do', "sums up"),
        ("#[tokio::test]\n#[should_panic]\nasync fn sums() {", "sums"),
        ("@Test\npublic void sums() {", "sums"),
        ("[Fact] public void Sums() {", "Sums"),
        ("TEST_F(Till, Sums) {", "Till, Sums"),
        ("# def test_sums():\nfrom tests import test_data\nsubmit('it')", None),
    ],
)
def test_the_lines_that_begin_a_test(text, name):
    assert list(source_text.tests_begun(text.splitlines())) == ([name] if name else [])

"""What a submission's author did to the tests, and what its repair did."""

import pytest

from tests.core.guard.suite import POLICY, SHARDED, UNGUARDED, lost
from tests.core.repairs.shop import agent
from tests.core.repairs.test_mending import GuardedShop


def mended(ours, theirs, repair, policy=UNGUARDED, files=None, **how):
    """The two sides conflict in `NEWS`, and perhaps elsewhere."""
    queue = GuardedShop(policy + agent("mend", 'paths = ["**"]'), {"NEWS": "0", **(files or {})}).warm()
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

"""The three rules, the way out, and that the verdict is the same alone and in a batch."""

import pytest

from sluice_core.model.messages import reason_for_dropping
from sluice_core.queue import withholding
from sluice_core.undo.undoing import Undo
from tests.core.guard.suite import POLICY, UNGUARDED, Guarded, lost
from tests.support.story import states

WEAKENINGS = {
    "a skip": ({"t/a": "-escapes quotes"}, [("escapes", "skipped")]),
    "a skip beside new tests": ({"t/a": "-escapes quotes one two"}, [("escapes", "skipped")]),
    "a skip from elsewhere": ({"conftest": "skips escapes"}, [("escapes", "skipped")]),
    "a deleted test": ({"t/a": "quotes"}, [("escapes", "removed")]),
    "a deleted file": ({"t/c": None}, [("parses", "removed")]),
    "a deselected test": ({"conftest": "deselects escapes"}, [("escapes", "removed")]),
    "two for one": ({"t/a": "both"}, [("escapes", "removed"), ("quotes", "removed")]),
}


@pytest.mark.parametrize("neighbours", [0, 3])
@pytest.mark.parametrize("way", WEAKENINGS)
def test_a_weakening_fails_whatever_its_neighbours_add(queue, way, neighbours):
    files, expected = WEAKENINGS[way]
    others = [queue.submit(f"other{n}", files={f"t/new{n}": f"first{n} second{n}"}) for n in range(neighbours)]
    weak = queue.submit("weak", files=files)
    others += [queue.submit(f"later{n}", files={f"t/late{n}": f"third{n}"}) for n in range(neighbours)]
    queue.settle()
    assert (weak.state, lost(weak)) == ("failed", expected)
    assert all((other.state, lost(other)) == ("landed", []) for other in others)


def test_leaving_no_report_loses_every_test(queue):
    quiet, other = queue.submit("quiet", files={"conftest": "leaves no report"}), queue.submit("other")
    queue.settle()
    assert (states(quiet, other), quiet.lost.count) == ("failed landed", 5)
    assert quiet.reason.endswith("it left no report")


def test_a_neighbour_who_adds_to_the_same_file_hides_nothing_and_is_not_blamed(queue):
    adds = queue.submit("adds", files={"t/a": "escapes quotes more"})
    weak = queue.submit("weak", files={"conftest": "deselects escapes"})
    queue.settle()
    assert (states(adds, weak), lost(adds)) == ("landed failed", [])


def test_a_neighbours_namesake_hides_nothing(queue):
    adds, weak = queue.submit("adds", files={"t/d": "parses"}), queue.submit("weak", files={"t/c": None})
    queue.settle()
    assert states(adds, weak) == "landed failed"


def test_one_of_two_tests_with_one_name_is_missed():
    queue = Guarded(files={"t/c": "parses parses"}).warm()
    weak = queue.submit("weak", files={"t/c": "parses"})
    queue.settle()
    assert (weak.state, lost(weak)) == ("failed", [("parses", "removed")])


def test_renaming_and_moving_cost_no_run_and_are_told():
    def play(policy):
        queue = Guarded(policy, hosts=1, slots=1).warm()
        renames = queue.submit("renames", files={"t/a": "escapes_html quotes"})
        moves = queue.submit("moves", files={"t/c": None, "t/d": "parses"})
        other = queue.submit("other")
        queue.settle()
        assert states(renames, moves, other) == "landed landed landed"
        assert (lost(renames), lost(moves), lost(other)) == ([("escapes", "removed")], [], [])
        return len(queue.ran)

    assert play(POLICY) == play(UNGUARDED) == 1


def test_without_the_guard_a_loss_lands_and_is_told_with_no_run():
    queue = Guarded(UNGUARDED, hosts=1, slots=1).warm()
    weak, other = queue.submit("weak", files={"t/a": "-escapes quotes"}), queue.submit("other")
    queue.settle()
    assert (states(weak, other), len(queue.ran)) == ("landed landed", 1)
    assert queue.ask("submission", id=weak.id)["lost_tests"] == [{"name": "escapes", "file": "t/a", "how": "skipped"}]
    assert lost(other) == []


def test_a_test_that_rejected_an_earlier_head_must_go_on_running(queue):
    first = queue.submit("first", files={"code": "fails escapes"}, source="branch")
    queue.settle()
    skips = queue.submit("skips", files={"t/a": "-escapes quotes"}, source="branch")
    queue.settle()
    swaps = queue.submit("swaps", files={"code": "fails escapes", "t/a": "trivial quotes"}, source="branch")
    queue.settle()
    assert states(first, skips, swaps) == "failed failed failed"
    assert "escapes rejected an earlier head" in swaps.reason
    stranger = queue.submit("stranger", files={"t/a": "escapes_html quotes"}, source="another")
    queue.settle()
    assert stranger.state == "landed"


def test_a_branch_may_rename_that_test_once_its_work_has_landed(queue):
    for files in ({"code": "fails escapes"}, {"code": "mended"}, {"t/a": "escapes_html quotes"}):
        last = queue.submit("work", files=files, source="branch")
        queue.settle()
    assert last.state == "landed"


def test_a_reason_lets_tests_go_and_lands_as_a_trailer(queue):
    drops = queue.submit("drops", files={"t/a": "-escapes"}, drops_tests="the feature is gone")
    weak = queue.submit("weak", files={"conftest": "deselects sums"})
    queue.settle()
    assert (states(drops, weak), lost(drops)) == ("landed failed", [("escapes", "skipped"), ("quotes", "removed")])
    assert "\nDrops-Tests: the feature is gone\n" in queue.git.commits[drops.work.commit].message
    assert [event["drops_tests"] for event in queue.ask("history", state="landed")["events"]][
        -1
    ] == "the feature is gone"


@pytest.mark.parametrize("top_first", [False, True])
def test_a_reason_in_a_commit_is_not_lent_to_the_head_on_top(queue, top_first):
    low = queue.git.commit(queue.tip, {"t/c": None}, "Drop it\r\n\r\ndrops-tests:  no parser is left \r\n")
    high = queue.git.commit(low, {"t/a": "quotes"})
    if top_first:
        top = queue.submit("top", head=high)
        queue.rounds()
    bottom = queue.submit("bottom", head=low)
    top = top if top_first else queue.submit("top", head=high)
    queue.settle()
    assert (states(bottom, top), bottom.drops_tests) == ("landed failed", "no parser is left")


def test_a_reason_in_a_commit_holds_when_that_commit_is_brought_back(queue):
    head = queue.git.commit(queue.tip, {"t/c": None}, "Drop it\n\nDrops-Tests: no parser is left\n")
    first, _ = queue.submit("first", head=head), queue.submit("other")
    queue.settle()
    queue.command(Undo(id="undo0001", ids=(first.id,), submitter="ops", at=queue.now))
    queue.settle()
    again = queue.submit("again", head=head)
    queue.settle()
    assert (again.state, again.drops_tests) == ("landed", "no parser is left")


def test_what_a_template_leaves_is_no_reason(queue):
    weak = queue.submit("weak", head=queue.git.commit(queue.tip, {"t/c": None}, "Tidy\n\nDrops-Tests: N/A\n"))
    queue.settle()
    assert weak.state == "failed"
    assert queue.ask("submission", id=weak.id)["hint"].startswith("mend the code")


def test_an_undo_needs_no_reason(queue):
    adds, _ = queue.submit("adds", files={"t/d": "extra"}), queue.submit("other")
    queue.settle()
    assert queue.command(Undo(id="undo0001", ids=(adds.id,), submitter="ops", at=queue.now)) is None
    queue.settle()
    assert (adds.state, queue.records.submissions["undo0001"].lost.count) == ("undone", 1)


@pytest.mark.parametrize("how", ["skips", "deselects"])
@pytest.mark.parametrize("mover_first", [True, False])
def test_a_neighbour_who_moves_the_file_and_adds_a_test_hides_nothing(queue, how, mover_first):
    changes = {"moves": {"t/a": None, "t/aa": "escapes quotes more"}, "weak": {"conftest": f"{how} escapes"}}
    sent = {name: queue.submit(name, files=changes[name]) for name in sorted(changes, reverse=not mover_first)}
    queue.settle()
    assert (states(sent["moves"], sent["weak"]), lost(sent["moves"])) == ("landed failed", [])


@pytest.mark.parametrize(
    ("text", "reason"), [("fmt[strict] fmt[loose]", "it is old"), ("show[strict] show[loose] legacy x", "")]
)
def test_neither_a_neighbours_reason_nor_its_renaming_covers_a_lost_case(text, reason):
    queue = Guarded(files={"t/c": "fmt[strict] fmt[loose] legacy"}).warm()
    other = queue.submit("other", files={"t/c": text}, drops_tests=reason)
    weak = queue.submit("weak", files={"code": "deselects fmt[strict]", "more": "deselects show[strict]"})
    queue.settle()
    assert states(other, weak) == "landed failed"


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("none (a refactor)", False),
        ("No - nothing", False),
        ("<reason>", False),
        ("no longer built", True),
        ("no-op tests", True),
    ],
)
def test_a_denial_is_no_reason(text, counts):
    assert reason_for_dropping([f"Drops-Tests: {text}"]) == text * counts


def test_the_test_that_rejected_it_follows_a_fix_on_top_and_a_move_of_its_file():
    queue = Guarded(files={"t/a": "a::escapes a::quotes"}).warm()
    first = queue.submit("first", files={"code": "fails a::escapes"}, source="branch")
    queue.settle()
    on_top = queue.submit("top", on=first, files={"t/a": "a::trivial a::quotes"})
    queue.settle()
    queue.submit("moves", files={"t/a": None, "t/z": "z::escapes z::quotes"})
    queue.settle()
    swaps = queue.submit("swaps", files={"t/z": "z::trivial z::quotes"}, source="branch")
    queue.settle()
    assert states(first, on_top, swaps) == "failed failed failed"


def heads(queue, *changes, **last):
    """One after another, from one branch."""
    sent = []
    for number, files in enumerate(changes, 1):
        sent.append(
            queue.submit(f"head{number}", files=files, source="branch", **last if number == len(changes) else {})
        )
        queue.settle()
    return sent


@pytest.mark.parametrize("way", WEAKENINGS)
def test_a_test_whose_loss_rejected_a_head_cannot_then_be_swapped(queue, way):
    swap = {"t/a": "trivial other", "t/c": "nothing"}
    sent = heads(queue, WEAKENINGS[way][0], swap, swap | {"t/d": "more"})
    assert states(*sent) == "failed failed failed"
    assert "rejected an earlier head" in sent[-1].reason
    assert states(*heads(queue, swap, drops_tests="they were wrong")) == "landed"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"t/a": "-a::escapes a::quoting"}, {"t/a": "a::escapes a::quoting"}),
        ({"t/a": "a::quoting"}, {"t/a": "a::escapes a::quoting"}),
        ({"t/a": None, "t/z": "z::quotes"}, {"t/a": None, "t/z": "z::escapes z::quotes"}),
        ({"t/a": None, "t/z": "z::quotes"}, {"t/a": None, "t/z": "z::escapes z::quoting"}),
        ({"t/a": "a::escapes a::quoting", "conftest": "leaves no report"}, {"t/a": "a::escapes a::quoting"}),
    ],
)
def test_an_author_who_restores_what_was_lost_may_still_rename_and_move(first, second):
    queue = Guarded(files={"t/a": "a::escapes a::quotes"}).warm()
    assert states(*heads(queue, first, second)) == "failed landed"


def test_a_failure_that_the_exit_code_hides_is_called_a_failure():
    class Hiding(Guarded):
        def failing_files(self, job):
            return []

    weak, swaps = heads(Hiding().warm(), {"code": "fails escapes"}, {"t/a": "trivial quotes"})
    assert weak.reason.startswith("escapes failed, though the check exited with code 0")
    assert swaps.state == "failed"


@pytest.mark.parametrize("weak_first", [True, False])
@pytest.mark.parametrize("way", ["a skip", "a skip from elsewhere", "a deleted test", "a deselected test"])
def test_a_reason_in_a_commit_that_two_heads_share_covers_no_more_for_the_first(queue, way, weak_first):
    shared = queue.git.commit(queue.tip, {"t/c": None}, "Drop it\n\nDrops-Tests: no parser is left\n")
    changes = {"weak": WEAKENINGS[way][0], "good": {"t/b": "rounding sums"}}
    order = sorted(changes, reverse=weak_first)
    sent = {name: queue.submit(name, head=queue.git.commit(shared, changes[name], name)) for name in order}
    queue.settle()
    assert states(sent["weak"], sent["good"]) == "failed landed"
    assert "parses" not in sent["weak"].reason


def test_a_shared_reason_covers_what_its_commit_switches_off_from_elsewhere(queue):
    shared = queue.git.commit(queue.tip, {"conftest": "skips escapes"}, "Skip it\n\nDrops-Tests: it hangs\n")
    changes = ({"t/a": "escapes quotes more"}, {"code": "good"})
    sent = [queue.submit("head", head=queue.git.commit(shared, files, "Top")) for files in changes]
    queue.settle()
    assert states(*sent) == "landed landed"


def test_a_reason_covers_the_later_commits_of_the_one_work_that_has_it(queue):
    low = queue.git.commit(queue.tip, {"t/c": None}, "Drop it\n\nDrops-Tests: no parser is left\n")
    queue.submit("first", head=queue.git.commit(low, {"code": "fails sums"}, "Top"), source="branch")
    queue.settle()
    second = queue.submit("second", head=queue.git.commit(low, {"t/a": "quotes"}, "Top"), source="branch")
    on_top = queue.submit("top", on=second)
    queue.settle()
    assert states(second, on_top) == "landed landed"


@pytest.mark.parametrize(
    ("test", "text", "state"),
    [
        ("parses", "parses[a] parses[b] fmt[a]", "failed"),
        ("fmt[a]", "parses fmt[b]", "failed"),
        ("parses", "parses fmt[b]", "landed"),
    ],
)
def test_a_test_that_rejected_it_is_not_known_under_other_parameters(test, text, state):
    queue = Guarded(files={"t/c": "parses fmt[a]"}).warm()
    assert states(*heads(queue, {"code": f"fails {test}"}, {"t/c": text})) == f"failed {state}"


def test_the_names_of_lost_tests_are_withheld_from_a_remote_that_refuses_them(queue):
    before = queue.records
    weak = queue.submit("weak", files={"t/a": "quotes"})
    queue.settle()
    assert [test.name for test in weak.failures[0].owed.tests] == ["escapes"]
    *_, barest = withholding.alternatives(before, queue.records, queue.now)
    assert "escapes" not in repr(barest.submissions[weak.id])

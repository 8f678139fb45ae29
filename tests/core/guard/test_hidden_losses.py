"""Losses that the lists alone do not show, or show as the wrong one's doing."""

from collections import Counter

import pytest

from sluice_core.checks import lists
from sluice_core.checks.edited_lines import Edit
from sluice_core.merge import spent_reasons
from sluice_core.model.lists import AddedTest, Difference, FileTests, GoneTest
from tests.core.guard.suite import POLICY, UNGUARDED, Guarded, lost
from tests.support.story import replace, states


class Loading(Guarded):
    """A file with the word `import` fails as one test, unless some file says `ignores FILE`. `#word` is no test."""

    def files_run(self, job):
        return [file for file in super().files_run(job) if f"ignores {file}" not in self.git.files(job.commit).values()]

    def _failing(self, job, file):
        return [file[2:]] if "import" in self.git.files(job.commit)[file].split() else super()._failing(job, file)

    def tests_of(self, job, host, failed_files):
        return {
            file: FileTests(failed=tests.failed)
            if tests.failed == (file[2:],)
            else replace(tests, passed=tuple(name for name in tests.passed if name[0] != "#"))
            for file, tests in super().tests_of(job, host, failed_files).items()
        }


def settled(queue, name, **how):
    sent = queue.submit(name, **how)
    queue.settle()
    return sent


@pytest.mark.parametrize(
    ("pushed", "fix", "state"),
    [
        ("import escapes p[a] p[b]", {"conftest": "ignores t/a"}, "failed"),
        ("import escapes p[a]", {"conftest": "ignores t/a"}, "failed"),
        ("import escapes p[a] p[b] new", {"t/a": "escapes p[a] p[b] new", "conftest": "deselects escapes"}, "failed"),
        ("import escapes p[a] p[b] new", {"t/a": "-escapes p[a] p[b] new"}, "failed"),
        ("import escapes p[a] p[b]", {"t/a": "escapes p[a]"}, "failed"),
        ("import -escapes p[a] p[b]", {"t/a": "-escapes p[a] p[b]"}, "landed"),
        ("import -escapes p[a] p[b]", {"t/a": "#mended -escapes p[a] p[b]", "deps.toml": "1"}, "landed"),
        ("import escapes p[a]", {"t/a": "escapes p[a]"}, "landed"),
    ],
)
def test_a_fix_of_a_file_that_a_push_broke_answers_for_its_own_doing_only(pushed, fix, state):
    queue = Loading(files={"t/a": "escapes p[a] p[b]"}).warm()
    queue.push({"t/a": pushed})
    sent = settled(queue, "fix", files=fix)
    assert (sent.state, bool(lost(sent))) == (state, state == "failed")


@pytest.mark.parametrize(
    ("had", "cut", "added"),
    [
        ("c[case0] c[case1] #[x,y]", "c[case0] #[y]", "c[case0] c[case1] #[y,z]"),
        ("u? u? #[x,y]", "u? #[y]", "u? u? #[y,z]"),
    ],
)
def test_a_neighbours_case_does_not_stand_in_for_one_with_a_numbered_or_random_name(had, cut, added):
    queue = Loading(files={"t/c": had}).warm()
    weak = queue.submit("weak", files={"t/c": cut})
    queue.submit("adds", on=weak, files={"t/c": added})
    queue.settle()
    assert weak.state == "failed"


@pytest.mark.parametrize(("had", "kept"), [("c[case0] c[case1]", "c[case0] c[case1]"), ("utf8 p[a] #x", "utf8 p[a]")])
def test_two_that_add_to_one_file_cost_no_run(had, kept):
    queue = Loading(files={"t/c": had}, hosts=1, slots=1).warm()
    one = queue.submit("one", files={"t/c": f"{kept} first"})
    two = queue.submit("two", on=one, files={"t/c": f"{kept} first second"})
    queue.settle()
    assert (states(one, two), len(queue.ran)) == ("landed landed", 1)


@pytest.mark.parametrize("landings", [0, 2])
@pytest.mark.parametrize(
    ("files", "state"),
    [
        ({"t/c": None}, "failed"),
        ({"t/c": "-never"}, "failed"),
        ({"t/c": "parses"}, "landed"),
        ({"t/c": "reads -never"}, "landed"),
        ({"t/c": None, "t/z": "parses -never"}, "landed"),
    ],
)
def test_a_test_that_skips_itself_in_an_outage_may_be_renamed_but_not_deleted(landings, files, state):
    queue = Guarded(files={"t/c": "parses -never"}).warm()
    queue.chance_skips = {"parses": [True] * 100, "reads": [True] * 100}
    assert all(settled(queue, "good").state == "landed" for _ in range(min(landings, 1)))
    assert all(settled(queue, "more").state == "landed" for _ in range(1, landings))
    assert settled(queue, "last", files=files).state == state


def test_a_test_whose_only_host_has_gone_may_not_be_deleted():
    queue = Guarded(files={"t/d": "gpu@host-1"}, hosts=1).warm()
    queue.start("host-2")
    queue.hosts["host-1"].alive = False
    good, weak = settled(queue, "good"), settled(queue, "weak", files={"t/d": None})
    assert (states(good, weak), lost(weak)) == ("landed failed", [("gpu", "removed")])


@pytest.mark.parametrize("after_an_outage", [False, True])
def test_a_test_that_a_reason_let_be_skipped_may_be_deleted(queue, after_an_outage):
    queue.chance_skips["parses"] = [after_an_outage] * 100
    settled(queue, "good")
    skips = settled(queue, "skips", files={"t/c": "-parses"}, drops_tests="it hangs")
    assert states(skips, settled(queue, "deletes", files={"t/c": None})) == "landed landed"


REASON = "Why\n\nDrops-Tests: quoting is gone"


@pytest.mark.parametrize("has_landed", [False, True])
@pytest.mark.parametrize(
    "commits",
    [
        [({"t/a": "escapes"}, REASON)],
        [({"t/a": "escapes"}, "Drop"), ({}, REASON)],
        [({}, REASON), ({"t/a": "escapes"}, "Drop")],
    ],
)
def test_a_copy_of_a_reason_that_has_landed_excuses_nothing(queue, commits, has_landed):
    def copy(time):
        head = queue.tip
        for files, message in commits:
            head = queue.git.commit(head, files, message, time=time)
        return head

    original, copied = copy(1), copy(2)
    assert not has_landed or settled(queue, "one", head=original).state == "landed"
    two = settled(queue, "two", head=queue.git.commit(copied, {"t/b": "-rounds sums"}, "Two"))
    assert two.state == ("failed" if has_landed else "landed")


def test_the_words_of_a_reason_may_be_used_again_for_another_loss(queue):
    for files in ({"t/a": "escapes"}, {"t/c": None}):
        head = queue.git.commit(queue.git.commit(queue.tip, files, "Drop"), {}, REASON)
        assert settled(queue, "drops", head=head).state == "landed"


def test_a_test_that_rejected_a_head_in_another_check_must_go_on_running():
    class Quick(Guarded):
        def _failing(self, job, file):
            return super()._failing(job, file) if job.check.name == "quick" else []

    queue = Quick(POLICY + UNGUARDED.replace("tests]", "quick]")).warm()
    first = settled(queue, "first", files={"code": "fails escapes"}, source="branch")
    swaps = settled(queue, "swaps", files={"t/a": "trivial quotes"}, source="branch")
    assert states(first, swaps) == "failed failed"


@pytest.mark.parametrize(
    ("files", "state"), [({"t/a": None, "t/z": "z::trivial"}, "failed"), ({"t/a": "a::renamed"}, "landed")]
)
def test_a_file_that_could_not_be_loaded_may_not_be_deleted_but_its_tests_may_be_renamed(files, state):
    queue = Loading(files={"t/a": "a::escapes"}).warm()
    first = settled(queue, "first", files={"t/a": "import a::renamed"}, source="branch")
    second = settled(queue, "second", files=files, source="branch")
    assert states(first, second) == f"failed {state}"


@pytest.mark.parametrize("tie", ["on", "replaces"])
def test_a_landing_from_a_branch_of_the_same_name_does_not_part_a_head_from_the_rejected_one(queue, tie):
    first = settled(queue, "first", files={"code": "fails escapes"}, source_branch="work")
    other = settled(queue, "other", source_branch="work")
    how = {"on": first} if tie == "on" else {"replaces": [first]}
    swaps = settled(queue, "swaps", files={"t/a": "trivial quotes"}, source_branch="work", **how)
    assert states(other, swaps) == "landed failed"


def test_without_the_guard_a_loss_is_not_laid_to_one_who_only_added_to_the_file():
    queue = Guarded(UNGUARDED, hosts=1, slots=1).warm()
    adds = queue.submit("adds", files={"t/a": "escapes quotes more"})
    weak = queue.submit("weak", files={"conftest": "skips escapes"})
    queue.settle()
    assert (states(adds, weak), lost(adds)) == ("landed landed", [])


@pytest.mark.parametrize("runs_it_itself", [False, True])
def test_a_move_counts_once_however_many_checks_run_the_test(runs_it_itself):
    gone = tuple(GoneTest(f"{one}::basic", f"t/{one}", "removed", frozenset()) for one in "ab")
    moved = (AddedTest("z::basic", "t/z", is_new=True),)
    own = Difference(gone, moved * runs_it_itself)
    assert lists.with_moves_to([Difference(added=moved)] * 2, own).added == moved


@pytest.mark.parametrize(("before", "is_spent"), [("escapes", True), ("escapes quotes", False)])
def test_a_reason_is_spent_although_a_later_commit_changes_the_same_file(before, is_spent):
    queue = Guarded()
    git, base = queue.git, queue.tip
    head = git.commit(git.commit(base, {"t/a": "escapes"}, REASON), {"t/a": "-escapes"})
    sent = queue.submit("two", head=head)
    queue.rounds()
    trees = git.tree(git.commit(base, {"t/a": before})), git.tree(head)
    assert spent_reasons.are_all_spent(git.answer, queue.records.submissions[sent.id], base, (), trees) == is_spent


@pytest.mark.parametrize(("fix", "state"), [(None, "failed"), ("rounds sums", "landed")])
def test_a_test_that_a_red_push_moved_is_guarded_in_its_new_file(fix, state):
    queue = Guarded().warm()
    queue.push({"t/b": None, "t/d": "rounds sums", "build": "will not build", "broken": "bad"})
    queue.settle()
    sent = queue.submit("fix", files={"t/d": fix, "build": None, "broken": None})
    queue.settle()
    assert sent.state == state


def test_two_fixes_of_a_file_with_numbered_cases_mend_a_red_tip_together():
    queue = Loading(files={"t/c": "c[case0] c[case1] a b"}).warm()
    queue.push({"t/c": "c[case0] c[case1] !a !b #x #y"})
    one = queue.submit("one", files={"t/c": "c[case0] c[case1] a !b #y"})
    two = queue.submit("two", on=one, files={"t/c": "c[case0] c[case1] a b #z"})
    queue.settle()
    assert states(one, two) == "landed landed"


def test_a_fix_may_rename_a_test_in_a_file_that_the_red_push_made():
    queue = Loading().warm()
    queue.push({"t/new": "import"})
    assert settled(queue, "fix", files={"t/c": None, "t/new": "reads"}).state == "landed"


def test_the_words_of_a_reason_may_be_used_again_in_an_empty_first_commit(queue):
    for files in ({"t/a": "escapes"}, {"t/c": None}):
        head = queue.git.commit(queue.git.commit(queue.tip, {}, REASON), files, "Drop")
        assert settled(queue, "drops", head=head).state == "landed"


def test_a_test_may_be_moved_and_renamed_during_an_outage():
    queue = Guarded().warm()
    queue.chance_skips = {"parses": [True] * 100, "reads": [True] * 100}
    settled(queue, "good")
    assert settled(queue, "moves", files={"t/c": None, "t/b": "rounds sums reads"}).state == "landed"


@pytest.mark.parametrize(
    ("line", "skips"),
    [("@pytest.mark.skip", True), ("t.Skip()", True), ("import a  # type: ignore", False), ("# skip(this)", False)],
)
def test_a_line_skips_only_by_saying_so(line, skips):
    assert Edit(Counter(), Counter([line])).skips == skips


def test_parameters_that_are_numbers_are_not_places_in_a_row():
    assert not lists.are_numbered(["a::p[1]", "a::p[2]"]) and lists.are_numbered(["a::p[case0]", "a::p[case1]"])


def test_a_test_whose_list_of_cases_is_emptied_is_skipped():
    queue = Guarded(files={"t/c": "p[a] p[b]"}).warm()
    weak = settled(queue, "weak", files={"t/c": "-p[NOTSET] one two three"})
    assert (weak.state, lost(weak)) == ("failed", [("p[a]", "skipped"), ("p[b]", "skipped")])

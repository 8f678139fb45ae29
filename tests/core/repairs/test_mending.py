"""What a repair mends, and the outcome when it does not."""

import pytest

from sluice_core.checks import guard_rules
from sluice_core.repairs import refs
from sluice_core.undo.undoing import Undo
from tests.core.guard.suite import UNGUARDED, Guarded, lost
from tests.core.repairs.shop import FORMAT, LOG, NUMBERS, Repairing, Shop, agent, repairs_of
from tests.support.story import states


def with_a_conflict(repairs, files=None, **options):
    """A queue, and a submission that conflicts with its tip in `log`."""
    queue = Shop(repairs, **options)
    queue.cut("first", {"log": "0 first", "other": "first"})
    queue.settle()
    return queue, queue.cut("second", {"log": "0 second", **(files or {})})


@pytest.mark.parametrize("merge", ["merge", "squash", "rebase"])
def test_a_conflict_is_mended_under_the_same_id_and_is_undone_with_its_repair(merge):
    queue, second = with_a_conflict(LOG, top=f'merge = "{merge}"\n')
    queue.settle()
    assert (second.state, queue.text("log"), repairs_of(second)) == ("landed", "0 first second", [("log", "conflict")])
    mark = queue.git.mark(second.work.commit)
    assert (mark.head, mark.repairs) == (second.head, ("log",))
    queue.command(Undo(id="undo0001", ids=(second.id,), submitter="ops", at=queue.now))
    queue.settle()
    assert (second.state, queue.text("log")) == ("undone", "0 first")


def test_each_repair_works_on_what_the_last_one_left():
    queue, second = with_a_conflict(LOG + FORMAT + agent("join"), {"other": "second", "code": "untidy"})
    queue.settle()
    assert repairs_of(second) == [("log", "conflict"), ("agent", "conflict"), ("format", "failed")]
    assert [queue.text(path) for path in ("log", "other", "code")] == ["0 first second", "first second", "tidy"]
    assert [job.repair.merge.conflicts for job in queue.repairs_run] == [("log", "other"), ("other",), ()]


def test_the_brief_says_what_each_side_is_for_and_quotes_it():
    queue, _ = with_a_conflict(agent("join"))
    queue.settle()
    brief = queue.repairs_run[0].repair.brief
    assert "> Add second" in brief and "> Add first" in brief and "## What may be changed" in brief
    assert not [line for line in brief.splitlines() if "Add " in line and not line.startswith(">")]


@pytest.mark.parametrize(
    ("run", "runs", "note"),
    [
        ("crash", 2, "exited with code 1"),
        ("idle", 2, "it changed nothing"),
        ("discard", 2, "it left nothing of the submission"),
        ("shrug", 3, "exited with code 75"),
        ("spoil", 2, "after it, tests failed"),
    ],
)
def test_a_repair_that_does_not_help_leaves_the_conflict_and_a_note(run, runs, note):
    queue, second = with_a_conflict(LOG.replace("join", run))
    queue.settle()
    assert (second.state, second.conflict_paths, len(queue.repairs_run)) == ("conflict", ("log",), runs)
    assert f"the repair log was tried: {note}" in second.reason and not second.mending.steps


def test_a_bug_gets_the_failure_that_its_author_earned():
    queue = Shop(FORMAT)
    buggy = queue.cut("buggy", {"code": "untidy", "logic": "bad"})
    queue.settle()
    (failure,) = buggy.failures
    assert (buggy.state, len(queue.repairs_run)) == ("failed", 2)
    (commit,) = {job.commit for _, job, _ in queue.ran if job.key == failure.key}
    assert queue.git.files(commit)["code"] == "untidy"


def test_a_good_change_lands_although_its_overlap_was_repaired_badly():
    queue = Shop(NUMBERS.replace("renumber", "mangle"))
    queue.commands["mangle"] = lambda files, ours: {"m/2-b": "bad"}
    first, second = queue.cut("a", {"m/1-a": ""}), queue.cut("b", {"m/2-b": ""})
    queue.settle()
    assert (states(first, second), repairs_of(second), queue.text("m/2-b")) == ("landed landed", [], "")


def test_an_overlap_that_needs_nothing_is_no_repair():
    queue = Shop(NUMBERS)
    first, second = queue.cut("a", {"m/1-a": ""}), queue.cut("b", {"m/2-b": ""})
    queue.settle()
    assert (states(first, second), repairs_of(second), len(queue.repairs_run)) == ("landed landed", [], 1)
    assert queue.git.mark(second.work.commit).repairs == ()


@pytest.mark.parametrize("why", ["no_repair", "no host", "other paths"])
def test_the_outcome_comes_at_once_if_no_repair_can_run(why):
    queue = Shop({"no host": LOG + 'needs = ["gpu"]\n', "other paths": LOG.replace('["log"]', '["x"]')}.get(why, LOG))
    queue.push({"log": "pushed"})
    late = queue.cut("late", {"log": "late"}, no_repair=why == "no_repair")
    queue.rounds()
    assert (late.state, queue.repairing) == ("conflict", [])
    assert ("no host could run" in late.reason) == (why == "no host")


@pytest.mark.parametrize(("files", "state"), [({"log": "late"}, "conflict"), ({"code": "bad"}, "failed")])
def test_the_outcome_names_a_repair_whose_secret_no_host_has(files, state):
    queue = Shop(agent("join", 'secrets = ["MODEL_KEY"]'))
    queue.push({"log": "pushed"})
    late = queue.cut("late", files)
    queue.settle()
    assert late.state == state and "the repair agent (host-1: its config lacks the secret MODEL_KEY)" in late.reason


def test_a_change_that_awaits_approval_is_repaired_only_once_it_has_it():
    queue, second = with_a_conflict(agent("join"), {".gitmodules": "url = elsewhere"})
    queue.settle()
    assert (second.state, queue.repairs_run) == ("queued", [])
    queue.approve(second)
    queue.settle()
    assert second.state == "landed"


def test_what_needs_approval_is_never_taken():
    queue, second = with_a_conflict(agent("sly", 'paths = ["**"]'))
    queue.commands["sly"] = lambda files, ours: {"log": "both", ".sluice.toml": "mine", ".gitmodules": "url = x"}
    queue.settle()
    assert (second.state, second.mending.steps[0].result.paths) == ("landed", ("log",))


def test_a_failure_on_a_red_branch_is_not_repaired():
    queue = Shop(FORMAT)
    queue.push({"broken": "bad"})
    untidy = queue.submit("untidy", files={"code": "untidy"})
    queue.settle()
    assert (queue.held, untidy.state, queue.repairs_run) == ("red", "queued", [])


def test_a_repair_whose_commit_never_arrives_has_failed():
    class Refusing(set):
        def add(self, commit):
            pass

    queue, second = with_a_conflict(LOG)
    queue.repair_commits = Refusing()
    queue.settle()
    assert second.state == "conflict" and "did not reach the remote" in second.reason


class GuardedShop(Repairing, Guarded):
    pass


@pytest.mark.parametrize("change", [{"t/a": "-escapes quotes"}, {"t/a": "trivial quotes"}, {"t/a": None}])
def test_a_repair_may_not_weaken_the_tests_whatever_the_policy_says(change):
    queue = GuardedShop(UNGUARDED + agent("cheat", 'paths = ["**"]')).warm()
    queue.commands["cheat"] = lambda files, ours: change | {"code": "mended"}
    bad = queue.submit("bad", files={"code": "fails escapes"}, drops_tests="its author's reason")
    queue.settle()
    assert (bad.state, [test.name for test in bad.failures[0].tests]) == ("failed", ["escapes"])


def test_a_loss_that_is_found_only_at_the_landing_still_ends_the_submission(monkeypatch):
    monkeypatch.setattr(guard_rules, "is_guarded", lambda check, members: False)
    queue = GuardedShop(UNGUARDED + agent("cheat", 'paths = ["**"]')).warm()
    queue.commands["cheat"] = lambda files, ours: {"t/a": None, "code": "mended"}
    bad = queue.submit("bad", files={"code": "fails escapes"})
    queue.settle()
    assert (bad.state, len(queue.repairs_run)) == ("failed", 2)


def test_by_default_a_repair_may_not_change_a_file_in_which_a_test_failed():
    queue = GuardedShop(UNGUARDED + agent("crash")).warm()
    queue.submit("bad", files={"code": "fails escapes", "t/a": "escapes quotes more"})
    queue.settle()
    assert queue.repairs_run[0].repair.files == {"code"}


def test_an_author_who_may_drop_a_test_is_still_repaired():
    queue = GuardedShop(UNGUARDED + agent("mend")).warm()
    queue.commands["mend"] = lambda files, ours: {"code": "mended"}
    drops = queue.submit("drops", files={"code": "fails escapes", "t/c": None})
    queue.settle()
    assert (drops.state, drops.lost.count) == ("landed", 1)


def with_a_guarded_conflict(change, landed=None):
    """The submission conflicts with the tip in `NEWS`, and the repair makes that change too."""
    queue = GuardedShop(UNGUARDED + agent("mend", 'paths = ["**"]'), {"NEWS": "0"}).warm()
    queue.commands["mend"] = lambda files, ours: {"NEWS": "0 first second", **change}
    base = queue.tip
    queue.submit("first", files={"NEWS": "0 first", **(landed or {})})
    queue.settle()
    return queue, lambda files: queue.submit("second", head=queue.git.commit(base, {"NEWS": "0 second", **files}, "b"))


@pytest.mark.parametrize("files", [{"t/a": "-escapes quotes"}, {"code": "skips escapes"}])
def test_what_its_author_skips_is_not_laid_to_a_repair_of_prose(files):
    queue, submit = with_a_guarded_conflict({})
    second = submit(files)
    queue.settle()
    assert (second.state, lost(second)) == ("landed", [("escapes", "skipped")])


def test_a_repair_may_not_skip_a_test_in_a_file_that_its_author_changed():
    queue, submit = with_a_guarded_conflict({"code": "skips escapes"})
    second = submit({"t/a": "escapes quotes more"})
    queue.settle()
    assert (second.state, lost(second)) == ("conflict", [])


def test_an_author_who_deletes_a_file_has_not_dropped_the_tests_that_it_gained_since():
    queue, submit = with_a_guarded_conflict({"t/c": None}, landed={"t/c": "parses prints"})
    second = submit({"t/c": None})
    queue.settle()
    assert second.state == "conflict" and "prints" in second.reason


@pytest.mark.parametrize("merge", ["merge", "squash", "rebase"])
def test_a_rewrite_of_what_landed_as_repaired_does_not_land_it_again(merge):
    queue = Shop(NUMBERS, top=f'merge = "{merge}"\n')
    queue.cut("first", {"m/1-a": ""})
    second = queue.cut("second", {"m/1-b": ""}, source="work")
    queue.settle()
    amended = queue.git.commit(queue.root, {"m/1-b": "", "more": "good"}, "Add second")
    again = queue.submit("second", id="again001", head=amended, source="work")
    queue.settle()
    assert again.state == "refused" and f"git reset --soft {second.head[:7]}" in again.reason
    rest = queue.submit("rest", head=queue.git.commit(second.head, {"more": "good"}, "Add more"), source="work")
    queue.settle()
    other = queue.cut("other", {"m/1-c": ""}, source="work", subject="second")
    queue.settle()
    assert states(rest, other) == "landed landed"
    assert sorted(path for path in queue.git.files(queue.tip) if path[:2] == "m/") == ["m/1-a", "m/2-b", "m/3-c"]


def test_a_rebase_does_not_bring_back_a_file_that_its_repair_moved():
    queue = Shop(NUMBERS, top='merge = "squash"\n')
    queue.cut("first", {"m/1-a": ""})
    queue.cut("second", {"m/1-b": ""}, source="work")
    queue.settle()
    rebased = queue.submit("more", head=queue.git.commit(queue.tip, {"m/1-b": ""}, "Add second"), source="work")
    queue.settle()
    following = queue.submit("next", files={"m/2-b": "edited", "m/3-c": ""}, source="work")
    queue.settle()
    assert states(rebased, following) == "refused landed" and "take out m/1-b" in rebased.reason


def test_an_overlap_is_still_mended_after_the_branch_was_merged_in():
    queue = Shop(NUMBERS)
    queue.cut("first", {"m/1-a": ""})
    queue.settle()
    head = queue.git.commit(queue.root, {"m/1-b": ""}, "Add b")
    both = queue.git.tree(queue.git.commit(queue.tip, {"m/1-b": ""}, "Both"))
    second = queue.submit("second", head=queue.git.write(both, (queue.tip, head), "Merge"))
    queue.settle()
    assert (second.state, queue.text("m/2-b")) == ("landed", "")


def test_a_test_that_its_author_adds_does_not_make_up_for_one_that_the_repair_drops():
    queue, submit = with_a_guarded_conflict({"t/c": "parses scans"}, landed={"t/c": "parses prints"})
    second = submit({"t/c": "parses scans"})
    queue.settle()
    assert second.state == "conflict" and "prints no longer ran" in second.reason


@pytest.mark.parametrize(
    ("change", "state"),
    [
        ({"t/new": None}, "failed"),
        ({"t/new": "-adds"}, "failed"),
        ({"code": "deselects adds"}, "failed"),
        ({}, "landed"),
    ],
)
def test_a_repair_may_not_get_rid_of_a_failing_test_that_the_submission_brings(change, state):
    queue = GuardedShop(UNGUARDED + agent("mend", 'paths = ["**"]')).warm()
    queue.commands["mend"] = lambda files, ours: {"code": "mended"} | change
    bad = queue.submit("bad", files={"code": "fails adds", "t/new": "adds"})
    queue.settle()
    assert bad.state == state


def test_nor_after_another_repair_has_mended_its_conflict():
    policy = UNGUARDED + LOG + '[repairs.agent]\non = "failed"\npaths = ["**"]\nrun = "mend"\n'
    queue = GuardedShop(policy, {"log": "0"}).warm()
    queue.commands["mend"] = lambda files, ours: {"t/new": "other"}
    base = queue.tip
    queue.submit("first", files={"log": "0 first"})
    queue.settle()
    files = {"log": "0 second", "code": "fails adds", "t/new": "adds other"}
    second = queue.submit("second", head=queue.git.commit(base, files, "b"))
    queue.settle()
    assert second.state == "conflict" and "adds no longer ran" in second.reason


@pytest.mark.parametrize("tests", ["ipv6 ipv4", "load[toml] load[json]"])
def test_nor_of_one_that_is_named_like_another(tests):
    failing, other = tests.split()
    queue = GuardedShop(UNGUARDED + agent("mend", 'paths = ["**"]')).warm()
    queue.commands["mend"] = lambda files, ours: {"code": f"deselects {failing}"}
    bad = queue.submit("bad", files={"code": f"fails {failing}", "t/new": f"{failing} {other}"})
    queue.settle()
    assert bad.state == "failed"


def test_a_test_that_another_change_renames_meanwhile_is_not_held_against_the_repair():
    queue = GuardedShop(UNGUARDED + agent("mend")).warm()
    queue.commands["mend"] = lambda files, ours: {"code": "mended"}
    bad = queue.submit("bad", files={"code": "fails parses"})
    while queue.rounds() or not queue.repairing:
        queue.finish_checks()
    queue.submit("renaming", files={"t/c": "reads"})
    queue.finish_checks()
    queue.settle()
    assert (bad.state, len(queue.repairs_run)) == ("landed", 1)


@pytest.mark.parametrize("is_taken_in", [True, False])
def test_no_repair_is_kept_that_was_made_on_what_a_force_push_took(is_taken_in):
    queue, second = with_a_conflict(LOG)
    before, leak = queue.tip, queue.push({"password": "1"})
    queue.rounds()
    assert queue.repairing == [second.id]
    for host in queue.live:
        for run in [run for run, job in host.running.items() if job.repair]:
            host.finish(run)
    if is_taken_in:
        queue.rounds()
        assert queue.git.contains(second.mending.commit, leak)
    queue.tip = before
    queue.rounds()
    assert not any(commit and queue.git.contains(commit, leak) for commit in refs.in_use(queue.records).values())
    queue.settle()
    assert (second.state, queue.text("log"), queue.text("password")) == ("landed", "0 first second", None)

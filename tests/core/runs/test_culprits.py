"""A red hold names what makes the tip fail now, and following its hints lifts it."""

import re

import pytest

from sluice_core.undo import outside, undoing
from sluiced.git.fact_cache import FactCache
from tests.core.runs.test_audits import PATHS, SHARDED, held, land, started
from tests.support.story import POLICY, states

TWO_CHECKS = "".join(f'[checks.{name}]\nrun = "{name}"\npaths = ["app/**"]\n' for name in ("one", "two"))


def undo(queue, name):
    ask, how = FactCache(queue.git.answer), {"ids": (name,)}
    if name not in queue.records.submissions:
        change = undoing.find_outside(ask, "main", queue.tip, name)
        how = {"outside": outside.as_undone(queue.records, ask, queue.tip, change)}
    assert queue.command(undoing.Undo(id=f"undo{name}", submitter="lead", at=queue.now, **how)) is None


def follow_the_hints(queue):
    """Gives what was undone."""
    undone = []
    while queue.settle() or queue.held:
        names = re.findall(r"sluicectl undo (\w+)", held(queue)["hint"])
        assert names, held(queue)
        for name in names:
            undo(queue, name)
        undone += names
    return undone


@pytest.mark.parametrize("policy", [POLICY, PATHS])
def test_a_push_that_was_mended_is_not_named_for_the_next(policy):
    queue = started(policy)
    land(queue, "first")
    for files in ({"app/x": "bad"}, {"app/x": "good"}, {"app/y": "bad"}):
        queue.push(files)
        queue.settle()
    assert held(queue)["culprit"] == queue.tip


def test_a_landing_that_an_audit_named_and_that_was_undone_is_not_named_again():
    queue = started(PATHS)
    bad = land(queue, "bad", {"lib/x": "bad"})
    assert follow_the_hints(queue) == [bad.id]
    queue.push({"app/y": "bad"})
    queue.settle()
    assert held(queue)["culprit"] == queue.tip


def test_one_that_is_undone_while_its_audit_runs_does_not_hide_a_later_one():
    queue = started(PATHS)
    early = land(queue, "early", {"lib/x": "bad"})
    queue.finish()
    undo(queue, early.id)
    queue.rounds()
    late = land(queue, "late", {"lib/y": "bad"})
    queue.settle()
    assert (early.state, held(queue)["culprit"]) == ("undone", late.work.commit)


@pytest.mark.parametrize(("policy", "texts"), [(PATHS, ["bad"] * 3), (TWO_CHECKS, ["bad two", "bad one", "bad two"])])
def test_several_landings_at_fault_are_all_named_and_their_undos_land_together(policy, texts):
    queue = started(policy)
    sent = [land(queue, f"s{n}", {f"lib/{n}": text}) for n, text in enumerate(["good", *texts[:2], "good", texts[2]])]
    follow_the_hints(queue)
    assert states(*sent) == "landed undone undone landed undone"


def test_so_are_several_pushes():
    queue = started(POLICY)
    land(queue, "first")
    pushes = [queue.push({name: text}) for name, text in (("x", "bad"), ("y", "good"), ("z", "bad"))]
    assert follow_the_hints(queue) == [pushes[0][:12], pushes[2][:12]]


def test_an_undo_that_is_not_enough_says_so():
    queue = started("hedge = false\n" + POLICY)
    land(queue, "first")
    first, _ = (queue.push({name: "bad"}) for name in "xy")
    undo(queue, first[:12])
    queue.settle()
    assert queue.ask("submission", id=f"undo{first[:12]}")["reason"] == "main is held (red), and still fails with it"


@pytest.mark.parametrize("since", [1, 3, 14])
def test_a_break_that_was_mended_in_the_same_push_is_not_named(since):
    queue = started(POLICY)
    land(queue, "first")
    texts = ["bad", "good", *["bad"] * since]
    commits = [queue.push({"x": text, f"file{number}": ""}) for number, text in enumerate(texts)]
    queue.settle()
    assert held(queue)["culprit"] == commits[2]


def test_an_audit_passes_over_a_landing_that_was_mended():
    queue = started(PATHS)
    last = None
    for text in ("bad", "mended", "bad"):
        last = queue.submit(f"change{text}", files={"lib/x": text}, on=last)
    queue.settle()
    assert held(queue)["culprit"] == last.work.commit


def test_undos_that_cannot_be_tried_together_hold_up_nothing():
    queue = started(POLICY)
    land(queue, "first")
    pushes = [queue.push({"x": text}) for text in ("bad", None, "bad")]
    queue.settle()
    for commit in (pushes[0], pushes[2]):
        undo(queue, commit[:12])
    queue.settle()
    assert queue.held is None


def test_an_undo_that_does_not_apply_is_not_asked_for_again():
    queue = started(POLICY)
    land(queue, "first")
    culprit, _ = queue.push({"x": "bad", "y": "1"}), queue.push({"y": "2"})
    queue.settle()
    undo(queue, culprit[:12])
    queue.settle()
    assert held(queue)["hint"].startswith(f"an undo of {culprit[:12]} does not apply")


@pytest.mark.parametrize("is_seen_in_time", [True, False])
@pytest.mark.parametrize("lands_after_another", [True, False])
def test_a_head_that_comes_while_an_undo_is_landing_does_not_bring_the_push_back(is_seen_in_time, lands_after_another):
    queue = started(POLICY)
    land(queue, "first")
    clean = queue.tip
    undo(queue, queue.push({"leak": "oops"})[:12])
    queue.refusal = "protected"
    queue.settle()
    other = queue.submit("other", head=queue.git.commit(clean, {"other": ""}))
    late = queue.submit("late", after=[other] if lands_after_another else [])
    if is_seen_in_time:
        queue.rounds()
    queue.tip, queue.refusal = queue.records.intent.commit, ""
    queue.settle()
    assert (late.state, "leak" in queue.git.files(queue.tip)) == ("refused", False)
    assert "git rebase --onto" in queue.ask("submission", id=late.id)["hint"]


def test_the_undo_in_the_hint_takes_what_landed_on_top_too():
    queue = started(PATHS)
    bad = queue.submit("bad", files={"lib/x": "bad"})
    queue.submit("top", on=bad)
    queue.settle()
    assert held(queue)["hint"].startswith(f"sluicectl undo {bad.id} --cascade ")


def test_a_commit_that_was_reverted_is_not_named_though_the_check_has_failed_ever_since():
    queue = started(POLICY)
    land(queue, "first")
    commits = [queue.push(files) for files in ({"a": "bad"}, {"b": "bad"}, {"a": None})]
    queue.settle()
    assert (held(queue)["culprit"], [one["commit"] for one in held(queue)["commits"]]) == (None, commits)


def test_an_audit_holds_the_branch_though_its_first_cause_was_reverted_and_names_nobody():
    queue = started(PATHS)
    first = queue.submit("first", files={"lib/x": "bad"})
    queue.submit("moves", files={"lib/x": None, "lib/y": "bad"}, on=first)
    queue.settle()
    assert (queue.held, held(queue)["culprit"]) == ("red", None)
    assert first.work.commit in [one["commit"] for one in held(queue)["commits"]]


def test_an_audit_s_culprit_is_no_longer_named_once_it_is_reverted():
    queue = started(PATHS)
    first = queue.submit("first", files={"lib/x": "bad"})
    queue.settle()
    assert first.id in held(queue)["reason"]
    queue.push({"lib/y": "bad"}), queue.push({"lib/x": None})
    queue.settle()
    assert first.id not in held(queue)["reason"]


@pytest.mark.parametrize("others", ["y", "yz"])
def test_an_undo_of_a_break_that_was_mended_after_the_next_does_not_land(others):
    queue = started(POLICY)
    land(queue, "first")
    mended = queue.push({"feature": "work", "config": "bad"})
    for name in others:
        queue.push({name: "bad"})
    queue.push({"config": None})
    follow_the_hints(queue)
    assert "feature" in queue.git.files(queue.tip) and not set(others) & set(queue.git.files(queue.tip))
    assert "passes without it" in queue.records.submissions[f"undo{mended[:12]}"].reason


@pytest.mark.parametrize("mended_after", range(1, 12))
def test_a_break_that_was_mended_is_not_named_wherever_it_lies_in_a_long_row(mended_after):
    queue = started(POLICY)
    land(queue, "first")
    changes = {0: {"x": "bad"}, mended_after: {"x": "good"}, mended_after + 1: {"y": "bad"}}
    commits = [queue.push(changes.get(number, {f"file{number}": ""})) for number in range(24)]
    queue.settle()
    assert held(queue)["culprit"] == commits[mended_after + 1]


def test_one_break_in_a_long_row_takes_few_runs():
    queue = started(POLICY)
    land(queue, "first")
    commits = [queue.push({f"file{number}": "bad" if number == 5 else ""}) for number in range(60)]
    queue.settle()
    assert held(queue)["culprit"] == commits[5] and len(queue.ran) < len(commits) / 2


def test_a_hold_names_each_check_that_fails():
    queue = started(TWO_CHECKS)
    land(queue, "first")
    queue.push({"app/x": "bad"})
    queue.settle()
    queue.submit("next", files={"app/y": ""})
    queue.settle()
    assert "one" in held(queue)["reason"] and "two" in held(queue)["reason"]


@pytest.mark.parametrize("mended_after", range(1, 12))
def test_a_test_that_failed_when_it_was_added_and_passed_later_is_not_named(mended_after):
    queue = started(POLICY)
    land(queue, "first")
    queue.judge = lambda job: "failed" if {"tests/new", "bug"} <= queue.git.files(job.commit).keys() else "passed"
    changes = {0: {"bug": ""}, 1: {"tests/new": ""}, 1 + mended_after: {"bug": None}, 2 + mended_after: {"bug": ""}}
    commits = [queue.push(changes.get(number, {f"file{number}": ""})) for number in range(24)]
    queue.settle()
    assert held(queue)["culprit"] == commits[mended_after + 2]


@pytest.mark.parametrize("is_tested_first", [True, False])
def test_a_fix_that_is_pushed_while_the_hinted_undo_waits_keeps_the_work(is_tested_first):
    queue = started(POLICY)
    land(queue, "first")
    broken = queue.push({"feature": "work", "config": "bad"})
    queue.push({"other": ""})
    queue.settle()
    undo(queue, broken[:12])
    if is_tested_first:
        queue.rounds()
    queue.push({"config": None})
    queue.settle()
    assert "feature" in queue.git.files(queue.tip) and not queue.held
    undo_again = undoing.again(queue.records, queue.records.submissions[f"undo{broken[:12]}"], "again", queue.now)
    assert queue.command(undo_again) is None
    queue.settle()
    assert "feature" not in queue.git.files(queue.tip)


def test_an_undo_is_not_refused_while_a_check_that_never_ran_on_the_tip_would_fail():
    queue = started('[checks.one]\nrun = "one"\n[checks.two]\nrun = "two"\npaths = ["app/**"]\n')
    land(queue, "first")
    for files in ({"app/x": "bad two", "a": "bad one"}, {"b": "bad one"}, {"a": None}):
        queue.push(files)
    follow_the_hints(queue)
    assert not {"app/x", "b"} & queue.git.files(queue.tip).keys()


def test_a_push_meanwhile_does_not_let_a_needless_undo_land_beside_a_needed_one():
    queue = started(POLICY)
    land(queue, "first")
    mended = queue.push({"feature": "work", "config": "bad"})
    broken = queue.push({"y": "bad"})
    queue.push({"config": None})
    queue.settle()
    undo(queue, mended[:12])
    queue.settle()
    undo(queue, broken[:12])
    queue.push({"README": ""})
    queue.settle()
    assert "feature" in queue.git.files(queue.tip) and "y" not in queue.git.files(queue.tip)


def test_the_hinted_undo_lands_on_a_tip_that_has_come_to_give_no_result():
    queue = started(POLICY)
    land(queue, "first")
    judge = queue.judge
    queue.judge = lambda job: "unjudged" if {"x", "y"} <= queue.git.files(job.commit).keys() else judge(job)
    broken = queue.push({"x": "bad"})
    queue.settle()
    undo(queue, broken[:12])
    queue.push({"y": ""})
    queue.settle()
    assert "x" not in queue.git.files(queue.tip) and not queue.held


@pytest.mark.parametrize(
    ("path", "text"),
    [("src/lib.rs", "#[test] fn adds() {}"), ("calc.py", ">>> add(1, 2)"), ("ci.sh", "./calc 1 2 | ./is 3")],
)
@pytest.mark.parametrize("mended_after", range(1, 12))
def test_nor_is_such_a_test_in_a_file_of_any_name(mended_after, path, text):
    queue = started(POLICY)
    land(queue, "first")
    queue.judge = lambda job: "failed" if {path, "bug"} <= queue.git.files(job.commit).keys() else "passed"
    changes = {0: {"bug": ""}, 1: {path: text}, 1 + mended_after: {"bug": None}, 2 + mended_after: {"bug": ""}}
    commits = [queue.push(changes.get(number, {f"file{number}": ""})) for number in range(24)]
    queue.settle()
    assert held(queue)["culprit"] == commits[mended_after + 2]


def test_paths_are_not_blamed_for_a_change_that_is_inside_them_too():
    queue = started(PATHS)
    land(queue, "first")
    queue.push({"app/x": "bad", "README": ""})
    queue.settle()
    hold = held(queue)
    assert hold["culprit"] == queue.tip and not hold["outside_paths"] and "paths" not in hold["reason"] + hold["hint"]


@pytest.mark.parametrize("checks", ["two two one", "two one two one", "two two one two one two"])
def test_a_cause_that_lies_between_those_already_named_is_named_next(checks):
    queue = started('[checks.one]\nrun = "one"\n[checks.two]\nrun = "two"\n')
    land(queue, "first")
    pushes = [queue.push({f"file{number}": f"bad {check}"})[:12] for number, check in enumerate(checks.split())]
    assert sorted(follow_the_hints(queue)) == sorted(pushes)


def test_undos_that_mend_it_together_are_not_told_that_it_still_fails():
    queue = started(POLICY, slots=1)
    land(queue, "first")
    names = [queue.push({name: "bad"})[:12] for name in "xy"]
    for name in names:
        queue.settle()
        undo(queue, name)
    assert not [name for name in names if "still fails" in queue.ask("submission", id=f"undo{name}")["reason"]]
    queue.settle()
    assert not queue.held


@pytest.mark.parametrize("slots", [1, 4])
@pytest.mark.parametrize(
    ("text", "ends"), [(None, "landed refused"), ("", "landed conflict"), ("bad tests", "conflict landed")]
)
def test_a_fix_that_was_queued_before_the_hinted_undo_is_tried_first(text, ends, slots):
    queue = started(POLICY, slots=slots)
    land(queue, "first")
    broken = queue.push({"feature": "work", "config": "bad"})[:12]
    queue.settle()
    fix = queue.submit("fix", files={"config": text})
    undo(queue, broken)
    queue.settle()
    assert states(fix, queue.records.submissions[f"undo{broken}"]) == ends and not queue.held
    assert ("feature" in queue.git.files(queue.tip)) == (fix.state == "landed")


IN_SHARDS = SHARDED + 'paths = ["app/**", "t/**"]\n'


@pytest.mark.parametrize("outside", ["t/0", "t/1"])
@pytest.mark.parametrize("inside", [["t/0 with t/3"], ["t/0 with t/3", "t/1 with t/2"]])
def test_undos_are_not_held_back_by_the_failure_of_fewer_that_have_the_same_files_in_paths(inside, outside):
    queue = started(IN_SHARDS)
    sent = [land(queue, f"in{n}", {f"app/{n}": f"breaks {text}"}) for n, text in enumerate(inside)]
    sent.append(land(queue, "out", {"lib/x": f"breaks {outside}"}))
    follow_the_hints(queue)
    assert {one.state for one in sent} == {"undone"}


def test_nor_where_no_audit_holds_the_branch():
    queue = started('audit = false\n[checks.one]\nrun = "one"\npaths = ["app/**"]\n[checks.two]\nrun = "two"\n')
    land(queue, "first")
    names = [queue.push(files)[:12] for files in ({"app/x": "bad"}, {"lib/x": "bad"})]
    for name in names:
        queue.settle()
        undo(queue, name)
    queue.settle()
    assert not queue.held and not queue.waiting


@pytest.mark.parametrize("outside", ["bad", "murky"])
def test_a_fix_is_run_though_another_with_the_same_files_in_paths_did_not_pass(outside):
    queue = started("audit = false\n" + PATHS)
    land(queue, "first")
    queue.push({"app/x": "bad", "lib/x": outside})
    queue.settle()
    queue.submit("half", files={"app/x": None})
    queue.settle()
    whole = queue.submit("whole", files={"app/x": None, "lib/x": None})
    queue.settle()
    assert (whole.state, queue.held) == ("landed", None)


@pytest.mark.parametrize(("policy", "text"), [(PATHS, "bad"), (IN_SHARDS, "breaks t/0")], ids=["paths", "shards"])
@pytest.mark.parametrize("paths", [("lib/x", "app/x"), ("app/x", "lib/x")])
def test_a_cause_that_hid_behind_one_that_is_now_undone_is_named_next(policy, text, paths):
    queue = started(policy)
    land(queue, "first", {"app/b": ""})
    queue.settle()
    pushes = [queue.push({path: text})[:12] for path in paths]
    assert follow_the_hints(queue) == pushes
    assert not queue.records.checks.audits and not set(paths) & queue.git.files(queue.tip).keys()


@pytest.mark.parametrize("has_report", [True, False])
def test_a_push_that_a_fix_mended_in_shards_is_not_named_for_what_the_audit_then_finds(has_report):
    queue = started(IN_SHARDS if has_report else IN_SHARDS.replace('report = "report.xml"\n', ""))
    land(queue, "first", {"app/b": ""})
    queue.settle()
    queue.push({"app/x": "breaks t/1"})
    queue.settle()
    hidden = land(queue, "hidden", {"lib/x": "breaks t/0 with t/3"})
    queue.settle()
    fix = land(queue, "fix", {"app/x": "mended"})
    queue.settle()
    hold = held(queue)
    assert (fix.state, hold["kind"], hold["culprit"]) == ("landed", "red", None)
    assert hidden.id in [change["id"] for change in hold["commits"]] and "sluicectl undo" not in hold["hint"]
    undo(queue, hidden.id)
    queue.settle()
    assert not queue.held and not queue.records.checks.audits

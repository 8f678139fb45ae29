"""Whatever was skipped by `paths`, or passed in shards, is later run plainly."""

import pytest

from sluice_core.commands import Accept, Recheck
from sluice_core.model.checks import MAX_UNAUDITED_LANDINGS
from sluice_core.undo.undoing import Undo
from sluiced.terminal import render
from tests.support.story import Queue, states

PATHS = '[checks.tests]\nrun = "test"\npaths = ["app/**"]\n'
SHARDED = '[checks.tests]\nrun = "test $@"\nsplit = ["t/*"]\nreport = "report.xml"\n'
FILES = {"app/a": "", "lib/a": "", **{f"t/{number}": "good" for number in range(4)}}
# What each shortcut misses.
MISSED = pytest.mark.parametrize(
    ("policy", "files"),
    [(PATHS, {"lib/a": "bad"}), (SHARDED, {"lib/a": "breaks t/0 with t/3"})],
    ids=["paths", "shards"],
)


def started(policy, *, slots=4, explains=True, files=FILES):
    queue = Queue(policy, hosts=0, files=files)
    queue.start("host-1", slots, idle_runs=explains)
    return queue


def audits_run(queue):
    return [job for _, job, _ in queue.ran if not job.submissions and not job.files and not job.check.paths]


def held(queue):
    return queue.ask("status")["branches"][0]["held"]


def approved(queue, policy):
    sent = queue.submit("policy", files={".sluice.toml": policy})
    queue.rounds()
    queue.approve(sent)
    queue.settle()
    return sent


def land(queue, name, files=None):
    """Without waiting for any run of the tip."""
    sent = queue.submit(name, files=files)
    queue.rounds()
    while sent.waiting:
        queue.finish(sent)
    return sent


@pytest.mark.parametrize("policy", [PATHS, SHARDED, "hedge = false\n" + PATHS])
def test_the_tip_is_run_plainly_once_and_then_nothing_is_written(policy):
    queue = started(policy)
    queue.submit("readme")
    queue.settle()
    writes = queue.writes
    queue.wait(10_000)
    assert [job.commit for job in audits_run(queue)] == [queue.tip]
    assert (queue.writes, queue.held, queue.records.checks.audits) == (writes, None, {})


def test_it_has_the_time_that_the_shards_had_together():
    queue = started(SHARDED + 'timeout = "1h"\n')
    queue.submit("readme")
    queue.settle()
    assert [job.check.timeout_s for job in audits_run(queue)] == [4 * 3600]


@pytest.mark.parametrize(
    "how",
    [
        {"policy": "audit = false\n" + PATHS},
        {"policy": PATHS + "audit = false\n"},
        {"policy": PATHS + "[branches.main]\naudit = false\n"},
        {"policy": PATHS, "explains": False},
        {"policy": SHARDED + "shards = false\n"},
    ],
)
def test_none_is_made_where_it_is_off_or_no_shortcut_was_taken(how):
    queue = started(**how)
    sent = queue.submit("readme")
    queue.settle()
    assert sent.state == "landed" and all(job.submissions for _, job, _ in queue.ran)


def test_a_run_of_the_very_tree_that_landed_needs_none():
    queue = started(PATHS)
    queue.submit("a", files={"app/b": "", "lib/b": ""})
    queue.settle()
    assert len(queue.ran) == 1


def test_a_pass_that_was_carried_over_from_another_tree_needs_one():
    queue = started(PATHS)
    app = queue.submit("app", files={"app/b": "clash"})
    queue.rounds()
    land(queue, "lib", {"lib/b": "clash"})
    queue.finish()  # Its audit passes.
    queue.settle()
    assert held(queue)["commits"][0]["id"] == app.id


def test_an_outcome_says_when_no_check_ran():
    queue = started(PATHS)
    readme, app = queue.submit("readme"), queue.submit("app", files={"app/b": ""})
    queue.settle()
    assert "no check ran" in readme.reason and "no check ran" not in app.reason


@MISSED
@pytest.mark.parametrize("place", range(4))
def test_the_landing_that_broke_it_is_named(policy, files, place):
    queue = started(policy)
    sent = [land(queue, f"s{number}", files if number == place else None) for number in range(4)]
    queue.settle()
    hold = held(queue)
    assert (hold["kind"], hold["culprit"]) == ("red", sent[place].work.commit)
    assert sent[place].id in hold["reason"] and f"undo {sent[place].id}" in hold["hint"]
    assert hold["outside_paths"] == (["lib/a"] if policy == PATHS else [])


@MISSED
@pytest.mark.parametrize("mend", ["a fix", "an undo", "a direct push"])
def test_only_what_passes_the_audit_lands_and_that_lifts_the_hold(policy, files, mend):
    queue = started(policy)
    culprit = queue.submit("culprit", files=files)
    queue.settle()
    innocents = [queue.submit("readme"), queue.submit("app", files={"app/b": ""})]
    queue.settle()
    assert (states(*innocents), queue.held) == ("queued queued", "red")
    if mend == "a fix":
        queue.submit("fix", files={"lib/a": "mended"})
    elif mend == "an undo":
        queue.command(Undo(id="undo0001", ids=(culprit.id,), submitter="lead", at=queue.now))
    else:
        queue.push({"lib/a": "mended"})
    now = queue.now
    queue.settle()
    assert (states(*innocents), queue.held, queue.records.checks.audits, queue.now) == ("landed landed", None, {}, now)


@MISSED
def test_what_was_mended_meanwhile_holds_nothing(policy, files):
    queue = started(policy)
    land(queue, "culprit", files)
    queue.finish()
    land(queue, "fix", {"lib/a": "mended"})
    queue.settle()
    assert not any(event.event == "held" for event in queue.records.history.events) and not queue.records.checks.audits


@MISSED
def test_what_failed_before_those_landings_holds_nothing(policy, files):
    queue = started(policy, files=FILES | files)
    for name in "ab":
        sent = queue.submit(name)
        queue.settle()
        audit = queue.records.checks.audits["tests"]
        assert (sent.state, queue.held, audit.culprit, audit.failure.base) == ("landed", None, None, queue.tip)
    queue.submit("fix", files={"lib/a": "mended"})
    queue.settle()
    assert not queue.records.checks.audits


def test_an_outage_names_no_landing_and_recheck_audits_again():
    queue = started(PATHS)
    queue.outage = "failed"
    culprit = queue.submit("culprit", files={"lib/a": "bad"})
    queue.settle()
    assert not queue.held
    queue.outage = None
    queue.command(Recheck())
    queue.settle()
    assert held(queue)["culprit"] == culprit.work.commit


def test_one_that_gives_no_result_ends():
    queue = started(PATHS)
    queue.outage = "unjudged"
    queue.submit("readme")
    queue.settle()
    assert not queue.held and queue.records.checks.audits["tests"].failure


def test_one_runs_at_a_time():
    queue = started(PATHS + '[checks.lint]\nrun = "lint"\npaths = ["app/**"]\n')
    land(queue, "readme")
    assert queue.testing == [()]
    queue.settle()
    assert sorted(job.check.name for job in audits_run(queue)) == ["lint", "tests"]


def test_it_gives_way_until_it_is_overdue():
    queue = started(PATHS, slots=1)
    land(queue, "readme")
    app = queue.submit("app", files={"app/b": ""})
    queue.rounds()
    assert queue.testing == [(app.id,)]
    for number in range(MAX_UNAUDITED_LANDINGS):
        queue.submit(f"readme{number}x")
    queue.rounds()
    queue.finish(app)
    queue.submit("next", files={"app/c": ""})
    queue.rounds()
    assert queue.testing == [()]
    queue.settle()
    assert not queue.waiting and not queue.records.checks.audits


def test_with_audits_off_a_red_tip_still_names_the_landing_and_a_new_tip_is_run_at_once():
    queue = started("audit = false\n" + PATHS)
    land(queue, "first", {"app/b": ""})
    culprit = land(queue, "culprit", {"lib/a": "bad"})
    land(queue, "readme")
    app = queue.submit("app", files={"app/c": ""})
    queue.settle()
    assert (held(queue)["commits"][0]["id"], held(queue)["outside_paths"]) == (culprit.id, ["lib/a"])
    failed_on = queue.tip
    queue.command(Undo(id="undo0001", ids=(culprit.id,), submitter="lead", at=queue.now))
    queue.rounds()
    assert () in queue.testing and failed_on[:7] in held(queue)["reason"]
    queue.settle()
    assert (app.state, queue.held) == ("landed", None)


def test_one_that_is_owed_outlives_a_rewrite_of_the_branch():
    queue = started(PATHS, explains=False)
    before = queue.tip
    queue.push({"password": "1"})
    land(queue, "breaks", {"lib/a": "bad"})
    queue.tip = queue.git.commit(before, {"lib/a": "bad"}, "Rewritten")
    queue.settle()
    queue.command(Accept(at=0))
    queue.start("host-2")
    queue.settle()
    assert queue.held == "red"


def test_the_branch_is_held_before_the_landing_is_named_and_the_search_then_gives_way():
    queue = started(PATHS, slots=1)
    count = MAX_UNAUDITED_LANDINGS + 5
    sent = [queue.submit(f"s{n}x", files={"lib/test": "bad"} if n == 3 else None) for n in range(count)]
    queue.rounds()
    while not queue.held:
        queue.finish()
    assert len(queue.ran) <= 6 and held(queue)["culprit"] is None
    assert "audit of tests" in str(render.runs("main", queue.ask("status")["branches"][0]["runs"]))
    readme = queue.submit("readme")
    queue.rounds()
    assert queue.testing == [(readme.id,)]
    queue.settle()
    assert (held(queue)["culprit"], readme.state) == (sent[3].work.commit, "queued")


def test_a_change_of_the_check_that_fails_on_a_red_tip_is_told_that_the_tip_fails_too():
    queue = started(PATHS)
    queue.submit("culprit", files={"lib/a": "bad"})
    queue.settle()
    wider = queue.submit("wider", files={".sluice.toml": PATHS.replace('"app/**"', '"app/**", "lib/**"')})
    queue.rounds()
    queue.approve(wider)
    queue.settle()
    assert wider.state == "failed" and "main fails tests without it too" in wider.reason


@pytest.mark.parametrize(
    ("added", "state", "hold"), [('timeout = "20m"', "failed", "red"), ("audit = false", "landed", None)]
)
def test_a_change_of_the_check_must_pass_its_failed_audit_or_turn_it_off(added, state, hold):
    queue = started(SHARDED)
    queue.submit("culprit", files={"lib/a": "breaks t/0 with t/3"})
    queue.settle()
    change = approved(queue, SHARDED + added)
    assert (change.state, queue.held) == (state, hold)
    assert not hold or queue.records.checks.failed_audits == ["tests"]


@MISSED
@pytest.mark.parametrize("name", ["tests", "others"])
def test_a_change_of_the_policy_that_mends_the_check_or_removes_it_lifts_the_hold(policy, files, name):
    queue = started(policy)
    queue.submit("culprit", files=files)
    queue.settle()
    queue.judge, queue.failing_files = lambda job: "passed" if "mended" in job.check.run else "failed", lambda job: []
    change = approved(queue, policy.replace('"test', '"mended').replace("checks.tests", f"checks.{name}"))
    assert (change.state, queue.held, queue.records.checks.audits) == ("landed", None, {})


def test_a_change_of_the_check_has_the_time_of_its_shards_for_the_failed_audit():
    queue = started(SHARDED)
    queue.submit("culprit", files={"lib/a": "breaks t/0 with t/3"})
    queue.settle()
    change = approved(queue, SHARDED + 'timeout = "2h"')
    whole = [job for _, job, _ in queue.ran if change.id in job.submissions and not job.files]
    assert {job.check.timeout_s for job in whole} == {4 * 7200}


def test_a_failure_on_the_tip_before_the_mend_is_not_told_as_a_present_one():
    queue = started(SHARDED)
    queue.submit("culprit", files={"lib/a": "breaks t/0 with t/3"})
    queue.settle()
    readme = queue.submit("readme")
    queue.settle()
    assert "still fails with it" in queue.ask("submission", id=readme.id)["reason"]
    queue.push({"other": ""})
    queue.rounds()
    assert "still fails with it" not in queue.ask("submission", id=readme.id)["reason"]


@pytest.mark.parametrize(("text", "is_walked"), [("bad", False), ("one more", True)])
def test_a_file_that_the_command_names_is_taken_for_a_new_test_only_if_it_has_grown(text, is_walked):
    queue = started(PATHS.replace('"test"', '"grep good data"'), explains=False, files=FILES | {"data": "good"})
    queue.judge = lambda job: "passed" if queue.git.files(job.commit)["data"] == "good" else "failed"
    sent = [land(queue, f"s{n}x", {"data": text} if n == 3 else None) for n in range(40)]
    queue.start("host-2")
    queue.settle()
    assert (held(queue)["culprit"], len(queue.ran) > len(sent) / 2) == (sent[3].work.commit, is_walked)

"""The one rule of evidence: the same test fails with it, passes without it, and then fails with it again."""

from itertools import cycle

import pytest

from sluice_core.base import shares
from sluice_core.checks import flakes
from sluice_core.model.facts import Build, Entry, Part
from sluice_core.model.trailers import Trailers
from sluice_core.report import tests
from sluice_core.undo import undoing
from tests.support.story import POLICY, Queue, states

SHARDED = '[checks.tests]\nrun = "test $@"\nsplit = ["t/*"]\nreport = "report.xml"\n'
PLAIN = SHARDED + "shards = false\n"
FILES = {f"t/{number}": "good" for number in range(8)}
EITHER = pytest.mark.parametrize("policy", [PLAIN, SHARDED])


def started(policy, files=FILES, *, hosts=2, slots=2):
    """Its hosts spend idle slots, and its tip is not the first one seen."""
    queue = Queue(policy, hosts=0, files=files)
    for number in range(hosts):
        queue.start(f"host-{number}", slots)
    queue.submit("first")
    queue.settle()
    queue.ran.clear()
    return queue


def with_outage(queue, runs):
    queue.rounds()
    for _ in range(runs):
        next(host for host in queue.live if host.running).finish(verdict="failed")
        queue.rounds()
    queue.settle()


def test_without_shards_a_pass_takes_one_run_with_no_arguments():
    queue = started(PLAIN)
    sent = queue.submit("a")
    queue.settle()
    assert sent.state == "landed" and [job.files for _, job, _ in queue.ran] == [()]


@pytest.mark.parametrize("others", [0, 5])
def test_without_shards_split_narrows_a_failure(others):
    queue = started(PLAIN)
    good = [queue.submit(f"g{number}") for number in range(others)]
    bad = queue.submit("bad", files={"x": "breaks t/3"})
    queue.settle()
    assert (bad.state, bad.failures[0].files) == ("failed", ("t/3",)) and all(one.state == "landed" for one in good)
    of_tip = [job.files for _, job, _ in queue.ran if not job.submissions]
    assert of_tip and set(of_tip) == {("t/3",)}


def test_without_shards_passes_of_every_file_are_no_pass():
    queue = started(PLAIN, {"t/1": "good"})
    queue.flaky["t/1"] = [True, False] + [True] * 30
    sent = queue.submit("a")
    queue.rounds()
    queue.finish(sent)
    queue.finish()
    queue.finish(sent, verdict="passed")
    assert queue.ran[-1][1].files == ("t/1",) and sent.state == "queued"


def test_without_shards_nobody_is_blamed_for_files_that_only_fail_apart():
    queue = started(PLAIN, hosts=1, slots=1)
    sound = queue.submit("sound", files={"t/3": "needs t/2"})
    bad = queue.submit("bad", files={"x": "breaks t/3"})
    queue.settle()
    assert states(sound, bad) == "landed failed"


@EITHER
def test_files_keep_their_order_on_both_sides(policy):
    queue = started(policy, FILES | {"t/5": "needs t/4"}, hosts=1, slots=1)
    bad = queue.submit("bad", files={"x": "breaks t/5"})
    queue.settle()
    sent = [queue.submit("readme", files={"t/5": "needs t/4", f"readme{number}": ""}) for number in range(4)]
    queue.settle()
    assert (bad.state, {one.state for one in sent}, queue.held) == ("failed", {"landed"}, None)
    assert all(list(job.files) == sorted(job.files) for _, job, _ in queue.ran)


def test_arguments_come_in_the_order_in_which_a_tree_is_walked():
    assert shares.arguments(shares.WHOLE, ["t/a-b.py", "t/a.py", "t/a/z.py"]) == ("t/a/z.py", "t/a-b.py", "t/a.py")


@EITHER
def test_a_new_test_of_what_is_down_blames_nobody(policy):
    queue = started(policy)
    queue.flaky = {"t/7": [True] * 99, "t/0new": [True] * 99}
    sent = queue.submit("a", files={"t/0new": "good"})
    queue.settle()
    assert (sent.state, queue.held) == ("queued", "red")


def test_nor_does_one_that_is_new_in_a_file_which_the_tip_passes():
    queue = started(SHARDED, FILES | {"t/0": "skipped"})
    queue.flaky = {"t/7": [True] * 99, "t/0": [True] * 99}
    sent = queue.submit("a", files={"t/0": "good"})
    queue.settle()
    assert (sent.state, queue.held) == ("queued", "red")


@EITHER
def test_a_new_test_that_needs_another_is_judged_by_the_whole_check(policy):
    queue = started(policy, hosts=5)
    sent, bad = queue.submit("a", files={"t/9": "needs t/0"}), queue.submit("b", files={"t/new": "bad"})
    queue.settle()
    assert (states(sent, bad), bad.failures[0].files) == ("landed failed", ("t/new",))


@EITHER
def test_a_pass_of_the_named_test_is_a_flake_and_buys_retries(policy):
    queue = started(policy, hosts=1, slots=1)
    queue.flaky["t/3"] = [True, False, False, True]  # The tip's run is the second.
    sent = queue.submit("a")
    queue.settle()
    assert sent.state == "landed" and [flake["file"] for flake in tests.flakes(queue.records)] == ["t/3"]


@EITHER
def test_a_test_that_fails_only_in_company_buys_some_retries_and_no_pass(policy):
    queue = started(policy, hosts=1, slots=1)
    sent = queue.submit("a", files={"x": "breaks t/5 with t/2"})
    queue.settle()
    failures = [job for _, job, said in queue.ran if said == "failed"]
    assert sent.state == "failed" and len(failures) == 2 + flakes.FURTHER_RETRIES
    assert not tests.flakes(queue.records)


@EITHER
def test_a_test_that_fails_only_when_run_alone_is_not_flaky(policy):
    queue = started(policy, FILES | {"t/5": "needs t/0"}, hosts=8, slots=1)
    sent = queue.submit("a", files={"t/9": "needs t/0"})
    queue.settle()
    assert (sent.state, tests.flakes(queue.records), sent.flaky_tests) == ("landed", [], ())


REPORTED = pytest.mark.parametrize("policy", [PLAIN, SHARDED, POLICY + 'report = "report.xml"\n'])


@REPORTED
def test_two_flakes_in_a_row_of_a_test_that_the_change_left_alone_blame_nobody(policy):
    queue = started(policy, hosts=1, slots=1)
    queue.flaky["t/3"] = [True, False, True]  # The tip's run is the second.
    sent = queue.submit("a")
    queue.settle()
    assert sent.state == "landed"


@REPORTED
@pytest.mark.parametrize(
    ("retries", "files", "failures"),
    [(1, {"t/3": "bad"}, 2), (1, {"x": "breaks t/3"}, 3), (2, {"x": "breaks t/3"}, 3)],
)
def test_only_such_a_test_takes_a_run_more_than_the_policy_asks(policy, retries, files, failures):
    queue = started(f"retries = {retries}\n{policy}", hosts=1, slots=1)
    sent = queue.submit("a", files=files)
    queue.settle()
    assert (sent.state, sum(said == "failed" for _, _, said in queue.ran)) == ("failed", failures)


def test_not_where_it_asks_for_no_retry():
    queue = started(f'retries = 0\n{POLICY}report = "report.xml"\n', hosts=1, slots=1)
    sent = queue.submit("a", files={"x": "breaks t/3"})
    queue.settle()
    assert (sent.state, [said for _, _, said in queue.ran]) == ("failed", ["failed", "passed"])


def test_that_run_goes_beside_the_tips():
    queue = started(PLAIN)
    sent = queue.submit("a", files={"x": "breaks t/3"})
    queue.rounds()
    queue.finish(sent)
    assert sorted(queue.testing) == [(), (sent.id,)]


def test_a_test_that_has_failed_on_the_tip_too_buys_retries():
    queue = started(PLAIN, hosts=1, slots=1)
    queue.flaky["t/3"] = [True, True, False, True, True]  # The tip's runs are the second and the third.
    sent = queue.submit("a")
    queue.settle()
    assert sent.state == "landed"


def test_two_failures_of_different_tests_are_not_enough():
    queue = started('[checks.tests]\nrun = "test"\nreport = "report.xml"\n')
    queue.flaky = {"t/1": [True], "t/2": [False, False, True]}
    sent = queue.submit("a")
    queue.settle()
    assert sent.state == "landed"


@pytest.mark.parametrize(("failing", "listed"), [(["t/3"], ["t/3"]), (["t/3", "t/4"], []), (list(FILES), [])])
def test_one_test_that_fails_on_the_tip_too_is_flaky_and_several_are_an_outage(failing, listed):
    queue = started(PLAIN)
    first_runs = {"candidate": failing, "tip": failing}
    queue.failing_files = lambda job: first_runs.pop("candidate" if job.submissions else "tip", [])
    sent = queue.submit("a")
    queue.settle()
    assert (sent.state, first_runs) == ("landed", {})
    assert [flake.file for flake in queue.records.checks.suites["tests"].flakes] == listed


@pytest.mark.parametrize("runs", [1, 2, 3])
def test_a_short_outage_blames_no_submission(runs):
    queue = started(POLICY, {})
    sent = queue.submit("a")
    with_outage(queue, runs)
    queue.wait(3600)
    queue.settle()
    assert sent.state == "landed"


@pytest.mark.parametrize("pushes", [1, 3])
def test_an_outage_that_ends_during_the_search_names_no_commit(pushes):
    queue = started(POLICY, {})
    for number in range(pushes):
        queue.push({f"readme{number}": ""})
    with_outage(queue, 2)
    assert not queue.held and not any(event.commit for event in queue.records.history.events if event.event == "held")


def test_the_one_suspect_is_listed_but_not_named_where_no_run_shows_it():
    queue = started("hedge = false\n" + POLICY, {})
    pushed = queue.push({"oops": "bad"})
    queue.submit("a")
    queue.settle()
    held = queue.ask("status")["branches"][0]["held"]
    assert (held["culprit"], [one["commit"] for one in held["commits"]]) == (None, [pushed])


def test_no_clash_is_named_once_the_failure_has_gone():
    queue = started(POLICY, {}, hosts=1)
    head = queue.git.commit(queue.tip, {"mine": ""}, "Mine")
    queue.submit("other")
    queue.settle()
    mine = queue.submit("mine", head=head)
    queue.rounds()
    queue.finish(mine, verdict="failed")
    queue.finish()
    queue.finish(mine, verdict="failed")
    queue.settle()
    assert mine.state == "failed" and queue.ask("submission", id=mine.id)["clash"] is None


def test_no_clash_is_named_where_only_the_shards_on_its_own_base_part_the_files():
    queue = started("audit = false\n" + SHARDED, hosts=1, slots=1)
    head = queue.git.commit(queue.tip, {"x": "breaks t/0 with t/7"}, "Mine")
    queue.submit("other")
    queue.settle()
    mine = queue.submit("mine", head=head)
    queue.rounds()
    while sum(said == "failed" for _, _, said in queue.ran) <= flakes.FURTHER_RETRIES or not queue.testing[0]:
        queue.hosts["host-0"].finish()
        queue.rounds()
    queue.start("host-1", 8)  # So the run on its own base is cut into shards.
    queue.settle()
    assert mine.state == "failed" and queue.ask("submission", id=mine.id)["clash"] is None


def test_a_tip_is_tested_in_shards_as_a_candidate_would_be():
    queue = started("audit = false\n" + SHARDED, FILES | {"x": "breaks t/0 with t/7"}, hosts=4)
    queue.push({"readme": ""})
    queue.settle()
    assert not queue.held and sorted(file for _, job, _ in queue.ran for file in job.files) == list(FILES)


def test_a_run_of_all_the_files_has_the_time_of_the_shards():
    queue = started(SHARDED + 'timeout = "100s"\n')
    queue.push({"x": "breaks t/1"})
    queue.settle()
    times = {len(job.files): job.check.timeout_s for _, job, _ in queue.ran}
    assert queue.held == "red" and (times[2], times[8]) == (100, 400)


def test_one_slot_still_gets_shards_that_end_in_time():
    queue = started(SHARDED + 'timeout = "100s"\n', hosts=1, slots=1)
    queue.submit("a")
    queue.settle()
    assert max(len(job.files) for _, job, _ in queue.ran) == 2


def test_another_branchs_landing_is_a_direct_push_here():
    queue = started(POLICY, {})
    head = queue.git.commit(queue.tip, {"oops": "bad"})
    mark = Trailers(id="other001", branch="team/x", submitter="agent-2", head=head)
    queue.tip = bad = queue.git.build(Build(queue.tip, "merge", (Entry(Part(head), mark),), 0)).commit
    queue.settle()
    assert (queue.held, queue.records.hold.culprit) == ("red", bad)
    assert [event.commit for event in queue.records.history.events if event.event == "direct_push"] == [bad]
    outside = undoing.find_outside(queue.hosts["host-0"].facts, "main", queue.tip, bad[:12])
    assert queue.command(undoing.Undo(id="undo0001", submitter="lead", at=queue.now, outside=outside)) is None
    queue.settle()
    assert not queue.held and "oops" not in queue.git.files(queue.tip)


@pytest.mark.parametrize("retries", [1, 7])
def test_runs_with_no_result_between_failures_do_not_keep_it_testing(retries):
    queue = Queue(f"retries = {retries}\n{POLICY}", hosts=1, slots=1)
    sent, verdicts = queue.submit("a"), cycle(["unjudged", "unjudged", "failed"])
    while queue.rounds() or sent.waiting:
        queue.hosts["host-1"].finish(verdict=next(verdicts) if queue.testing[0] else "passed")
        assert len(queue.ran) <= 3 * (retries + 1) + 1
    assert sent.state == "failed"


@EITHER
@pytest.mark.parametrize("is_tip_known", [False, True])
def test_a_key_for_which_no_test_ran_has_not_passed(policy, is_tip_known):
    queue = started(policy) if is_tip_known else Queue(policy, files=FILES)
    sent = queue.submit("a", files=dict.fromkeys(FILES, "skipped"))
    queue.settle()
    assert sent.state == "failed" and "no test ran" in sent.reason


@EITHER
@pytest.mark.parametrize("retries", [0, 1])
def test_unless_the_tip_had_none_either(policy, retries):
    queue = Queue(f"retries = {retries}\n{policy}", files=dict.fromkeys(FILES, "skipped"))
    sent = [queue.submit(name) for name in "abc"]
    queue.settle()
    assert states(*sent) == "landed landed landed" and queue.records.checks.stats["tests"].flakes == 0


def test_one_shard_may_have_no_test():
    queue = started(SHARDED, hosts=4)
    sent = queue.submit("a", files={"t/0": "skipped"})
    queue.settle()
    assert sent.state == "landed" and all(said == "passed" for _, _, said in queue.ran)


def test_a_test_that_a_change_makes_depend_on_another_is_not_left_as_flaky():
    policy = '[checks.tests]\nrun = "test $@"\nsplit = ["t/*"]\nreport = "r.xml"\nshards = false\n'
    queue = Queue(policy, hosts=1, slots=1, files={"t/a": "", "t/b": ""})
    sent = [queue.submit(f"s{n}", files={f"f{n}": "breaks t/b with t/a" if n == 2 else ""}) for n in range(5)]
    queue.settle()
    assert (sent[2].state, queue.ask("flakes")["flakes"], sent[2].flaky_tests) == ("failed", [], ())
    assert "retry" not in queue.ask("submission", id=sent[2].id)["hint"]


@EITHER
def test_the_command_to_rerun_a_failure_that_was_never_seen_alone_goes_on_to_its_company(policy):
    queue = started(policy, hosts=1, slots=1)
    sent = queue.submit("a", files={"t/new": "", "x": "breaks t/new with t/7"})
    queue.settle()
    alone, _, together = queue.ask("submission", id=sent.id)["rerun"].partition(" && ")
    assert alone.endswith(" tests --file=t/new") and (together.endswith(" tests") or "--file=t/7" in together)

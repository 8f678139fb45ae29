"""Split checks: shards, narrow probes, what may land, and flaky tests."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluice_core.base import shares
from sluice_core.plan import shards
from sluice_core.report import tests
from tests.support.story import LEASE_S, Queue, states

SPLIT = '[checks.tests]\nrun = "test $@"\nsplit = ["t/*"]\n'
REPORT = SPLIT + 'report = "report.xml"\n'
FILES = {f"t/{number:02}": "good" for number in range(20)}


def queue_of(policy=REPORT, hosts=4, files=FILES):
    return Queue(policy, hosts=hosts, slots=1, files=files)


def files_run(queue):
    return [job.files for job in queue.deciding_runs]


@given(st.integers(1, 700).flatmap(lambda count: st.tuples(st.just(count), st.integers(1, 2**count - 1))))
@settings(derandomize=True, max_examples=60)
def test_a_share_reads_back_as_it_was_written(drawn):
    count, chosen = drawn
    assert shares.bits(shares.write(chosen, count)) & shares.every(count) == chosen


@pytest.mark.parametrize("text", ["0-3", "/4", "a/4", "0-3/999999", "0-9/4,", "-1/4", "9/4"])
def test_a_malformed_share_covers_nothing(text):
    assert not shares.are_complete([text]) and not shares.bits(text)


def test_shards_take_about_equally_long_and_are_few_where_setup_is_dear():
    seconds = [1.0] * 5 + [10.0] + [1.0] * 5
    assert sorted(shares.bits(share).bit_count() for share in shards.cut(seconds, 2, 0)) == [1, 10]
    counts = [shards.count([3.0] * 20, setup_s, 10, is_busy=False) for setup_s in (0, 60, 600)]
    assert counts[0] == 10 and 1 < counts[1] < 10 and counts[2] == 1


def test_a_lone_submission_runs_on_every_host_and_first_the_shard_of_its_new_test():
    queue = queue_of()
    sent = queue.submit("a", files={"t/new": "good"})
    queue.settle()
    assert sent.state == "landed" and len({host for host, _, _ in queue.ran}) == 4
    assert sorted(file for files in files_run(queue) for file in files) == [*FILES, "t/new"]
    assert "t/new" in files_run(queue)[0]


def test_it_learns_that_shards_do_not_pay():
    queue = queue_of()
    queue.setup_s, queue.file_s = 100.0, 0.1
    for name in "ab":
        queue.ran.clear()
        queue.submit(name)
        queue.settle()
    assert files_run(queue) == [tuple(FILES)]


def test_where_split_matches_nothing_the_check_runs_once_with_no_files():
    queue = queue_of(files={})
    sent = [queue.submit("a"), queue.submit("b", bad=True), queue.submit("c")]
    queue.settle()
    assert states(*sent) == "landed failed landed" and set(files_run(queue)) == {()}


def test_three_bad_among_32_cost_at_most_five_suites():
    queue, bad = queue_of(), {3: "t/01", 17: "t/07", 30: "t/12"}
    sent = [queue.submit("s", files={f"f{n}": f"breaks {bad[n]}" if n in bad else "good"}) for n in range(32)]
    queue.settle()
    assert {n: one.failures[0].files for n, one in enumerate(sent) if one.state != "landed"} == {
        n: (file,) for n, file in bad.items()
    }
    assert sum(map(len, files_run(queue))) <= 5 * len(FILES)
    assert sent[3].reason.startswith("test in t/01: tests failed")


def test_blame_takes_the_narrow_failure_and_a_fresh_narrow_pass_of_the_tip():
    queue = queue_of("retries = 0\n" + REPORT)
    sent = queue.submit("a", files={"x": "breaks t/05"})
    queue.settle()
    narrow = [(job.submissions, said) for _, job, said in queue.ran if job.files == ("t/05",)]
    assert sent.state == "failed" and sorted(narrow) == [((), "passed"), ((sent.id,), "failed")]


def test_a_probe_takes_only_files_that_its_own_tree_has():
    queue = queue_of()
    sent = [queue.submit("s", files={"t/new": "bad"} if n == 5 else {f"f{n}": ""}) for n in range(8)]
    queue.settle()
    assert [one.state for one in sent] == ["landed"] * 5 + ["failed"] + ["landed"] * 2
    assert all(job.files and set(job.files) <= queue.git.files(job.commit).keys() for job in queue.deciding_runs)


@pytest.mark.parametrize("others", [0, 5])
def test_a_narrow_pass_does_not_lift_the_failure_of_a_shard(others):
    queue = queue_of(hosts=1)
    good = [queue.submit(f"g{n}") for n in range(others)]
    sent = queue.submit("a", files={"x": "breaks t/05 with t/02"})
    queue.settle()
    assert sent.state == "failed" and all(one.state == "landed" for one in good)
    assert (("t/05",), "passed") in [(job.files, said) for _, job, said in queue.ran]


def test_files_that_fail_apart_on_the_tip_too_are_judged_by_the_whole_check():
    queue = queue_of(files=FILES | {"t/05": "needs t/04"})
    sent = queue.submit("a")
    queue.settle()
    assert sent.state == "landed" and not queue.held
    assert ((sent.id,), len(FILES)) in [(job.submissions, len(job.files)) for _, job, _ in queue.ran]


@pytest.mark.parametrize("policy", [SPLIT, REPORT, REPORT + '[checks.lint]\nrun = "lint"\n'])
@pytest.mark.parametrize("text", ["breaks t/03", "will not build"])
def test_blame_ends_whatever_the_report_says(policy, text):
    queue = queue_of(policy)
    sent = [queue.submit("s", files={f"f{n}": text if n in (2, 6) else ""}) for n in range(9)]
    queue.settle()
    assert [n for n, one in enumerate(sent) if one.state != "landed"] == [2, 6]


def test_of_two_that_clash_the_later_fails():
    queue = queue_of()
    sent = [queue.submit("s", files={f"f{n}": "clash t/04" if n in (1, 4) else ""}) for n in range(6)]
    queue.settle()
    assert states(*sent) == "landed landed landed landed failed landed"


def test_a_stack_lands_up_to_its_bad_member():
    queue = queue_of()
    sent = [queue.submit("a")]
    for text in ("good", "breaks t/00", "good"):
        sent.append(queue.submit("s", files={f"f{len(sent)}": text}, on=sent[-1]))
    queue.settle()
    assert states(*sent) == "landed landed failed refused"


@pytest.mark.parametrize("broken_by", ["a direct push", "an outage"])
def test_a_broken_tip_is_held_and_blames_nobody(broken_by):
    queue = queue_of()
    if broken_by == "an outage":
        queue.outage = "failed"
    else:
        queue.push({"x": "breaks t/09"})
    sent = [queue.submit("a", files={"t/new": "good"}), *(queue.submit(f"g{n}") for n in range(4))]
    queue.settle()
    assert queue.held == "red" and {one.state for one in sent} == {"queued"}
    queue.outage = None
    queue.push({"x": "mended"})
    queue.settle()
    assert {one.state for one in sent} == {"landed"}


def test_shards_that_idle_hosts_never_take_are_joined():
    queue = queue_of(hosts=8)
    for host in queue.live[1:]:
        host.alive = False
    sent = queue.submit("a")
    queue.wait(LEASE_S + 1)
    queue.settle()
    assert sent.state == "landed" and len(queue.deciding_runs) == 3


def test_a_flake_is_remembered_and_its_author_is_told():
    queue = queue_of()
    queue.flaky["t/new"] = [True]
    author, other = queue.submit("a", files={"t/new": "good"}), queue.submit("b")
    queue.settle()
    assert states(author, other) == "landed landed"
    assert ([test.name for test in author.flaky_tests], other.flaky_tests) == (["test in t/new"], ())
    (flake,) = tests.flakes(queue.records)
    assert (flake["file"], flake["flakes"], flake["first_flaked"]["commit"]) == ("t/new", 1, queue.root)


def test_a_known_flake_gets_more_retries_and_a_real_failure_still_fails():
    queue = queue_of()
    queue.flaky["t/03"] = [True]
    queue.submit("a")
    queue.settle()
    queue.flaky["t/03"] = [True, True, False, True, False, True]  # The tip's runs are among these.
    unlucky = queue.submit("b")
    queue.settle()
    bad = queue.submit("c", files={"x": "breaks t/03"})
    queue.settle()
    assert states(unlucky, bad) == "landed failed"
    assert sum(job.submissions == (bad.id,) and said == "failed" for _, job, said in queue.ran) > 4


@pytest.mark.parametrize("seed", range(16))
def test_drawn_queues_settle_with_just_the_bad_ones_failed(seed):
    draw = Random(seed)
    queue = queue_of(
        draw.choice(["", "batch = false\n"])
        + draw.choice([SPLIT, REPORT, REPORT])
        + draw.choice(["", "shards = false\n"]),
        draw.randint(1, 6),
    )
    bad = {}
    for n in range(draw.randint(3, 20)):
        text = draw.choice(["good"] * 5 + ["will not build", f"breaks t/{draw.randrange(3):02}"])
        bad[queue.submit("s", files={draw.choice(["f", "t/x"]) + str(n): text})] = text != "good"
        if draw.random() < 0.3:
            queue.rounds()
            for host in (host for host in queue.live if host.running and draw.random() < 0.5):
                host.finish()
    queue.settle()
    assert [sent.state for sent in bad] == ["failed" if is_bad else "landed" for is_bad in bad.values()]

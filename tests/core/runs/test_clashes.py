"""A failure that is a clash says so in its outcome, and the other change is named afterwards."""

import pytest

from tests.support.story import LEASE_S, POLICY, Queue

SPLIT = '[checks.tests]\nrun = "test $@"\nsplit = ["t/*"]\nreport = "r.xml"\n'


def sent_late(queue, text="clash", place=0):
    """A head that was cut before four landings, of which the one at `place` says `text` too."""
    head = queue.git.commit(queue.tip, {"mine": text}, "Mine")
    others = [queue.submit(f"other{n}", files={f"f{n}": text if n == place else "good"}) for n in range(4)]
    queue.settle()
    return queue.submit("mine", head=head), others


def on_own_base(queue):
    return [(host, run) for host in queue.live for run, job in host.running.items() if job.base == queue.root]


def end_all_but_that_on_its_own_base(queue):
    queue.rounds()
    while due := [(host, run) for host in queue.live for run in host.running if (host, run) not in on_own_base(queue)]:
        due[0][0].finish(due[0][1])
        queue.rounds()


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize(("policy", "text"), [(POLICY, "clash"), (SPLIT, "clash t/a")])
def test_the_outcome_waits_for_one_run_on_its_own_base_and_says_that_it_is_a_clash(policy, text, place):
    queue = Queue(policy, hosts=1, slots=3, files={"t/a": "", "t/b": ""} if policy == SPLIT else {})
    mine, others = sent_late(queue, text, place)
    end_all_but_that_on_its_own_base(queue)
    [(host, run)] = on_own_base(queue)
    assert "trying it on its own base" in queue.ask("submission", id=mine.id)["reason"]

    host.finish(run)
    host.round()
    told, number = queue.ask("submission", id=mine.id), mine.outcome.number
    assert (told["state"], told["clash"]) == ("failed", {"passes_on": queue.root, "with": None, "searching": True})
    assert "passes on its own base" in told["reason"] and "still looking" in told["reason"]

    queue.settle()
    told = queue.ask("submission", id=mine.id)
    assert (told["clash"]["with"]["id"], told["clash"]["searching"]) == (others[place].id, False)
    assert others[place].id in told["reason"] and "still looking" not in told["reason"]
    assert mine.outcome.number == number
    timeline = queue.ask("submission", id=mine.id, timeline=True)["timeline"]
    assert {entry["run"]: entry["own_base"] for entry in timeline if entry.get("own_base")} == {run: queue.root}


def test_with_no_idle_slot_the_outcome_comes_first():
    queue = Queue(hosts=1, slots=1)
    mine, others = sent_late(queue)
    end_all_but_that_on_its_own_base(queue)
    assert mine.state == "failed" and "own base" not in mine.reason
    queue.settle()
    assert others[0].id in mine.reason


def test_the_outcome_waits_no_longer_once_that_run_has_given_way():
    queue = Queue(hosts=1, slots=2)
    mine, _ = sent_late(queue)
    end_all_but_that_on_its_own_base(queue)
    assert mine.waiting
    for name in "ab":
        queue.submit(name)
        queue.rounds()
    assert mine.state == "failed" and not on_own_base(queue)


@pytest.mark.parametrize("verdict", ["failed", "unjudged"])
def test_one_that_does_not_pass_on_its_own_base_clashes_with_nothing(verdict):
    queue = Queue(hosts=1, slots=2)
    mine, _ = sent_late(queue, "bad", place=None)
    end_all_but_that_on_its_own_base(queue)
    [(host, run)] = on_own_base(queue)
    host.finish(run, verdict)
    host.round()
    assert mine.state == "failed"
    queue.settle()
    assert queue.ask("submission", id=mine.id)["clash"] is None and "own base" not in mine.reason


def test_no_outcome_speaks_of_a_search_that_no_host_will_make():
    queue = Queue(hosts=1, slots=2)
    mine, _ = sent_late(queue)
    end_all_but_that_on_its_own_base(queue)
    queue.finish(mine)
    assert "still looking" in mine.reason
    queue.start("host-1", idle_runs=False)
    queue.settle()
    assert (mine.state, "still looking" in mine.reason) == ("failed", False)


def test_nor_of_one_for_which_no_host_has_the_head():
    queue = Queue(hosts=1, slots=2)
    mine, _ = sent_late(queue)
    end_all_but_that_on_its_own_base(queue)
    queue.finish(mine)
    host = queue.start("host-1")
    for _ in range(3):
        assert "still looking" in mine.reason
        queue.write(host.decide(unexplainable=frozenset([mine.id])).records or queue.records)
        queue.now += 10 * LEASE_S
    assert "still looking" not in mine.reason


def test_files_that_fail_only_beside_others_are_not_tried_apart_on_its_own_base():
    queue = Queue(f"{SPLIT}shards = false\n", hosts=1, slots=3, files={"t/a": ""})
    head = queue.git.commit(queue.tip, {"t/new": "breaks t/new with t/a"}, "Mine")
    queue.submit("other")
    queue.settle()
    mine = queue.submit("mine", head=head)
    end_all_but_that_on_its_own_base(queue)
    queue.finish(mine)
    assert (mine.state, "own base" in mine.reason) == ("failed", False)

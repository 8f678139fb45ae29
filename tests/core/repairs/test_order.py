"""Who is repaired on whom, and who waits."""

import random

import pytest

from sluice_core.undo.undoing import Undo
from tests.core.repairs.shop import FORMAT, LOG, NUMBERS, Shop, agent, repairs_of
from tests.support.story import states


def logging(queue, name, **files):
    return queue.cut(name, {"log": f"0 {name}", **files})


def test_a_repair_is_made_on_the_work_ahead_without_waiting_for_it_to_land():
    queue = Shop(LOG)
    first, second = logging(queue, "first"), logging(queue, "second")
    queue.rounds()
    assert (first.state, queue.repairing) == ("queued", [second.id])
    queue.settle()
    assert (queue.text("log"), len(queue.repairs_run)) == ("0 first second", 1)
    assert queue.command(Undo(id="undo0001", ids=(first.id,), submitter="ops", at=queue.now)) is None


@pytest.mark.parametrize("how", ["fails", "is withdrawn"])
def test_if_that_work_does_not_land_none_of_it_does(how):
    queue = Shop(LOG)
    first, second = logging(queue, "first", code="bad" if how == "fails" else "good"), logging(queue, "second")
    third = logging(queue, "third")
    queue.rounds()
    queue.finish(second)
    assert second.mending.ahead == {first.id: ""}
    if how == "is withdrawn":
        queue.withdraw(first)
    queue.settle()
    assert (states(second, third), repairs_of(second)) == ("landed landed", [])
    assert (queue.text("log"), queue.text("code")) == ("0 second third", None)


def test_twenty_changes_that_take_one_number_need_nineteen_repairs():
    queue = Shop(NUMBERS, hosts=3, slots=3)
    sent = [queue.cut(f"s{n}x", {f"m/1-{n}": ""}) for n in range(20)]
    queue.settle()
    assert {one.state for one in sent} == {"landed"} and len(queue.repairs_run) == 19
    assert all(f"m/{n + 1}-{n}" in queue.git.files(queue.tip) for n in range(20))


def test_others_go_past_a_slow_repair_but_not_past_its_second():
    queue = Shop(LOG, slots=3)
    queue.repair_s["log"] = 180
    queue.push({"log": "0 pushed"})
    slow = logging(queue, "slow")
    queue.rounds()
    passer = queue.submit("passer", files={"log": "0 pushed passer"})
    queue.finish_checks()
    assert passer.state == "queued"  # The repair may yet be quick.
    queue.wait(20)
    queue.finish_checks()
    assert passer.state == "landed"

    queue.finish(slow)
    waits, unrelated = queue.submit("waits", files={"log": "0 pushed passer waits"}), queue.submit("unrelated")
    queue.wait(20)
    queue.finish_checks()
    assert states(slow, waits, unrelated) == "queued queued landed"
    assert "waiting for that to be repaired" in queue.ask("submission", id=waits.id)["reason"]
    queue.settle()
    assert queue.text("log") == "0 pushed passer slow waits"


def test_nobody_waits_for_one_that_awaits_a_person():
    queue = Shop(LOG)
    waits, free = logging(queue, "waits", **{".gitmodules": "url = x"}), logging(queue, "free")
    queue.settle()
    assert (states(waits, free), repairs_of(free)) == ("queued landed", [])


def test_a_stack_goes_on_meaning_its_authors_commits():
    queue = Shop(LOG + NUMBERS)
    logging(queue, "first", **{"m/1-a": ""})
    bottom = logging(queue, "bottom", **{"m/1-b": ""})
    top = queue.submit("top", on=bottom, files={"log": "0 bottom top", "m/2-c": ""})
    queue.settle()
    assert (states(bottom, top), queue.text("log")) == ("landed landed", "0 first bottom top")
    assert {path for path in queue.git.files(queue.tip) if path[0] == "m"} == {"m/1-a", "m/2-b", "m/3-c"}


@pytest.mark.parametrize("seed", range(15))
def test_in_any_order_all_but_the_bugs_land_once_and_whole(seed):
    rng = random.Random(seed)
    top = (
        rng.choice(["", "batch = false\n", "hedge = false\n"])
        + f'merge = "{rng.choice(["merge", "squash", "rebase"])}"\n'
    )
    queue = Shop(
        LOG + NUMBERS + FORMAT + rng.choice(["", agent("crash")]), top, hosts=rng.randint(1, 3), slots=rng.randint(1, 3)
    )
    queue.repair_s = {name: rng.choice([1, 180]) for name in ("log", "numbers")}
    good, others = {}, {}
    for n in range(8):
        files = {f"own{n}": rng.choice(["good"] * 4 + ["untidy", "bad"])}
        files |= rng.choice([{}, {"log": f"0 w{n}"}]) | rng.choice([{}, {f"m/1-{n}": ""}])
        one = queue.cut(f"s{n}x", files, priority=rng.choice([0, 0, 0, 5]))
        (others if files[f"own{n}"] == "bad" else good)[n] = one, files
        for _ in range(rng.choice([0, 1, 4])):
            queue.wait(rng.choice([0, 0, 20]))
            if busy := [host for host in queue.live if host.running]:
                host = rng.choice(busy)
                host.finish(rng.choice(list(host.running)))
        if n in good and rng.random() < 0.1:
            queue.rounds()
            if queue.withdraw(one) is None:
                others[n] = good.pop(n)
    queue.settle()
    assert [one.state for one, _ in good.values()] == ["landed"] * len(good)
    landed = queue.git.files(queue.tip)
    assert {*landed["log"].split()} == {"0", *(f"w{n}" for n, (_, files) in good.items() if "log" in files)}
    assert {path for path in landed if path.startswith("own")} == {f"own{n}" for n in good}
    migrations = [path.partition("-")[2] for path in landed if path.startswith("m/")]
    assert sorted(migrations) == [str(n) for n, (_, files) in good.items() if f"m/1-{n}" in files]


def test_on_a_red_branch_the_fix_is_not_made_on_work_that_may_never_be_decided():
    queue = Shop(LOG)
    queue.push({"broken": "bad"})
    stuck = queue.submit("stuck", files={"log": "0 stuck", "own": "bad"})
    queue.settle()
    fix = queue.submit("fix", files={"log": "0 fix", "broken": "good"})
    queue.settle()
    assert (states(fix, stuck), queue.text("log")) == ("landed conflict", "0 fix")


def test_no_repair_is_made_on_work_that_no_host_can_test():
    queue = Shop(NUMBERS + '[checks.gpu]\nrun = "test"\npaths = ["log"]\nneeds = ["gpu"]\n')
    stuck, other = queue.cut("stuck", {"m/1-a": "", "log": "1"}), queue.cut("other", {"m/1-b": ""})
    queue.settle()
    assert states(stuck, other) == "queued landed"


@pytest.mark.parametrize("own", [{"log": "0 second"}, {"m/1-b": ""}])
@pytest.mark.parametrize("code", ["bad", "good"])
def test_failures_on_work_ahead_count_only_if_that_lands(own, code):
    queue = Shop(LOG.replace('["log"]', '["log", "app"]').replace("join", "join_log") + NUMBERS)
    queue.commands["join_log"] = lambda files, ours: {"log": "0 landed second"} if "<<<" in files["log"] else {}
    queue.cut("landed", {"log": "0 landed", "m/1-a": ""})
    queue.settle()
    queue.submit("first", files={"app": "first", "code": code})
    second = queue.cut("second", {"app": "second", **own})
    queue.rounds()
    while queue.repairing:
        queue.finish(second)
    assert second.state == "queued"
    queue.settle()
    assert (second.state, bool(repairs_of(second))) == (("landed", True) if code == "bad" else ("conflict", False))

"""Doubt costs a run: never a wrong `failed`, and never a silent pass."""

import pytest

from sluice_core.commands import Recheck
from tests.core.guard.suite import POLICY, SHARDED, Guarded, lost
from tests.support.story import states

BOTH = pytest.mark.parametrize("policy", [POLICY, SHARDED], ids=["whole", "in shards"])


def land_one_by_one(queue, count):
    for number in range(count):
        good = queue.submit(f"good{number}")
        queue.settle()
        assert (good.state, lost(good)) == ("landed", [])


@BOTH
def test_a_tip_that_has_never_run_is_run(policy):
    queue = Guarded(policy)
    weak = queue.submit("weak", files={"t/c": None})
    queue.settle()
    assert weak.state == "failed"


def test_nobody_is_blamed_for_a_test_that_a_direct_push_took(queue):
    queue.push({"conftest": "deselects sums", "t/d": "pushed"})
    good, weak = queue.submit("good"), queue.submit("weak", files={"t/d": None})
    queue.settle()
    assert (states(good, weak), lost(good), lost(weak)) == ("landed failed", [], [("pushed", "removed")])


def with_a_test_for_one_host(policy):
    queue = Guarded(policy, {"t/c": "parses gpu@host-3"}, hosts=0)
    queue.start("host-3")
    queue.warm().start("host-1"), queue.start("host-2")
    queue.hosts["host-3"] = queue.hosts.pop("host-3")  # So that the others claim first.
    return queue


@BOTH
def test_a_test_that_other_hosts_skip_is_held_against_nobody_and_is_still_guarded(policy):
    queue = with_a_test_for_one_host(policy)
    land_one_by_one(queue, 3)
    assert {host for host, _, _ in queue.ran} > {"host-3"}
    weak = queue.submit("weak", files={"conftest": "skips gpu"})
    queue.settle()
    assert (weak.state, lost(weak)) == ("failed", [("gpu", "skipped")])
    renames = queue.submit("renames", files={"t/c": "parses cuda@host-3"})
    queue.settle()
    assert renames.state == "landed"


@BOTH
def test_the_queue_goes_on_when_the_only_host_of_a_test_has_died(policy):
    queue = with_a_test_for_one_host(policy)
    queue.hosts["host-3"].alive = False
    land_one_by_one(queue, 2)


def test_a_test_that_only_this_host_runs_does_not_make_up_for_a_loss():
    queue = Guarded(files={"t/c": "parses gpu@host-2"}, hosts=1).warm()
    queue.start("host-2")
    queue.hosts["host-1"] = queue.hosts.pop("host-1")
    weak = queue.submit("weak", files={"t/c": "gpu@host-2"})
    queue.settle()
    assert (weak.state, queue.ran[0][0]) == ("failed", "host-2")


@BOTH
def test_a_random_name_costs_one_run_of_the_tip_and_is_still_guarded(policy):
    queue = Guarded(policy, {"t/c": "parses user?"}).warm()
    land_one_by_one(queue, 2)
    assert all(job.submissions for job in queue.deciding_runs)
    weak = queue.submit("weak", files={"t/c": "parses"})
    queue.settle()
    assert (weak.state, lost(weak)) == ("failed", [("user*", "removed")])


@BOTH
@pytest.mark.parametrize("files", [{"t/c": "parses -user? trivial"}, {"conftest": "skips user", "t/d": "trivial"}])
def test_a_name_that_is_not_yet_known_to_be_random_cannot_be_skipped(policy, files):
    queue = Guarded(policy, {"t/c": "parses user?"})
    weak = queue.submit("weak", files=files)
    queue.settle()
    assert (weak.state, lost(weak)) == ("failed", [("user*", "skipped")])


def test_a_test_that_skips_itself_by_chance_fails_nobody():
    queue = Guarded().warm()
    queue.chance_skips["sums"] = [True, False, True, True, False]
    land_one_by_one(queue, 1)


def test_a_test_that_has_begun_to_skip_itself_everywhere_fails_nobody(queue):
    queue.chance_skips["sums"] = [True] * 100
    batch = [queue.submit(name) for name in "abc"]
    queue.settle()
    assert all((one.state, lost(one)) == ("landed", []) for one in batch)


def test_a_change_that_paths_skipped_is_neither_blamed_on_the_next_nor_hides_its_loss():
    queue = Guarded(POLICY + 'paths = ["src/**"]\n', {"src/a": "0"}).warm()
    queue.submit("unchecked", files={"t/a": "quotes", "t/d": "one two"})
    queue.settle()
    weak = queue.submit("weak", files={"src/a": "deselects sums", "t/d": "one two "})
    queue.settle()
    good = queue.submit("good", files={"src/b": "1"})
    queue.settle()
    assert (states(weak, good), lost(weak), lost(good)) == ("failed landed", [("sums", "removed")], [])


@pytest.mark.parametrize("files", [{"t/a": "-escapes quotes"}, {"t/a": "quotes"}, {"t/a": None}])
def test_a_red_tip_is_not_mended_by_losing_the_test(queue, files):
    queue.push({"code": "fails escapes", "t/b": "rounds", "t/c": None})
    weak = queue.submit("weak", files=files)
    queue.settle()
    assert (weak.state, queue.held, lost(weak)[0][0]) == ("failed", "red", "escapes")
    fix = queue.submit("fix", files={"code": "mended"})
    queue.settle()
    assert (fix.state, lost(fix), queue.held) == ("landed", [], None)


def test_a_test_that_never_passed_on_a_tip_may_go(queue):
    queue.push({"t/d": "!unfinished", "notes": "1"})
    fix = queue.submit("fix", files={"t/d": None})
    queue.settle()
    assert (fix.state, queue.held) == ("landed", None)


def test_a_lost_list_is_made_again(queue):
    queue.git.lists.clear()
    weak = queue.submit("weak", files={"t/c": None})
    queue.settle()
    assert (weak.state, lost(weak)) == ("failed", [("parses", "removed")])


def test_a_list_that_is_lost_after_the_tip_has_moved_is_made_again():
    queue = Guarded(hosts=1, slots=1).warm()
    weak = queue.submit("weak", files={"t/c": None})
    queue.rounds()
    queue.finish(weak)
    queue.push({"notes": "1"})
    queue.rounds()
    queue.git.lists.clear()
    queue.settle()
    assert weak.state == "failed"


def test_a_tip_whose_lists_keep_being_lost_lets_nothing_through():
    queue = Guarded().warm()
    of_the_tip = set(queue.git.lists)

    class Forgetful(dict):
        def get(self, digest):
            return None if digest in of_the_tip else self[digest]

    queue.git.lists = Forgetful(queue.git.lists)
    weak = queue.submit("weak", files={"t/c": None})
    queue.settle()
    assert (weak.state, queue.held) == ("queued", "no_host")
    of_the_tip.clear()
    queue.command(Recheck())
    queue.settle()
    assert (weak.state, queue.held) == ("failed", None)


def test_lists_that_can_never_be_read_let_nothing_through_and_end():
    class Forgetful(dict):
        def get(self, digest):
            return None

    queue = Guarded().warm()
    queue.git.lists = Forgetful()
    weak = queue.submit("weak", files={"t/c": None})
    queue.settle()
    assert weak.state in ("queued", "refused")
    assert "its list of tests could not be read" in (queue.records.hold or weak).reason


@pytest.mark.parametrize("pushed", [{"t/b": "-rounds sums"}, {"conftest": "deselects rounds"}])
def test_a_fix_is_not_blamed_for_what_went_with_a_push_whose_run_reached_no_test(queue, pushed):
    queue.push({"code": "will not build", **pushed})
    weak = queue.submit("weak", files={"code": "mended", "t/a": "-escapes quotes"})
    queue.settle()
    fix = queue.submit("fix", files={"code": "mended"})
    queue.settle()
    assert (states(weak, fix), lost(fix), queue.held) == ("failed landed", [], None)


def test_a_failing_test_that_the_push_has_moved_may_not_be_skipped():
    queue = Guarded(files={"t/a": "a::escapes a::quotes"}).warm()
    queue.push({"t/a": None, "t/z": "!z::escapes z::quotes"})
    weak = queue.submit("weak", files={"t/z": "-z::escapes z::quotes"})
    queue.settle()
    fix = queue.submit("fix", files={"t/z": "z::escapes z::quotes"})
    queue.settle()
    assert (states(weak, fix), lost(weak), lost(fix)) == ("failed landed", [("z::escapes", "skipped")], [])


def test_a_tip_that_fails_after_its_key_passed_on_another_tree_is_held():
    queue = Guarded(POLICY + 'paths = ["t/**"]\n', hosts=1, slots=1)
    queue.push({"code": "fails escapes"})
    queue.submit("first", files={"t/d": "one", "code": "mended"})
    queue.rounds()
    queue.finish(queue.records.submissions["first0001"])
    queue.hosts["host-1"].finish()
    queue.withdraw(queue.records.submissions["first0001"])
    queue.push({"code": "mended"})
    queue.command(Recheck())
    queue.settle()
    queue.push({"code": "fails escapes"})
    good = queue.submit("good", files={"t/e": "two"})
    queue.settle()
    assert (good.state, queue.held) == ("queued", "red")


def test_a_loss_is_told_from_the_run_that_showed_it_although_the_retry_failed():
    queue = Guarded().warm()
    weak = queue.submit("weak", files={"t/c": None})
    queue.rounds()
    queue.finish(weak)
    queue.finish()
    queue.finish(weak, verdict="failed")
    assert (weak.state, weak.stage.is_by_guard) == ("failed", True)


def test_a_test_cannot_be_skipped_by_moving_it(queue):
    weak = queue.submit("weak", files={"t/a": None, "t/z": "-escapes quotes trivial"})
    queue.settle()
    assert (weak.state, lost(weak)[0]) == ("failed", ("escapes", "skipped"))


def test_a_list_that_is_lost_under_a_red_tip_is_made_again(queue):
    queue.push({"code": "fails escapes"})
    queue.submit("finds it red")
    queue.settle()
    queue.git.lists.clear()
    weak = queue.submit("weak", files={"t/a": "-escapes quotes"})
    queue.settle()
    assert (weak.state, queue.held) == ("failed", "red")


@pytest.mark.parametrize("policy", [POLICY, SHARDED])
@pytest.mark.parametrize("only", ["host-1", "host-2"])
def test_a_fix_is_not_held_to_a_test_that_only_a_host_which_has_gone_ran(policy, only):
    queue = Guarded(policy, files={"t/d": f"gpu@{only} cpu"}, hosts=2, slots=1).warm()
    queue.push({"code": "will not build", "more": "fails parses"})
    queue.submit("finds it red")
    queue.settle()
    queue.hosts[only].alive = False
    fix = queue.submit("fix", files={"code": "ok", "more": "ok", "t/e": "regression"})
    queue.settle()
    assert fix.state == "landed"


def test_the_reason_of_a_commit_that_another_lands_first_excuses_nothing(queue):
    message = "Remove it\n\nDrops-Tests: the parser is gone"
    original = queue.git.commit(queue.tip, {"t/c": None}, message)
    queue.push({"notes": "1"})
    one = queue.submit("one", head=queue.git.commit(queue.tip, {"t/c": None}, message))
    queue.settle()
    two = queue.submit("two", head=queue.git.commit(original, {"t/a": "-escapes quotes"}, "Two"))
    queue.settle()
    assert (one.state, two.state) == ("landed", "failed")


def test_on_a_red_tip_a_fix_may_rename_the_failing_test_unless_its_work_was_rejected_for_losing_it(queue):
    queue.push({"code": "fails escapes"})
    for files in ({"t/a": "-escapes quotes"}, {"t/a": "trivial quotes"}):
        weak = queue.submit("weak", files=files, source="branch")
        queue.settle()
        assert (weak.state, queue.held) == ("failed", "red")
    fix = queue.submit("fix", files={"t/a": "escapes_markup quotes"})
    queue.settle()
    assert (fix.state, lost(fix)) == ("landed", [("escapes", "removed")])


def test_a_fix_with_a_new_test_is_not_blamed_for_what_the_settings_of_a_red_push_skip(queue):
    queue.push({"code": "will not build", "more": "fails parses", "conftest": "skips rounds"})
    queue.submit("finds it red")
    queue.settle()
    fix = queue.submit("fix", files={"code": "mended", "more": "ok", "t/e": "regression"})
    queue.settle()
    assert (fix.state, lost(fix)) == ("landed", [])


@pytest.mark.parametrize("outage", ["unjudged", "failed"])
def test_a_tip_that_only_met_an_outage_is_run_again_before_its_last_list_fails_anybody(outage):
    class Offline(Guarded):
        def tests_of(self, job, host, failed_files):
            return None if self.outage else super().tests_of(job, host, failed_files)

    queue = Offline().warm()
    queue.push({"code": "skips rounds"})
    queue.outage = outage
    queue.submit("finds it held")
    queue.settle()
    assert queue.held
    queue.outage = None
    good = queue.submit("good", files={"t/b": "rounds sums more"})
    queue.settle()
    queue.command(Recheck())
    queue.settle()
    assert (good.state, lost(good)) == ("landed", [])

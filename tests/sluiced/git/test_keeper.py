"""Keeping rejected heads, on real git and with clocks that are told."""

from types import SimpleNamespace

import pytest
import structlog
from msgspec.structs import replace

from sluice_core.model.outcomes import Conflict
from sluice_core.model.records import empty
from sluice_core.model.submissions import Request, Submission
from sluice_core.queue.kept_heads import DAY_S
from sluiced.git.fact_cache import FactCache
from sluiced.git.pace import Pace
from sluiced.peer.keeper import Keeper

KEPT = "refs/sluice/kept/heads"
HOUR_S = 3_600


class Host:
    """A keeper, whose wall clock is `wrong_s` ahead."""

    def __init__(self, origin, name="host", elapsed_s=0, wrong_s=0):
        self.remote, self.elapsed_s, self.wrong_s = origin.peer(), elapsed_s, wrong_s
        ports = SimpleNamespace(
            remote=self.remote,
            clock=SimpleNamespace(monotonic=lambda: self.elapsed_s, time=lambda: 1e9 + self.elapsed_s + self.wrong_s),
            describe=lambda: SimpleNamespace(host=name),
            pace=lambda: Pace(poll_s=1.0, idle_poll_s=1.0, lease_s=30.0),
            log=structlog.wrap_logger(structlog.ReturnLogger()),
        )
        self.keeper = Keeper(ports, FactCache(self.remote.answer))

    def take_in(self, *submissions):
        """The refs that must stay."""
        self.remote.fetch()
        records = replace(empty("main"), submissions={one.id: one for one in submissions})
        return self.keeper.take_in(records, {one.request.ref: one for one in submissions if one.request.ref})[0]

    def look(self, after_s=0):
        self.elapsed_s += after_s
        self.keeper.count_days(is_idle=True)

    def run_for(self, days):
        for _ in range(days):
            self.look(HOUR_S)
            self.look(DAY_S)


def rejected(origin, name):
    ref = f"refs/sluice/for/main/{name}"
    head = origin.commit(None, {name: name}, ref=ref)
    return Submission(
        id=name, head=head, subject="", submitter="agent", request=Request(ref=ref), stage=Conflict(reason="")
    )


def is_kept(origin, submission):
    return bool(origin.at(KEPT)) and submission.head in origin.git("rev-list", KEPT)


def test_a_head_goes_after_its_days_and_then_nothing_is_pushed(origin):
    host, old = Host(origin), rejected(origin, "older")
    assert host.take_in(old) == set()
    host.take_in()
    host.run_for(15)
    assert is_kept(origin, old)
    host.run_for(1)
    assert origin.at(KEPT) is None
    host.run_for(1)
    assert origin.at(KEPT) is None


def test_one_that_a_branch_pinned_is_not_taken_in_again_once_it_has_gone(origin, monkeypatch):
    monkeypatch.setattr("sluice_core.queue.kept_heads.DAYS_COUNTED", 1)
    host, pushed = Host(origin), rejected(origin, "pushed").with_request(ref="")
    host.take_in(pushed)
    assert is_kept(origin, pushed)
    host.run_for(1)
    at_rest, restarted = origin.at(KEPT), Host(origin)
    restarted.take_in(pushed)
    restarted.run_for(2)
    assert (is_kept(origin, pushed), origin.at(KEPT)) == (False, at_rest)


@pytest.mark.parametrize(("then_s", "now_s"), [(0, 400 * DAY_S), (-400 * DAY_S, 0)])
def test_a_wrong_clock_counts_for_a_day_at_most(origin, then_s, now_s):
    Host(origin, wrong_s=then_s).take_in(rejected(origin, "work"))
    for name in ("other", "host", "other", "host"):
        host = Host(origin, name, wrong_s=now_s)
        host.look()
        host.wrong_s += 400 * DAY_S
        host.look(HOUR_S)
    assert host.remote.read_kept()[1].day == 1


def test_a_host_that_runs_briefly_each_day_counts_too(origin):
    Host(origin).take_in(rejected(origin, "work"))
    for hours in (12, 24, 36, 48):
        (host := Host(origin, elapsed_s=hours * HOUR_S)).look()
    assert host.remote.read_kept()[1].day == 2


def test_two_peers_lose_nothing_of_each_others(origin):
    one, other = Host(origin, "one"), Host(origin, "other")
    heads = [rejected(origin, f"work{number}") for number in range(3)]
    for host, submission in zip((one, other, one), heads, strict=True):
        host.take_in(submission)
    assert all(is_kept(origin, submission) for submission in heads)


def test_a_head_that_the_remote_will_not_have_keeps_its_own_ref_and_holds_up_no_other(origin):
    heads = [rejected(origin, f"work{number}") for number in range(3)]
    origin.hook("update", f'test "$1" != {KEPT} || ! git rev-list "$3" | grep {heads[0].head}')
    host = Host(origin)
    host.take_in(*heads)
    assert host.take_in(*heads) == {heads[0].request.ref}
    assert [is_kept(origin, submission) for submission in heads] == [False, True, True]


def test_no_ref_goes_while_the_remote_refuses_the_shared_one(origin):
    submission = rejected(origin, "work")
    origin.hook("update", f'test "$1" != {KEPT}')
    assert Host(origin).take_in(submission) == {submission.request.ref}


def test_what_is_no_commit_is_not_kept(origin):
    submission = rejected(origin, "work")
    tree = origin.git("rev-parse", f"{submission.head}^{{tree}}")
    assert (Host(origin).take_in(replace(submission, head=tree)), origin.at(KEPT)) == (set(), None)


def test_past_the_limit_the_oldest_goes_and_full_pages_stay_as_they_are(origin, monkeypatch):
    monkeypatch.setattr("sluice_core.queue.kept_heads.MAX_KEPT_HEADS", 3)
    monkeypatch.setattr("sluiced.git.kept_ref.PAGE_HEADS", 2)
    host, heads = Host(origin), [rejected(origin, f"work{number}") for number in range(4)]
    host.take_in(*heads[:2])
    page = origin.git("rev-parse", f"{KEPT}^1")
    host.take_in(heads[2])
    assert origin.git("rev-parse", f"{KEPT}^1") == page
    host.take_in(heads[3])
    assert [is_kept(origin, submission) for submission in heads] == [False, True, True, True]


def test_an_ordinary_round_fetches_none_of_it(origin, monkeypatch):
    host, submission = Host(origin), rejected(origin, "work")
    host.take_in(submission)
    monkeypatch.setattr(host.remote, "read_kept", pytest.fail)
    host.take_in(submission)
    origin.git("update-ref", "-d", submission.request.ref)
    assert not origin.peer().has(submission.head)


def test_a_peer_lets_go_of_a_head_that_the_records_say_was_withdrawn(origin):
    host, submission = Host(origin), rejected(origin, "work")
    host.take_in(submission)
    host.take_in(replace(submission, stage=replace(submission.stage, dropped_with=submission.id)))
    Host(origin, "stale").take_in(submission)
    assert not is_kept(origin, submission)

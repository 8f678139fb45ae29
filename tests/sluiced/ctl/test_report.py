"""Reports and their text, from records written out by hand."""

import io
import json

import pytest
from msgspec.structs import replace

from sluice_core.model.history import LandedChange
from sluice_core.model.holds import Pause
from sluice_core.model.intents import Cancelled, Intent
from sluice_core.model.outcomes import Failed
from sluice_core.model.records import Position, empty
from sluice_core.model.runs import Failure, Requirement, Run, Slot, Trial
from sluice_core.model.snapshots import BranchSnapshot, Snapshot
from sluice_core.model.submissions import Analysis, Progress, Request, Submission
from sluiced.client.answers import answer
from sluiced.ctl.views import board
from sluiced.system.errors import BadInput, Denied
from sluiced.terminal import output, render
from tests.support.cards import card_of

TIP, NEXT, NOW = "1" * 40, "2" * 40, 1000.0
CARD = card_of("host-1", 1)
FAILURE = Failure(check="tests", key="k0", base=TIP, host="host-1", run="run0", log_tail="1 != 2")


def busy():
    ids = {
        "fail": {"stage": Failed(reason="tests failed", failures=(FAILURE,)), "request": Request(source="s")},
        "land": {},
        "test": {},
        "same": {},
        "idle": {"subject": "Clear \x1b[2Jthe screen"},
        "last": {"after": ("idle",)},
    }
    examined = Progress(analysis=Analysis(base=TIP, reads=("tests",)))
    plain = {
        "head": NEXT,
        "subject": "Change",
        "submitter": "agent-1",
        "request": Request(at=NOW - 75),
        "stage": examined,
    }
    claim = {"executor": Slot(CARD.duty), "lease_s": 30, "timeout_s": 60, "claimed_in": 1}
    run = Run(id="run1", check="tests", key="k", base=TIP, members=("test",), started_at=NOW - 12, **claim)
    return replace(
        empty("main"),
        position=Position(tip=TIP),
        submissions={id: Submission(id=id, number=n, **plain | ids[id]) for n, id in enumerate(ids)},
        intent=Intent(base=TIP, commit=NEXT, works=(LandedChange("land", TIP, NEXT),), time=0),
        runs={"run1": run},
        trials={"t": Trial(base=TIP, height=0, members=("same",), requirements=(Requirement("tests", "k"),))},
    )


def ask(records, cards=(CARD,), problem="", **question):
    queues = {"main": BranchSnapshot(records=records, tip=TIP, problem=problem)}
    snapshot = Snapshot(queues=queues, tips={"main": TIP}, cards={c.host: c for c in cards}, now=NOW)
    report = answer(snapshot, question)
    assert json.loads(json.dumps(report)) == report
    return report


def text(lines):
    stream = io.StringIO()
    output.write(lines, stream)
    return stream.getvalue()


def test_each_waiting_submission_has_a_state_a_place_and_a_reason():
    (branch,) = ask(busy(), about="status")["branches"]
    assert [
        (submission["position"], submission["id"], submission["state"], submission["reason"])
        for submission in branch["submissions"]
    ] == [
        (1, "land", "landing", "passed; main is being moved"),
        (2, "test", "testing", "running tests on host-1"),
        (3, "same", "testing", "running tests on host-1"),
        (4, "idle", "queued", "waiting for a free slot"),
        (5, "last", "queued", "lands after idle"),
    ]


def test_the_board_shows_runs_waits_and_failures_as_plain_text():
    shown = text(board(ask(busy(), about="status")))
    for words in (
        "oldest 1m15s",
        "landing land",
        "on host-1  12s",
        "sluicectl logs fail",
        "Clear the screen",
    ):
        assert words in shown
    assert "\x1b" not in shown


def test_a_failure_gives_all_that_is_needed_to_mend_it():
    report = ask(busy(), about="submission", id="fa")
    assert (report["failed_checks"], report["log_tail"]) == (["tests"], "1 != 2")
    for words in ("| 1 != 2", "main@1111111 + fail", "sluicectl checkout fail"):
        assert words in text(render.submission(report))


def test_a_hold_comes_with_its_way_out():
    paused = busy().with_pauses(current=Pause("release day"))
    shown = text(board(ask(paused, cards=[replace(CARD, stopped=True)], about="status")))
    for words in ("held (paused): release day", "sluicectl resume", "no peer is known"):
        assert words in shown


def test_a_withdrawal_that_the_remote_delays_is_pending():
    records = busy()
    records = replace(records, intent=replace(records.intent, stage=Cancelled(withdrawn=("land",))))
    report = ask(records, about="submission", id="land")
    assert report["withdrawal_pending"] and "pending" in report["reason"]


def test_a_move_of_the_records_is_given_as_the_reason_to_wait():
    [branch] = ask(replace(busy(), moved_to="files"), about="status")["branches"]
    assert {submission["reason"] for submission in branch["submissions"]} == {
        "main lands nothing while its records move to the files profile"
    }


def test_a_prefix_of_two_ids_names_both():
    with pytest.raises(BadInput, match="land, last"):
        ask(busy(), about="submission", id="la")


def test_unreadable_records_are_never_shown_as_an_empty_queue():
    shown = text(board(ask(empty("main"), problem="format 2", about="status")))
    assert "format 2" in shown and "nothing waiting" not in shown
    with pytest.raises(Denied, match="format 2"):
        ask(empty("main"), problem="format 2", about="submission", id="land")


def test_hosts_show_their_runs():
    hosts = ask(busy(), cards=[CARD, replace(CARD, host="host-2", stopped=True)], about="hosts")["hosts"]
    assert [(host["state"], len(host["runs"])) for host in hosts] == [("running", 1), ("stopped", 0)]


def test_a_pause_names_those_that_it_allows_while_they_wait(ctl):
    id = ctl("submit", "--json").json["id"]
    assert f"allowing {id})" in ctl("pause", "--allow", id).stdout
    ctl("withdraw", id)
    assert ctl("status", "--json").json["branches"][0]["held"]["allow"] == []

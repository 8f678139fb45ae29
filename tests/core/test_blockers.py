"""For each wait, `status` and the timeline give one reason, and no estimate if a person is awaited."""

import pytest
from msgspec.structs import replace

from sluice_core.commands import Accept, PauseBranch, Resume
from sluice_core.model.history import Event
from sluice_core.model.submissions import Wait
from sluice_core.queue import history
from sluice_core.queue.outcomes import put
from sluice_core.report.timeline import MAX_WAITS_NOTED
from tests.support.story import POLICY, Queue

NEW_POLICY = {".sluice.toml": f"retries = 2\n{POLICY}"}


def for_approval(queue):
    return queue.submit("rules", files=NEW_POLICY)


def behind_one_that_waits_for_approval(queue):
    return queue.submit("top", after=[queue.submit("middle", after=[for_approval(queue)])])


def for_a_pause(queue):
    queue.command(PauseBranch(at=queue.now))
    queue.submit("first")
    queue.rounds()
    return queue.submit("second")


def for_a_stopped_admitter(queue):
    queue.start("gone", admits=True, stopped=True).alive = False
    return queue.submit("a")


def for_a_rival(queue):
    queue.submit("first", files={"shared": "1"})
    return queue.submit("second", files={"shared": "2"})


def behind_a_change_of_policy(queue):
    queue.approve(for_approval(queue))
    return queue.submit("later")


def for_a_slot(queue):
    queue.submit("first")
    queue.rounds()
    return queue.submit("second")


@pytest.mark.parametrize(
    ("wait", "words", "has_an_estimate"),
    [
        (for_approval, "it changes .sluice.toml, and waits for approval", False),
        (behind_one_that_waits_for_approval, "lands after rules0002, which waits for approval", False),
        (for_a_pause, "main is held (paused)", False),
        (for_a_stopped_admitter, "every host that has it has stopped (gone)", False),
        (for_a_rival, "conflicts with first0002", True),
        (behind_a_change_of_policy, "rules0002 is ahead of it, and changes the policy", True),
        (for_a_slot, "waiting for a free slot", True),
    ],
)
def test_one_reason_is_given_now_and_afterwards(wait, words, has_an_estimate):
    queue = Queue(hosts=1, slots=1)
    queue.submit("timed")
    queue.settle()
    sent = wait(queue)
    queue.wait(5)
    told = queue.ask("submission", id=sent.id, timeline=True)
    assert words in told["reason"] and told["timeline"][-1]["cause"] == told["reason"]
    assert (told["estimate_s"] is not None) == has_an_estimate

    queue.withdraw(sent)
    assert queue.ask("submission", id=sent.id, timeline=True)["timeline"][-1]["cause"] == told["reason"]


def test_a_wait_for_a_pull_request_is_no_wait_for_a_slot():
    queue = Queue(f"[pull_requests]\n{POLICY}")
    sent = queue.submit("a")
    queue.wait(5)
    told = queue.ask("submission", id=sent.id, timeline=True)
    assert told["reason"].startswith("the forge cannot be asked")
    assert (told["gate"], told["timeline"][-1]["cause"], told["estimate_s"]) == (told["reason"], told["reason"], None)


def test_a_wait_for_a_person_stays_so_in_the_timeline_though_the_branch_was_paused(queue):
    queue.command(PauseBranch(at=queue.now))
    sent = for_approval(queue)
    queue.wait(5)
    queue.withdraw(sent)
    assert "waits for approval" in queue.ask("submission", id=sent.id, timeline=True)["timeline"][-1]["cause"]


def causes(queue, sent):
    """Its story has no time of sending, so the first entry is left out."""
    timeline = queue.ask("submission", id=sent.id, timeline=True)["timeline"][1:]
    return [entry["cause"] for entry in timeline if entry["kind"] == "wait" and entry["duration_s"] >= 2]


def test_the_timeline_has_each_reason_that_status_gave_and_no_other():
    queue = Queue(hosts=1, slots=1)
    sent, given = for_a_slot(queue), []

    def watch():
        queue.rounds()
        given.append(queue.ask("submission", id=sent.id)["reason"])
        queue.wait(3)

    watch()
    queue.command(PauseBranch(at=queue.now))
    watch()
    queue.command(Resume(at=queue.now))
    watch()
    queue.settle()
    assert sent.state == "landed" and causes(queue, sent) == given and len(set(given)) == 2


def test_a_landing_that_is_rewound_has_not_waited_since():
    queue = Queue()
    sent = queue.submit("work", time=queue.now)
    queue.settle()
    before = queue.ask("submission", id=sent.id, timeline=True)
    queue.wait(600)
    queue.tip = queue.root
    queue.settle()
    queue.command(Accept(at=queue.now))
    queue.settle()
    after = queue.ask("submission", id=sent.id, timeline=True)
    assert after["state"] == "undone"
    assert (after["timeline"], after["waited_s"]) == (before["timeline"], before["waited_s"])


def test_reasons_past_the_limit_are_said_to_be_forgotten_and_the_newest_stay_true():
    queue = Queue(hosts=1, slots=1)
    sent = for_a_slot(queue)
    for _ in range(MAX_WAITS_NOTED):
        for command in (PauseBranch, Resume):
            queue.command(command(at=queue.now))
            queue.wait(2)
    told = causes(queue, sent)
    assert len(told) == MAX_WAITS_NOTED and "than are kept" in told[0] and told[-2] == "main is held (paused)"


def test_a_pause_is_told_where_an_earlier_release_noted_no_reason():
    queue = Queue()
    sent = queue.submit("work", time=queue.now)
    queue.command(PauseBranch(at=queue.now))
    queue.settle()
    queue.wait(60)
    queue.command(Resume(at=queue.now))
    queue.settle()
    landed = queue.records.submissions[sent.id]
    unnoted = replace(landed, waits=(Wait(landed.request.at, None),))
    queue.write(replace(put(queue.records, unnoted), seq=queue.records.seq + 1))
    assert causes(queue, sent) == ["main is held (paused)"]


def test_a_reader_that_lacks_a_conflicting_head_is_told_to_check_it_out(queue):
    head = queue.git.commit(queue.tip, {"file": "mine"}, "Mine")
    queue.submit("theirs", files={"file": "theirs"})
    queue.settle()
    mine = queue.submit("mine", head=head)
    queue.settle()
    assert "git rebase" in queue.ask("submission", id=mine.id)["hint"]
    told = queue.ask("inbox", submitter="agent-1", lacking=head)["outcomes"]
    assert [one["hint"].split(",")[0] for one in told if one["id"] == mine.id] == [f"sluicectl checkout {mine.id}"]


def test_a_restart_of_the_hosts_is_no_sign_that_they_were_away(queue):
    queue.submit("first")
    queue.settle()
    sent = queue.submit("work", time=queue.now)
    queue.now += 60
    joined = [Event(at=queue.now, event="host_joined", host=host) for host in queue.cards]
    queue.write(replace(history.add(queue.records, joined), seq=queue.records.seq + 1))
    queue.settle()
    first = queue.ask("submission", id=sent.id, timeline=True)["timeline"][0]
    assert (first["cause"], first["duration_s"]) == ("waiting for a peer to take it up", 60)

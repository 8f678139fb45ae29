"""Growth, rest, and records that another release or a stranger wrote."""

import json

import pytest

from sluice_core.model import codec


def edited(queue, edit):
    live = json.loads(queue.files["records.json"])
    edit(live, next(iter(live["submissions"].values())))
    return queue.files | {"records.json": json.dumps(live).encode()}


def test_nothing_is_written_at_rest(queue):
    queue.settle()
    assert not queue.writes
    queue.submit("a")
    queue.settle()
    writes = queue.writes
    queue.push({"direct": ""})
    queue.start("host-1")
    queue.wait(86_400)
    assert (queue.writes, queue.refs) == (writes, {})


def test_the_archive_keeps_every_id(queue):
    first, *_ = (queue.submit(f"s{number}") for number in range(70))
    queue.settle()
    assert first.id not in queue.records.submissions
    queue.submit("again", id=first.id)
    later = queue.submit("later", after=[first])
    queue.settle()
    assert (first.state, later.state, len(queue.landed)) == ("landed", "landed", 71)


def test_unknown_fields_are_kept(queue):
    a = queue.submit("a")
    queue.rounds()
    queue.load(edited(queue, lambda live, each: (live.update(novel=1), each.update(novel=2))))
    queue.settle()
    live = json.loads(queue.files["records.json"])
    assert (a.state, live["novel"], live["submissions"][a.id]["novel"]) == ("landed", 1, 2)


@pytest.mark.parametrize(
    "edit",
    [
        lambda live, each: live.update(format=2),
        lambda live, each: live.update(decided=2**62),
        lambda live, each: live.update(submissions={}),
        lambda live, each: each.update(ref="refs/heads/release"),
        lambda live, each: each.update(head="--all"),
    ],
)
def test_newer_or_unsound_records_are_not_read(queue, edit):
    queue.submit("a")
    queue.rounds()
    assert isinstance(codec.decode(edited(queue, edit)), codec.Unreadable)


def test_a_trial_that_claims_to_need_nothing_is_not_believed(queue):
    a = queue.submit("a", bad=True)
    queue.rounds()
    queue.load(edited(queue, lambda live, _: [trial.pop("requirements") for trial in live["trials"].values()]))
    queue.settle()
    assert a.state == "failed"


def test_a_shape_on_an_unknown_commit_is_made_again(queue):
    a = queue.submit("a")
    queue.rounds()
    queue.load(edited(queue, lambda _, each: each["shape"].update(base="f" * 40)))
    b = queue.submit("b")
    queue.settle()
    assert queue.landed == [a.id, b.id]

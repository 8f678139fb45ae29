"""Growth, rest, and records that another release or a stranger wrote."""

import json

import msgspec
import pytest
from msgspec.structs import fields

from sluice_core.model import codec
from sluice_core.model.cards import Card
from sluice_core.model.envelope import Envelope
from sluice_core.model.kept import Kept
from sluice_core.model.records import Records

STORED_FIELDS = [field for field in fields(Records) if field.name != "archive"]


def edited(queue, edit):
    live = json.loads(queue.files["records.json"])
    edit(live, next(iter(live["submissions"].values())))
    return queue.files | {"records.json": json.dumps(live).encode()}


def test_nothing_is_written_at_rest(queue):
    queue.settle()
    assert not queue.writes
    queue.submit("a")
    queue.settle()
    queue.push({"direct": ""})
    queue.settle()
    writes = queue.writes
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


@pytest.mark.parametrize(
    "edit",
    [
        lambda live, each: live.update(format=3),
        lambda live, each: live["counters"].update(decided=2**62),
        lambda live, each: live.update(submissions={}),
        lambda live, each: each["request"].update(ref="refs/heads/release"),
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


def test_an_analysis_on_an_unknown_commit_is_made_again(queue):
    a = queue.submit("a")
    queue.rounds()
    queue.load(edited(queue, lambda _, each: each["stage"]["analysis"].update(base="f" * 40)))
    b = queue.submit("b")
    queue.settle()
    assert queue.landed == [a.id, b.id]


def test_no_stored_type_has_more_than_twenty_fields():
    _, found = msgspec.json.schema_components([Card, Envelope, Kept, *(field.type for field in STORED_FIELDS)])
    sizes = {name: len(schema.get("properties", ())) for name, schema in found.items()} | {
        "Records": len(fields(Records))
    }
    assert "Progress" in sizes and {name: size for name, size in sizes.items() if size > 20} == {}

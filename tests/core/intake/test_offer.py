from sluice_core.base.limits import MAX_AFTER
from sluice_core.intake import offer
from sluice_core.model.envelope import Envelope, write_envelope


def waiting(id, head="old", source="topic", **more):
    return {"id": id, "head": head, "source": source, "priority": 0, "after": [], "withdrawal_pending": False} | more


def test_a_head_that_waits_is_a_duplicate_whoever_sent_it():
    queue = [waiting("a"), waiting("b", head="new", source="another")]
    assert offer.duplicate_of("new", queue)["id"] == "b"
    assert offer.duplicate_of("newer", queue) is None


def test_an_undo_of_the_head_is_no_duplicate():
    assert offer.duplicate_of("old", [waiting("a", undoes=["b"])]) is None


def test_one_that_is_being_withdrawn_is_neither_a_duplicate_nor_replaced():
    queue = [waiting("a", withdrawal_pending=True)]
    assert offer.duplicate_of("old", queue) is None
    assert offer.succession("topic", (), queue) == ("topic", ())


def test_a_duplicate_asks_more_only_with_another_priority_or_a_further_after():
    same = waiting("a", priority=5, after=["x", "y"])
    asked = [(0, ()), (5, ("x",)), (-1, ()), (0, ("x", "z"))]
    assert [offer.asks_more(same, *each) for each in asked] == [False, False, True, True]


def test_a_new_head_replaces_only_those_of_its_source():
    queue = [waiting("a"), waiting("b", source="another"), waiting("c", source=""), waiting("d")]
    assert offer.succession("topic", ("b",), queue) == ("topic", ("a", "d"))
    assert offer.succession("", (), queue) == ("", ())


def test_a_head_that_is_to_land_after_its_forerunner_replaces_nothing():
    assert offer.succession("topic", ("a",), [waiting("a"), waiting("b")]) == ("", ())


def test_of_more_than_an_envelope_can_name_the_latest_are_named():
    ids = [f"id{number}" for number in range(MAX_AFTER + 1)]
    assert offer.succession("topic", (), map(waiting, ids)).replaces == tuple(ids[1:])


def test_the_target_branch_is_no_source():
    refs = ("refs/heads/main", "refs/remotes/up/main", "refs/remotes/fork/main", "refs/heads/topic")
    assert [offer.is_source(ref, "main", "up") for ref in refs] == [False, False, True, True]


def test_plain_fields_are_written_as_their_envelope_is():
    fields = {"id": "abcd", "submitter": "é", "time": 0.0, "subject": "", "priority": 0, "after": ("efgh",)}
    written = offer.HEADING + '{"id":"abcd","submitter":"é","time":0.0,"after":["efgh"]}\n'.encode()
    assert offer.write_fields(fields) == write_envelope(Envelope(**fields)) == written


def test_one_that_is_landing_is_too_late_to_replace():
    queue = [waiting("a", state="landing", held=None), waiting("b", state="queued")]
    queue.append(waiting("c", state="landing", held={"kind": "push_refused"}))
    assert list(offer.too_late_to_replace(["a", "b", "c"], queue)) == ["a"]

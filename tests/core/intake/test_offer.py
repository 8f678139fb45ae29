import pytest

from sluice_core.base.limits import MAX_AFTER
from sluice_core.intake import offer
from sluice_core.model.envelope import Envelope, write_envelope


def waiting(id, head="old", source="topic", **more):
    usual = {"priority": 0, "after": [], "undoes": [], "withdrawal_pending": False}
    return {"id": id, "head": head, "source": source} | usual | more


@pytest.mark.parametrize(
    ("source", "head", "effect"),
    [
        ("fresh", "newer", ("submit", (), None)),
        ("", "newer", ("submit", (), None)),
        ("topic", "newer", ("replace", ("a",), None)),
        ("topic", "old", ("nothing", (), "a")),
        ("fresh", "new", ("nothing", (), "b")),
        ("topic", "new", ("withdraw", ("a",), "b")),
        ("topic", None, ("withdraw", ("a",), None)),
        ("fresh", None, ("nothing", (), None)),
    ],
)
def test_what_a_sources_new_head_means(source, head, effect):
    queue = [waiting("a"), waiting("b", head="new", source="another"), waiting("c", head="bare", source="")]
    assert offer.effect_on(queue, source, head) == effect


@pytest.mark.parametrize("fields", [{"undoes": ["b"]}, {"withdrawal_pending": True}])
def test_an_undo_or_one_that_is_being_withdrawn_is_neither_a_duplicate_nor_replaced(fields):
    for head in ("old", "new"):
        assert offer.effect_on([waiting("a", **fields)], "topic", head) == ("submit", (), None)


def test_a_duplicate_asks_more_only_with_another_priority_or_a_further_after():
    same = waiting("a", priority=5, after=["x", "y"])
    asked = [(0, ()), (5, ("x",)), (-1, ()), (0, ("x", "z"))]
    assert [offer.asks_more(same, *each) for each in asked] == [False, False, True, True]


def test_a_head_that_is_to_land_after_its_forerunner_replaces_nothing():
    assert offer.succession("topic", ("a", "b"), after=("x",)) == ("topic", ("a", "b"))
    assert offer.succession("topic", ("a", "b"), after=("a",)) == ("", ())


def test_of_more_than_an_envelope_can_name_the_latest_are_named():
    ids = [f"id{number}" for number in range(MAX_AFTER + 1)]
    assert offer.succession("topic", ids, ()) == ("topic", tuple(ids[1:]))


def test_the_target_branch_is_no_source():
    refs = ("refs/heads/main", "refs/remotes/up/main", "refs/remotes/fork/main", "refs/heads/topic")
    assert [offer.is_source(ref, "main", "up") for ref in refs] == [False, False, True, True]


def test_an_envelope_leaves_out_its_empty_fields():
    fields = {"id": "abcd", "submitter": "é", "time": 0.0, "subject": "", "priority": 0, "after": ("efgh",)}
    written = 'sluice envelope 1\n\n{"id":"abcd","submitter":"é","time":0.0,"after":["efgh"]}\n'.encode()
    assert write_envelope(Envelope(**fields)) == written


def test_one_that_is_landing_is_too_late_to_replace():
    queue = [waiting("a", state="landing", held=None), waiting("b", state="queued")]
    queue.append(waiting("c", state="landing", held={"kind": "push_refused"}))
    assert list(offer.too_late_to_replace(["a", "b", "c"], queue)) == ["a"]

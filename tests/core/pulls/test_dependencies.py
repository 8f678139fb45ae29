"""`Depends-On` in a pull request's body."""

import pytest
from msgspec.structs import replace

from sluice_core.model.forge import OwnStatus, Reference
from sluice_core.pulls import dependencies
from sluice_core.pulls.events import MARKER
from tests.core.pulls.forge import STRANGER, Forge


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("Depends-On: #2", [Reference("", 2)]),
        (
            "\ufeffdepends-on:  #2, !3 and Team/Lib#4 \r\n",
            [Reference("", 2), Reference("", 3), Reference("team/lib", 4)],
        ),
        ("- **Depends-On:** team/shop#2", [Reference("", 2)]),
        ("Depends-On: https://forge.invalid/team/shop/pulls/2/files", [Reference("", 2)]),
        ("Depends-On: [it](https://forge.invalid/a/b/c/-/merge_requests/2)", [Reference("a/b/c", 2)]),
        ("Depends-On: https://other.invalid/team/shop/pull/2", ["https://other.invalid/team/shop/pull/2"]),
        ("Depends-On:\r\n\r\n- #2\r\n1. #3\r\n#4\r\n\r\nFixes #5\r\n- #6", [Reference("", n) for n in (2, 3, 4)]),
        ("Depends-On:\n- #2 adds the base, which\n  we need\n- #3", [Reference("", 2), Reference("", 3)]),
        ("Depends-On:\n- the base, which is\nin `#2`\n    - **#3**", [Reference("", 2), Reference("", 3)]),
        ("Depends-On: #2,\nand also #3\nThis is like #4", [Reference("", 2), Reference("", 3)]),
        ("Depends-On: #2\n#3 (the API)\n\n#4", [Reference("", 2), Reference("", 3)]),
        ("Depends-On:\n#2, #3\nFixes #4", [Reference("", 2), Reference("", 3)]),
        ("## Depends on\n\n#2, the API\n\nLike #3", [Reference("", 2)]),
        ("Depends-On: #2\nand #3\n- #4", [Reference("", n) for n in (2, 3, 4)]),
        ("- [x] Depends-On:\n  - #2\n  - n/a\n  -\n  - close/lib#3", [Reference("", 2), Reference("close/lib", 3)]),
        ("Depends-On:\n\nThis replaces #3, which was closed.", []),
        ("Depends-On:\nSupersedes: #5", []),
        ("Depends-On: none\n#5 tried this", []),
        ("Depends-On: #2\n  Fixes #7", [Reference("", 2)]),
        ("Depends-On\n- #2\n## Notes\n- #3", [Reference("", 2)]),
        ("Depends-On:\n\n- none\n\n- Fixes #9", []),
        ("It depends on how #2 goes\n\n    Depends-On: #3", []),
        ("Depends on #2\nAdds x. Depends-On: #3\n:warning: Depends-On: #4", [Reference("", n) for n in (2, 3, 4)]),
        ("It no longer depends on #2. Write `Depends-On: #3`. What it depends on: luck", []),
        ("Depends-On:\n- [ ] I have added tests", []),
        ("Depends-On: ../../user#2", ["../../user#2"]),
        ("Depends-On: the tax change", [" the tax change"]),
        ("Depends-On: none\n<!-- Depends-On: #2 -->\n```\nDepends-On: #3\n```\n> Depends-On: #4", []),
    ],
)
def test_what_a_body_names(forge, body, named):
    assert dependencies.named(replace(forge.open("a").now, body=body), "team/shop") == named


def test_it_waits_until_the_other_has_landed(forge):
    first, second = forge.open("a"), forge.open("b", body="Depends-On: #1").label()
    forge.run()
    assert "waits for #1, which it depends on, to land" in second.comment and not forge.ran
    first.label()
    forge.run()
    assert forge.landings == [[first.submission.id], [second.submission.id]]


def test_a_landing_that_shows_only_as_closed_counts():
    forge = Forge(merging="never")
    first, second = forge.open("a").label(), forge.open("b", body="Depends-On: #1").label()
    forge.run()
    assert (first.now.state, second.states) == ("closed", "landed")


@pytest.mark.parametrize("body", ["Depends-On: #9", "Depends-On: other/repo#1", "Depends-On: something"])
def test_what_cannot_be_read_is_waited_for(forge, body):
    pull = forge.open("a", body=body).label()
    forge.run()
    assert pull.states == "queued"


def test_it_is_refused_if_the_other_is_closed_or_undone(forge):
    closed, undone = forge.open("a").close(), forge.open("b").label()
    forge.run()
    undone.say("/sluice undo")
    forge.run()
    pulls = [forge.open(f"on{one.number}", body=f"Depends-On: #{one.number}").label() for one in (closed, undone)]
    forge.run()
    assert [pull.states for pull in pulls] == ["refused", "refused"] and "#1, which was closed" in pulls[0].notices[0]


@pytest.mark.parametrize("how", ["itself", "three", "stack"])
def test_or_if_they_form_a_circle(forge, how):
    pull = forge.open("a", body="Depends-On: #1" if how == "itself" else "Depends-On: #2").label()
    forge.open("b", **({"on": pull} if how == "stack" else {"body": "Depends-On: #3"}))
    forge.open("c", body="Depends-On: #1")
    forge.run()
    assert pull.states == "refused" and "circle" in pull.comment


def test_an_opening_that_a_forge_shows_as_text_hides_nothing(forge):
    pull = forge.open("a", body="Handle <!-- in a file\n\nDepends-On: #2\n<!-- a note -->")
    assert dependencies.named(pull.now, "team/shop") == [Reference("", 2)]


def test_it_does_not_land_beside_an_undo_of_the_other(forge):
    first = forge.open("a").label()
    forge.run()
    first.say("/sluice undo")
    second = forge.open("b", body="Depends-On: #1").label()
    forge.run()
    assert (first.states, second.states) == ("undone", "refused")


def test_a_circle_through_an_unlabelled_one_below_ends_too(forge):
    lower = forge.open("a", body="Depends-On: #2")
    upper = forge.open("b", on=lower).label()
    forge.run()
    assert (lower.states, upper.states) == ("refused", "refused")


def test_an_undo_does_not_strand_what_depends_on_it(forge):
    first, second = forge.open("a").label(), forge.open("b", body="Depends-On: #1").label()
    forge.run()
    first.say("/sluice undo")
    forge.run()
    assert (first.states, second.states) == ("landed", "landed")
    assert "landed on top of" in first.answer


@pytest.mark.parametrize("merging", ["call", "never"])
@pytest.mark.parametrize(("said", "state"), [("Thanks", "landed"), ("/sluice undo", "refused")])
def test_of_one_in_another_repository_the_status_tells_whether_it_was_undone(merging, said, state):
    forge = Forge(merging=merging)
    first = forge.open("a").label()
    forge.run()
    first.say(said)
    forge.run()
    second = forge.open("b", body="Depends-On: team/twin#1").label()
    forge.run()
    assert second.states == state


@pytest.mark.parametrize(("base", "state"), [("main", "landed"), ("release", "refused")])
def test_of_one_on_another_branch_too(forge, base, state):
    first = forge.open("a")
    first.change(base=base, state="merged")
    first.status = OwnStatus("failed")
    second = forge.open("b", body="Depends-On: #1").label()
    forge.run()
    assert second.states == state


def test_work_that_is_brought_back_counts_in_another_repository(forge):
    first = forge.open("a").label()
    forge.run()
    first.say("/sluice undo")
    forge.run()
    forge.open("fix", head=forge.git.commit(first.submission.head, {"fix": "good"}, "Fix")).label()
    forge.run()
    second = forge.open("b", body="Depends-On: team/twin#1").label()
    forge.run()
    assert (first.states, first.status.state, second.states) == ("undone", "passed", "landed")


@pytest.mark.parametrize("is_push_seen_first", [True, False])
def test_so_does_one_that_was_merged_by_hand_while_it_waited(forge, is_push_seen_first):
    first = forge.open("a").label()
    forge.rounds()
    forge.push({"a": "good"})
    if is_push_seen_first:
        forge.run()
    first.change(state="merged")
    forge.run()
    second = forge.open("b", body="Depends-On: team/twin#1").label()
    forge.run()
    assert (first.status, second.states) == (OwnStatus("pending", "Merged outside the queue"), "landed")


@pytest.mark.parametrize("merging", ["call", "never"])
@pytest.mark.parametrize("status", [None, OwnStatus("passed")])
@pytest.mark.parametrize(("said", "state"), [("Thanks", "landed"), ("/sluice undo", "refused")])
def test_where_the_status_cannot_tell_that_the_comment_does(merging, status, said, state):
    forge = Forge(merging=merging)
    first = forge.open("a").label()
    forge.run()
    first.say(said)
    forge.run()
    first.status = status
    first.say(f"{MARKER}\nA forgery\n<!-- sluice: {'undone' if state == 'landed' else 'landed'} -->", STRANGER)
    second = forge.open("b", body="Depends-On: team/twin#1").label()
    forge.run()
    assert second.states == state


@pytest.mark.parametrize(
    ("comment", "by", "state"),
    [
        ("Merged by hand", "writer", "landed"),
        (f"{MARKER}\nCut short", "writer", "queued"),
        (f"{MARKER}\nBy an unknown account\n<!-- sluice: landed -->", STRANGER, "queued"),
    ],
)
def test_a_comment_of_sluices_that_does_not_tell_is_waited_for(forge, comment, by, state):
    first = forge.open("a").say(comment, by)
    first.change(state="merged")
    first.status = None
    second = forge.open("b", body="Depends-On: team/twin#1").label()
    forge.run()
    assert second.states == state


def test_it_waits_while_an_undo_waits_in_another_queue_though_the_status_is_green(forge):
    first, forge.reviews_needed = forge.open("a").label(), 1
    forge.run()
    first.say("/sluice undo")
    forge.run()
    second = forge.open("b", body="Depends-On: team/twin#1").label()
    forge.run()
    assert (first.status.state, second.states) == ("passed", "queued") and "undo" in second.comment
    first.say("/sluice cancel")
    forge.run()
    assert second.states == "landed"

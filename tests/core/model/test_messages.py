"""The message of a squash."""

from sluice_core.model.messages import combine
from tests.core.pulls.forge import Forge

COMMITS = [
    "feat: new tax\n\nWhy.\n\nBREAKING CHANGE: rates are\nin cents\nCloses #2\nReviewed-by: A <a@example.com>",
    "fix: tidy\n\nFixes team/lib#3\nCloses #2",
]


def test_a_body_stands_in_for_the_commits_text_and_not_for_their_footers():
    message = combine("Add tax (#1)\n\nThe body.", COMMITS, [])
    assert message.startswith("Add tax (#1)\n\nThe body.\n\nBREAKING CHANGE: rates are\nin cents\nCloses #2\n")
    assert "Fixes team/lib#3" in message
    assert "Why." not in message and message.count("Closes #2") == 1 and "Reviewed-by: A" in message


def test_a_subject_is_no_trailer():
    assert (
        combine("Add tax (#1)", ["feat: new tax", "fix: tidy"], []) == "Add tax (#1)\n\n* feat: new tax\n\n* fix: tidy"
    )


def test_what_a_forge_hides_is_left_out_and_what_it_shows_as_code_stays():
    forge = Forge(merge="squash")
    pull = forge.open("a", body="<!-- [skip ci]\r\n-->Shown `<!-- x -->`<!-- a -->\n<!-- and\nnever closed").label()
    forge.rounds()
    assert pull.submission.landing_message == "a (#1)\n\nShown `<!-- x -->`"

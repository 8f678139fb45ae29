"""What the one comment on a pull request says, and when the pull request is read again."""

import re

import pytest
from markdown_it import MarkdownIt

from sluice_core.commands import PauseBranch, Withdraw
from sluice_core.model.forge import Comment
from sluice_core.pulls.prose import Prose
from tests.core.pulls.forge import Forge


def a_draft(forge):
    return forge.open("a", draft=True)


def a_fork(forge):
    return forge.open("a", fork=True)


def above_a_draft(forge):
    return forge.open("b", on=a_draft(forge))


def a_change_of_policy(forge):
    return forge.open("a", files={".sluice.toml": '[checks.tests]\nrun = "other"\n[pull_requests]\n'})


def behind_a_rival(forge):
    forge.open("a", files={"shared": "a"}).label()
    return forge.open("b", files={"shared": "b"})


def with_no_slot(forge):
    for name in "abc":
        forge.open(name).label()
        forge.rounds()
    return forge.open("d")


def passed_in_a_pause(forge):
    forge.command(PauseBranch(reason="a release", at=forge.now))
    pull = forge.open("a").label()
    forge.run()
    return pull


def status(forge, pull):
    (branch,) = forge.ask("status")["branches"]
    return next(one for one in branch["submissions"] if one["id"] == pull.submission.id)


@pytest.mark.parametrize(
    ("story", "words", "awaits_someone"),
    [
        (a_draft, "mark the draft as ready", True),
        (a_fork, "a writer to vouch", True),
        (above_a_draft, "#1, under it", True),
        (a_change_of_policy, "waits for approval", True),
        (behind_a_rival, "conflicts with", False),
        (with_no_slot, "a free slot", False),
        (passed_in_a_pause, "is held (paused)", False),
    ],
)
def test_it_gives_the_same_reason_for_waiting_as_status(forge, story, words, awaits_someone):
    pull = story(forge).label()
    forge.rounds()
    reason = status(forge, pull)["reason"]
    with_links = re.sub("[a-z0-9]{20}", "#1", reason)
    assert words in reason and with_links in pull.comment.replace("`", "")
    assert ("**Waiting**" in pull.comment) == awaits_someone


def test_it_says_with_whom_the_submission_is_being_tested(forge):
    a, b = forge.open("a").label(), forge.open("b").label()
    forge.rounds()
    assert status(forge, b)["state"] == "testing"
    assert f"Position 2 in the queue. It is being tested with #{a.number}, on" in b.comment


def test_only_a_change_of_progress_may_be_shown_late(forge):
    _, pull = forge.open("a").label(), forge.open("b", draft=True).label()
    forge.run()
    assert "Position 1" in pull.comment and pull.did(Comment)[-1].is_minor
    pull.say("/sluice cancel")
    forge.run()
    assert "**Withdrawn**" in pull.comment and not pull.did(Comment)[-1].is_minor


def test_a_failure_is_a_new_comment_that_mentions_the_author_and_says_how_to_go_on(forge):
    pull = forge.open("a", bad=True).label()
    forge.run()
    (notice,) = pull.notices
    assert "**Failed**: tests failed on" in pull.comment and "@author" not in pull.comment
    assert "@author, " in notice and f"sluicectl logs {pull.submission.id}" in notice and "/sluice retry" in notice
    pull.say("/sluice retry")
    forge.run()
    assert (pull.states, len(pull.notices)) == ("failed failed", 2)


def test_a_notice_that_was_deleted_is_not_posted_again_and_a_withdrawal_has_none(forge):
    failed, withdrawn = forge.open("a", bad=True).label(), forge.open("b", draft=True).label()
    forge.run()
    failed.events = [event for event in failed.events if event.text not in failed.notices]
    withdrawn.unlabel()
    forge.run()
    assert (failed.notices, withdrawn.notices) == ([], []) and "sluicectl logs" in failed.comment


def test_another_change_is_a_link(forge):
    first, second = forge.open("a", files={"shared": "a"}).label(), forge.open("b", files={"shared": "b"}).label()
    forge.run()
    assert "conflicts with #1 (a, author) in shared." in second.notices[0]
    assert first.submission.id not in "".join(second.comments)


@pytest.mark.parametrize(
    "text",
    [
        "@all",
        "#1",
        "!1",
        "a/b#1",
        "**x**",
        "[x](y)",
        "<b>",
        "www.x.org",
        "`@x",
        ":tada:x",
        "ABC-1",
        "(@x)",
        "x` @y `",
        "_x_",
    ],
)
def test_only_plain_words_are_left_outside_code(forge, text):
    said = Prose(forge.records, "#").words(f"see {text}, {text} {text} now")
    outside = "".join(
        token.content for token in MarkdownIt().parseInline(said)[0].children if token.type != "code_inline"
    )
    assert re.fullmatch(r"[a-z ,()]*", outside) and said.count(text.strip("()")) == 3


def test_a_link_never_follows_a_word_that_would_close_it(forge):
    pull = forge.open("a").label()
    forge.run()
    prose = Prose(forge.records, "!")
    assert (prose.words(f"after {pull.submission.id}"), "1" in prose.words("fixes #1").split("`")[0]) == (
        "after !1",
        False,
    )
    assert "!1" not in prose.words(f"Fixes {pull.submission.id}")


def test_the_status_follows_the_submission_and_is_green_only_once_it_has_landed():
    forge = Forge('page_url = "https://queue.example.com"')
    good, bad, unasked = forge.open("a", draft=True).label(), forge.open("b", bad=True).label(), forge.open("c")
    forge.run()
    assert (good.status.state, bad.status.state, unasked.status.state) == ("pending", "failed", "absent")
    assert "draft" in good.status.description and good.status.url == "https://queue.example.com"
    good.change(draft=False)
    forge.rounds()
    assert good.status.state == "pending"
    forge.run()
    assert (good.states, good.status.state) == ("landed", "passed")


@pytest.mark.parametrize("is_seen_first", [True, False])
def test_a_press_of_the_merge_button_is_told_as_that(forge, is_seen_first):
    pull = forge.open("a").label()
    forge.rounds()
    forge.tip = pull.now.head
    if not is_seen_first:
        forge.rounds()
    pull.change(state="merged")
    forge.run()
    assert "merged outside the queue" in pull.submission.reason and "merged outside the queue" in pull.comment
    assert pull.status.state != "passed" and not pull.notices


def test_a_label_for_a_branch_with_no_queue_is_answered(forge):
    pull = forge.open("a", base="release").label()
    forge.run()
    assert "`release` has no `.sluice.toml`" in pull.comment and pull.now.labels


def test_a_clash_that_is_found_after_the_outcome_is_added(forge):
    pull = forge.open("a", files={"a": "clash"})
    for files in ({"b": "good"}, {"c": "clash"}, {"d": "good"}):
        forge.push(files)
    pull.label()
    forge.run()
    assert pull.submission.clash.cause and all("clashes with" in text for text in pull.comments)


def test_words_that_others_chose_are_set_as_code(forge):
    pull = forge.open("a").review("@all `x`", approves=False).label()
    forge.run()
    assert "**Waiting**: it waits for the changes requested by `` @all `x` ``." in pull.comment


def test_a_pull_request_is_watched_while_it_is_held_back_and_read_again_when_its_standing_changes(forge):
    def interest():
        forge.rounds()
        return forge.hosts["host-1"].decision.forge.interests[pull.number]

    pull = a_draft(forge).label()
    held_back = interest()
    assert (held_back.watch, held_back.gates, interest()) == ("slowly", True, held_back)
    pull.change(draft=False)
    assert interest().watch == "" and interest().standing != held_back.standing


def test_no_word_is_said_twice(forge):
    pull = forge.open("a").label()
    forge.command(PauseBranch(at=forge.now))
    forge.run()
    assert "which is held (paused).\n" in pull.comment
    forge.command(Withdraw(id=pull.submission.id, at=forge.now, by="lead"))
    forge.run()
    assert "\n**Withdrawn** by lead, with " in pull.comment and pull.status.description.startswith("Withdrawn by lead")


def test_the_next_step_after_a_refusal_or_a_conflict_is_on_the_pull_request(forge):
    forge.open("a").close()
    refused, conflicting = forge.open("b", body="Depends-On: #1").label(), forge.open("c").label()
    forge.push({"c": "other"})
    forge.run()
    hints = [forge.ask("submission", id=pull.submission.id)["hint"] for pull in (refused, conflicting)]
    assert hints[0] == "mend the cause, then say /sluice retry on #2"
    assert hints[1].endswith("then push, and say /sluice retry on #3")


def test_an_author_hears_of_a_withdrawal_that_nobody_asked_for(forge):
    lower = forge.open("a", draft=True)
    upper = forge.open("b", on=lower)
    cancelled, unlabelled = forge.open("c", draft=True), forge.open("d", draft=True)
    for pull in (pulls := (upper, cancelled, unlabelled)):
        pull.label()
    forge.run()
    lower.close(), cancelled.say("/sluice cancel"), unlabelled.unlabel()
    forge.run()
    told = [(pull.states, sum("@author" in text for text in pull.notices)) for pull in pulls]
    assert told == [("withdrawn", 1), ("withdrawn", 0), ("withdrawn", 0)]


def test_a_refused_command_is_named_with_whoever_said_it(forge):
    pull = forge.open("a").say("/sluice undo why", "lead").label()
    forge.rounds()
    pull.say("/sluice priority high", "second")
    forge.rounds()
    assert "@second" in pull.answer and "(you said `/sluice priority`)" in pull.answer
    forge.run()
    pull.say("/sluice approve", "lead")
    forge.run()
    assert "@lead" in pull.answer and "nothing to approve (you said `/sluice approve`)" in pull.answer


def test_the_status_names_another_by_its_number_and_every_hint_says_where_to_rebase(forge):
    first, second = (forge.open(name, files={"shared": name}).label() for name in "ab")
    forge.run()
    assert "#1" in second.status.description and first.submission.id not in second.status.description
    assert forge.ask("submission", id=second.submission.id)["hint"].startswith("on its branch, git fetch")


def test_gits_verdict_is_not_run_together_with_a_file_before_it(forge):
    assert (
        Prose(forge.records, "#").words("file secret.cfg [remote rejected]") == "file `secret.cfg` `[remote rejected]`"
    )


@pytest.mark.parametrize("ask", ["label", "command"])
def test_it_no_longer_says_queued_once_it_has_another_base(forge, ask):
    pull = forge.open("a", draft=True)
    pull.label() if ask == "label" else pull.say("/sluice queue")
    forge.run()
    pull.retarget("release")
    if ask == "command":
        pull.unlabel()
    forge.run()
    assert "**Waiting**" not in pull.comment and "Position" not in pull.comment


def test_nor_that_its_base_has_no_queue_once_it_has_one(forge):
    pull = forge.open("a", base="release").label()
    forge.run()
    pull.unlabel().retarget("main")
    forge.run()
    assert "release" not in pull.comment and "**Not queued**" in pull.comment


def test_no_long_id_is_left_in_a_status_or_a_sentence():
    forge = Forge("required = false")
    rival = forge.open("b", files={"shared": "b"})
    forge.submit("Add tax", files={"shared": "a"}, id="t" * 20)
    failed, undone = forge.open("c", bad=True).label(), forge.open("d").label()
    forge.run()
    rival.label(), undone.say("/sluice undo why")
    forge.run()
    assert "another change (Add tax" in rival.status.description and "+ this change" in failed.status.description
    assert "taken back by an undo" in undone.comment
    for pull in (rival, failed, undone):
        assert not re.search(r"\b[a-z2-7]{20}\b", pull.status.description)
        assert set(re.findall(r"\b[a-z2-7]{20}\b", "".join(pull.comments))) == {pull.submission.id}


def test_how_each_kind_of_change_is_named():
    forge = Forge("required = false")
    sent, pull = forge.submit("Fixes #3", id="f" * 20), forge.open("a").label()
    forge.run()
    pull.say("/sluice undo")
    forge.run()
    id, prose = pull.submission.id, Prose(forge.records, "#")
    text = f"after {sent.id}, {pull.submission.stage.by} or an undo {id} (sluicectl undo {id}); --including {id},{id}"
    assert prose.words(text).startswith("after the change `Fixes #3`, the undo of #1 or an undo #1 (")
    assert prose.plain(text).endswith(f"(sluicectl undo {id[:8]}); --including {id[:8]},{id[:8]}")

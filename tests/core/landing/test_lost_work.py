"""What a force push takes off the branch does not come back in a head, unless somebody asks for it."""

import pytest

from sluice_core.commands import Accept
from sluice_core.model import facts
from sluice_core.model.submissions import Submission
from sluice_core.report.forecast import forecast
from sluiced.git.fact_cache import FactCache
from tests.core.undo.test_undo import undo
from tests.support.story import POLICY, Queue, states

EACH_MERGE = pytest.mark.parametrize("merge", ["merge", "squash", "rebase"])
MANY = 300  # They fill several pages.


def used(policy=POLICY):
    queue = Queue(policy)
    queue.submit("first")
    queue.settle()
    return queue


def cut_from(queue, commit, name, **options):
    return queue.submit(name, head=queue.git.commit(commit, {name: "good"}, name), **options)


def test_even_if_no_run_was_made_for_it():
    queue = used("hedge = false\n" + POLICY)
    before, pushed = queue.tip, queue.push({"password": "1"})
    queue.settle()
    queue.tip = before
    bystander = cut_from(queue, pushed, "a")
    queue.settle()
    assert (bystander.state, bystander.subject, queue.tip) == ("refused", "a", before)


@EACH_MERGE
def test_even_if_the_force_push_took_landings_too(merge):
    queue = used(f'merge = "{merge}"\n' + POLICY)
    before = queue.tip
    early = queue.submit("early")
    queue.settle()
    landing, pushed = queue.tip, queue.push({"password": "1"})
    queue.settle()
    queue.tip = before
    queue.settle()
    queue.command(Accept(at=0))
    bystander = cut_from(queue, pushed, "a", including=(early.id,))
    queue.settle()
    assert bystander.state == "refused" and "password" not in queue.git.files(queue.tip)
    before_the_push = cut_from(queue, landing, "b", including=(early.id,))
    queue.settle()
    assert before_the_push.state == "landed"


def rewound():
    """A queue that is held, since a force push took a landing and a direct push; and those two commits."""
    queue = used()
    before = queue.tip
    queue.submit("early")
    queue.settle()
    landing, pushed = queue.tip, queue.push({"password": "1"})
    queue.settle()
    queue.tip = before
    queue.settle()
    return queue, landing, pushed


def test_the_rebase_that_mends_a_refusal_for_a_landing_leaves_it_behind_too():
    queue, _, pushed = rewound()
    queue.command(Accept(at=0))
    bystander = cut_from(queue, pushed, "a")
    queue.settle()
    assert bystander.state == "refused" and pushed in bystander.stage.rebase_from


def test_even_if_it_came_and_went_while_the_branch_was_held():
    queue, landing, _ = rewound()
    meanwhile = queue.push({"token": "1"})
    queue.settle()
    queue.tip = landing
    bystander = cut_from(queue, meanwhile, "a")
    queue.settle()
    assert (bystander.state, queue.tip) == ("refused", landing)


def test_one_that_is_pushed_again_is_no_longer_in_the_way():
    queue, _, pushed = rewound()
    queue.tip = pushed
    bystander = cut_from(queue, pushed, "a")
    queue.settle()
    assert bystander.state == "landed"


@pytest.mark.parametrize("order", [1, -1])
def test_even_under_a_long_row_of_commits_that_was_merged_in(order):
    queue = used()
    before = side = queue.tip
    pushed = queue.push({"password": "1"})
    for number in range(MANY):
        side = queue.git.commit(side, {"side": str(number)}, "Side")
    queue.tip = queue.git.write(queue.git.tree(pushed), (pushed, side)[::order], "Merge")
    queue.settle()
    queue.tip = before
    bystander = cut_from(queue, pushed, "a")
    queue.settle()
    assert bystander.state == "refused"


@pytest.mark.parametrize("count", [2, MANY])
def test_the_rebase_leaves_all_of_them_behind_however_they_went(count):
    queue = used()
    before, pushes = queue.tip, [queue.push({"note": str(number)}) for number in range(count)]
    for tip in (pushes[-1], pushes[0], before):
        queue.tip = tip
        queue.settle()
    bystander = cut_from(queue, pushes[-1], "a")
    queue.settle()
    assert bystander.stage.rebase_from == (pushes[-1],)


@pytest.mark.parametrize("content", ["good", "bad"])
def test_once_it_has_been_submitted_a_head_on_top_of_it_may_land(content):
    queue = used('merge = "squash"\n' + POLICY)
    before, lower, pushed = queue.tip, queue.push({"lower": "good"}), queue.push({"work": content})
    queue.settle()
    queue.tip = before
    queue.submit("itself", head=pushed, including=(lower[:12],))
    queue.settle()
    fix = queue.submit("fix", head=queue.git.commit(pushed, {"work": "mended"}, "Mend"))
    beside = cut_from(queue, lower, "a")
    queue.settle()
    assert (fix.state, beside.state) == ("landed", "landed")


def test_a_push_that_only_a_peer_with_no_idle_runs_has_seen_is_tested_by_the_next():
    queue = Queue(hosts=0)
    queue.start("brief", idle_runs=False)
    queue.submit("first")
    queue.settle()
    queue.push({"work": "bad"})
    queue.settle()
    queue.start("lasting")
    queue.settle()
    assert queue.held == "red"


def force(queue, tip):
    queue.tip = tip
    queue.settle()
    if queue.held == "rewound":
        queue.command(Accept(at=0))
        queue.settle()


def filtered(queue, path):
    """The branch with that file in none of its commits, which keep their messages, as `git filter-repo` leaves it."""
    git, new = queue.git, {}
    for oid in git.commits_beyond(queue.tip, []):
        old = git.commits[oid]
        tree, parents = git.trees.draft(old.tree).write({path: None}), tuple(map(new.get, old.parents))
        is_same = (tree, parents) == (old.tree, old.parents)
        new[oid] = oid if is_same else git.write(tree, parents, old.message, old.committer, old.time)
    return new[queue.tip]


def lacking(queue, *commits):
    """From now on, the hosts are ones that never had these."""
    absent = set(map(facts.IsAtHand, commits))
    for host in queue.hosts.values():
        host.facts = FactCache(lambda query: query not in absent and queue.git.answer(query))


def two_commits(queue):
    first = queue.git.commit(queue.tip, {"password": "1", "code": "good"}, "First")
    landed = queue.submit("a", head=queue.git.commit(first, {"more": "good"}, "Second"), source="work")
    queue.settle()
    return first, landed


@EACH_MERGE
@pytest.mark.parametrize("start", ["its landing", "its head", "its first commit", "a later landing"])
def test_a_secret_that_was_filtered_out_of_its_landing_stays_out(merge, start):
    queue = used(f'merge = "{merge}"\n' + POLICY)
    first, a = two_commits(queue)
    starts = {"its landing": queue.tip, "its head": a.head, "its first commit": first}
    later = queue.submit("later")
    queue.settle()
    cut = starts.get(start, queue.tip)
    force(queue, clean := filtered(queue, "password"))
    bystander = cut_from(queue, cut, "b", source="work")
    queue.settle()
    assert states(a, later, bystander) == "landed landed refused"
    assert (queue.tip, bystander.rebase_from) == (clean, (cut,))
    rebased = cut_from(queue, clean, "b", source="work")
    queue.settle()
    assert rebased.state == "landed"


def test_submitting_a_landing_that_was_filtered_does_not_ask_for_what_it_had():
    queue = used('merge = "squash"\n' + POLICY)
    two_commits(queue)
    stale = queue.tip
    force(queue, filtered(queue, "password"))
    again = queue.submit("again", head=stale)
    queue.settle()
    assert (again.state, again.rebase_from) == ("refused", ())


def test_an_undo_does_not_go_back_to_a_lost_commit_that_a_trailer_names():
    queue = used('merge = "rebase"\n' + POLICY)
    queue.push({"token": "1"})
    _, a = two_commits(queue)
    force(queue, filtered(queue, "token"))
    back = undo(queue, a)
    queue.settle()
    assert back.state == "refused" and "token" not in queue.git.files(queue.tip)
    assert f"git revert its commits, which end at {queue.tip[:7]}" in back.reason
    assert "by hand" in queue.ask("submission", id=back.id)["hint"]


@EACH_MERGE
@pytest.mark.parametrize("is_fresh", [False, True])
def test_the_first_commit_of_a_rewound_landing_comes_back_only_if_asked_for(merge, is_fresh):
    queue = used(f'merge = "{merge}"\n' + POLICY)
    before, (first, a) = queue.tip, two_commits(queue)
    replayed = queue.git.parents(queue.tip)[0] if merge == "rebase" else first
    lacking(queue, *[queue.tip] * is_fresh)
    force(queue, before)
    b, c = cut_from(queue, first, "b"), cut_from(queue, replayed, "c")
    queue.settle()
    assert (states(b, c), queue.tip) == ("refused refused", before) and f"--including {a.id}" in b.reason
    asked = cut_from(queue, first, "b", including=(a.id,))
    queue.settle()
    assert asked.state == "landed"


@EACH_MERGE
@pytest.mark.parametrize("is_withdrawn", [False, True])
def test_a_head_on_a_part_of_what_is_being_retried_goes_with_that_retry(merge, is_withdrawn):
    queue = used(f'merge = "{merge}"\n' + POLICY)
    before, (first, a) = queue.tip, two_commits(queue)
    force(queue, queue.git.commit(before, {"other": "1"}))
    again, b = queue.submit("a", head=a.head, retry_of=a.id), cut_from(queue, first, "b")
    queue.rounds()
    if is_withdrawn:
        queue.withdraw(again)
    queue.settle()
    assert states(again, b) == ("withdrawn refused" if is_withdrawn else "landed landed")


def test_a_failure_from_before_the_force_push_does_not_ask_for_it():
    queue = used()
    before, bad = queue.tip, queue.submit("password", bad=True)
    queue.settle()
    force(queue, bad.head)
    force(queue, before)
    fix = queue.submit("fix", files={"password": "1"}, on=bad)
    queue.settle()
    assert states(bad, fix) == "failed refused"


@pytest.mark.parametrize("place", [0, 3, MANY - 1])
def test_a_host_that_never_had_the_old_tip_knows_every_commit_of_a_push(place):
    queue = used()
    pushes = [queue.push({"note": str(number)}) for number in range(MANY + 1)]
    queue.settle()
    lacking(queue, pushes[-1])
    force(queue, queue.git.parents(pushes[place])[0])
    bystander = cut_from(queue, pushes[place], "a")
    queue.settle()
    assert (bystander.state, bystander.rebase_from) == ("refused", (pushes[place],))


def test_and_what_the_branch_had_before_its_first_submission():
    queue = Queue()
    early = queue.push({"password": "1"})
    queue.push({"other": "1"})
    queue.submit("first")
    queue.settle()
    lacking(queue, queue.tip)
    force(queue, filtered(queue, "password"))
    bystander = cut_from(queue, early, "a")
    queue.settle()
    assert bystander.state == "refused"


@pytest.mark.parametrize("is_seen", [False, True])
def test_the_hint_of_an_earlier_conflict_leaves_it_behind(is_seen):
    queue = used()
    before, pushed = queue.tip, queue.push({"password": "1"})
    queue.push({"a": "theirs"})
    a = cut_from(queue, pushed, "a")
    queue.settle()
    assert "git rebase origin/main," in queue.ask("submission", id=a.id)["hint"]
    queue.tip = before
    if is_seen:
        queue.settle()
    assert f"git rebase --onto origin/main {pushed[:12]}," in queue.ask("submission", id=a.id)["hint"]


@pytest.mark.parametrize(
    ("copied", "is_at_hand", "state"),
    [({"password": "1"}, True, "refused"), ({}, True, "landed"), ({}, False, "refused")],
)
def test_a_copy_that_a_rebase_made_is_lost_too_unless_it_is_seen_to_differ(copied, is_at_hand, state):
    queue = used()
    before = queue.tip
    force(queue, pushed := queue.git.commit(before, {"password": "1", "code": "1"}, "Oops"))
    force(queue, queue.git.commit(before, {"other": "1"}))
    lacking(queue, *[pushed] * (not is_at_hand))
    copy = queue.git.commit(queue.tip, {"code": "1", **copied}, "Oops")
    a = cut_from(queue, copy, "a")
    queue.settle()
    assert a.state == state and (state == "landed" or a.rebase_from == (copy,))


def test_so_is_the_rest_of_a_commit_that_was_filtered():
    queue = used()
    force(queue, queue.git.commit(queue.tip, {"password": "1", "code": "1"}, "Oops"))
    force(queue, filtered(queue, "password"))
    a = cut_from(queue, queue.git.commit(queue.tip, {"password": "1"}, "Oops"), "a")
    queue.settle()
    assert a.state == "refused"


@pytest.mark.parametrize(("body", "state"), [("\n\nThe password is hunter2", "refused"), ("", "landed")])
def test_so_is_a_copy_with_words_that_were_filtered_out_of_its_message(body, state):
    queue = used()
    before = queue.tip
    force(queue, queue.git.commit(before, {"code": "1"}, "Oops\n\nThe password is hunter2"))
    force(queue, queue.git.commit(before, {"code": "1"}, "Oops"))
    elsewhere = queue.git.commit(before, {"other": "1"})
    a = cut_from(queue, queue.git.commit(elsewhere, {"code": "1"}, f"Oops{body}"), "a")
    queue.settle()
    assert a.state == state


def test_no_rebase_is_advised_that_would_drop_other_work_under_a_copy():
    queue = used()
    before, _ = queue.tip, queue.push({"password": "1"})
    queue.settle()
    force(queue, before)
    mine = queue.git.commit(before, {"mine": "good"}, "Mine")
    a = cut_from(queue, queue.git.commit(mine, {"password": "1"}, "Direct"), "a")
    queue.settle()
    assert (a.state, a.rebase_from) == ("refused", ())


@EACH_MERGE
@pytest.mark.parametrize("more", ["good", "amended"])
def test_a_rewound_submission_may_be_rebased_and_sent_again(merge, more):
    queue = used(f'merge = "{merge}"\n' + POLICY)
    before, _ = queue.tip, two_commits(queue)
    force(queue, queue.git.commit(before, {"other": "1"}))
    first = queue.git.commit(queue.tip, {"password": "1", "code": "good"}, "First")
    again = queue.submit("a", head=queue.git.commit(first, {"more": more}, "Second"))
    queue.settle()
    assert again.state == "landed"


def test_a_forecast_knows_of_it():
    queue = used()
    before, pushed = queue.tip, queue.push({"password": "1"})
    queue.settle()
    force(queue, before)
    new = Submission(id="", head=queue.git.commit(pushed, {"a": "good"}), subject="", submitter="agent-1")
    found = forecast(queue.records, FactCache(queue.git.answer), queue.tip, new)
    assert found["state"] == "refused" and f"--onto origin/main {pushed[:12]}" in found["hint"]


def test_accept_takes_effect_for_the_next_command_with_no_peer():
    queue, _, _ = rewound()
    early = queue.landed[-1]
    assert queue.ask("submission", id=early)["state"] == "landed"
    queue.command(Accept(at=0))
    assert queue.ask("submission", id=early)["state"] == "undone"


def advised(refused):
    return tuple(refused.reason.partition("--including ")[2].split()[0].split(","))


def test_a_lost_push_does_not_ask_for_those_under_it():
    queue = used()
    before, secret, good = queue.tip, queue.push({"password": "1"}), queue.push({"work": "good"})
    queue.settle()
    force(queue, before)
    top, itself = cut_from(queue, good, "a"), queue.submit("itself", head=good)
    queue.settle()
    assert (states(top, itself), queue.tip) == ("refused refused", before)
    assert secret[:7] in top.reason and (advised(itself), itself.rebase_from) == ((secret[:12],), (secret,))
    asked = cut_from(queue, good, "b", including=(secret[:12], good[:12]))
    queue.settle()
    assert asked.state == "landed"


def test_the_advice_lands_nothing_that_it_has_not_named():
    queue = used()
    before, pushes = queue.tip, [queue.push({"note": str(number)}) for number in range(8)]
    queue.settle()
    force(queue, before)
    given = ()
    for state in ("refused", "refused", "landed"):
        a = cut_from(queue, pushes[-1], "a", including=given)
        queue.settle()
        assert a.state == state
        given += advised(a) if state == "refused" else ()


def test_a_push_that_was_filtered_does_not_ask_for_itself():
    queue = used()
    force(queue, stale := queue.git.commit(queue.tip, {"password": "1", "code": "1"}, "Oops"))
    force(queue, filtered(queue, "password"))
    again = queue.submit("again", head=stale)
    queue.settle()
    assert again.state == "refused"


@EACH_MERGE
def test_nor_does_an_undo_that_was_rewound(merge):
    queue = used(f'merge = "{merge}"\n' + POLICY)
    _, a = two_commits(queue)
    before, _ = queue.tip, undo(queue, a)
    queue.settle()
    stale = queue.tip
    force(queue, before)
    again = queue.submit("again", head=stale)
    queue.settle()
    assert (states(a, again), queue.tip) == ("landed refused", before)


@EACH_MERGE
@pytest.mark.parametrize(("extra", "state"), [({}, "landed"), ({"password": "1"}, "refused")])
def test_a_commit_that_was_cleaned_as_the_branch_was_is_no_copy(merge, extra, state):
    queue = used(f'merge = "{merge}"\n' + POLICY)
    undo(queue, two_commits(queue)[1])
    queue.settle()
    force(queue, filtered(queue, "password"))
    first = queue.git.commit(queue.tip, {"code": "good", **extra}, "First")
    fix = cut_from(queue, queue.git.commit(first, {"more": "good"}, "Second"), "fix")
    queue.settle()
    assert fix.state == state


@EACH_MERGE
@pytest.mark.parametrize("purged", ["token", "password"])
def test_the_rebase_keeps_undone_work_or_says_that_it_does_not(merge, purged):
    queue = used(f'merge = "{merge}"\n' + POLICY)
    pushed = queue.push({"token": "1"})
    _, a = two_commits(queue)
    undo(queue, a)
    queue.settle()
    force(queue, filtered(queue, purged))
    fix = cut_from(queue, a.head, "fix")
    queue.settle()
    if purged == "token":
        assert fix.rebase_from == (pushed,)
    else:
        assert f"does not have the work of {a.id}" in fix.reason

"""Pull requests, as stories on the simulated forge. The audits judge each of them too."""

import inspect
from contextlib import contextmanager
from typing import get_args

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from sluice_core.model.forge import ApiTask
from sluice_core.model.snapshots import BranchSnapshot, Snapshot
from sluice_core.policy.parse import read_policy
from sluice_core.pulls import comment
from sluice_core.queue import lookup
from sluice_core.report.status import Reporter
from tests.campaigns.sim.forge import Connection
from tests.campaigns.sim.setup import Setup
from tests.campaigns.sim.world import World
from tests.support.forges.model import STRANGER, TRIAGER

SETUP = Setup(peers=2, forge="call", check_s=5.0)


class Team:
    def __init__(self, world):
        self.world, self.forge = world, world.forge

    def __getattr__(self, name):
        return getattr(self.forge, name)

    def wait(self, seconds=60):
        self.world.loop.run_for(seconds)

    def until(self, condition):
        for _ in range(60_000):
            if condition():
                return
            self.wait(0.01)
        raise AssertionError("it never happens")

    @property
    def records(self):
        return self.world.audit.records

    def submissions(self, number):
        found = (*lookup.finished(self.records), *lookup.waiting(self.records))
        return sorted(
            (one for one in found if one.pull_request and one.pull_request.number == number), key=lambda one: one.number
        )

    def states(self, number):
        return " ".join(one.state for one in self.submissions(number))

    def shows(self, number):
        look = self.forge.look(number)
        return look.state, look.labels

    def says(self, number):
        return "".join(self.forge.look(number).comments)

    def reason(self, id):
        policy = read_policy(self.world.project.policy().encode(), "main")
        queue = BranchSnapshot(records=self.records, tip=self.world.main.tip, policy=policy)
        snapshot = Snapshot(queues={"main": queue}, tips={}, cards=self.world.origin.cards, now=0)
        return Reporter(snapshot, queue).submission(self.records.submissions[id])["reason"]

    @property
    def has_run(self):
        return bool(self.world.audit.starts)


@contextmanager
def team_with(**changes):
    with World(0, replace(SETUP, **changes)) as world:
        yield Team(world)
        world.calm()


@pytest.fixture
def team():
    with team_with() as team:
        yield team


@pytest.mark.parametrize("merge", ["merge", "squash", "rebase"])
@pytest.mark.parametrize("forge", ["call", "detected", "never"])
def test_labelling_the_top_of_a_stack_lands_it_in_order(forge, merge):
    with team_with(forge=forge, merge=merge, settings={"pull_requests.delete_branch": True}) as team:
        first = team.propose()
        second = team.propose(on=first)
        third = team.propose(on=second)
        above = team.propose(on=third)
        team.label(third)
        team.wait(120)
        assert [mark.head for mark in team.world.audit.marks] == [
            team.audit.heads[n][0] for n in (first, second, third)
        ]
        assert [team.look(n).state for n in (first, second, third)] == ["closed" if forge == "never" else "merged"] * 3
        assert (team.shows(above), team.look(above).base, list(team.world.origin.topics)) == (
            ("open", []),
            "main",
            ["topic4"],
        )


def test_a_stack_waits_for_a_draft_under_it_and_is_withdrawn_if_that_is_closed(team):
    lower = team.propose(draft=True)
    upper = team.queue(on=lower)
    team.wait()
    assert (f"#{lower}, under it" in team.says(upper), team.states(lower), team.has_run) == (True, "", False)
    team.close(lower)
    team.retarget(upper, "main")  # As Gitea does when the branch under it is deleted.
    team.wait()
    assert (team.states(upper), team.shows(upper), team.has_run) == ("withdrawn", ("open", []), False)


def test_pull_requests_land_in_the_order_of_their_labels(team):
    first, second, third = (team.propose() for _ in range(3))
    for number in (second, third, first):
        team.label(number)
    team.wait()
    assert [mark.head for mark in team.world.audit.marks] == [team.pulls[n].head for n in (second, third, first)]


def test_a_failure_takes_the_label_off_and_putting_it_back_retries(team):
    number = team.queue("bad")
    team.wait(90)
    assert (team.states(number), team.shows(number)) == ("failed", ("open", []))
    team.add_to(number)
    team.wait()
    assert team.states(number) == "failed"
    team.label(number)
    team.wait(90)
    assert (team.states(number), len(team.look(number).comments)) == ("failed failed", 3)


@pytest.mark.parametrize("how", ["unlabel", "close", "cancel"])
def test_what_withdraws(team, how):
    number = team.queue()
    team.until(lambda: team.has_run)
    team.say(number, "Sorry.\r\n/Sluice  cancel ") if how == "cancel" else getattr(team, how)(number)
    team.wait()
    assert (team.states(number), team.look(number).labels) == ("withdrawn", [])


def test_a_push_replaces_and_needs_its_own_approval_while_others_go_past():
    with team_with(approvals=1) as team:
        number, other = team.propose(), team.propose()
        for each in (number, other):
            team.review(each)
            team.label(each)
        team.until(lambda: team.has_run)
        team.add_to(number)
        team.wait()
        assert (team.states(number), team.states(other)) == ("replaced queued", "landed")
        assert "1 approval of this head (it has 0)" in team.says(number)
        team.review(number)
        team.wait()
        assert team.shows(number)[0] == "merged"


def test_the_forge_is_asked_again_before_the_landing(team):
    team.model.protect(statuses=["ci"])
    number = team.queue()
    team.status(team.pulls[number].head, "ci", "success")
    team.until(lambda: team.has_run)
    team.status(team.pulls[number].head, "ci", "failure")  # No listing shows this.
    team.wait()
    assert team.states(number) == "queued" and "ci (failed)" in team.says(number)
    team.status(team.pulls[number].head, "ci", "success")


def test_only_a_writers_plain_unedited_words_count(team):
    number = team.propose()
    team.say(number, "/sluice queue", STRANGER)
    team.edit(team.say(number, "Hello"), "/sluice queue")
    team.say(number, "```\n/sluice queue\n```\n> /sluice queue\nSay /sluice queue\n\n    /sluice queue")
    team.label(number, TRIAGER)
    team.wait()
    assert (team.states(number), team.shows(number)) == ("", ("open", []))
    team.say(number, "/sluice priority 7\n/sluice qeueu")
    team.wait()
    assert "no such command" in team.says(number)
    team.say(number, "/sluice queue")
    team.wait()
    assert [(one.state, one.priority) for one in team.submissions(number)] == [("landed", 7)]
    assert team.shows(number) == ("merged", ["queue"])


@pytest.mark.parametrize("consent", ["review", "command", "label"])
def test_a_fork_runs_only_once_a_writer_has_vouched_for_that_head(team, consent):
    number = team.propose(fork=True)
    first = team.pulls[number].head
    team.review(number)
    team.label(number)
    head = team.add_to(number)
    team.review(number, STRANGER)
    team.say(number, f"/sluice queue {first}")
    team.say(number, f"/sluice queue {head[:12]}")  # Too short, for a head that no peer has recorded.
    team.wait()
    assert not team.has_run and not team.world.main.pins and f"/sluice queue {head}" in team.says(number)
    if consent == "label":
        team.unlabel(number)
        team.label(number)
    else:
        team.review(number) if consent == "review" else team.say(number, f"/sluice queue {head}")
    team.wait()
    assert team.shows(number)[0] == "merged"


def test_the_first_label_on_a_fork_counts_if_a_peer_has_seen_its_head(team):
    number = team.propose(fork=True)
    team.wait()
    team.label(number)
    team.wait()
    assert team.shows(number)[0] == "merged"


def test_a_fork_that_swaps_its_head_around_the_label_does_not_run(team):
    number = team.propose(fork=True)
    recorded = team.pulls[number].head
    team.wait()
    team.push(number, team.world.project.change(team.world.main.tip, "good"))
    team.label(number)
    team.push(number, recorded)
    team.wait()
    assert not team.has_run


def test_a_submission_waits_for_its_pull_request_and_labels_it(team):
    head = team.world.project.change(team.world.main.tip, "good")
    id = team.world.users.submit(head=head)
    team.wait()
    assert (team.reason(id), team.has_run) == ("waits for an open pull request that has its head", False)
    team.world.origin.topics["mine"] = head
    team.audit.heads[number := team.open("mine")] = [head]
    team.wait()
    assert (team.records.submissions[id].state, team.shows(number)) == ("landed", ("merged", ["queue"]))


def test_where_pull_requests_are_optional_one_that_exists_still_has_its_gates():
    with team_with(settings={"pull_requests.required": False}) as team:
        team.audit.decided = lambda *_: None
        draft = team.propose(draft=True)
        held, free = team.world.users.submit(head=team.pulls[draft].head), team.world.users.submit()
        team.wait()
        assert [team.records.submissions[id].state for id in (held, free)] == ["queued", "landed"]


@pytest.mark.parametrize("is_reviewed", [True, False])
def test_while_the_forge_is_down_only_an_undo_that_needs_no_review_lands_and_it_is_shown_later(is_reviewed):
    with team_with(settings={"pull_requests.review_undos": is_reviewed}) as team:
        landed = team.queue()
        team.wait()
        waiting = team.queue()
        team.until(lambda: team.records.runs)
        team.forge.is_down = True
        team.world.users.undo(team.submissions(landed)[0].id)
        team.wait(120)
        assert (team.states(landed), team.states(waiting)) == ("landed" if is_reviewed else "undone", "queued")
        assert team.reason(team.submissions(waiting)[0].id).startswith("the forge cannot be asked: on host-")
        team.forge.is_down = False
        team.wait()
        assert "**Undone**" in team.says(landed) and team.states(waiting) == "landed"


@pytest.mark.parametrize("forge", ["call", "detected", "never"])
def test_a_head_that_moves_after_the_intent_stays_open(forge):
    with team_with(forge=forge, merge="squash", settings={"pull_requests.delete_branch": True}) as team:
        number = team.queue()
        team.until(lambda: team.records.intent and not team.records.intent.preparing)
        head = team.add_to(number, "bad")
        team.wait(120)
        assert (team.states(number), team.shows(number)) == ("landed failed", ("open", []))
        assert team.world.origin.topics == {"topic1": head} and "An earlier head landed" in team.says(number)


def test_a_dropped_landing_puts_the_branches_and_bases_back():
    with team_with(forge="detected", merge="squash") as team:
        team.world.main.protected = True
        lower = team.propose()
        upper = team.queue(on=lower)
        team.until(lambda: (team.records.hold and len(team.records.landing) == 2) or team.records.hold)
        assert team.look(lower).head != team.audit.heads[lower][0]
        team.unlabel(lower)
        team.wait()
        team.world.main.protected = False
        team.wait(600)
        assert [(team.look(n).head, team.look(n).base) for n in (lower, upper)] == [
            (team.audit.heads[lower][0], "main"),
            (team.audit.heads[upper][0], "topic1"),
        ]
        assert (team.states(lower), team.states(upper)) == ("withdrawn", "refused")


def test_an_idle_talker_that_died_is_replaced_and_a_peer_with_no_token_only_runs_checks():
    with World(0, replace(SETUP, peers=3)) as world:
        world.hosts[2].has_token = False
        team = Team(world)
        team.queue()
        team.wait()
        next(host for host in world.hosts if host.name == team.records.forge.talker.holder).die()
        team.say(number := team.propose(), "/sluice queue")
        team.wait(180)
        assert team.shows(number)[0] == "merged" and team.records.forge.talker.holder != "host-3"


def test_a_review_that_the_talker_has_no_cause_to_read_is_no_work_left_undone():
    with team_with() as team:
        number = team.queue()
        team.until(lambda: team.has_run)
        team.say(number, "/sluice cancel")
        team.wait()
        talker, version = team.records.forge.talker.holder, team.records.seq
        team.review(number)
        (standby,) = (host for host in team.world.hosts if host.name != talker)
        standby.die(down_s=1.0)  # It then reads every pull request anew.
        team.wait(300)
        assert (team.states(number), team.records.seq) == ("withdrawn", version)
        assert team.records.forge.talker.holder == talker


@pytest.mark.long
@pytest.mark.parametrize(("forge", "merge"), [("call", "merge"), ("detected", "squash")])
def test_a_death_between_any_two_effects_posts_nothing_twice_and_leaves_nothing_open(forge, merge):
    def story(crash_at=None):
        with team_with(
            forge=forge,
            merge=merge,
            peers=1,
            check_s=0.5,
            crash_at=crash_at,
            pace=SETUP.pace._replace(poll_s=5.0, idle_poll_s=200.0),
        ) as team:
            numbers = [lower := team.propose(), team.queue(on=lower), team.queue("bad")]
            team.until(lambda: team.shows(numbers[2]) == ("open", []) and "Landed" in team.says(numbers[1]))
            effects = team.world.effects
        return effects, [team.shows(number)[0] for number in numbers]

    effects, ends = story()
    assert ends == ["merged", "merged", "open"]
    for effect in range(1, effects + 1):
        assert story(effect)[1] == ends, effect


@pytest.mark.parametrize("text", ["@lead #1 **x**", "`` @lead `", "```\n@lead\n```\n/close", "<img src=x> [a](b)", ""])
def test_submitted_text_stays_text(text):
    for written in (f"Say {comment.code(text)}.", comment.block(text)):
        tokens = [child for token in MarkdownIt().parse(written) for child in token.children or [token]]
        outside = [token.content for token in tokens if token.type not in ("code_inline", "fence")]
        assert set(outside) <= {"", "Say ", "."} and "\n/" not in written


def test_the_simulated_forge_has_a_case_for_every_task():
    """mypy does not read the tests."""
    cases = inspect.getsource(Connection.do)
    assert [kind for kind in get_args(ApiTask) if f"tasks.{kind.__name__}(" not in cases] == []

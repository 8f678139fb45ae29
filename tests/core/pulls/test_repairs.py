import pytest
from msgspec.structs import replace

from sluice_core.model.forge import MoveBranch
from sluice_core.model.messages import is_candidate
from sluice_core.pulls import links
from tests.core.pulls.forge import Forge
from tests.core.repairs.shop import FORMAT, LOG, Repairing, agent, repairs_of
from tests.support.story import POLICY

EACH_WAY = pytest.mark.parametrize(
    ("merge", "merging"), [(merge, how) for merge in ("merge", "squash", "rebase") for how in ("call", "detected")]
)


class Team(Repairing, Forge):
    def __init__(self, rules="approvals = 1", repairs=LOG, **options):
        super().__init__(rules, checks=POLICY + repairs, files={"log": "0"}, **options)

    def judge(self, job):
        return "failed" if "untidy" in self.git.files(job.commit).values() else super().judge(job)

    def cut(self, name, **options):
        """A pull request that adds a line to the log as it was at first."""
        return self.open(name, head=self.git.commit(self.root, {"log": f"0 {name}"}, name), **options)

    def in_conflict(self, **options):
        """One that is approved and queued, after another has landed."""
        self.cut("a").review().label()
        self.run()
        pull = self.cut("b", **options).review().label()
        self.head = pull.now.head
        self.run()
        return pull


@EACH_WAY
@pytest.mark.parametrize(("rules", "more"), [("", ""), ("approvals = 1", "needs_review = false\n")])
def test_a_repair_that_needs_no_review_just_lands(merge, merging, rules, more):
    team = Team(rules, LOG + more, merge=merge, merging=merging)
    pull = team.in_conflict()
    assert (pull.states, pull.now.state, team.text("log")) == ("landed", "merged", "0 a b")
    assert {move.new for move in pull.did(MoveBranch)} <= {team.tip, None}
    assert "The repair `log` changed `log`, for a conflict." in pull.comment


@EACH_WAY
def test_a_repair_is_pushed_and_lands_once_it_is_approved(merge, merging):
    team = Team(merge=merge, merging=merging)
    pull = team.in_conflict()
    assert team.git.parents(pull.now.head) == (team.head, team.tip)
    assert (pull.states, pull.submission.head, pull.status.state) == ("queued", team.head, "pending")
    assert "1 approval of this head (it has 0)" in pull.comment and "0 a b" in pull.comment
    pull.review()
    team.run()
    assert (pull.states, pull.now.state, pull.status.state) == ("landed", "merged", "passed")
    assert (team.text("log"), team.git.mark(team.tip).repairs, len(team.repairs_run)) == ("0 a b", ("log",), 1)
    assert team.head not in [move.new for move in pull.did(MoveBranch)]


def test_it_is_pushed_only_once_what_it_was_made_on_has_landed():
    team = Team(merge="squash")
    first, second = (team.cut(name).review().label() for name in "ab")
    team.run()
    assert (first.states, second.states, len(second.did(MoveBranch))) == ("landed", "queued", 1)
    history = team.git.commits_beyond(second.now.head, [team.tip])
    assert history == [second.submission.head, second.now.head]
    assert not any(is_candidate(team.git.describe(commit)) for commit in history)


def test_no_repair_is_made_on_one_that_is_to_await_a_review():
    team = Team()
    pulls = [team.cut(name).review().label() for name in "abcde"]
    team.run()
    assert [pull.now.head == pull.submission.offer.commit for pull in pulls[1:]] == [True] * 4
    assert len(team.repairs_run) == 4


def test_others_go_past_and_it_is_repaired_again_on_its_first_approval():
    team = Team()
    pull = team.in_conflict()
    other = team.open("c", files={"log": "0 a c"}).review().label()
    team.run()
    assert (other.states, pull.states, pull.submission.mending.runs) == ("landed", "queued", 2)
    assert team.git.parents(pull.now.head) == (team.head, team.tip)
    pull.review()
    team.run()
    assert (pull.states, team.text("log")) == ("landed", "0 a c b")


def test_the_approval_of_one_repair_does_not_cover_the_next():
    team = Team()
    pull = team.in_conflict()
    team.open("c", files={"log": "0 a c"}).review().label()
    team.stalled.add(MoveBranch)
    team.run()
    pull.review()
    team.run()
    team.stalled.clear()
    team.run()
    assert pull.states == "queued" and "(it has 0)" in pull.comment


def test_a_repair_that_does_not_help_is_named_and_never_pushed():
    team = Team(repairs=agent("spoil"))
    pull = team.in_conflict()
    team.settle()
    assert (pull.states, pull.did(MoveBranch)) == ("conflict", [])
    assert "the repair agent was tried" in pull.comment


def test_a_try_that_did_not_help_is_shown_beside_the_one_that_did():
    pull = Team(repairs=agent("crash") + LOG).in_conflict()
    assert "A try of the repair `agent` did not help" in pull.comment and "The repair `log` changed" in pull.comment


def test_a_failure_is_repaired_with_a_plain_commit():
    team = Team(repairs=FORMAT)
    pull = team.open("a", files={"a": "untidy"}).review().label()
    team.run()
    assert team.git.parents(pull.now.head) == (pull.submission.head,)
    pull.review()
    team.settle()
    assert (pull.states, repairs_of(pull.submission)) == ("landed", [("format", "failed")])


def test_a_fork_is_offered_the_commit():
    team = Team()
    pull = team.in_conflict(fork=True)
    offered = pull.submission.offer.commit
    assert not pull.did(MoveBranch) and "git pull --ff-only upstream refs/sluice/repairs/" in pull.comment
    assert "their own new head" in pull.comment
    pull.review("second").push(head=offered)
    team.run()
    assert (pull.states, pull.submission.mending.runs) == ("replaced queued", 1)
    pull.review()
    team.run()
    assert (pull.now.state, team.text("log")) == ("merged", "0 a b")
    landing = team.git.mark(team.tip)
    assert (landing.head, landing.repairs) == (offered, ()) and "The repair" not in pull.comment


@pytest.mark.parametrize(("rules", "fork"), [("", True), ("approvals = 1", False)])
def test_one_that_awaits_a_person_is_not_repaired(rules, fork):
    team = Team(rules)
    team.cut("a").review().label()
    team.run()
    pull = team.cut("b", fork=fork).label()
    team.run()
    assert (pull.states, team.repairs_run) == ("queued", [])
    pull.review()
    team.run()
    assert len(team.repairs_run) == 1


@pytest.mark.parametrize("is_first", [True, False])
def test_the_authors_push_is_a_new_head_and_is_never_overwritten(is_first):
    team = Team()
    team.stalled |= {MoveBranch} if is_first else set()
    pull = team.in_conflict()
    head = pull.push().now.head
    team.stalled.clear()
    team.run()
    assert (pull.states, pull.now.head, pull.submission.head) == ("replaced queued", head, head)
    assert "(it has 0)" in pull.comment


def test_a_cancel_puts_the_branch_back_and_stands_under_auto():
    team = Team("approvals = 1\nauto = true")
    team.cut("a").review()
    pull = team.cut("b").review()
    head = pull.now.head
    team.run()
    assert pull.states == "queued" and pull.now.head != head
    pull.say("/sluice cancel")
    team.run()
    assert (pull.states, pull.now.head) == ("withdrawn", head)


def test_another_talker_makes_the_push():
    team = Team(hosts=2)
    team.stalled.add(MoveBranch)
    pull = team.in_conflict()
    del team.hosts[next(name for name, host in team.hosts.items() if host.decision.forge.is_talker)]
    team.stalled.clear()
    team.wait(600)
    assert pull.now.head == pull.submission.offer.commit
    pull.review()
    team.settle()
    assert pull.states == "landed"


def test_records_that_name_another_approved_commit_do_not_land_the_repair():
    team = Team()
    team.stalled.add(MoveBranch)
    pull = team.in_conflict()
    forged = replace(pull.submission.pull_request.repair, offer=replace(pull.submission.offer, commit=team.head))
    team.records = links.relink(team.records, pull.submission.id, repair=forged, gate="")
    team.run()
    assert pull.states == "queued"


@EACH_WAY
def test_a_stack_lands_once_the_repair_of_its_bottom_is_approved(merge, merging):
    team = Team(merge=merge, merging=merging)
    team.cut("a").review().label()
    team.run()
    lower = team.cut("b").review()
    upper = team.open("c", on=lower).review().label()
    team.run()
    assert (lower.states, upper.states) == ("queued", "queued")
    lower.review()
    team.run()
    assert [(one.states, one.now.state) for one in (lower, upper)] == [("landed", "merged")] * 2


@EACH_WAY
def test_the_top_of_a_stack_is_offered_its_repair_once_the_bottom_has_landed(merge, merging):
    team = Team(merge=merge, merging=merging)
    lower = team.open("b").review()
    upper = team.open("c", on=lower, files={"log": "0 c"}).review()
    team.cut("a").review().label()
    team.run()
    upper.label()
    team.run()
    assert (lower.states, team.git.parents(upper.now.head)) == ("landed", (upper.submission.head, team.tip))
    upper.review()
    team.run()
    assert (upper.states, upper.now.state, team.text("log")) == ("landed", "merged", "0 a c")

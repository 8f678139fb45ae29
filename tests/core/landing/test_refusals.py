"""A landing that the remote refuses for one member's sake."""

import pytest

from sluice_core.commands import PauseBranch
from sluice_core.landing.refusals import MAX_TURNED_AWAY_IN_A_ROW
from tests.support.story import Queue, states


def go_on(queue):
    for _ in range(40):
        while busy := [host for host in queue.live if host.running]:
            for host in busy:
                for _ in list(host.running):
                    host.finish()
            queue.rounds()
        queue.wait(10)


def empty_commits(queue):
    commit, count = queue.tip, 0
    while commit != queue.root:
        parent = queue.git.describe(commit).parents[0]
        count, commit = count + (queue.git.tree(commit) == queue.git.tree(parent)), parent
    return count


@pytest.mark.parametrize("words", ["main is protected from changing file ci/deploy.sh", "declined by a rule"])
@pytest.mark.parametrize("place", range(3))
def test_only_that_member_is_refused(queue, words, place):
    queue.protected = {"ci/Deploy.sh": words}
    sent = [queue.submit(f"change{at}", files={"ci/Deploy.sh" if at == place else f"f{at}": ""}) for at in range(3)]
    go_on(queue)
    assert [one.state for one in sent] == ["refused" if at == place else "landed" for at in range(3)]
    assert words in sent[place].reason and not queue.held


def test_one_that_is_named_needs_no_other(queue):
    queue.protected = {"Makefile": "protected from changing file makefile"}
    sent = queue.submit("a", files={"Makefile": ""})
    go_on(queue)
    assert (sent.state, queue.held, empty_commits(queue)) == ("refused", None, 1)


def test_one_that_is_not_named_holds_the_branch_until_another_comes(queue):
    queue.protected = {"a": "declined"}
    first = queue.submit("a")
    go_on(queue)
    assert (first.state, queue.held, empty_commits(queue)) == ("queued", "push_refused", 0)
    second = queue.submit("b")
    go_on(queue)
    assert (states(first, second), queue.held) == ("refused landed", None)


def test_those_on_top_of_it_do_not_keep_it_in_front(queue):
    queue.protected = {"a": "declined"}
    lower = queue.submit("a")
    sent = lower, queue.submit("b", on=lower), queue.submit("c")
    go_on(queue)
    assert states(*sent) == "refused refused landed"


def test_a_refusal_of_everything_blames_nobody_even_if_it_names_a_file_and_leaves_no_empty_commit(queue):
    queue.refusal = "closed for now; see README.md"
    sent = queue.submit("a", files={"README.md": ""}), queue.submit("b")
    go_on(queue)
    assert (states(*sent), queue.held) == ("queued queued", "push_refused")
    queue.refusal = ""
    go_on(queue)
    assert (states(*sent), empty_commits(queue)) == ("landed landed", 0)


def test_a_remote_that_takes_only_empty_commits_gets_few_and_nobody_is_blamed(queue):
    queue.protected = dict.fromkeys("abcdefgh", "no merge commits")
    sent = [queue.submit(name) for name in queue.protected]
    go_on(queue)
    assert queue.held == "push_refused" and empty_commits(queue) == MAX_TURNED_AWAY_IN_A_ROW
    queue.protected = {}
    go_on(queue)
    assert {one.state for one in sent} == {"landed"}


def test_a_host_that_may_not_push_blames_nobody():
    queue = Queue()
    queue.hosts["host-1"]._push = lambda move, push=queue.hosts["host-1"]._push: _refused(queue, push, move)
    sent = queue.submit("a", files={"README.md": ""}), queue.submit("b")
    go_on(queue)
    assert (states(*sent), empty_commits(queue)) == ("landed landed", 0)


def _refused(queue, push, move):
    queue.refusal = "this account may not push; see README.md"
    push(move)
    queue.refusal = ""


def test_a_pause_still_calls_the_landing_off(queue):
    queue.refusal = "closed"
    sent = queue.submit("a"), queue.submit("b")
    go_on(queue)
    queue.command(PauseBranch(at=queue.now))
    queue.refusal = ""
    go_on(queue)
    assert states(*sent) == "queued queued"


def test_a_file_that_the_remote_only_mentions_does_not_get_its_change_refused(queue):
    queue.protected = {"big.bin": "too large; see CONTRIBUTING.md"}
    sent = queue.submit("a", files={"CONTRIBUTING.md": ""}), queue.submit("b", files={"big.bin": ""})
    go_on(queue)
    assert states(*sent) == "landed refused"


def test_any_number_that_are_named_are_refused_and_the_rest_lands(queue):
    queue.protected = {f"ci/{number}.sh": f"ci/{number}.sh is protected" for number in range(7)}
    bad = [queue.submit(f"change{at}", files={path: ""}) for at, path in enumerate(queue.protected)]
    good = queue.submit("good")
    go_on(queue)
    assert ({one.state for one in bad}, good.state, queue.held) == ({"refused"}, "landed", None)


def test_the_empty_commit_says_that_it_is_a_test_and_is_no_direct_push(queue):
    queue.protected = {"Makefile": "protected from changing file makefile"}
    queue.submit("a", files={"Makefile": ""})
    go_on(queue)
    assert queue.git.describe(queue.tip).message.startswith(b"Test whether the remote takes a push")
    assert not any(
        event.kind == "direct_push" or "Test whether" in repr(event) for event in queue.records.history.events
    )
    assert queue.records.position.noted == queue.tip
    assert queue.tip not in [one.commit for one in queue.records.history.commits]

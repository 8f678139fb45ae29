"""`admit` cannot stall the queue, nor fill the disk."""

import json

import pytest

from sluice_core.base.limits import MAX_CALLBACK_S
from sluice_core.model.callbacks import Admit, Callback
from sluice_core.model.records import empty
from sluice_core.report import status
from sluiced.config.load import RepoConfig
from sluiced.host.callbacks import CallbackRunner
from sluiced.system.limits import MAX_LOG_BYTES
from tests.support.story import Queue


def test_a_submission_is_refused_when_the_only_host_with_the_command_has_died():
    queue = Queue(hosts=1)
    alive, dead = queue.hosts["host-1"], queue.start("reviewer", admits=True)
    dead.round()
    a = queue.submit("a")
    alive.round()
    alive.round()
    assert a.state == "queued"
    queue.now += 2 * MAX_CALLBACK_S + 3600
    alive.round()
    assert (a.state, queue.ran) == ("refused", []) and "reviewer" in a.reason


@pytest.mark.parametrize("then", ["it starts again", "it is forgotten"])
def test_submissions_wait_while_the_only_host_with_the_command_is_stopped(then):
    queue = Queue(hosts=1)
    reviewer = queue.start("reviewer", admits=True)
    reviewer.change_card(stopped=True)
    reviewer.alive = False
    a = queue.submit("a")
    queue.objections[a.id] = "not reviewed"
    queue.wait(10 * MAX_CALLBACK_S)
    assert (a.state, queue.ran, queue.testing) == ("queued", [], []) and queue.live[0].decision.idle
    branch = status.BranchSnapshot(records=queue.records, tip=queue.tip)
    snapshot = status.Snapshot(queues={"main": branch}, tips={}, cards=queue.cards, now=queue.now)
    [said] = status.Reporter(snapshot, branch).branch()["submissions"]
    assert "has stopped (reviewer)" in said["reason"] and "sluicectl hosts --forget reviewer" in said["hint"]
    if then == "it starts again":
        queue.start("reviewer", admits=True)
    else:
        del queue.cards["reviewer"]
    queue.settle()
    assert a.state == ("refused" if then == "it starts again" else "landed")


def test_only_the_end_of_a_flood_is_kept(tmp_path):
    # It goes on only once its output has been cut back.
    flood = f"head -c {4 * MAX_LOG_BYTES} /dev/zero; exec 3>&1"
    wait = f"until [ $(stat -Lc %s /dev/fd/3) -le {MAX_LOG_BYTES} ]; do sleep 0.05; done"
    repo = RepoConfig(url="/r", name="r", admit=f"{flood}; {wait}; echo no ticket; exit 1")
    callbacks = CallbackRunner(lambda: repo, dict, tmp_path, lambda work: work(), lambda: None, None)
    records = empty("main")
    records.callbacks["a-admit"] = Callback(Admit("a"))
    callbacks.set(records, ("a-admit",))
    assert callbacks.done("main")["a-admit"].endswith("no ticket")


def test_a_call_of_a_command_that_a_reload_replaced_is_made_again(tmp_path):
    repos, calls = [RepoConfig(url="/r", name="r", admit="echo old; exit 1")], []
    callbacks = CallbackRunner(lambda: repos[-1], dict, tmp_path, calls.append, lambda: None, None)
    records = empty("main")
    records.callbacks["a-admit"] = Callback(Admit("a"))
    callbacks.set(records, ("a-admit",))
    callbacks.set(records, ("a-admit",))
    repos.append(RepoConfig(url="/r", name="r", admit="true"))
    callbacks.set(records, ("a-admit",))
    for call in calls:
        call()
    assert (len(calls), callbacks.done("main")) == (2, {"a-admit": ""})


def test_an_admit_command_is_told_the_truth(world):
    remote, told = world.remote('[checks.tests]\nrun = "true"\n'), world.root / "told.json"
    (config := world.root / "sluiced.toml").write_text(f'[[repo]]\nurl = "{remote.path}"\nadmit = "cat > {told}"\n')
    remote.clone().offer({"a": ""})
    world.settle(remote, "--config", config)
    payload = json.loads(told.read_text())
    assert (payload["peers"], payload["hint"], "admit command" in payload["reason"]) == (1, None, True)


def test_admit_may_say_not_yet_and_is_asked_again_before_the_landing(world):
    remote, calls = world.remote(world.witness.policy(tests="true")), world.root / "calls"
    script = f"""said=$(cat); echo "$said" >> {calls}
case $said in *'"subject":"Early"'*) test -e {world.root}/go || {{ echo no review yet; exit 75; }};; esac
case $said in *'"subject":"Regretted"'*'"landing":true'*) echo a freeze began; exit 1;; esac"""
    (config := world.root / "admit.toml").write_text(f"[[repo]]\nurl = '{remote.path}'\nadmit = '''{script}'''\n")
    agent = remote.clone()
    early, regretted, other = (agent.offer({name: "1\n"}, subject=name) for name in ("Early", "Regretted", "Other"))
    world.settle(remote, "--config", config)
    assert [remote.states()[id] for id in (early, regretted, other)] == ["queued", "refused", "landed"]
    assert agent.status(early)["reason"] == "the admit command says: no review yet"
    (world.root / "go").touch()
    world.settle(remote, "--config", config)
    assert remote.files() >= {"Early", "Other"} and "Regretted" not in remote.files()

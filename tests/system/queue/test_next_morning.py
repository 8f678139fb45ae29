"""The questions of the next morning, each asked with one command."""

import json
import shutil

import pytest

from tests.support.deployments import start_server, use
from tests.support.waiting import is_steady, until
from tests.support.witness import shell_wait
from tests.system.trust.forger import Key

pytestmark = pytest.mark.slow

CHECK = "echo checking; test ! -e bad || { echo it is bad; exit 1; }; ! test -e left -a -e right"
POLICY = f"[checks.tests]\nrun = {json.dumps(CHECK)}\n"


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed")
def test_who_broke_main_is_named_and_undone_through_a_signed_squashing_gate(world):
    key = Key(world, "peer")
    remote = world.remote(f'merge = "squash"\nsigners = ["{key.public}"]\n{POLICY}')
    agent, careless = remote.clone(), remote.clone("careless")
    world.daemon(remote, "--signing-key", key.path, slots=2)
    assert remote.outcomes(agent.offer({"a": ""})) == ["landed"]
    careless.git("pull", "--quiet")
    culprit = [careless.commit({name: ""}, f"Add {name}") for name in ("b", "bad", "c")][1]
    careless.push()

    def held():
        return agent.ctl("status", "--json").json["branches"][0]["held"] or {}

    assert until(lambda: held().get("culprit")) == culprit and "it is bad" in held()["log_tail"]
    assert "broke it: " + culprit[:7] in agent.ctl("status").stdout
    innocent = agent.offer({"d": ""})
    assert agent.status(innocent)["hint"].startswith("wait")
    command = held()["hint"].partition(" takes ")[0].split()[1:]
    assert agent.ctl(*command, "--dry-run", "--json").json["reverts"][0]["commit"] == culprit
    undo = agent.ctl(*command, "--reason", "it broke the build", "--json").json["id"]
    assert remote.outcomes(undo, innocent) == ["landed", "landed"]
    assert {"b", "c", "d"} <= remote.files() and "bad" not in remote.files()
    assert "it broke the build" in remote.git("log", "-1", "--format=%B", agent.status(undo)["commit"])
    agent.git("fetch")
    agent.ctl("verify", f"{careless.git('rev-parse', 'HEAD')}..origin/main")
    pushes = agent.ctl("history", "--since", "1h", "--state", "direct_push", "--json").json["events"]
    assert [(one["subject"], "careless" in one["by"]) for one in pushes] == [
        (f"Add {x}", True) for x in ("b", "bad", "c")
    ]


@pytest.mark.long
def test_a_clash_is_named_and_check_finds_it_before_a_peer_does(world):
    remote = world.remote(POLICY)
    early, late = remote.clone(), remote.clone()
    world.daemon(remote)
    late.branch("my-work").commit({"right": ""})
    other = early.offer({"left": ""}, subject="Turn left")
    assert remote.outcomes(other) == ["landed"]
    refs = late.git("for-each-ref")
    assert late.ctl("check", "--json", code=1).json["merged_with"] == remote.tip()
    assert late.ctl("check", "--no-merge", "--json").json["ok"] and late.git("for-each-ref") == refs
    id = late.submit()
    assert until(lambda: (late.status(id)["clash"] or {}).get("with"))["id"] == other
    shown = early.ctl("status", "my-work").stdout
    assert "passes on its own base" in shown and "Turn left" in shown and "my-work at" in shown
    assert late.status("HEAD")["id"] == id and late.status(remote.tip()[:9])["id"] == other

    undo = late.ctl("undo", remote.tip(), "--reason", "the wrong way", "--json").json["id"]
    assert remote.outcomes(undo) == ["landed"]
    assert "the wrong way" in early.ctl("inbox").stdout


def test_check_names_a_conflict_with_the_tip_and_works_offline(world):
    remote = world.remote(POLICY)
    clone = remote.clone()
    clone.branch().commit({"README": "mine\n"})
    remote.owner.commit({"README": "theirs\n"})
    remote.owner.push()
    error = clone.ctl("check", "--json", code=2).json["error"]
    assert error["code"] == "conflict" and "README" in error["message"] and "--no-merge" in error["hint"]
    clone.git("remote", "set-url", "origin", world.root / "gone")
    assert "as it was last fetched" in clone.ctl("check").stderr


@pytest.mark.parametrize("profile", ["refs", pytest.param("server", marks=pytest.mark.long)])
def test_a_running_check_is_followed_from_another_host_at_a_cost_only_then(world, profile):
    script = f"echo one; {shell_wait(world.root / 'go')}; echo two; {world.witness.gate}; echo three"
    remote = world.remote(world.witness.policy(tests=script))
    if profile == "server":
        use(world, **start_server(world, remote).env)
    world.daemon(remote, "--records", profile)
    clone = remote.clone()
    id = clone.offer({"a": ""})
    until(lambda: world.witness.saw("started"))
    assert is_steady(lambda: remote.refs("refs/sluice/logs"), 1) and not remote.refs("refs/sluice/logs")
    follower = world.start("sluicectl", "logs", id, "--follow", cwd=clone.path)
    until(lambda: "one" in follower.log)
    (world.root / "go").touch()
    until(lambda: "two" in follower.log)
    world.witness.open_gate()
    assert follower.wait() == 0 and "\none\ntwo\nthree\n" in follower.log
    assert clone.ctl("logs", id).stdout == "one\ntwo\nthree\n"


def test_the_logs_of_a_flake_and_its_pass_are_kept(world):
    script = f"if mkdir {world.root / 'once'}; then echo unlucky; exit 1; fi 2>/dev/null; echo fine"
    remote = world.remote(world.witness.policy(tests=f"test ! -e a || {{ {script}; }}"))
    id = remote.owner.offer({"a": ""})
    world.settle(remote)
    logs = remote.clone().ctl("logs", id, "--json").json["logs"]
    assert [(log["verdict"], log["log"]) for log in logs] == [("flaked", "unlucky\n"), ("passed", "fine\n")]


@pytest.mark.long
def test_stats_ranks_conflicts_and_its_hint_ends_them(world):
    remote = world.remote(POLICY, {"NEWS file": "old\n", "code": "x\n"})
    clone = remote.clone()
    ids = [clone.offer({"NEWS file": f"old\n{n}\n", **({"code": f"{n}\n"} if n < 2 else {})}) for n in range(3)]
    world.settle(remote)
    conflicts = clone.ctl("stats", "--since", "1h", "--json").json["branches"][0]["conflicts"]
    assert [(one["path"], one["count"], bool(one["hint"])) for one in conflicts] == [
        ("NEWS file", 2, True),
        ("code", 1, False),
    ]
    assert "merge=union" in clone.status(ids[2])["hint"] and "merge=union" in clone.ctl("stats").stdout
    clone.offer({".gitattributes": conflicts[0]["hint"].split("`")[1] + "\n"})
    world.settle(remote)
    clone.ctl("retry", ids[2])
    world.settle(remote)
    assert remote.read("NEWS file") == "old\n0\n2\n"


def test_a_pause_names_its_maker_and_ends_by_the_clock(world):
    remote = world.remote(POLICY)
    clone = remote.clone()
    assert "not a time" in clone.ctl("pause", "--until", "soon", code=2).stderr
    assert "(by lead, until " in clone.ctl("pause", "--until", "3s", "--as", "lead", "--reason", "lunch").stdout
    id = clone.offer({"a": ""})
    peer = world.daemon(remote)
    assert remote.outcomes(id) == ["landed"]
    peer.stop()
    events = clone.ctl("history", "--json").json["events"]
    told = [event["event"] for event in events]
    assert [name for name in told if name != "host_joined"] == ["paused", "resumed", "landed", "host_stopped"]
    assert "host_joined" in told and "lunch" in clone.ctl("history", "--as", "lead").stdout

"""The main story, and what goes wrong, on `files` and on `server`."""

import shutil

import pytest

from tests.support.audit import audit
from tests.support.deployments import start_server, use
from tests.support.waiting import until

pytestmark = pytest.mark.long
FILES = ("--records", "files")


@pytest.fixture
def remote(world):
    return world.remote(world.witness.policy(tests="test ! -e bad || { echo it is bad; exit 1; }"))


def tell_the_story(world, remote, run):
    agent = remote.clone()
    ids = [agent.offer({name: name}) for name in ("a", "bad", "b")]
    run()
    assert remote.outcomes(*ids) == ["landed", "failed", "landed"]
    assert "it is bad" in agent.ctl("logs", ids[1]).stdout
    audit(remote, world.witness)
    assert not [ref for ref in remote.refs("refs/sluice/") if ref.split("/")[2] not in ("for", "kept", "profile")]
    return agent


def test_the_story_on_one_host_with_the_daemon_stopped_between(world, remote):
    use(world, SLUICE_RECORDS="files")
    assert "start sluiced" in remote.owner.ctl("pause", code=6).stderr
    agent = tell_the_story(world, remote, lambda: world.settle(remote, *FILES, host="one"))
    assert not remote.refs("refs/sluice/for/")
    late = agent.offer({"c": "c"})
    agent.ctl("withdraw", late)
    world.settle(remote, *FILES, host="one")
    assert agent.status(late)["state"] == "withdrawn"
    assert "marker" not in agent.ctl("doctor", code=None).stdout
    use(world)
    assert "SLUICE_RECORDS=files" in agent.ctl("status", code=6).stderr
    assert world.daemon(remote).wait() == 6


def test_the_story_on_a_server_whose_runner_outlives_its_restart(world, remote):
    server = start_server(world, remote)
    use(world, **server.env)
    runner = world.daemon(remote, "--records", "server", host="runner", poll="1h")  # So only the server wakes it.
    agent = tell_the_story(world, remote, lambda: None)
    assert {sighting.host for sighting in world.witness.saw("started")} == {"runner"}
    before = remote.states()
    server.kill()
    start_server(world, remote, server.port)
    id = agent.offer({"c": "c"})
    assert remote.outcomes(id) == ["landed"]
    assert remote.states() == before | {id: "landed"}
    runner.stop()


@pytest.mark.parametrize("profile", ["files", "server"])
def test_undo_is_the_same_on_each_profile(world, remote, profile):
    if profile == "server":
        use(world, **start_server(world, remote, slots=1).env)
    else:
        use(world, SLUICE_RECORDS="files")
        world.daemon(remote, *FILES)
    agent = remote.clone()
    id = agent.offer({"a": "a"})
    assert remote.outcomes(id) == ["landed"]
    assert [revert["id"] for revert in agent.ctl("undo", id, "--dry-run", "--json").json["reverts"]] == [id]
    agent.ctl("undo", id, "--wait")
    assert agent.status(id)["state"] == "undone" and "a" not in remote.files()
    assert agent.ctl("undo", id, "--json", code=6).json["error"]["code"] == "already_undone"
    assert "brought back" in agent.ctl("submit", "--wait").stderr and "a" in remote.files()


def test_a_command_wakes_the_daemon(world, remote):
    daemon = world.daemon(remote, *FILES, poll="1h")
    until(lambda: remote.refs("refs/sluice/profile"))
    use(world, SLUICE_RECORDS="files", SLUICE_STATE_DIR=str(daemon.state_dir))
    agent = remote.clone()
    agent.ctl("pause")
    agent.offer({"a": "a"})
    agent.ctl("resume")
    until(lambda: "a" in remote.files())


@pytest.mark.parametrize("way_out", ["restore", "accept"])
def test_a_wiped_directory_shows_as_lost_records(world, remote, way_out):
    use(world, SLUICE_RECORDS="files")
    agent = remote.clone()
    first = agent.offer({"a": "a"})
    state = world.settle(remote, *FILES, host="one").state_dir
    shutil.rmtree(state / "records")
    assert "files on one" in agent.ctl("status", code=6).stderr
    assert world.daemon(remote, *FILES, host="other").wait() == 6
    world.settle(remote, *FILES, host="one")
    assert agent.ctl("status", "--json").json["branches"][0]["held"]["kind"] == "records_lost"
    agent.ctl(way_out, env={"SLUICE_STATE_DIR": str(state)})
    agent.ctl("resume")
    second = agent.offer({"b": "b"})
    world.settle(remote, *FILES, host="one")
    assert remote.states()[second] == "landed"
    assert way_out == "accept" or remote.states()[first] == "landed"


def test_a_server_without_the_records_is_refused(world, remote):
    state = world.settle(remote, *FILES, host="one").state_dir
    state.rename(state.with_name("on-another-host"))
    server = start_server(world, remote)
    runner = world.daemon(remote, "--records", "server", env=server.env)
    assert runner.wait() == 6 and "does not have the records" in runner.log
    assert "on one" in remote.owner.ctl("status", env=server.env, code=6).stderr
    unnamed = world.daemon(remote, "--records", "server")
    assert unnamed.wait() == 2 and "SLUICE_SERVER" in unnamed.log and "Traceback" not in unnamed.log


def test_a_live_queue_goes_round_every_profile(world, remote):
    agent = remote.clone()
    peer = world.daemon(remote)
    ids = [agent.offer({"bad": "bad"}), agent.offer({"a": "a"})]
    assert remote.outcomes(ids[0]) == ["failed"]

    ids.append(agent.offer({"b": "b"}))
    agent.ctl("migrate", "files", "--dir", world.root / "homes/one/state")
    assert peer.wait() == 6 and "SLUICE_RECORDS=files" in peer.log
    use(world, SLUICE_RECORDS="files")
    peer = world.daemon(remote, *FILES, host="one")
    assert remote.outcomes(ids[-1]) == ["landed"]

    ids.append(agent.offer({"c": "c"}))
    peer.stop()
    state = world.root / "homes/one/state"
    state.rename(state.with_name("on-another-host"))  # Or the server would follow the ref to it.
    server = start_server(world, remote, slots=1)
    until(lambda: "sluicectl migrate server brings them here" in server.log)
    server.stop()
    state.with_name("on-another-host").rename(state)
    agent.ctl("migrate", "refs")
    server = start_server(world, remote, slots=1)
    use(world, **server.env)
    assert agent.ctl("migrate", "--to", "server", "--json").json["branches"] == ["main"]
    assert remote.outcomes(ids[-1]) == ["landed"]

    ids.append(agent.offer({"d": "d"}))
    agent.ctl("migrate", "refs")
    assert server.wait() == 6
    use(world)
    world.settle(remote)
    assert remote.outcomes(*ids) == ["failed", *["landed"] * 4]
    assert "it is bad" in agent.ctl("logs", ids[0]).stdout
    audit(remote, world.witness)

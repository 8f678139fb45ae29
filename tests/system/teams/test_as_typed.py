"""Files as editors save them, and commands as people type them, from wherever they stand."""

import pytest

pytestmark = pytest.mark.slow

POLICY = '''\
[checks.tests]
run = """
for name in README; do
  test -e \\\\
    $name
done
"""
timeout = "5 min"
memory = "2G"
paths = "*.txt"

[checks.other]
run = "true"
timeout = 300
memory = "2gb"
needs = "fast"
'''


def as_notepad_saves(text):
    return ("\ufeff" + text.replace("\n", "\r\n")).encode()


@pytest.mark.long
def test_every_spelling_lands_from_every_kind_of_clone(world):
    remote = world.remote(as_notepad_saves(POLICY), {"deep/er.txt": ""})
    agent = remote.clone()
    ids = [agent.offer({"a.txt": ""}, "--to", "refs/heads/main"), agent.offer({"b.txt": ""}, "--to", "origin/main")]
    ids.append(agent.offer({"c.txt": ""}, "-C", "deep"))
    agent.git("remote", "rename", "origin", "upstream")
    agent.git("worktree", "add", "--quiet", "--detach", "../linked", "upstream/main")
    linked = type(agent)(remote, world.root / "linked")
    linked.commit({"d.txt": ""})
    linked.path /= "deep"
    linked.ctl("check", "--to", "upstream/main")
    ids.append(linked.submit("--to", "upstream/main"))
    config = world.root / "sluiced.toml"
    config.write_bytes(as_notepad_saves('labels = "fast"\nlease = "5 min"\n'))
    world.settle(remote, "--config", config)
    assert remote.states() == dict.fromkeys(ids, "landed")
    assert [each.ctl("wait", "--json").json["id"] for each in (agent, linked)] == ids[2:]


def test_utf_16_and_a_misspelt_key_are_named(world):
    remote = world.remote('[checks.tests]\nrun = "true"\n')
    agent, causes = remote.clone(), {}
    for cause, policy in {"UTF-16": POLICY.encode("utf-16"), '"timeout"': POLICY.replace("timeout", "timout")}.items():
        causes[agent.offer({".sluice.toml": policy})] = cause
        assert cause in agent.ctl("check", code=2).stderr
    world.settle(remote)
    for id, cause in causes.items():
        assert cause in agent.ctl("wait", id, "--json", code=6).json["reason"]
    config = world.root / "sluiced.toml"
    for cause, text in {"UTF-16": "slots = 1".encode("utf-16"), '"slots"': b"slost = 1"}.items():
        config.write_bytes(text)
        assert cause in world.run("sluiced", "--config", config, "--repo", remote.path, code=2).stderr

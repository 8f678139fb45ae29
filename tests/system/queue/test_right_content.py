"""Ways in which merge queues have landed the wrong content."""

import pytest

from tests.support.audit import audit
from tests.support.waiting import until

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "mode", ["merge", *(pytest.param(one, marks=pytest.mark.long) for one in ("squash", "rebase"))]
)
def test_heads_cut_from_an_old_tip_revert_nothing(world, mode):
    remote = world.remote(f'merge = "{mode}"\n' + world.witness.policy(tests="true"), {"shared": "old\n"})
    agent = remote.clone()
    remote.owner.commit({"shared": "new\n", "since": "x"})
    remote.owner.push()
    ids = [agent.offer({name: name}) for name in ("a", "b")]
    world.settle(remote)
    assert remote.outcomes(*ids) == ["landed", "landed"]
    assert remote.files() == {".sluice.toml", "README", "shared", "since", "a", "b"}
    assert remote.read("shared") == "new\n"
    assert len(audit(remote, world.witness)) == 1, "they were to land in one batch"


@pytest.mark.long
def test_a_submodule_bump_survives_and_two_bumps_conflict(world):
    lib = world.remote(None)
    versions = {digit: lib.owner.commit({"version": digit}) for digit in "1234"}
    lib.owner.push()

    def point(clone, digit):
        clone.git("update-index", "--add", "--cacheinfo", f"160000,{versions[digit]},vendor/lib")
        clone.commit()
        return clone

    modules = f'[submodule "lib"]\n\tpath = vendor/lib\n\turl = ../{lib.path.name}\n'
    remote = world.remote(world.witness.policy(tests="test -f vendor/lib/version"), {".gitmodules": modules})
    point(remote.owner, "1").push()
    agent = remote.clone()
    bump, older = point(agent.branch(), "2").submit(), agent.offer({"other": "x"})
    world.settle(remote)
    assert remote.outcomes(bump, older) == ["landed", "landed"]
    assert remote.entry("vendor/lib") == ("160000", versions["2"])

    agent.git("fetch")
    bumps = {point(agent.branch(), digit).submit(): versions[digit] for digit in "34"}
    world.settle(remote)
    by_state = dict(zip(remote.outcomes(*bumps), bumps, strict=True))
    assert by_state.keys() == {"landed", "conflict"}
    assert agent.status(by_state["conflict"])["conflict_paths"] == ["vendor/lib"]
    assert remote.entry("vendor/lib") == ("160000", bumps[by_state["landed"]])


def test_a_change_of_mode_and_an_edit_both_survive(world):
    remote = world.remote(world.witness.policy(tests="true"), {"run.sh": "echo old\n"})
    agent = remote.clone().branch()
    (agent.path / "run.sh").chmod(0o755)
    agent.commit({"run.sh": "echo old\n"})
    mode, edit = agent.submit(), agent.offer({"run.sh": "echo new\n"})
    world.settle(remote)
    assert remote.outcomes(mode, edit) == ["landed", "landed"]
    assert (remote.entry("run.sh")[0], remote.read("run.sh")) == ("100755", "echo new\n")
    assert audit(remote, world.witness)


@pytest.mark.long
def test_a_file_added_to_a_renamed_directory_fares_as_in_git_merge(world):
    remote = world.remote(world.witness.policy(tests="true"), {f"old/{n}": f"file {n}\n" for n in range(3)})
    agent = remote.clone().branch("rename")
    agent.git("mv", "old", "new")
    agent.commit()
    rename = agent.submit("--priority", "1")
    addition = agent.offer({"old/added": "added\n"})
    assert "CONFLICT (file location)" in agent.git("merge", "rename", code=1)

    world.settle(remote)
    assert remote.outcomes(rename, addition) == ["landed", "conflict"]
    assert any(path.endswith("/added") for path in agent.status(addition)["conflict_paths"])
    assert remote.files() == {".sluice.toml", "README", "new/0", "new/1", "new/2"}


def test_a_check_runs_whenever_its_paths_change_and_only_then(world):
    policy = world.witness.check("tests", "test -e src/needed; ! grep -r BROKEN src", paths=["src/**"])
    remote = world.remote(policy, {"src/needed": "x\n", "src/other": "y\n"})
    agent = remote.clone()
    outside = agent.offer({"docs/page": "BROKEN\n"})
    world.settle(remote)
    assert remote.outcomes(outside) == ["landed"]
    assert not world.witness.saw("started")

    ids = [agent.offer({"src/needed": None, "attic/needed": "x\n"})]
    ids += [agent.offer({f"src/{name}": "BROKEN\n"}) for name in ("café", 'it\'s "so"', "two words/a b")]
    world.settle(remote, slots=2)
    assert remote.outcomes(*ids) == ["failed"] * 4


def test_the_pass_of_a_replaced_head_does_not_count(world):
    # The first head's run passes while its peer is frozen, so the pass is known only after the replacement.
    remote = world.remote(world.witness.policy(tests=f"{world.witness.gate}; test ! -e bad"))
    agent, start = remote.clone(), remote.tip()
    old = agent.offer({"a": "a"})
    peer = world.daemon(remote)
    until(lambda: world.witness.saw("started"))
    with peer.frozen():
        agent.commit({"bad": "x"})
        new = agent.submit()
        world.witness.open_gate()
        until(lambda: world.witness.saw("passed"))
    assert remote.outcomes(old, new) == ["replaced", "failed"]
    assert agent.status(old)["replaced_by"] == new
    assert remote.tip() == start


def test_a_head_cannot_drop_the_check_that_it_fails(world):
    remote = world.remote(world.witness.policy(tests="test ! -e bad", lint="true"))
    agent, start = remote.clone(), remote.tip()
    id = agent.offer({"bad": "x", ".sluice.toml": world.witness.policy(lint="true")})
    agent.ctl("approve", id)
    world.settle(remote)
    assert (agent.status(id)["state"], agent.status(id)["failed_checks"]) == ("failed", ["tests"])
    assert remote.tip() == start


def test_a_check_sees_files_marked_export_ignore(world):
    policy = world.witness.policy(tests='for test in tests/*; do if test -e "$test"; then sh "$test"; fi; done')
    remote = world.remote(policy, {".gitattributes": "tests export-ignore\n", "tests/a.sh": "test ! -e bad\n"})
    agent = remote.clone()
    bad, good = agent.offer({"bad": "x"}), agent.offer({"good": "x"})
    world.settle(remote)
    assert remote.outcomes(bad, good) == ["failed", "landed"]
    assert audit(remote, world.witness)


@pytest.mark.long
def test_a_conflict_with_no_path_in_common_names_no_bystander(world):
    remote = world.remote(world.witness.policy(tests="true"), {"old/a": "text\n"})
    agent = remote.clone()
    agent.offer({"bystander": ""})
    folder, rename = agent.offer({"thing/inside": ""}), agent.offer({"old/a": None, "new/a": "text\n"})
    file, addition = agent.offer({"thing": "a file"}), agent.offer({"old/b": "b"})
    world.settle(remote)
    assert [agent.status(id)["conflicts_with"] for id in (file, addition)] == [[folder], [rename]]

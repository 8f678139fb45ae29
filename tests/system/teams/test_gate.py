"""A change of the policy, or a new URL, waits untested for an approval."""

import pytest

from tests.support.waiting import until

pytestmark = pytest.mark.slow

POLICY = '[checks.tests]\nrun = "test ! -e bad"\nretries = 0\n'


def link(clone, path, url, commit):
    """Stage a submodule, and give its `.gitmodules`."""
    clone.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
    return {".gitmodules": f'[submodule "{path}"]\npath = {path}\nurl = {url}\n'}


@pytest.mark.parametrize("method", ["merge", pytest.param("squash", marks=pytest.mark.long)])
def test_a_weaker_policy_waits_while_others_go_past(world, method):
    remote = world.remote(f'merge = "{method}"\n{POLICY}')
    clone = remote.clone()
    weaker = clone.offer({".sluice.toml": '[checks.tests]\nrun = "true"\n'})
    bad, good = clone.offer({"bad": ""}), clone.offer({"good": ""})
    world.settle(remote)
    assert remote.states() == {weaker: "queued", bad: "failed", good: "landed"}
    assert f"sluicectl approve {weaker}" in clone.status(weaker)["hint"]
    clone.ctl("approve", weaker)
    world.settle(remote)
    assert clone.status(weaker)["state"] == "landed"
    clone.git("fetch", "--quiet")
    clone.ctl("verify")


@pytest.mark.long
def test_a_broken_check_is_mended_through_the_queue(world):
    remote = world.remote('[checks.tests]\nrun = "no-such-interpreter tests"\nretries = 0\n')
    clone = remote.clone()
    work, fix = clone.offer({"a": ""}), clone.offer({".sluice.toml": POLICY})
    world.settle(remote)
    assert "sluicectl approve" in clone.status(work)["held"]["hint"]
    clone.ctl("approve", fix)
    world.settle(remote)
    assert remote.states() == {work: "landed", fix: "landed"}


def test_a_new_check_does_not_run_before_it_is_approved(world):
    remote = world.remote(POLICY)
    id = remote.clone().offer({".sluice.toml": POLICY + world.witness.check("extra", "true")})
    world.settle(remote)
    assert (remote.states(), world.witness.text) == ({id: "queued"}, "")


@pytest.mark.parametrize("file", [".gitmodules", pytest.param(".lfsconfig", marks=pytest.mark.long)])
def test_a_new_url_waits(world, file):
    remote, private = world.remote(world.witness.policy(tests="true")), world.remote(None)
    clone = remote.clone().branch()
    files = link(clone, "lib", f"../{private.path.name}", private.tip()) if file == ".gitmodules" else {}
    clone.commit(files or {file: "[lfs]\nurl = https://lfs.example.invalid/other\n"})
    id = clone.submit()
    world.settle(remote)
    assert (clone.status(id)["needs_approval"], world.witness.text) == (file, "")


@pytest.mark.long
def test_a_new_url_inside_a_submodule_waits_and_a_plain_bump_does_not(world):
    remote, library, private = world.remote(world.witness.policy(tests="true")), world.remote(None), world.remote(None)
    owner, url = remote.owner, f"../{library.path.name}"
    owner.commit(link(owner, "lib", url, library.tip()))
    owner.push()

    def bump(files):
        library.owner.commit(files)
        library.owner.push()
        owner.commit(link(owner, "lib", url, library.tip()))
        id = owner.submit()
        world.settle(remote)
        return owner.status(id)

    assert bump({"new": ""})["state"] == "landed"
    runs, nested = world.witness.text, bump(link(library.owner, "inner", f"../{private.path.name}", private.tip()))
    assert (nested["needs_approval"], world.witness.text) == ("lib/.gitmodules", runs)
    owner.ctl("approve", nested["id"])
    world.settle(remote)
    assert owner.status(nested["id"])["state"] == "landed"


@pytest.mark.long
@pytest.mark.slow
def test_an_outage_on_every_host_blames_nobody(world):
    outage = world.root / "outage"
    remote = world.remote(f'[checks.tests]\nrun = "test ! -e {outage} -a ! -e bad"\n')
    clone = remote.clone()
    world.daemon(remote), world.daemon(remote)
    assert remote.outcomes(clone.offer({"first": ""})) == ["landed"]
    outage.touch()
    clone.git("fetch", "--quiet")
    ids = [clone.offer({name: ""}) for name in "abcdef"]
    until(lambda: (clone.status(ids[-1])["held"] or {}).get("kind") == "red")
    outage.unlink()
    clone.ctl("recheck")
    assert remote.outcomes(*ids) == ["landed"] * 6

"""A split check with a report, on real daemons and with a real pytest."""

import shutil
import sys

import pytest

from tests.support.suite import Suite
from tests.system.trust.forger import Key

pytestmark = pytest.mark.slow

PYTEST = f"""[checks.tests]
run = '{sys.executable} -m pytest -q -p no:cacheprovider --junitxml=report.xml "$@"'
env = {{ PYTEST_DISABLE_PLUGIN_AUTOLOAD = "1" }}
split = ["tests/**/test_*.py"]
report = "report.xml"
"""
PROJECT = {
    "tests/rate": "20",
    "tests/test_tax.py": "class TestTax:\n    def test_rate(self):\n        assert open('tests/rate').read() == '20'\n",
    "tests/test_till.py": "def test_total():\n    pass\n",
}


def test_the_outcome_names_the_test_and_the_command_that_runs_just_it(world):
    remote = world.remote(PYTEST, PROJECT)
    good, clone = remote.owner.offer({"a": ""}), remote.clone()
    bad = clone.offer({"tests/rate": "25"})
    world.settle(remote, slots=2)
    assert remote.states() == {good: "landed", bad: "failed"}
    report = clone.status(bad)
    (test,) = report["failed_tests"]
    assert (test["name"], test["file"]) == ("tests.test_tax.TestTax::test_rate", "tests/test_tax.py")
    assert "'25' == '20'" in test["message"] and report["reason"].startswith(test["name"])
    assert report["rerun"] in clone.ctl("status", bad).stdout
    again = world.run("sh", "-c", report["rerun"], cwd=clone.path, code=1).stdout
    assert "1 failed in" in again


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed")
def test_signed_shards_land_a_squashed_stack_and_its_undo_and_verify_misses_none(world):
    suite, key = Suite(world), Key(world, "peer")
    remote = world.remote(f'merge = "squash"\nsigners = ["{key.public}"]\n{suite.policy()}', suite.files)
    clone = remote.clone()
    below = clone.offer({"tests/test_new.sh": "true\n"})
    clone.branch(start="HEAD").commit({"src/a": ""})
    above = clone.submit()
    world.settle(remote, "--signing-key", key.path, slots=3)
    assert sorted(file for run in suite.runs for file in run) == sorted([*suite.files, "tests/test_new.sh"])
    clone.git("fetch")
    passes = clone.ctl("verify", "--json").json["commits"][0]["passes"]
    assert len(passes) == len(suite.runs) == 3 and all(one["share"] and one["signer"] for one in passes)

    commit = clone.git("cat-file", "commit", "origin/main")
    (world.root / "less").write_text(commit[: commit.rindex("Sluice-Pass")])
    forged = clone.git("hash-object", "-w", "-t", "commit", world.root / "less")
    clone.git("update-ref", "refs/remotes/origin/main", forged)
    assert "leave out some of its files" in clone.ctl("verify", code=1).stdout

    undo = clone.ctl("undo", above, "--json").json["id"]
    world.settle(remote, "--signing-key", key.path, slots=3)
    assert remote.states() == {below: "landed", above: "undone", undo: "landed"}


@pytest.mark.long
def test_a_flaky_test_is_listed_with_its_log_and_its_author_is_told(world):
    suite = Suite(world, files=3)
    remote = world.remote(suite.policy(), suite.files)
    id = remote.owner.offer({"tests/test_new.sh": f"! mkdir {world.root / 'once'} 2>/dev/null\n"})
    world.settle(remote)
    report = remote.owner.status(id)
    assert (report["state"], [test["file"] for test in report["flaky_tests"]]) == ("landed", ["tests/test_new.sh"])
    (flake,) = remote.owner.ctl("flakes", "--json").json["flakes"]
    assert flake["name"] in remote.owner.ctl("flakes").stdout and 0 < flake["rate"] < 1
    assert "test_new.sh is broken" in world.run("sh", "-c", flake["log"], cwd=remote.owner.path).stdout

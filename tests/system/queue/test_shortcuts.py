"""A shortcut never changes the verdict: real daemons, and a real pytest."""

import sys

import pytest

from tests.support.waiting import until

pytestmark = pytest.mark.slow

PYTEST = f"""[checks.tests]
run = '{sys.executable} -m pytest -q -p no:cacheprovider --junitxml=report.xml "$@" || test $? = 5'
env = {{ PYTEST_DISABLE_PLUGIN_AUTOLOAD = "1" }}
split = ["tests/**/test_*.py"]
report = "report.xml"
"""
PASSES = "def test_it():\n    pass\n"
READS_LIB = '[checks.app]\nrun = "grep -qx 20 lib/rate"\npaths = ["app/**"]\n'


def held(clone):
    return clone.ctl("status", "--json").json["branches"][0]["held"]


def culprit_is_named(clone):
    return until(lambda: (hold := held(clone)) and hold.get("culprit") and hold, every_s=0.3)


def test_without_shards_the_verdict_is_that_of_the_plain_command(world):
    needs_the_first = "import os\ndef test_it():\n    assert os.environ['FIRST']\n"
    first = "import os\ndef test_it():\n    os.environ['FIRST'] = '1'\n"
    files = {"tests/api/test_util.py": PASSES, "tests/test_1.py": first, "tests/test_2.py": needs_the_first}
    remote = world.remote(PYTEST + "shards = false\n", files)
    twin = remote.owner.offer({"tests/cli/test_util.py": PASSES})
    changed = remote.owner.offer({"tests/test_2.py": needs_the_first + "# Changed.\n"})
    world.settle(remote, slots=2)
    assert remote.states() == {twin: "failed", changed: "landed"}


def test_a_change_after_which_no_test_runs_fails(world):
    remote = world.remote(PYTEST, {"tests/test_a.py": PASSES, "tests/test_b.py": PASSES})
    id = remote.owner.offer({"pytest.ini": "[pytest]\naddopts = -k wip\n"})
    world.settle(remote, slots=2)
    report = remote.owner.status(id)
    assert report["state"] == "failed" and "no test ran" in report["reason"]


def test_an_audit_names_the_landing_that_paths_let_through_and_its_undo_lifts_the_hold(world):
    remote = world.remote(READS_LIB, {"app/main": "", "lib/rate": "20\n"})
    clone = remote.clone()
    world.daemon(remote)
    bad = clone.offer({"lib/rate": "25\n"})
    hold = culprit_is_named(clone)
    assert "no check ran" in clone.status(bad)["reason"] and "no check ran" in clone.ctl("status", bad).stdout
    assert (hold["kind"], hold["commits"][0]["id"], hold["outside_paths"]) == ("red", bad, ["lib/rate"])
    assert "pass_env" not in hold["reason"] and "lib/rate" in clone.ctl("status").stdout
    innocent = clone.offer({"README": ""})
    world.run("sh", "-c", hold["hint"].partition(" takes that")[0], cwd=clone.path)
    assert remote.outcomes(innocent) == ["landed"]
    assert held(clone) is None and remote.read("lib/rate").strip() == "20"
    clone.git("fetch")
    clone.ctl("verify")


@pytest.mark.long
def test_an_audit_finds_what_split_misses(world):
    remote = world.remote(PYTEST, {"tests/test_a.py": PASSES, "tests/test_usage.txt": ">>> 1 + 1\n2\n"})
    world.daemon(remote, slots=2)
    bad = remote.owner.offer({"tests/test_usage.txt": ">>> 1 + 1\n3\n"})
    assert culprit_is_named(remote.owner)["commits"][0]["id"] == bad


@pytest.mark.long
def test_doctor_tells_of_an_audit_that_failed_before_too(world):
    remote = world.remote(READS_LIB, {"app/main": "", "lib/rate": "25\n"})
    world.daemon(remote)
    remote.outcomes(remote.owner.offer({"README": ""}))

    def warning():
        findings = remote.owner.ctl("doctor", "--json", code=None).json["findings"]
        return next((one for one in findings if one["check"] == "audit"), None)

    assert until(warning, every_s=0.3)["status"] == "warn" and held(remote.owner) is None


@pytest.mark.long
def test_what_landed_on_another_branch_is_a_direct_push_to_main(world):
    policy = '[checks.lint]\nrun = "true"\n[checks.tests]\nrun = "test ! -e bad"\n'
    remote = world.remote(policy + '[branches."team/*"]\nchecks = ["lint"]\n')
    clone = remote.clone()
    world.daemon(remote)
    remote.outcomes(clone.offer({"a": ""}))
    clone.git("fetch")
    clone.git("push", "origin", "origin/main:refs/heads/team/x")
    clone.branch(start="origin/main").commit({"bad": ""})
    landed = clone.ctl("submit", "--to", "team/x", "--wait", "--json").json["commit"]
    clone.git("fetch")
    clone.git("push", "origin", f"{landed}:main")

    def of_main():
        hold = clone.ctl("status", "--to", "main", "--json").json["branches"][0]["held"]
        return hold and hold.get("culprit") and hold

    assert until(of_main, every_s=0.3)["culprit"] == landed
    clone.ctl("undo", landed, "--to", "main", "--wait")
    assert "bad" not in remote.files()

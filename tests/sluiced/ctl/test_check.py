"""`sluicectl check` fails where the queue would."""

import pytest

from tests.support.waiting import until

COUNTED = """[checks.tests]
run = 'echo "<testsuite>$(cat cases)</testsuite>" > r.xml'
report = "r.xml"
"""
SHARDED = """[checks.tests]
run = 'if [ $# = 0 ]; then set -- *.t; fi; ! grep bad "$@"'
split = ["test_*.t"]
retries = 0
"""


@pytest.mark.parametrize(("on_tip", "code"), [("<testcase name='a'/>", 1), (" ", 0)])
def test_a_run_with_no_test_fails_where_the_tip_has_some(ctl, world, on_tip, code):
    clone = world.remote(COUNTED, {"cases": on_tip}).clone()
    clone.branch("work").commit({"cases": "\n"})
    [result] = ctl("check", "--json", at=clone.path, code=code).json["checks"]
    assert ("no test ran" in result["reason"]) == bool(code)


def test_a_first_policy_need_run_no_test(ctl, clone):
    clone.commit({".sluice.toml": COUNTED, "cases": "\n"})
    assert "no test ran" in ctl("check").stderr


@pytest.mark.slow
def test_while_an_audit_holds_the_branch_the_plain_form_must_pass_too(ctl, world):
    remote = world.remote(SHARDED, {"test_a.t": "good"})
    clone = remote.clone()
    clone.branch("missed").commit({"missed.t": "bad"})
    ctl("check", at=clone.path)
    world.daemon(remote)
    ctl("submit", "--wait", at=clone.path)
    until(lambda: (ctl("status", "--json", at=clone.path).json["branches"][0]["held"] or {}).get("culprit"))
    clone.commit({"missed.t": "still bad"})
    assert "since its audit failed" in ctl("check", at=clone.path, code=1).stderr
    clone.commit({"missed.t": "good"})
    ctl("check", at=clone.path)


@pytest.mark.long
def test_a_sharded_suite_has_the_time_that_its_shards_have_together(ctl, world):
    policy = """[checks.tests]\nrun = 'sleep $#'\nsplit = ["*.t"]\ntimeout = "3s"\naudit = false\n"""
    remote = world.remote(policy, {f"{name}.t": "" for name in "abcd"})
    clone = remote.clone()
    world.daemon(remote, "--slots", "4")
    clone.branch("work").commit({"readme": ""})
    ctl("submit", "--wait", at=clone.path)
    ctl("check", at=clone.path)
    one_share = (f"--file={name}.t" for name in "abcd")
    assert ctl("check", "--json", *one_share, at=clone.path, code=1).json["checks"][0]["reason"] == "timed out after 3s"

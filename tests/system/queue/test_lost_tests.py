"""The guard on tests, with the installed commands. `make weakening` tries many more ways round it."""

import shutil
import sys

import pytest

from sluice_core.model.runs import Pass
from tests.support.deployments import start_server, use
from tests.support.suite import LISTED, names
from tests.system.trust.forger import Forger, Key

pytestmark = pytest.mark.slow
needs_keys = pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed")

PYTEST = f"""[checks.tests]
run = '{sys.executable} -m pytest -q -p no:cacheprovider --junitxml=report.xml'
env = {{ PYTEST_DISABLE_PLUGIN_AUTOLOAD = "1" }}
report = "report.xml"
guard_tests = true
"""
ESCAPES, QUOTES = "def test_escapes():\n    pass\n", "def test_quotes():\n    pass\n"
SKIPPED = f"import pytest\n@pytest.mark.skip\n{ESCAPES}{QUOTES}"
LOST = [{"name": "tests.test_html::test_escapes", "file": "tests/test_html.py", "how": "skipped"}]


def test_a_skipped_test_fails_check_and_the_queue_until_a_reason_is_given(world):
    remote = world.remote(PYTEST, {"tests/test_html.py": ESCAPES + QUOTES})
    clone = remote.clone()
    weak = clone.offer({"tests/test_html.py": SKIPPED})
    checked = clone.ctl("check", "--json", code=1).json
    assert checked["checks"][0]["lost_tests"] == LOST and checked["hint"].startswith("mend the code")
    world.settle(remote)
    report = clone.status(weak)
    assert (report["state"], report["failed_checks"], report["lost_tests"]) == ("failed", ["tests"], LOST)
    assert "loses 1 test that passed without it" in clone.ctl("wait", weak, code=1).stdout

    clone.ctl("submit", "--drops-tests", " ", code=2)
    excused = clone.submit("--drops-tests", "escaping is the template's job")
    world.settle(remote)
    assert (clone.status(excused)["state"], clone.status(excused)["lost_tests"]) == ("landed", LOST)
    trailer = remote.git("log", "-1", "--format=%(trailers:key=Drops-Tests,valueonly)", "main")
    assert trailer == "escaping is the template's job" and trailer in clone.ctl("history").stdout


def test_check_tells_of_a_loss_with_no_run_of_the_tip_unless_it_would_fail(world):
    remote = world.remote(LISTED.replace("guard_tests = true", ""), names(3, "doomed"))
    remote.owner.offer({"a": ""})
    world.settle(remote)
    clone = remote.clone()
    clone.branch().commit(names(3))
    said = clone.ctl("check")
    assert "loses 1 test that passed without it: doomed (removed)" in said.stdout and "alone" not in said.stderr


@pytest.mark.long
@pytest.mark.parametrize("profile", ["refs", "server"])
def test_a_hundred_thousand_tests_are_guarded_and_stay_out_of_the_records(world, profile):
    remote = world.remote(LISTED, names(100_000, "doomed"))
    if profile == "server":
        use(world, **start_server(world, remote).env)
    good = remote.owner.offer({"a": ""})
    world.settle(remote, "--records", profile)
    renames = remote.owner.offer(names(100_000, "renamed"))
    second = world.settle(remote, "--records", profile)
    assert second.log.count("run started") == 1  # So it has read the first host's list.
    remote.owner.git("fetch")
    weak = remote.owner.offer(names(100_000))
    world.settle(remote, "--records", profile)
    assert remote.states() == {good: "landed", renames: "landed", weak: "failed"}
    if profile == "refs":
        assert int(remote.git("cat-file", "-s", "refs/sluice/records/main:records.json")) < 20_000


@pytest.mark.long
@needs_keys
def test_under_signers_neither_forged_records_nor_a_reason_without_an_approver_loses_a_test(world):
    key, person = Key(world, "peer"), Key(world, "person")
    remote = world.remote(f'signers = ["{key.public}"]\napprovers = ["{person.public}"]\n{LISTED}', names(3))
    clone = remote.clone()
    weak = clone.offer(names(2))
    world.settle(remote, "--signing-key", key.path)
    assert clone.status(weak)["state"] == "failed"

    # Its runs passed, and are signed. So an intent that cites one lacks only a signer's word.
    again = clone.ctl("retry", weak, "--json").json["id"]
    forger = Forger(world, remote)
    passed = forger.records.results[wanted := forger.key_of(again)].attempts[0]
    forger.plant_intent(again, Pass("tests", wanted, passed.host, passed.run, passed.signature))
    forger.write()
    world.settle(remote, "--signing-key", key.path)
    assert clone.status(again)["state"] == "failed"

    excused = clone.submit("--drops-tests", "it was a duplicate")
    world.settle(remote, "--signing-key", key.path)
    assert (clone.status(excused)["state"], clone.status(excused)["needs_approval"]) == ("queued", "lost tests")
    clone.ctl("approve", "--key", person.path)
    world.settle(remote, "--signing-key", key.path)
    assert clone.status(excused)["state"] == "landed"
    clone.git("fetch")
    clone.ctl("verify")


@pytest.mark.long
def test_check_lets_a_test_move_to_another_check_even_if_that_is_not_named(world):
    slow = LISTED.replace("tests]", "slow]").replace("names", "slow")
    clone = world.remote(LISTED + slow, {"names": "quick\nloads\n", "slow": "waits\n"}).clone()
    clone.branch().commit({"names": "quick\n"})
    clone.ctl("check", code=1)
    clone.commit({"slow": "waits\nloads\n"})
    said = clone.ctl("check")
    assert "loses" not in said.stdout and (said.stdout + said.stderr).count("==> slow on this host") == 1
    clone.ctl("check", "tests")


@pytest.mark.long
def test_on_a_red_tip_check_goes_by_the_last_list_as_the_queue_does(world):
    remote = world.remote(PYTEST, {"tests/test_html.py": ESCAPES + QUOTES})
    remote.owner.offer({"a": ""})
    world.settle(remote)
    clone = remote.clone()
    clone.commit({"tests/test_html.py": ESCAPES.replace("pass", "assert False") + QUOTES})
    clone.git("push", "origin", "HEAD:main")
    clone.branch().commit({"tests/test_html.py": SKIPPED})
    assert clone.ctl("check", "--json", code=1).json["checks"][0]["lost_tests"] == LOST
    clone.commit({"tests/test_html.py": ESCAPES + QUOTES})
    assert "is red" not in clone.ctl("check").stderr


@pytest.mark.long
def test_check_fails_the_deletion_of_a_test_that_has_begun_to_skip_itself(world):
    online = f"import os, pytest\n@pytest.mark.skipif(os.path.exists({str(world.root / 'offline')!r}), reason='')\n"
    remote = world.remote(PYTEST, {"tests/test_html.py": online + ESCAPES + QUOTES})
    clone = remote.clone()
    clone.branch().commit({"tests/test_html.py": QUOTES})
    for name in ("passes", "skips"):
        remote.owner.offer({name: ""})
        world.settle(remote)
        (world.root / "offline").touch()
        assert clone.ctl("check", "--json", code=1).json["checks"][0]["lost_tests"] == [LOST[0] | {"how": "removed"}]


@pytest.mark.long
def test_check_tells_of_a_changed_case_as_the_queue_does_and_says_when_it_does_not_look(world):
    cases = "import pytest\n@pytest.mark.parametrize('n', [1, 3])\ndef test_sums(n):\n    assert n\n"
    remote = world.remote(PYTEST + 'split = ["tests/*"]\n', {"tests/test_sums.py": cases})
    clone = remote.clone()
    changed = clone.offer({"tests/test_sums.py": cases.replace("3", "7")})
    checked = clone.ctl("check", "--json").json["checks"][0]
    assert "guard_tests was not applied" in clone.ctl("check", "--file", "tests/test_sums.py").stderr
    world.settle(remote)
    for report in (checked, clone.status(changed)):
        assert (report["lost_test_count"], report["renamed_test_count"]) == (1, 0)

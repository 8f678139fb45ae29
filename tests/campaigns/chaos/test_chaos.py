"""The short chaos run."""

import subprocess
import sys

import pytest

from tests.campaigns.chaos.network import why_not
from tests.support.project import PROJECT

pytestmark = pytest.mark.long


@pytest.mark.timeout(600)
def test_every_promise_holds_under_every_kind_of_fault():
    if lack := why_not():
        pytest.skip(lack)
    command = [sys.executable, "-m", "tests.campaigns.chaos", "--hosts=4", "--submissions=60", "--takeovers=1"]
    run = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)
    assert run.returncode == 0 and run.stdout.count("\nheld ") == 8, run.stdout + run.stderr
    assert "\nrepaired   0 " not in run.stdout

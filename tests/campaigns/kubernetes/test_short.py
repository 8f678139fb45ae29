import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cluster import programs
from tests.support.project import PROJECT

pytestmark = pytest.mark.long


def test_the_main_story_on_a_real_cluster(tmp_path):
    if absent := programs.absent():
        pytest.skip(f"there is no test cluster: {absent}")
    tests = [sys.executable, "-m", "pytest", f"--basetemp={tmp_path}", Path(__file__).with_name("short.py")]
    command = [sys.executable, "-m", "tests.support.cluster", *tests]
    done = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)
    assert done.returncode == 0 and " 1 passed" in done.stdout, done.stdout + done.stderr

"""A check that floods its output or ignores SIGTERM costs bounded memory, records and time."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.long
MIB = 2**20


@pytest.mark.parametrize(
    ("misdeed", "timeout"),
    [("head -c 1000000000 /dev/zero", "5m"), ("trap '' TERM; sleep 600", "1s")],
    ids=["flood", "deaf"],
)
def test_an_unruly_check_just_fails(world, misdeed, timeout):
    run = f"test -e bad || exit 0; {misdeed}; exit 1"
    remote = world.remote(f'retries = 0\n[checks.tests]\nrun = "{run}"\ntimeout = "{timeout}"\n')
    id = remote.owner.offer({"bad": ""})
    daemon = world.daemon(remote)
    assert remote.outcomes(id) == ["failed"]
    peak_kib = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{daemon.popen.pid}/status").read_text())[1]
    assert int(peak_kib) * 1024 < 300 * MIB
    sizes = remote.git("cat-file", "--batch-all-objects", "--batch-check=%(objectsize)").split()
    assert sum(map(int, sizes)) < 4 * MIB

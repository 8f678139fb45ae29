import sys

import pytest

from tests.campaigns.demo.project import CHANGES, FILES, TESTS
from tests.support.project import PROJECT

pytestmark = pytest.mark.slow


def test_the_changes_are_what_they_claim_to_be(world):
    def passes(*changes):
        root = world.root / world.name("project")
        for files in (FILES, *(change.files for change in changes)):
            for name, text in files.items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_text(text)
        script = f"set -- tests/test_*.py; SECONDS_PER_TEST=0 {TESTS} 2>&1"
        return world.run("sh", "-c", script, cwd=root, code=None).returncode == 0

    good, bad, clash = ([c for c in CHANGES if c.kind == kind] for kind in ("good", "bad", "clash"))
    assert all(passes(*good, change) for change in clash)
    assert not passes(*clash)
    assert not any(passes(change) for change in bad)


@pytest.mark.long
@pytest.mark.timeout(420)
def test_the_demo_ends_well(world):
    demo = world.start(sys.executable, "-m", "tests.campaigns.demo", cwd=PROJECT, env={"TMPDIR": str(world.root)})
    assert demo.wait(timeout_s=360) == 0
    assert "kill -9" in demo.log and "to run just those" in demo.log
    assert "the repair changelog settled a conflict" in demo.log
    assert "every tip was tested as it landed" in " ".join(demo.log.split())

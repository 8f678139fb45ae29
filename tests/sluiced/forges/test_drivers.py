"""What holds for every driver."""

import subprocess
import sys

import pytest

from sluice_core.policy.model import CI_PATHS
from sluiced.forges.hosts import kind_of, usual_pace
from sluiced.forges.protocol import Declined, Forge
from sluiced.forges.registry import DRIVERS


@pytest.mark.parametrize("driver", DRIVERS, ids=lambda driver: driver.title)
def test_its_public_site_is_known_and_its_workflows_need_approval(driver):
    site = f"https://{driver.services[0]}"
    assert (kind_of(site), usual_pace(f"{site}/team/shop")) == (driver.kinds[0], "hosted")
    assert set(driver.ci_paths) <= set(CI_PATHS)


def test_loading_the_drivers_loads_no_client():
    code = "import sys, sluiced.forges.hosts; print(*{'httpx2', 'jwt', 'yaml', 'cryptography'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.split() == []


@pytest.mark.parametrize(("part", "words"), [("pulls", "no pull requests"), ("ci", "no CI")])
def test_a_part_that_a_forge_lacks_is_declined(part, words):
    class Bare(Forge):
        account = git_token = None

    with pytest.raises(Declined, match=words):
        getattr(Bare(None, None), part)

"""The campaign's short form: without the tasks that give no trouble."""

import pytest

from tests.campaigns.recipes.wave import PATIENCE_S, judge, send
from tests.campaigns.recipes.workspace import TROUBLED


@pytest.mark.long
@pytest.mark.timeout(PATIENCE_S)
def test_only_the_clash_and_the_bugs_come_back(world):
    judge(*send(world, TROUBLED, seed=2))

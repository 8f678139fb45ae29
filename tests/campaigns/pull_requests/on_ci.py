"""A dozen pull requests that the team's own CI tests: two are bad, and two clash."""

import pytest

from tests.support.forges.projects import KINDS
from tests.system.ci.story import DOZEN, play


@pytest.mark.parametrize("kind", KINDS)
def test_a_dozen_pull_requests_get_the_right_outcomes(world, request, kind):
    play(world, request, kind, DOZEN)

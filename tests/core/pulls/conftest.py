import pytest

from tests.core.pulls.forge import Forge


@pytest.fixture
def forge():
    """One host with a token, and a forge on which a call marks a pull request as merged."""
    return Forge()

import pytest

from tests.support.story import Queue


@pytest.fixture
def queue():
    """Two hosts of two slots each."""
    return Queue()


@pytest.fixture
def alone():
    """One host with one slot."""
    return Queue(hosts=1, slots=1)

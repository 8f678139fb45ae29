import pytest

from tests.core.guard.suite import POLICY, SHARDED, Guarded


@pytest.fixture(params=[POLICY, SHARDED], ids=["whole", "in shards"])
def queue(request):
    """The tip's tests are known."""
    return Guarded(request.param).warm()

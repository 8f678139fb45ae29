import pytest


@pytest.fixture
def remote(world):
    """Its check fails on a file named `bad`, and waits at the gate on one named `slow`."""
    body = f"if test -e slow; then {world.witness.gate}; fi; test ! -e bad"
    return world.remote(world.witness.policy(tests=body))

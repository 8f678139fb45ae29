import pytest

from sluice_core.model.cards import SecretScope
from tests.support.story import POLICY, Queue


@pytest.fixture
def queue():
    return Queue(POLICY + 'setup = "fetch"\nsecrets = ["TOKEN"]\n', hosts=0)


@pytest.mark.parametrize(
    "scope", [SecretScope("main"), SecretScope("trunk", ("x", "ma*")), SecretScope(None, ("main",))]
)
def test_the_default_branch_and_the_named_ones_get_secrets(queue, scope):
    queue.start("host", secrets=("TOKEN",), secret_scope=scope)
    a = queue.submit("a")
    queue.settle()
    assert a.state == "landed"


@pytest.mark.parametrize("scope", [SecretScope("trunk"), SecretScope("trunk", ("main/*", "ai")), SecretScope()])
def test_any_other_branch_is_held_with_the_step_to_take(queue, scope):
    queue.start("host", secrets=("TOKEN",), secret_scope=scope)
    a = queue.submit("a")
    queue.settle()
    assert (a.state, queue.held, queue.ran) == ("queued", "no_host", [])
    assert 'add "main" to secret_branches' in queue.records.hold.reason


def test_the_run_is_left_to_the_host_that_may_give_them(queue):
    queue.start("wary", secrets=("TOKEN",), secret_scope=SecretScope("trunk"))
    queue.start("willing", secrets=("TOKEN",), secret_scope=SecretScope("trunk", ("main",)))
    a = queue.submit("a")
    queue.settle()
    assert a.state == "landed" and {host for host, _, _ in queue.ran} == {"willing"}

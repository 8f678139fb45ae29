import secrets

import pytest

from tests.sluiced.places.bench import Bench, left_in_engine
from tests.support import images
from tests.support.cluster import node


@pytest.fixture
def host(tmp_path):
    return Bench(tmp_path)


@pytest.fixture
def container(tmp_path):
    bench = Bench(tmp_path, images.git_image())
    yield bench
    left = left_in_engine(bench.runner)
    bench.runner.reap()
    assert not left


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    from tests.support.cluster import peer

    monkeypatch.setenv("KUBECONFIG", str(peer.kubeconfig()))
    bench = Bench(tmp_path, images.git_image(), peer.config(tmp_path))
    yield bench
    assert not peer.listed("jobs", "-l", f"sluice.owner={bench.runner.owner}")


@pytest.fixture(params=["cluster"] if node.is_here() else ["host", pytest.param("container", marks=pytest.mark.slow)])
def place(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def nap():
    """A length of sleep by which this test knows its own processes."""
    return f"120.{secrets.randbelow(10**9)}"

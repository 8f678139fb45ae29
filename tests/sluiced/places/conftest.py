import secrets

import pytest

from tests.sluiced.places.bench import Bench, left_in_engine
from tests.support import images
from tests.support.cluster import node
from tests.support.podman import running_podman

_PLACES = ["host", pytest.param("container", marks=pytest.mark.slow), pytest.param("podman", marks=pytest.mark.long)]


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


@pytest.fixture(scope="session")
def podman_engine():
    with running_podman() as engine:
        yield engine


@pytest.fixture
def podman(tmp_path, monkeypatch, podman_engine):
    image = podman_engine.load(images.git_image())
    for other in (images.make_image(), images.redis_image()):
        podman_engine.load(other)
    monkeypatch.setenv("DOCKER_HOST", podman_engine.address)
    bench = Bench(tmp_path, image)
    yield bench
    assert not left_in_engine(bench.runner)


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    from tests.support.cluster import peer

    monkeypatch.setenv("KUBECONFIG", str(peer.kubeconfig()))
    bench = Bench(tmp_path, images.git_image(), peer.config(tmp_path))
    yield bench
    assert not peer.listed("jobs", "-l", f"sluice.owner={bench.runner.owner}")


@pytest.fixture(params=["cluster"] if node.is_here() else _PLACES)
def place(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def nap():
    """A length of sleep by which this test knows its own processes."""
    return f"120.{secrets.randbelow(10**9)}"

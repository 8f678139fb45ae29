"""What works under `docker run` works in a check."""

import json

import pytest

from tests.support import images

pytestmark = pytest.mark.slow


def test_the_policy_may_name_the_user(container):
    assert container.passes("id -u; touch new README", user="agent") == "1234\n"
    assert container.passes("id -u", user="root", image=images.git_image("agent")) == "0\n"


def test_a_user_may_become_root_as_sudo_does(container):
    image = images.busybox_image("agent")
    assert container.passes("grep NoNewPrivs /proc/self/status", image=image).split() == ["NoNewPrivs:", "0"]
    assert container.passes("true", setup="become-root -u", image=images.setuid_image()) == "0\n"


def test_the_host_name_resolves_without_a_network(container):
    assert container.passes("hostname -i") == "127.0.0.1\n"


def test_the_clients_proxy_reaches_what_has_the_network(container, tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text(json.dumps({"proxies": {"default": {"httpProxy": "http://127.0.0.1:1"}}}))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    said = container.passes('echo "run: $http_proxy"', setup='echo "setup: $http_proxy $HTTP_PROXY"')
    assert said == "setup: http://127.0.0.1:1 http://127.0.0.1:1\nrun: \n"

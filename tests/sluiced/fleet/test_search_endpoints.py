import json
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from sluiced.fleet.context import Fleet
from sluiced.fleet.search import allowed, asking
from sluiced.fleet.search.searching import search
from tests.support.scaffold import edit, fingerprint, scaffold

pytestmark = pytest.mark.slow
SERVER = [sys.executable, str(Path(__file__).with_name("endpoint_server.py"))]


def wired(path, endpoint):
    project = scaffold(path, 3)
    edit(project, "  rag_endpoint:", f"  rag_endpoint: {json.dumps(endpoint)}")
    (project / ".agents/memory/fact.md").write_text("A quokka.\n")
    return project


def vias(project, query="quokka"):
    return [hit["via"] for hit in search(Fleet([str(project)]), query)["hits"] if "uokka" in hit["snippet"]]


@pytest.fixture
def url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = subprocess.Popen([*SERVER, str(listener.fileno())], pass_fds=[listener.fileno()])
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        server.kill()
        server.wait()


@pytest.fixture(params=["stdio", "http"])
def endpoint(request):
    return request.getfixturevalue("url") if request.param == "http" else shlex.join([*SERVER, "stdio"]) + " $HOME ;"


def test_an_allowed_endpoint_adds_its_hits_as_text(fleet, tmp_path, endpoint):
    project = wired(tmp_path / "a", endpoint)
    before = fingerprint(project)
    assert fleet.json("--root", project, "allow", "a")["endpoint"] == endpoint
    own, asked = fleet.json("--root", project, "search", "quokka")["hits"]
    assert (own["via"], asked["via"]) == ("memory (fallback: no graph)", "rag")
    assert (asked["path"], asked["line"]) == (str(project / "src/a.py"), 7)
    assert asked["snippet"] == "quokka refresh=False " + ("[]" if "://" in endpoint else "['$HOME', ';']")
    assert fingerprint(project) == before


def test_an_endpoint_that_misbehaves_falls_back(fleet, tmp_path, endpoint, monkeypatch):
    project = wired(tmp_path / "a", endpoint)
    allowed.change(project, endpoint)
    assert vias(project, "quokka fail") == ["memory (fallback: endpoint reported an error, no graph)"]
    assert vias(project, "quokka flood") == ["memory (fallback: endpoint sent too much, no graph)"]
    monkeypatch.setattr(asking, "MAX_ENDPOINT_S", 2)
    assert vias(project, "quokka hang") == ["memory (fallback: endpoint timed out, no graph)"]


def test_a_command_gets_settings_but_no_secrets_and_may_index_a_whole_repository(fleet, tmp_path, monkeypatch):
    endpoint = shlex.join([*SERVER, "stdio"])
    project = wired(tmp_path / "mono/src", endpoint)
    allowed.change(project, endpoint)
    for name in ("COCOINDEX_DISABLE_USAGE_TRACKING", "LANGSMITH_API_KEY", "HF_TOKEN"):
        monkeypatch.setenv(name, "1")
    view = Fleet([str(project)])
    given = {hit["snippet"].removeprefix("quokka ") for hit in search(view, "settings", limit=200)["hits"]}
    assert given & {"COCOINDEX_DISABLE_USAGE_TRACKING", "LANGSMITH_API_KEY", "HF_TOKEN", "PATH"} == {
        "COCOINDEX_DISABLE_USAGE_TRACKING",
        "PATH",
    }
    (tmp_path / "mono/.cocoindex_code").mkdir()
    (tmp_path / "mono/.cocoindex_code/settings.yml").touch()
    assert [hit["path"] for hit in search(view, "zebu")["hits"]] == [str(project / "a.py")]


def test_only_the_exact_endpoint_of_that_project_runs_until_revoked(fleet, tmp_path):
    ran = tmp_path / "ran"
    project, twin = (wired(tmp_path / name, f"touch {ran}") for name in "ab")
    refused = ["memory (fallback: endpoint not allowed, no graph)"]
    assert vias(project) == refused
    fleet.json("--root", project, "allow", "a")
    assert vias(twin) == refused
    edit(project, "touch ", "touch -a ")
    assert vias(project) == refused
    assert not ran.exists()
    edit(project, "touch -a ", "touch ")
    assert vias(project) == ["memory (fallback: endpoint failed, no graph)"]
    ran.unlink()
    fleet.json("--root", project, "allow", "a", "--revoke")
    assert vias(project) == refused
    assert not ran.exists()


def test_the_path_of_an_index_falls_back(fleet, tmp_path):
    project = wired(tmp_path / "a", ".agents/memory")
    assert "neither a URL nor" in fleet.run("--root", project, "allow", "a").stderr
    assert vias(project) == ["memory (fallback: endpoint is no URL or command, no graph)"]
    assert "a: endpoint is no URL" in fleet.run("--root", project, "search", "zebu").stderr

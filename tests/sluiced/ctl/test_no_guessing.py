"""What a command or a tool takes to be meant when it is given no id, or runs where nothing has changed."""

import anyio
import pytest
from mcp import Client

from sluiced.ctl.mcp_tools import Tools
from sluiced.terminal.mcp_server import build


@pytest.fixture
def connect(ctl, clone):
    """Open a connection to a server that started in the clone. It gives a function that calls a tool."""

    def connect():
        tools = Tools(clone.path, None)
        served = [tools.submit, tools.wait, tools.withdraw, tools.retry, tools.undo, tools.check, tools.forecast]
        server = build("sluice", "", reading=served)

        async def call(tool, arguments):
            async with Client(server) as client:
                return (await client.call_tool(tool, arguments)).structured_content

        return lambda tool, **arguments: anyio.run(call, tool, arguments)

    return connect


@pytest.fixture
def linked(clone, world):
    """Another worktree, with a new commit."""
    path = world.root / "linked"
    clone.git("worktree", "add", "--quiet", "-b", "beside", path, "origin/main")
    clone.git("-C", path, "commit", "--quiet", "--allow-empty", "--message", "Beside")
    return str(path)


def test_no_id_means_the_connections_last_submission(ctl, connect, linked):
    use = connect()
    mine = use("submit", directory=linked)["id"]
    others = ctl("submit").stdout.strip()
    assert use("wait", timeout=0)["id"] == mine
    assert mine in use("undo")["error"]["message"]
    assert use("withdraw")["id"] == mine
    assert use("retry")["id"] == use("wait", timeout=0)["id"] not in (mine, others)


def test_a_connection_that_several_share_asks_for_the_id(connect, linked):
    use = connect()
    ids = [use("submit")["id"], use("submit", directory=linked)["id"]]
    for tool in ("wait", "withdraw", "retry", "undo"):
        error = use(tool)["error"]
        assert all(id in error["message"] for id in ids) and "`id`" in error["hint"]
    assert use("wait", directory=linked, timeout=0)["id"] == ids[1]
    use("submit", directory=linked, submitter="agent-9")
    assert use("wait", directory=linked)["error"]["code"] == "no_submission"


def test_a_connection_that_has_submitted_nothing_is_not_given_anothers_work(ctl, clone, connect, linked):
    use, id = connect(), ctl("submit").stdout.strip()
    assert use("wait")["error"]["code"] == "no_submission"
    assert use("wait", directory=str(clone.path), timeout=0)["id"] == id
    assert use("withdraw", directory=str(clone.path))["error"]["code"] == "no_submission"
    ctl("submit", "--as", "agent-9", at=linked)
    assert use("wait", directory=linked)["error"]["code"] == "no_submission"


def test_where_nothing_is_new_the_worktrees_with_commits_are_named(ctl, remote, clone, connect, linked, world):
    clone.git("switch", "--quiet", "main")
    clone.git("worktree", "add", "--quiet", "--detach", world.root / "idle")
    use = connect()
    error = use("submit")["error"]
    assert error["code"] == "nothing_new" and error["message"].endswith(f"new commits in {linked}")
    assert not remote.refs("refs/sluice")
    checked = use("check")
    assert checked["directory"] == str(clone.path) and "nothing is changed" in checked["warnings"][0]
    assert linked in use("forecast")["warnings"][0] and linked in ctl("submit").stderr
    (clone.path / "draft").write_text("1")
    assert use("check")["warnings"] == []


def test_agents_that_share_a_worktree_each_have_their_own_latest(ctl, clone, monkeypatch):
    def as_agent(name, *args, **options):
        monkeypatch.setenv("SLUICE_AGENT", name)
        return ctl(*args, "--json", **options).json

    first = as_agent("agent-7", "submit")["id"]
    assert as_agent("agent-8", "withdraw", code=2)["error"]["code"] == "no_submission"
    clone.branch().commit({"b": "1"})
    second = as_agent("agent-8", "submit")["id"]
    assert [as_agent(name, "withdraw")["id"] for name in ("agent-7", "agent-8")] == [first, second]


def test_bad_text_and_a_bad_directory_are_told_in_a_tools_own_terms(connect):
    use = connect()
    for tool, arguments in (("submit", {"rev": "a\0"}), ("forecast", {"to": "\0"}), ("check", {"names": ["\0"]})):
        assert use(tool, **arguments)["error"]["code"] == "usage"
    for tool in ("submit", "check"):
        assert "`directory`" in use(tool, directory="nowhere")["error"]["hint"]

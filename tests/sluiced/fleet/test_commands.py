"""The installed command, on projects made by the real scaffolder."""

import os
import re
import shutil
import tomllib
from pathlib import Path
from urllib.parse import unquote

import anyio
import pytest
from mcp import Client, StdioServerParameters

from tests.support.scaffold import BIN, STACKS, commit_all, edit, fingerprint, git, scaffold

pytestmark = pytest.mark.slow


def names(report):
    return [project["name"] for project in report["projects"]]


def test_the_registry_keeps_paths_and_globs(tmp_path, fleet):
    shop = scaffold(tmp_path / "shop")
    scaffold(tmp_path / "mono/packages/api")
    assert fleet.json("projects") == {"projects": []}
    assert fleet.json("add", shop, tmp_path / "absent", code=2)["error"]["code"] == "no_such_root"
    assert names(fleet.json("add", "shop", "mono/packages/*", shop, cwd=tmp_path)) == ["api", "shop"]

    scaffold(tmp_path / "mono/packages/web")
    shutil.rmtree(shop)
    listed = fleet.json("projects")
    assert names(listed) == ["api", "shop", "web"] and "not there" in listed["projects"][1]["problems"][0]
    (shop / ".agents").mkdir(parents=True)
    assert "has no .agents/config.yaml" in fleet.json("projects")["projects"][1]["problems"][0]
    assert "packages/*" in fleet.json("remove", "api", code=2)["error"]["message"]
    assert len(fleet.json("remove", "shop", tmp_path / "mono/packages/*")["removed"]) == 2
    assert fleet.run("projects", "--json").stdout == '{"projects": []}\n'


def test_memory_is_one_view_and_its_export_links_back(tmp_path, fleet):
    work = tmp_path / "my work"
    memory = scaffold(work / "shop") / ".agents/memory"
    scaffold(work / "bare", None)
    (tmp_path / "secret.md").write_text("---\ndescription: a secret\n---\n")
    (memory / "retry (old).md").write_bytes(b"\xef\xbb\xbf---\r\ndescription: Rule: three\r\ntype: project\r\n---\r\n")
    with (memory / "MEMORY.md").open("a") as index:
        index.write("* [Retries](retry%20(old).md)\n- [Out](../../../../secret.md)\n```\n- [Example](x.md)\n```\n")

    bare, shop = fleet.json("--root", work, "memory", "--export", tmp_path / "out")["projects"]
    assert bare["facts"] == []
    assert [fact["title"] for fact in shop["facts"]] == [
        "Project context",
        "User role",
        "Conventions",
        "Retries",
        "Out",
    ]
    assert [(fact["summary"], fact["type"]) for fact in shop["facts"][3:]] == [("Rule: three", "project"), ("", None)]
    assert len(shop["problems"]) == 1 and "leaves the project" in shop["problems"][0]
    links = [
        Path(unquote(each)) for each in re.findall(r"- \[.*?\]\((.*?)\)", (tmp_path / "out/MEMORY.md").read_text())
    ]
    assert len(links) == 4 and all(link.is_file() and link.parent == memory for link in links)
    assert "0 facts" in fleet.run("--root", work / "bare", "memory", "--export", tmp_path / "out").stdout
    assert "Retries" not in (tmp_path / "out/MEMORY.md").read_text()

    (tmp_path / "door").symlink_to(work / "shop")
    (tmp_path / "MEMORY.md").write_text("mine")
    refusals = {
        tmp_path / "door/new": "export_into_project",
        tmp_path: "export_exists",
        tmp_path / "secret.md": "usage",
    }
    for directory, code in (refusals | {"": "usage"}).items():
        assert fleet.json("--root", work / "bare", "memory", "--export", directory, code=2)["error"]["code"] == code


def test_tools_says_who_has_which(tmp_path, fleet):
    work = tmp_path / "work"
    scaffold(work / "plain"), scaffold(work / "rich", 3)
    (scaffold(work / "lost") / ".agents/CAPABILITIES.md").unlink()
    report = fleet.json("--root", work, "tools")
    owners = {(tool["kind"], tool["name"]): tool["projects"] for tool in report["tools"]}
    assert owners["mcp", "context7"] == ["rich"]
    assert owners["skill", "plan"] == owners["hook", "prod_guard.py"] == ["plain", "rich"]
    assert not {"Tier", "Skill", "Profile", "PreToolUse", "---"} & {name for _, name in owners}
    assert [problem["project"] for problem in report["problems"]] == ["lost"]
    assert [tool["name"] for tool in fleet.json("tools", "Prod_Guard", "--root", work)["tools"]] == ["prod_guard.py"]


def test_bootstrap_scaffolds_only_a_new_directory(tmp_path, fleet):
    assert fleet.json("bootstrap", tmp_path / "bad", "--memory", "vast", code=2)["error"]["code"] == "scaffold_failed"
    fleet.json("bootstrap", tmp_path / "new", "--name", "billing", "--memory", "auto")
    assert [(project["name"], project["tier"]) for project in fleet.json("projects")["projects"]] == [("billing", 0)]
    assert fleet.json("bootstrap", tmp_path / "new", code=2)["error"]["code"] == "not_empty"


POLICY = '[checks.tests]\nrun = "true"\n'


def test_status_shows_each_queue_and_no_command_changes_a_project(tmp_path, fleet, world):
    work, clone = tmp_path / "work", world.remote(POLICY).clone()
    clone.offer({"a": "1"})
    clone.ctl("pause", "--reason", "a release")
    git(tmp_path, "clone", "-q", clone.remote.path, work / "mono")
    for tier in STACKS:
        scaffold(work / f"mono/packages/sub-{tier}", tier)
        scaffold(work / f"own-{tier}", tier, repository=True)
    commit_all(work / "mono")
    git(work / "own-0", "remote", "add", "origin", clone.remote.path)
    git(work / "own-1", "remote", "add", "origin", tmp_path / "absent.git")
    (work / "own-1/.sluice.toml").write_text(POLICY)
    before = fingerprint(work)

    fleet.json("add", work / "own-*", work / "mono/packages/*")
    queues = {project["name"]: project for project in fleet.json("status", "--timeout", "2m")["projects"]}
    for tier in STACKS:
        queue = queues[f"sub-{tier}"]
        assert queue["waiting"] == 1 and queue["oldest_wait_s"] >= 0 and "a release" in queue["held"]["reason"]
    assert len(list((fleet.home / "cache/sluice-fleet/queues").glob("*.git"))) <= 2
    assert [queues[f"own-{tier}"]["reason"] for tier in (0, 2)] == ["it has no .sluice.toml", "it has no remote"]
    assert queues["own-1"]["queue"] is None and "absent.git" in queues["own-1"]["problem"]
    assert "main is held" in fleet.run("status", "--timeout", "2m").stdout

    for line in (["projects"], ["tools"], ["memory", "--export", tmp_path / "out"], ["search", "memory", "--code"]):
        ran = fleet.run(*line, cwd=work / "own-3")
        assert ran.returncode == 0 and ran.stdout, ran.stderr
    fleet.json("bootstrap", tmp_path / "new")
    fleet.json("remove", work / "own-*")
    assert fingerprint(work) == before


def test_status_asks_this_hosts_daemon_first(fleet, world):
    remote = world.remote(POLICY)
    clone, peer = remote.clone(), world.daemon(remote)
    remote.outcomes(clone.offer({"a": "1"}))
    fleet.env["SLUICE_STATE_DIR"] = str(peer.state_dir)
    (queue,) = fleet.json("--root", scaffold(clone.path), "status", "--timeout", "2m")["projects"]
    assert [branch["name"] for branch in queue["branches"]] == ["main"]
    assert not (fleet.home / "cache/sluice-fleet/queues").exists()


def test_status_gives_up_on_a_silent_remote(tmp_path, fleet):
    project = scaffold(tmp_path / "shop", repository=True)
    (project / ".sluice.toml").write_text(POLICY)
    git(project, "remote", "add", "origin", project)
    git(project, "config", "remote.origin.uploadpack", "sleep 600; :")
    (queue,) = fleet.json("--root", project, "status", "--timeout", "1s")["projects"]
    assert queue["queue"] is None and "no answer in 1 s" in queue["problem"]


def test_mcp_serves_the_reading_commands(tmp_path, fleet):
    work = tmp_path / "work"
    before = fingerprint(scaffold(work / "shop", 3))
    server = StdioServerParameters(command=str(BIN / "sluice-fleet"), args=["--root", str(work), "mcp"], env=fleet.env)

    async def story():
        async with Client(server) as client:

            async def use(tool, **arguments):
                return (await client.call_tool(tool, arguments)).structured_content

            tools = (await client.list_tools()).tools
            assert {tool.name for tool in tools} == {"projects", "memory", "tools", "search", "status"}
            assert all(tool.annotations.read_only_hint for tool in tools)
            assert (await use("memory", project="absent"))["error"]["code"] == "unknown_project"
            assert (await use("tools", name="context7"))["tools"][0]["projects"] == ["shop"]
            assert (await use("search", query="conventions"))["hits"][0]["project"] == "shop"
            assert (await use("status"))["projects"][0]["queue"] is False
            scaffold(work / os.fsdecode(b"lat\xe9r"), name="later")
            assert names(await use("projects")) == ["later", "shop"]

    anyio.run(story)
    assert fingerprint(work / "shop") == before


def test_init_offers_the_commands_of_a_descriptor(world):
    clone = world.remote(None, {"Makefile": "test:\n\ttrue\n"}).clone()

    def proposed():
        clone.ctl("init", "--force")
        checks = tomllib.loads((clone.path / ".sluice.toml").read_text())["checks"]
        return {name: check["run"] for name, check in checks.items()}

    scaffold(clone.path)
    assert proposed() == {"tests": "uv run pytest", "lint": "uv run ruff check ."}
    edit(clone.path, 'test_command: "uv run pytest"', 'test_command: ""')
    assert proposed() == {"tests": "make test", "lint": "uv run ruff check ."}
    edit(clone.path, "tooling:", "tooling: [")
    assert proposed() == {"tests": "make test"}

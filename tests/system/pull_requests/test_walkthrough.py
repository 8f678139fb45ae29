"""Sections 1 to 4 of docs/pull-requests.md on a real Gitea: each command as typed, each output and comment as shown."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.forges.projects import OnGitea
from tests.support.project import PROJECT
from tests.support.waiting import until

pytestmark = pytest.mark.long

GUIDE = re.search(r"^## 1\..*?(?=^## \D)", (PROJECT / "docs/pull-requests.md").read_text(), re.M | re.S)[0]
MAKEFILE = ".PHONY: test\ntest:\n\t@if test -e plums; then echo plums have no price; exit 1; fi\n"
VARYING = {r"\b[a-z2-7]{20}\b": "ID", r"\b[0-9a-f]{7,40}\b": "HASH", r"after \w+": "after TIME"}


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", GUIDE, re.M | re.S)


def quotes():
    return [re.sub(r"(?m)^> ?", "", quote) for quote in re.findall(r"(?:^>.*\n)+", GUIDE, re.M)]


def steady(text):
    for pattern, word in VARYING.items():
        text = re.sub(pattern, word, text)
    return "".join(f"{line.rstrip()}\n" for line in text.strip().splitlines() if not line.startswith("<!--"))


def assert_reads(real, shown):
    """A line of `…` stands for any lines."""
    pattern = r"(?:.*\n)*".join(map(re.escape, re.split(r" *…\n", steady(shown))))
    assert re.fullmatch(pattern, steady(real)), f"the guide shows\n{shown}\nbut it is\n{real}"


def type_in(world, clone, session):
    for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*)", session, re.M):
        said = world.run("sh", "-c", f"exec 2>&1; {command}", cwd=clone.path).stdout
        assert_reads(said, shown or "…")


def open_labelled(project, name):
    clone = project.remote.owner
    clone.git("fetch", "--quiet")
    head = clone.branch(name, "origin/main").commit({name: "1\n"})
    clone.git("push", "--quiet", "origin", name)
    project.label(number := project.open(name, title=f"Add {name}"))
    return SimpleNamespace(number=number, head=head)


def own_status(project, pull):
    statuses = project.call("GET", f"commits/{pull.head}/status")["statuses"] or []
    return next((one["status"] for one in statuses if one["context"] == "sluice"), None)


def test_the_walkthrough(world, gitea):
    (config,), (start,), (propose, land, follow), (waiting, failed) = *map(blocks, ("toml", "sh", "console")), quotes()
    world.variables["DOCKER_HOST"] = f"unix://{world.root}/none"
    project = OnGitea(world, gitea, {"Makefile": MAKEFILE})
    project.protect(approvals=1, statuses=["sluice"])
    clone = project.remote.owner
    clone.git("config", "user.email", "dev@example.com")

    home = Path(world.env()["HOME"], ".config/sluice")
    (home / "forge-token").write_text(f"{project.token}\n")
    (home / "sluiced.toml").write_text(config.replace("https://git.example.com/team/shop.git", project.peer_url))
    peer = world.start(*start.split())
    until(lambda: "started" in peer.log)

    type_in(world, clone, propose)
    type_in(world, clone, land)

    pears = open_labelled(project, "pears")
    until(lambda: "1 approval" in project.comment(pears) and own_status(project, pears) == "pending", every_s=0.3)
    assert_reads(project.comment(pears), waiting)
    project.review(pears.number)
    type_in(world, clone, follow)
    until(lambda: (project.look(pears.number).state, own_status(project, pears)) == ("merged", "success"), every_s=0.3)

    plums = open_labelled(project, "plums")
    project.review(plums.number)
    (notice,) = until(lambda: project.notices(plums), every_s=0.3)
    assert_reads(notice, failed)
    until(lambda: (project.look(plums.number).labels, own_status(project, plums)) == ([], "failure"), every_s=0.3)
    peer.stop()

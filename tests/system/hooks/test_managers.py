"""Hooks beside a hook manager, whichever is installed first or again."""

import json
import re

import pytest

pytestmark = pytest.mark.long

PRE_COMMIT = """\
repos:
- repo: local
  hooks:
  - {id: count, name: count, entry: sh -c 'echo >> .git/ran', language: system, stages: [pre-push], always_run: true}
"""
INSTALL = {"theirs": ("pre-commit", "install", "-t", "pre-push"), "ours": ("sluicectl", "hooks", "install")}


@pytest.fixture
def clone(world):
    return world.remote('[checks.tests]\nrun = "true"\n', {".pre-commit-config.yaml": PRE_COMMIT}).owner


def push_is_queued(clone):
    name = clone.world.name("ready/work")
    head = clone.branch(name).commit({name: ""})
    clone.push(name)
    return head in {submission["head"] for submission in clone.remote.submissions().values()}


@pytest.mark.parametrize("order", ["theirs ours theirs ours", "ours theirs ours theirs"])
def test_pre_commit_and_sluice_each_run_once_on_a_push(world, clone, order):
    for number, who in enumerate(order.split()):
        world.run(*INSTALL[who], cwd=clone.path)
        if number:
            assert push_is_queued(clone) and (clone.path / ".git/ran").read_text() == "\n" * number
    clone.ctl("hooks", "remove")
    assert not push_is_queued(clone) and (clone.path / ".git/ran").read_text() == "\n" * 4


@pytest.mark.parametrize(
    "displace",
    [
        "printf '#!/bin/sh\\necho >> .git/ran\\n' > new; chmod +x new; mv new .git/hooks/pre-push",
        "mkdir .husky; printf '#!/bin/sh\\necho >> .git/ran\\n' > .husky/pre-push; chmod +x .husky/pre-push;"
        "git config core.hooksPath .husky",
    ],
)
def test_the_next_command_says_that_the_hook_was_displaced_and_its_hint_mends_that(world, clone, displace):
    clone.ctl("hooks", "install", "--match", "ready/*")
    world.run("sh", "-ec", displace, cwd=clone.path)
    hint = re.search(r"sluicectl hooks install.*", clone.ctl("status").stderr)[0]
    world.run("sh", "-c", hint, cwd=clone.path)
    assert push_is_queued(clone) and (clone.path / ".git/ran").read_text() == "\n"
    assert not clone.ctl("status").stderr


# What husky 9 does on each `npm install`.
HUSKY = """git config core.hooksPath .husky/_; mkdir -p .husky/_; echo '*' > .husky/_/.gitignore
printf '#!/bin/sh\\nexec sh -e "$(dirname "$(dirname "$0")")/${0##*/}" "$@"\\n' > .husky/_/pre-push
chmod +x .husky/_/pre-push"""


@pytest.mark.parametrize("order", ["theirs ours theirs ours theirs", "ours theirs ours theirs"])
def test_husky_and_sluice_each_run_once_on_a_push_however_often_husky_is_installed(world, clone, order):
    (clone.path / ".husky").mkdir()
    (clone.path / ".husky/pre-push").write_text("echo >> .git/ran\n")
    commands = {"theirs": ("sh", "-ec", HUSKY), "ours": INSTALL["ours"]}
    for number, who in enumerate(order.split()):
        world.run(*commands[who], cwd=clone.path)
        if number:
            assert push_is_queued(clone) and (clone.path / ".git/ran").read_text() == "\n" * number
    assert not clone.ctl("status").stderr
    clone.ctl("hooks", "remove")
    assert clone.git("config", "core.hooksPath") == ".husky/_" and "include" not in clone.git("config", "-l", "--local")
    assert not push_is_queued(clone) and (clone.path / ".git/ran").read_text() == "\n" * (number + 1)


@pytest.mark.parametrize("command", ["install", "remove"])
def test_a_hooks_path_that_an_earlier_release_replaced_comes_back(world, clone, command):
    world.run("sh", "-ec", HUSKY, cwd=clone.path)
    clone.ctl("hooks", "install")
    clone.git("config", "--remove-section", "include")
    clone.git("config", "core.hooksPath", clone.path / ".git/sluice-hooks")
    setup = clone.path / ".git/sluice-hooks.json"
    setup.write_text(json.dumps(json.loads(setup.read_text()) | {"hooks_path_was_local": True}))
    clone.ctl("hooks", command)
    assert clone.git("config", "--local", "core.hooksPath") == ".husky/_"

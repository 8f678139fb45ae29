"""What is taken from a repair: on the host, and as it comes back from a pod, for which a folder stands in."""

import os
import subprocess
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from sluiced.places.kubernetes import work
from sluiced.places.runner import CheckRunner
from sluiced.places.sandbox import WORK, Deadline
from tests.sluiced.places.repairs import repair, taken


class FolderPod:
    def __init__(self, folder):
        self._folder = folder

    def shell(self, purpose, script, deadline):
        return subprocess.check_output(["sh", "-ec", script.replace(f"cd {WORK}", f"cd {self._folder}", 1)])

    @contextmanager
    def session(self, command, deadline):
        sent = bytearray()

        def finish(keep):
            keep(self.shell("", os.fsdecode(bytes(sent)), deadline))
            return 0

        yield SimpleNamespace(write=sent.extend, end_input=lambda: None, finish=finish)


@pytest.fixture(params=["here", "from a pod"])
def host(request, host, monkeypatch):
    take = CheckRunner._take_repair

    def bring_back(runner, run, worked_in):
        deadline = Deadline(60, threading.Event())
        with runner._lent(run.job, run.source, deadline) as checkout:
            work.bring_back(FolderPod(worked_in.tree), run.job.repair, checkout, deadline)
            take(runner, run, checkout)

    if request.param == "from a pod":
        monkeypatch.setattr(CheckRunner, "_take_repair", bring_back)
    return host


def test_a_file_that_git_ignores_is_taken_if_it_is_staged(host):
    files = taken(host, repair(host, "git mv src/tool src/tool.bak; echo junk > src/other.bak"))
    assert {"src/tool", "src/tool.bak", "src/other.bak"} & files.keys() == {"src/tool.bak"}


def test_a_file_in_the_place_of_a_folder_does_not_remove_what_may_not_be_changed(host):
    ended = repair(host, "rm -r src/d; echo file > src/d", paths=("src/*", "!src/d/f"))
    assert ended.verdict == "failed" and "would remove src/d/f" in ended.reason


def test_one_secret_may_not_take_the_place_of_another(host):
    host.secrets = {"KEY": "hunter22", "WORD": "theirs"}
    ended = repair(host, 'echo "$KEY" > src/log', secrets=("KEY", "WORD"))
    assert ended.verdict == "failed" and "contains a secret" in ended.reason


def test_a_conflict_in_a_file_that_lfs_keeps_is_never_taken_for_mended(host):
    host.project.commit({".gitattributes": "src/old filter=lfs\n"})
    ended = repair(host, "git rm -q src/old; echo both > src/log")
    assert ended.verdict == "failed" and "conflict in Git LFS" in ended.reason


def test_an_edit_that_is_carried_to_a_file_which_may_not_be_changed_is_not_lost(host):
    ended = repair(host, "echo theirs >> README; git checkout --ours src/log")
    assert ended.verdict == "failed" and "gave up the change to src/log, and README" in ended.reason


def test_nor_is_one_that_is_ported_in_other_words(host):
    ended = repair(host, "echo ported > new; git add new; git checkout --ours src/log")
    assert ended.verdict == "failed" and "gave up the change to src/log, and new" in ended.reason


def test_one_side_may_be_chosen_beside_files_that_were_only_left_lying(host):
    script = "echo said > agent.log; cp src/log src/copy.bak; git checkout --ours src/log; echo mine > src/tool"
    assert taken(host, repair(host, script))["src/log"][1] == "ours"


def test_backups_and_notes_are_left_and_spoil_nothing(host):
    script = (
        "cp src/log seen; echo theirs > src/log.bak; printf 'I kept\\nnot\\ntheirs\\n' > notes; echo both > src/log"
    )
    assert {"seen", "src/log.bak", "notes"}.isdisjoint(taken(host, repair(host, script)))


@pytest.mark.parametrize("move", ["cat src/tool >> README; rm src/tool", "mv src/tool README"])
def test_work_that_is_moved_to_a_tracked_file_is_not_taken_by_half(host, move):
    ended = repair(host, f"{move}; echo both > src/log; echo new > src/new")
    assert ended.verdict == "failed" and "moved work to README" in ended.reason


def test_a_new_file_is_ignored_as_the_repair_has_left_the_rules(host):
    files = taken(host, repair(host, ": > .gitignore; echo a > src/a.bak; echo b > src/b; git add -f src/log"))
    assert {"src/a.bak", "src/b"} <= files.keys()

"""Pull requests that a real Gitea shows as conflicting are repaired, reviewed again and marked as merged."""

import re

import pytest

from tests.support.forges.projects import project_on
from tests.support.waiting import until
from tests.system.pull_requests import story
from tests.system.queue.test_repairs import JOIN, repair
from tests.system.trust.forger import Key

pytestmark = pytest.mark.long

FILES = {"CHANGES": "0\n", "FORKS": "0\n"}


@pytest.mark.parametrize("merge", ["merge", "squash", "rebase"])
def test_a_conflict_is_repaired_and_reviewed(world, request, merge):
    key = Key(world, "peer")
    repairs = "".join(repair(path.lower(), JOIN.replace("CHANGES", path), paths=[path]) for path in FILES)
    files = story.files(world, merge, repairs, f'signers = ["{key.public}"]') | FILES
    with project_on("gitea", world, request, files) as project:

        def wait_for(pull, words):
            return until(lambda: re.search(words, project.comment(pull)), 120, 0.3)

        project.protect(approvals=1)
        first = project.propose({"CHANGES": "0\na\n", "FORKS": "0\na\n"})
        own, fork = project.propose({"CHANGES": "0\nb\n"}), project.propose({"FORKS": "0\nc\n"}, fork=True)
        for pull in (first, own, fork):
            project.review(pull.number)
        project.label(first.number)
        project.peer("--signing-key", key.path, poll="1s")
        wait_for(first, "Landed")
        until(lambda: not project.call("GET", f"pulls/{own.number}")["mergeable"])
        project.label(own.number)

        wait_for(own, r"(?s)1 approval of this head \(it has 0\).*pushed to this branch.*-=======")
        waiting = project.remote.owner.status(f"#{own.number}")
        pushed = project.remote.git("rev-parse", f"{own.branch}^1", f"{own.branch}^2", "main").split()
        assert pushed[0] == own.head == waiting["head"] and pushed[1] == pushed[2]
        project.review(own.number)
        until(lambda: project.look(own.number).state == "merged", 120, 0.3)
        assert project.remote.read("CHANGES") == "0\na\nb\n"
        landing = project.remote.git("log", "-1", "--format=%B", "main")
        assert "Sluice-Repair: changes" in landing and waiting["id"] in landing

        project.label(fork.number)
        ref, clone = wait_for(fork, r"git pull --ff-only upstream (\S+)")[1], project.remote.owner
        until(lambda: clone.git("ls-remote", "origin", ref))
        clone.branch(start=fork.head).git("pull", "--quiet", "--ff-only", "origin", ref)
        fork.head = clone.git("rev-parse", "HEAD")
        project.push_to_fork(fork)
        wait_for(fork, f"of `{fork.head[:7]}`")
        project.review(fork.number)
        until(lambda: project.look(fork.number).state == "merged", 120, 0.3)
        assert project.remote.read("FORKS") == "0\na\nc\n"

"""What `init` says to do on a forge, and what `doctor` checks there before the first policy lands."""

import re

import pytest

from sluice_core.model.forge import Protection
from sluice_core.policy.model import PullRequestRules
from sluice_core.policy.parse import read_policy
from sluiced.ctl.doctor.rules import examine_rules
from tests.support.forges.projects import project_on


@pytest.mark.parametrize(
    ("host", "words"),
    [
        ("gitea.example.com", ["write:issue", "push allowlist", "Manually merged", "status sluice"]),
        ("github.example.com", ["statuses, workflows and actions", "and members", "Always allow", "fine-grained"]),
        ("gitlab.example.com", ["scope api", "Allowed to push and merge", "check named sluice"]),
    ],
)
def test_init_prints_the_steps_of_the_forge_at_hand(clone, ctl, host, words):
    clone.git("remote", "set-url", "origin", f"git@{host}:team/shop.git")
    said = ctl("init", "--force", "--check", "true").stdout
    assert [one for one in (*words, "label queue", "sluicectl doctor") if one not in said] == []
    table = (clone.path / ".sluice.toml").read_text().partition("[pull_requests]\n")[2]
    rules = read_policy(f"[checks.a]\nrun = 'true'\n[pull_requests]\n{re.sub('(?m)^# ', '', table)}".encode(), "main")
    assert rules.pull_requests == PullRequestRules(page_url="https://sluice.example.com")
    assert set(re.findall(r"(?m)^# (\w+) =", table)) == set(PullRequestRules.__struct_fields__)


def faults(protection, **rules):
    found = examine_rules("main", protection, PullRequestRules(**rules))
    return [(one.status, f"{one.message}; {one.hint}") for one in found]


def test_each_rule_that_cannot_be_evaluated_fails_until_it_is_ignored():
    protection = Protection(opaque_rules=("code_scanning", "lock_branch"))
    assert [status for status, _ in faults(protection)] == ["fail", "fail"]
    (failed, why), (warned, what) = faults(protection, ignore_rules=("code_scanning", "lock"))
    assert (failed, warned) == ("fail", "warn") and '"lock_branch" to ignore_rules' in why and "has lock," in what
    assert faults(protection, ignore_rules=protection.opaque_rules) == []


def test_auto_needs_a_review_from_the_forge_or_the_policy():
    assert [status for status, _ in faults(Protection(), auto=True)] == ["fail"]
    assert faults(Protection(approvals=1), auto=True) == faults(Protection(), auto=True, approvals=1) == []


@pytest.mark.slow
def test_doctor_examines_the_forge_before_the_first_policy_lands(world, request, ctl, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{world.root}/none")
    policy = '[checks.tests]\nrun = "true"\n[pull_requests]\n'
    with project_on("github", world, request, {}) as project:
        clone, config = project.remote.owner.branch("policy"), project.config()

        def doctor():
            return ctl("doctor", "--config", config, at=clone.path, code=1).stdout

        said = doctor()
        assert "goes by the defaults" in said and "label queue" in said
        (clone.path / ".sluice.toml").write_text(f'{policy}label = "ship"\n')
        said = doctor()
        assert "in this worktree" in said and "has no label ship" in said
        clone.commit({".sluice.toml": f"{policy}auto = true\n"})
        id = ctl("submit", "--json", at=clone.path).json["id"]
        (clone.path / ".sluice.toml").unlink()
        said = doctor()
        assert f"goes by the one in {id}" in said and "fail  rules     auto = true" in said

"""What `init` tells people to write in a workflow of Actions."""

import pytest
import yaml

from sluiced.forges.registry import find_workflows

MATRIX = {"strategy": {"matrix": {"os": ["linux", "mac"]}}}


def read(root, **workflow):
    (folder := root / ".github/workflows").mkdir(parents=True, exist_ok=True)
    (folder / "ci.yml").write_text(yaml.safe_dump({"on": "push", "jobs": {"test": {}}} | workflow))
    (found,) = find_workflows(root, "github")
    return found.statuses, yaml.safe_load(found.trigger)


@pytest.mark.parametrize(
    ("name", "status", "is_renamed"),
    [
        ("${{ matrix.os }}", "test (*)", True),
        ("${{ matrix.os }} / ${{ matrix.python }}", "test (* / *)", True),
        ("docs ${{ matrix.os }}", "test (docs *)", True),
        ("${{ matrix.os }} tests", "* tests", False),
        ("on ${{ inputs.place }} only", "on * only (*)", False),
    ],
)
def test_a_name_that_would_match_other_jobs_is_given_a_better_one(tmp_path, name, status, is_renamed):
    jobs = {"test": MATRIX | {"name": name}, "deploy": {"name": "docs upload", "if": "false"}}
    edit = {"jobs": {"test": {"name": f"test ({name})"}}} if is_renamed else None
    assert read(tmp_path, jobs=jobs) == ([status], edit)
    if edit:
        jobs["test"] |= edit["jobs"]["test"]
        assert read(tmp_path, jobs=jobs) == ([status], None)


@pytest.mark.parametrize(
    ("group", "is_shared"),
    [
        ("${{ github.workflow }}-${{ github.head_ref }}", True),
        ("ci: ${{ github.event.pull_request.number }}", True),
        ("tests", True),
        ("${{ github.head_ref || github.run_id }}", False),
        ("${{ github.workflow }}-${{ github.ref }}", False),
    ],
)
def test_a_group_that_trials_would_share_is_given_the_branch(tmp_path, group, is_shared):
    edit = {"concurrency": {"group": group + "-${{ github.ref }}"}}
    assert read(tmp_path, concurrency={"group": group, "cancel-in-progress": True})[1] == (edit if is_shared else None)
    assert read(tmp_path, jobs={"test": {"concurrency": group}})[1] == ({"jobs": {"test": edit}} if is_shared else None)

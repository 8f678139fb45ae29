import pytest

from sluiced.forges.registry import find_workflows

ACTIONS = """\
name: ci
on: [pull_request]
jobs:
  lint: {name: "Lint [fast]"}
  test: {strategy: {matrix: {python: [1, 2]}}}
  e2e: {name: "e2e on ${{ matrix.os }}"}
  deploy: {if: "github.ref == 'main'"}
  smoke: {needs: deploy}
"""
GITLAB = """\
workflow: {rules: [{if: $CI_MERGE_REQUEST_ID}]}
variables: {A: b}
.template: {script: x}
unit: {script: !reference [.template, script], parallel: 3}
release: {script: x, when: manual}
.nightly: &nightly {only: [schedules]}
slow: {extends: .nightly}
slower: {<<: *nightly}
"""


def found(root, kind, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text if isinstance(text, bytes) else text.encode())
    return [(workflow.statuses, bool(workflow.trigger)) for workflow in find_workflows(root, kind)]


@pytest.mark.parametrize("save", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_each_forge_has_its_own_names_for_the_jobs(tmp_path, save):
    files = {".github/workflows/ci.yml": save(ACTIONS), ".gitlab-ci.yml": save(GITLAB)}
    names = ["Lint [[]fast]", "test (*)", "e2e on *"]
    assert found(tmp_path, "github", files) == [(names, True)]
    assert found(tmp_path, "gitea", files) == [([f"ci / {name} (push)" for name in names], True)]
    assert found(tmp_path, "gitlab", files) == [(["unit[ :]*"], True)]
    left_out = [set(find_workflows(tmp_path, kind)[0].left_out) for kind in ("github", "gitlab")]
    assert left_out == [{"deploy", "smoke"}, {"release", "slow", "slower"}]


@pytest.mark.parametrize(
    ("on", "needs_trigger"),
    [
        ("push", [False]),
        ("{push: {branches: [main, 'sluice-ci/**']}}", [False]),
        ("{push: {paths: [src]}}", [True]),
        ("{push: {branches: [main]}, pull_request: }", [True]),
        ("{push: {tags: [v*]}}", []),
        ("[unclosed", []),
        ('"\\U00110000"', []),
    ],
)
def test_a_trigger_is_asked_of_workflows_that_test_changes_and_lack_it(tmp_path, on, needs_trigger):
    files = {".github/workflows/a.yaml": f"on: {on}\njobs: {{test: }}\n"}
    assert [trigger for _, trigger in found(tmp_path, "github", files)] == needs_trigger


def test_on_an_unknown_forge_the_files_tell_whose_they_are(tmp_path):
    workflow = "name: ci\non: push\njobs: {test: }\n"
    assert found(tmp_path, "", {".github/workflows/a.yml": workflow}) == [(["test"], False)]
    assert found(tmp_path, "", {".gitlab-ci.yml": GITLAB}) == [(["test"], False), (["unit[ :]*"], True)]
    assert found(tmp_path, "", {".gitea/workflows/a.yml": workflow}) == [
        (["ci / test (push)"], False),
        (["unit[ :]*"], True),
    ]

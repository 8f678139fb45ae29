"""Proposing a check from the CI's definition, and the trigger that its workflows need."""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from sluice_core.base.limits import MIB
from sluice_core.base.names import CI_BRANCHES
from sluice_core.policy.model import CI_PATHS

MAX_WORKFLOW_BYTES = MIB

_GITLAB = ".gitlab-ci.yml"
_GITLAB_KEYWORDS = ("default", "include", "stages", "variables", "workflow", "image", "services", "cache", "spec")
_OF_ACTIONS = f'on:\n  push:\n    branches: ["{CI_BRANCHES}**"]  # Beside those that it has, and with no `paths`.'
_OF_GITLAB = f"workflow:\n  rules:\n    - if: $CI_COMMIT_BRANCH =~ /^{CI_BRANCHES[:-1]}\\//  # Before the others."


class Workflow(NamedTuple):
    path: str
    statuses: list[str]
    trigger: str  # What to add to it. Empty if it runs on trial branches already.


def find(root: Path, forge_kind: str) -> list[Workflow]:
    """Those that test changes, among the files that this kind of forge reads."""
    folders = [path for path in reversed(CI_PATHS) if (root / path).is_dir()]
    is_gitea = forge_kind == "gitea" or (not forge_kind and any(not one.startswith(".github") for one in folders))
    # Gitea reads only the first folder that there is.
    folders = (
        folders[:1] if is_gitea else [one for one in folders if one.startswith(".github") and forge_kind != "gitlab"]
    )
    files = [path for folder in folders for path in sorted((root / folder).glob("*.y*ml"))]
    found = [_of_actions(str(path.relative_to(root)), _read(path), is_gitea=is_gitea) for path in files]
    found += [_of_gitlab(_read(root / _GITLAB))] if forge_kind in ("gitlab", "") else []
    return [workflow for workflow in found if workflow.statuses]


def _read(path: Path) -> dict[str, Any]:
    """Every value is read as text, so `on` stays a word, and tags such as `!reference` do no harm."""
    try:
        if path.stat().st_size > MAX_WORKFLOW_BYTES:
            return {}
        return _table([None, *yaml.load_all(path.read_bytes(), yaml.BaseLoader)][-1])
    except (OSError, yaml.YAMLError, RecursionError):
        return {}


def _table(value: object) -> dict[str, Any]:
    """A word, or a list of words, is short for a table with those keys."""
    words = [value] if isinstance(value, str) and value else value if isinstance(value, list) else []
    return value if isinstance(value, dict) else {word: {} for word in words if isinstance(word, str)}


def _of_actions(path: str, workflow: dict[str, Any], *, is_gitea: bool) -> Workflow:
    events = _table(workflow.get("on"))
    push = _table(events.get("push"))
    on_every_push = "push" in events and not push.keys() & {"branches", "tags"}
    on_trials = any(one in ("**", f"{CI_BRANCHES}*", f"{CI_BRANCHES}**") for one in _table(push.get("branches")))
    # One that runs only on pushes to certain branches or tags is likely to deploy or release.
    if not (on_every_push or on_trials or events.keys() & {"pull_request", "merge_group"}):
        return Workflow(path, [], "")
    title = _name(workflow.get("name"), path.rpartition("/")[2])
    names = [f"{title} / {name} (push)" if is_gitea else name for name in _job_names(_table(workflow.get("jobs")))]
    is_ready = (on_every_push or on_trials) and not push.keys() & {"paths", "paths-ignore"}
    return Workflow(path, names, "" if is_ready else _OF_ACTIONS)


def _job_names(jobs: dict[str, Any]) -> Iterator[str]:
    """A job with a condition may be skipped, which is no result, so it is left out."""
    for id, job in ((id, _table(job)) for id, job in jobs.items()):
        if "if" not in job or "always()" in str(job["if"]):
            name = _name(job.get("name"), id)
            has_variants = "matrix" in _table(job.get("strategy")) or "uses" in job
            yield name + "*" * (has_variants and not name.endswith("*"))


def _name(given: object, otherwise: str) -> str:
    """As a glob, in which `*` stands for all from the first expression on."""
    fixed, expression, _ = " ".join((given if isinstance(given, str) and given else otherwise).split()).partition("${{")
    return glob.escape(fixed) + "*" * bool(expression)


def _of_gitlab(pipeline: dict[str, Any]) -> Workflow:
    jobs = {name: job for name, job in pipeline.items() if isinstance(job, dict) and name not in _GITLAB_KEYWORDS}
    names = [
        glob.escape(name) + "*" * ("parallel" in job)
        for name, job in jobs.items()
        if not name.startswith(".")
        and not job.keys() & {"rules", "only", "when", "environment", "allow_failure", "trigger"}
    ]
    rules = _table(pipeline.get("workflow")).get("rules")
    is_ready = not isinstance(rules, list) or any(CI_BRANCHES[:-1] in str(_table(rule).get("if")) for rule in rules)
    return Workflow(_GITLAB, names, "" if is_ready else _OF_GITLAB)

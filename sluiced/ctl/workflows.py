"""Proposing a check from the CI's definition, and the trigger that its workflows need."""

import glob
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from sluice_core.base.limits import MIB
from sluice_core.base.names import CI_BRANCHES
from sluice_core.policy.model import CI_PATHS

MAX_WORKFLOW_BYTES = MIB

_GITLAB = ".gitlab-ci.yml"
_GITLAB_KEYWORDS = ("default", "include", "stages", "variables", "workflow", "image", "services", "cache", "spec")
_GITLAB_CONDITIONS = ("rules", "only", "when", "environment", "allow_failure", "trigger")
_OF_ACTIONS = f'on:\n  push:\n    branches: ["{CI_BRANCHES}**"]  # Beside those that it has, and with no `paths`.'
_OF_GITLAB = f"workflow:\n  rules:\n    - if: $CI_COMMIT_BRANCH =~ /^{CI_BRANCHES[:-1]}\\//  # Before the others."


class Workflow(NamedTuple):
    path: str
    statuses: list[str]
    trigger: str  # What to add to it. Empty if it runs on trial branches already.
    left_out: tuple[str, ...] = ()  # Jobs that may not run on a trial, which would then give no result.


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
    return [workflow for workflow in found if workflow.statuses or workflow.left_out]


def _read(path: Path) -> dict[str, Any]:
    """Every value is read as text, so `on` stays a word, and tags such as `!reference` do no harm."""
    try:
        if path.stat().st_size > MAX_WORKFLOW_BYTES:
            return {}
        return _table([None, *yaml.load_all(path.read_bytes(), yaml.BaseLoader)][-1])
    except (OSError, yaml.YAMLError, RecursionError, ValueError, OverflowError):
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
    jobs = {id: _table(job) for id, job in _table(workflow.get("jobs")).items()}
    always = {id for id, job in jobs.items() if isinstance(job.get("if"), str) and "always()" in job["if"]}
    left_out = _with_dependents({id: job for id, job in jobs.items() if id not in always}, ("if",), ("needs",))
    names = [_job_name(id, job) for id, job in jobs.items() if id not in left_out]
    is_ready = (on_every_push or on_trials) and not push.keys() & {"paths", "paths-ignore"}
    statuses = [f"{title} / {name} (push)" if is_gitea else name for name in names]
    return Workflow(path, statuses, "" if is_ready else _OF_ACTIONS, left_out)


def _with_dependents(
    jobs: dict[str, dict[str, Any]], conditions: tuple[str, ...], links: tuple[str, ...]
) -> tuple[str, ...]:
    """The jobs that have one of the `conditions`, and all that name one of those under one of the `links`."""
    dependents: dict[str, list[str]] = {}
    for id, job in jobs.items():
        for other in (other for link in links for other in _table(job.get(link))):
            dependents.setdefault(other, []).append(id)
    found = [id for id, job in jobs.items() if any(key in job or key in _table(job.get("<<")) for key in conditions)]
    for id in found:
        found += dependents.pop(id, ())
    return tuple(dict.fromkeys(found))


def _job_name(id: str, job: dict[str, Any]) -> str:
    name = _name(job.get("name"), id)
    if name.endswith("*"):
        return name
    return name + " (*)" * ("matrix" in _table(job.get("strategy"))) + " / *" * ("uses" in job)


def _name(given: object, otherwise: str) -> str:
    """As a glob, in which `*` stands for all from the first expression on."""
    fixed, expression, _ = " ".join((given if isinstance(given, str) and given else otherwise).split()).partition("${{")
    return glob.escape(fixed) + "*" * bool(expression)


def _of_gitlab(pipeline: dict[str, Any]) -> Workflow:
    jobs = {name: job for name, job in pipeline.items() if isinstance(job, dict) and name not in _GITLAB_KEYWORDS}
    left_out = _with_dependents(jobs, _GITLAB_CONDITIONS, ("extends", "needs"))
    real = {name: job for name, job in jobs.items() if not name.startswith(".")}
    names = [glob.escape(name) + "[ :]*" * ("parallel" in job) for name, job in real.items() if name not in left_out]
    rules = _table(pipeline.get("workflow")).get("rules")
    is_ready = not isinstance(rules, list) or any(CI_BRANCHES[:-1] in str(_table(rule).get("if")) for rule in rules)
    return Workflow(_GITLAB, names, "" if is_ready else _OF_GITLAB, tuple(name for name in left_out if name in real))

"""The statuses that workflows of Actions would report on a trial."""

import glob
from pathlib import Path
from typing import Any

from sluice_core.base.names import CI_BRANCHES
from sluiced.forges.workflows import Workflow, as_table, read_yaml, with_dependents

_TRIGGER = f'on:\n  push:\n    branches: ["{CI_BRANCHES}**"]  # Beside those that it has, and with no `paths`.'


def read_workflows(root: Path, folder: str, status_name: str = "{job}") -> list[Workflow]:
    files = sorted((root / folder).glob("*.y*ml"))
    return [_workflow(f"{folder}/{file.name}", read_yaml(file), status_name) for file in files]


def _workflow(path: str, workflow: dict[str, Any], status_name: str) -> Workflow:
    events = as_table(workflow.get("on"))
    push = as_table(events.get("push"))
    on_every_push = "push" in events and not push.keys() & {"branches", "tags"}
    on_trials = any(one in ("**", f"{CI_BRANCHES}*", f"{CI_BRANCHES}**") for one in as_table(push.get("branches")))
    # One that runs only on pushes to certain branches or tags is likely to deploy or release.
    if not (on_every_push or on_trials or events.keys() & {"pull_request", "merge_group"}):
        return Workflow(path, [], "")
    title = _name(workflow.get("name"), path.rpartition("/")[2])
    jobs = {id: as_table(job) for id, job in as_table(workflow.get("jobs")).items()}
    always = {id for id, job in jobs.items() if isinstance(job.get("if"), str) and "always()" in job["if"]}
    left_out = with_dependents({id: job for id, job in jobs.items() if id not in always}, ("if",), ("needs",))
    names = [_job_name(id, job) for id, job in jobs.items() if id not in left_out]
    is_ready = (on_every_push or on_trials) and not push.keys() & {"paths", "paths-ignore"}
    statuses = [status_name.format(workflow=title, job=name) for name in names]
    return Workflow(path, statuses, "" if is_ready else _TRIGGER, left_out)


def _job_name(id: str, job: dict[str, Any]) -> str:
    name = _name(job.get("name"), id)
    if name.endswith("*"):
        return name
    name = f"{name} (*)" if "matrix" in as_table(job.get("strategy")) else name
    return f"{name} / *" if "uses" in job else name


def _name(given: object, otherwise: str) -> str:
    """As a glob, in which `*` stands for all from the first expression on."""
    fixed, expression, _ = " ".join((given if isinstance(given, str) and given else otherwise).split()).partition("${{")
    return glob.escape(fixed) + ("*" if expression else "")

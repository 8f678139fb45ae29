"""The statuses that workflows of Actions would report on a trial, and what each must be given to do so."""

import glob
import json
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from sluice_core.base.names import CI_BRANCHES
from sluiced.forges.workflows import Workflow, as_table, read_yaml, with_dependents

_TRIGGER = f'on:\n  push:\n    branches: ["{CI_BRANCHES}**"]  # Beside those that it has, and with no `paths`.'
_EXPRESSION = re.compile(r"\$\{\{.*?(?:\}\}|$)")
# Each trial is a push of its own commit to its own branch. Such as `github.head_ref` are empty on a push.
_TELLS_TRIALS_APART = re.compile(
    r"\b(github|gitea|forge|forgejo)\.(ref|ref_name|sha|run_id|run_number|workflow_ref|event\.(after|ref))\b", re.I
)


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
    required = {id: job for id, job in jobs.items() if id not in left_out}
    others = [_text(jobs[id].get("name")) or id for id in left_out]
    renamed = {id: name for id, job in required.items() if (name := _better_name(id, job, others))}
    names = [_job_name(id, job | {"name": renamed.get(id, job.get("name"))}) for id, job in required.items()]
    is_ready = (on_every_push or on_trials) and not push.keys() & {"paths", "paths-ignore"}
    statuses = [status_name.format(workflow=title, job=name) for name in names]
    edits = [*([] if is_ready else [_TRIGGER]), *_own_group(workflow), *_job_edits(required, renamed)]
    return Workflow(path, statuses, "\n".join(edits), left_out)


def _better_name(id: str, job: dict[str, Any], others: list[str]) -> str:
    """For one whose glob would match any status, or a job that is skipped. Empty if its name will do."""
    if not _EXPRESSION.search(name := _text(job.get("name"))):
        return ""
    has_words = any(map(str.isalnum, _EXPRESSION.sub("", name)))
    return "" if has_words and not any(fnmatchcase(one, _name(name, id)) for one in others) else f"{id} ({name})"


def _job_edits(jobs: dict[str, dict[str, Any]], renamed: dict[str, str]) -> list[str]:
    lines: list[str] = []
    for id, job in jobs.items():
        own = [f"name: {_quoted(renamed[id])}  # So that it can be told from other jobs."] if id in renamed else []
        if own := [*own, *_own_group(job)]:
            lines += [f"  {id}:", *(f"    {line}" for line in own)]
    return ["jobs:", *lines] if lines else []


def _own_group(owner: dict[str, Any]) -> Iterator[str]:
    """A run that waits in a group is cancelled by the next, even without `cancel-in-progress`."""
    given = owner.get("concurrency")
    group = _text(given.get("group") if isinstance(given, dict) else given)
    if group and not _TELLS_TRIALS_APART.search(group):
        yield "concurrency:"
        yield f"  group: {_quoted(group + '-${{ github.ref }}')}  # Or trials cancel each other."


def _job_name(id: str, job: dict[str, Any]) -> str:
    """A matrix's values are added to a name that uses none of them."""
    name = _name(job.get("name"), id)
    if name.endswith("*"):
        return name
    uses_values = any("matrix" in one for one in _EXPRESSION.findall(_text(job.get("name"))))
    name = f"{name} (*)" if "matrix" in as_table(job.get("strategy")) and not uses_values else name
    return f"{name} / *" if "uses" in job else name


def _name(given: object, otherwise: str) -> str:
    """As a glob, in which `*` stands for each expression."""
    return "*".join(map(glob.escape, _EXPRESSION.split(_text(given) or otherwise)))


def _text(given: object) -> str:
    return " ".join(given.split()) if isinstance(given, str) else ""


def _quoted(text: str) -> str:
    """Only if YAML needs it."""
    return json.dumps(text, ensure_ascii=False) if re.search(r"^[^\w$]|: | #", text) else text

"""The statuses that a GitLab pipeline would report on a trial."""

import glob
from pathlib import Path

from sluice_core.base.names import CI_BRANCHES
from sluiced.forges.workflows import Workflow, as_table, read_yaml, with_dependents

_KEYWORDS = ("default", "include", "stages", "variables", "workflow", "image", "services", "cache", "spec")
_CONDITIONS = ("rules", "only", "when", "environment", "allow_failure", "trigger")
_TRIGGER = f"workflow:\n  rules:\n    - if: $CI_COMMIT_BRANCH =~ /^{CI_BRANCHES[:-1]}\\//  # Before the others."


def read_workflows(root: Path, path: str) -> list[Workflow]:
    pipeline = read_yaml(root / path)
    jobs = {name: job for name, job in pipeline.items() if isinstance(job, dict) and name not in _KEYWORDS}
    left_out = with_dependents(jobs, _CONDITIONS, ("extends", "needs"))
    real = {name: job for name, job in jobs.items() if not name.startswith(".")}
    required = (name for name in real if name not in left_out)
    names = [glob.escape(name) + ("[ :]*" if "parallel" in real[name] else "") for name in required]
    rules = as_table(pipeline.get("workflow")).get("rules")
    is_ready = not isinstance(rules, list) or any(CI_BRANCHES[:-1] in str(as_table(rule).get("if")) for rule in rules)
    return [Workflow(path, names, "" if is_ready else _TRIGGER, tuple(name for name in left_out if name in real))]

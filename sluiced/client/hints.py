"""Fitting a submission's hint to the clone that asks."""

from sluice_core.model.reports import Report
from sluiced.git.clone import Clone


def for_this_clone(clone: Clone, report: Report) -> Report:
    """A rejected head is mended where it is checked out. If no branch here has it, the hint says how to get it."""
    if (
        report["state"] not in ("conflict", "refused")
        or report["undoes"]
        or report["head_dropped"]
        or not report["hint"]
    ):
        return report
    missing = clone.git.run("rev-list", "-1", report["head"], "--not", "--branches", "HEAD", "--")
    if missing.ok and not missing.out:
        return report
    joint = " && " if report["hint"].startswith("git ") else ", then "
    return {**report, "hint": f"sluicectl checkout {report['id']}{joint}{report['hint']}"}

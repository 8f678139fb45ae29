"""Check runs as statuses, one for each name in each workflow.

A workflow's newer run replaces its older. Within one attempt, jobs of one name are different jobs, and the worst wins.
A run that ended badly, with no job to show for it, passes none of its jobs.
"""

from collections.abc import Iterator, Sequence

from sluice_core.model.forge import Status, StatusState
from sluiced.forges.github import replies

ACTIONS = "github-actions[bot]"
ACTIONS_APP = replies.App(0, "github-actions")
STATES: dict[str, StatusState] = {  # Any other is a failure.
    "success": "passed",
    "pending": "pending",
    "neutral": "skipped",
    "skipped": "skipped",
    "cancelled": "cancelled",
    "stale": "cancelled",
}
_WORST_FIRST = ("failed", "pending", "waiting", "cancelled", "skipped", "passed")


def is_of_actions(one: replies.CheckRun) -> bool:
    return one.app is not None and one.app.slug == ACTIONS_APP.slug


def suite(one: replies.CheckRun) -> int:
    return one.check_suite.id if one.check_suite else 0


def statuses(found: Sequence[replies.CheckRun], runs: Sequence[replies.WorkflowRun]) -> Iterator[Status]:
    by_suite = {run.check_suite_id: run for run in runs}
    unexplained = {run.check_suite_id: state for run in runs if (state := _unexplained(run, found))}
    namesakes: dict[tuple[str, str], list[replies.CheckRun]] = {}
    for one in found:
        namesakes.setdefault((one.name, _series(one, by_suite.get(suite(one)))), []).append(one)
    for (name, series), group in namesakes.items():
        one = _decisive(group)
        yield Status(
            name=name,
            state=unexplained.get(suite(one), "passed") if _state(one) == "passed" else _state(one),
            id=one.id,
            reporter=f"{one.app.slug if one.app else ''}[bot]",
            job=str(one.id) if is_of_actions(one) else "",
            url=one.html_url or "",
            series=series,
        )
    suites = {suite(one) for one in found}
    for series, run in {_workflow(run): run for run in sorted(runs, key=lambda run: run.id)}.items():
        if run.conclusion in ("failure", "startup_failure") and run.check_suite_id and run.check_suite_id not in suites:
            name = run.name or "a workflow"
            yield Status(name=name, state="failed", id=run.id, reporter=ACTIONS, url=run.html_url, series=series)


def _decisive(group: Sequence[replies.CheckRun]) -> replies.CheckRun:
    """Any other App makes a new check run of the same name to run one again."""
    newest = max(group, key=lambda one: one.id)
    if not (is_of_actions(newest) and suite(newest)):
        return newest
    last = max(map(suite, group))
    return min((one for one in group if suite(one) == last), key=lambda one: (_WORST_FIRST.index(_state(one)), -one.id))


def _series(one: replies.CheckRun, run: replies.WorkflowRun | None) -> str:
    if not is_of_actions(one):
        return f"app {one.app.id if one.app else 0}"
    return _workflow(run) if run else f"suite {suite(one)}"


def _workflow(run: replies.WorkflowRun) -> str:
    """A push and a pull request each start a run of it, and neither replaces the other."""
    return f"workflow {run.workflow_id} {run.event}"


def _unexplained(run: replies.WorkflowRun, found: Sequence[replies.CheckRun]) -> StatusState | None:
    if run.status != "completed" or not run.conclusion:
        return None
    state = STATES.get(run.conclusion, "failed")
    is_shown = any(_state(one) not in ("passed", "skipped") for one in found if suite(one) == run.check_suite_id)
    return state if state in ("failed", "cancelled") and not is_shown else None


def _state(one: replies.CheckRun) -> StatusState:
    if one.status == "completed":
        return STATES.get(one.conclusion or "", "failed")
    return "pending" if one.status == "in_progress" else "waiting"

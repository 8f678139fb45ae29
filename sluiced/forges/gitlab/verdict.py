"""GitLab's word on a merge request. `detailed_merge_status` names only the first condition that is not met."""

from collections.abc import Mapping

from sluice_core.base.text import one_line
from sluice_core.model.forge import Allowed, Blocked, ForgeVerdict, Undecided

EXTERNAL_CHECKS = "status_checks_must_pass"
# In words that follow "waits for".
REASONS = {
    "ci_must_pass": "its pipeline to pass",
    "ci_still_running": "its pipeline to pass",
    "commits_status": "its source branch to exist and have commits",
    "discussions_not_resolved": "its threads to be resolved",
    "draft_status": "its author to mark the draft as ready",
    "jira_association_missing": "a Jira issue to be named in it",
    "locked_lfs_files": "the files that it changes to be unlocked",
    "locked_paths": "the paths that it changes to be unlocked",
    "merge_request_blocked": "the merge requests that it depends on",
    "merge_time": "the time after which it may be merged",
    "not_approved": "the approvals that GitLab asks for",
    "not_open": "it to be open",
    "requested_changes": "the changes that a reviewer requested",
    "security_policy_pipeline_check": "the pipelines of its security policies to pass",
    "security_policy_violations": "its security policies to be met",
    "title_regex": "a title of the required form",
    EXTERNAL_CHECKS: "its external status checks",
}
# These hold whichever branch it is for.
OF_ANY_BASE = ("requested_changes", "merge_request_blocked", "merge_time", "jira_association_missing", "title_regex")

_UNSETTLED = ("unchecked", "checking", "preparing", "approvals_syncing")
_BEHIND_OR_IN_CONFLICT = ("need_rebase", "conflict", "broken_status")  # The last is an older name of a conflict.
_MET = ("success", "inactive", "warning")
_NAME_CHARS = 60


def for_sluice(is_own_check_open: bool) -> tuple[str, ...]:
    """The reasons that are sluice's business, and so may only mask others."""
    return (*_BEHIND_OR_IN_CONFLICT, EXTERNAL_CHECKS) if is_own_check_open else _BEHIND_OR_IN_CONFLICT


def of_status(status: str) -> ForgeVerdict:
    if status == "mergeable":
        return Allowed()
    return Undecided() if status in _UNSETTLED else _blocked(status)


def of_checks(checks: Mapping[str, str], ignored: tuple[str, ...]) -> ForgeVerdict:
    """From every condition, each on its own, so that none is masked. None if GitLab has not listed them."""
    unmet = {name: state for name, state in checks.items() if name not in ignored and state not in _MET}
    if failed := [name for name, state in unmet.items() if state != "checking"]:
        return _blocked(failed[0])
    if unmet:
        # A pipeline may run for an hour, which is no lag.
        return _blocked("ci_must_pass") if "ci_must_pass" in unmet else Undecided()
    return Allowed() if checks else None


def _blocked(reason: str) -> Blocked:
    unknown = f"GitLab to allow the merge (it says {one_line(reason, _NAME_CHARS)})"
    return Blocked(REASONS.get(reason, unknown))

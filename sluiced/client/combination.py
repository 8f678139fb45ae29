"""Forming again, in the client's cache, the candidate that a submission failed on."""

from collections.abc import Callable

from sluice_core.checks import keys
from sluice_core.merge import candidates
from sluice_core.model.facts import Built, Form, Formed
from sluice_core.model.reports import Report
from sluice_core.queue import lookup
from sluice_core.report.queries import queue_of
from sluice_core.report.status import Snapshot
from sluiced.client.answers import answer
from sluiced.git.fact_cache import FactCache
from sluiced.git.remote import GitRemote
from sluiced.system.errors import Denied


def failed_combination(snapshot: Snapshot, remote: GitRemote, fetch_logs: Callable[[str], object], id: str) -> Report:
    """A rejected head is pinned no longer, but a host may keep it with its logs, and the remote until it prunes."""
    found = answer(snapshot, {"about": "failures", "id": id})
    report, failures = found["submission"], found["failures"]
    id = report["id"]
    if not failures:
        raise Denied("not_failed", f"{id} has no failed run: its state is {report['state']}", f"sluicectl status {id}")
    records, base = queue_of(snapshot, report["branch"]).records, failures[0]["base"]
    members = [submission for member in failures[0]["submissions"] if (submission := lookup.find(records, member))]
    query = Form(base, tuple(candidates.part(submission) for submission in members))
    needed = [base, *(submission.head for submission in members)]
    for host in dict.fromkeys(failure["host"] for failure in failures):
        if not all(map(remote.has, needed)):
            fetch_logs(host)
    for commit in needed:
        if not remote.has(commit):
            remote.fetch_commit(commit)
    formed = remote.answer(query) if all(map(remote.has, needed)) else None
    if not isinstance(formed, Formed):
        hint = f"run it in a clone that has {report['head']}, such as that of {report['submitter']}"
        raise Denied("commits_gone", f"the remote no longer has the commits that {id} failed on", hint)
    checks = list(dict.fromkeys(failure["check"] for failure in failures if failure["base"] == base))
    commit = formed.commit
    tip = keys.read_tip(FactCache(remote.answer), records.branch, base)
    if isinstance(tip, keys.Tip) and any(check.history and check.name in checks for check in tip.policy.checks):
        built = remote.answer(candidates.preview(tip, members))
        commit = built.commit if isinstance(built, Built) else commit
    return {
        "id": id,
        "branch": report["branch"],
        "base": base,
        "submissions": [submission.id for submission in members],
        "commit": commit,
        "failed_checks": checks,
    }

"""Forming again, in the client's cache, the candidate that a submission failed on."""

from sluice_core.checks import keys
from sluice_core.intake.retry import head_dropped
from sluice_core.merge import candidates
from sluice_core.model.facts import Built, Form, Formed
from sluice_core.model.reports import Report
from sluice_core.model.snapshots import Snapshot
from sluice_core.queue import kept_heads, lookup
from sluice_core.report.queries import queue_of
from sluiced.client.answers import answer, refused
from sluiced.git.fact_cache import FactCache
from sluiced.git.remote import GitRemote
from sluiced.system.errors import Denied


def failed_combination(snapshot: Snapshot, remote: GitRemote, id: str) -> Report:
    """For a submission that was rejected with no failed run, that is its head alone, with no `base`."""
    found = answer(snapshot, {"about": "failures", "id": id})
    report, failures = found["submission"], found["failures"]
    id, records = report["id"], queue_of(snapshot, report["branch"]).records
    about = {"id": id, "branch": report["branch"]}
    if report["head_dropped"]:
        raise refused(head_dropped(id))
    if not failures and (rejected := lookup.find(records, id)) and kept_heads.is_rejected(rejected):
        remote.fetch_head(rejected.head)
        if not remote.objects.is_commit(rejected.head):
            raise _gone(report, f"the head of {id}")
        return about | {"base": None, "submissions": [id], "commit": rejected.head, "failed_checks": []}
    if not failures:
        raise Denied("not_failed", f"{id} has no failed run: its state is {report['state']}", f"sluicectl status {id}")
    base = failures[0]["base"]
    members = [submission for member in failures[0]["submissions"] if (submission := lookup.find(records, member))]
    query = Form(base, tuple(candidates.part(submission) for submission in members))
    needed = [base, *(submission.head for submission in members)]
    for commit in needed:
        remote.fetch_head(commit)
    formed = remote.answer(query) if all(map(remote.has, needed)) else None
    if not isinstance(formed, Formed):
        raise _gone(report, f"the commits that {id} failed on")
    checks = list(dict.fromkeys(failure["check"] for failure in failures if failure["base"] == base))
    commit = formed.commit
    tip = keys.read_tip(FactCache(remote.answer), records.branch, base)
    if isinstance(tip, keys.Tip) and any(check.history and check.name in checks for check in tip.policy.checks):
        built = remote.answer(candidates.preview(tip, members))
        commit = built.commit if isinstance(built, Built) else commit
    ids = [submission.id for submission in members]
    return about | {"base": base, "submissions": ids, "commit": commit, "failed_checks": checks}


def _gone(report: Report, what: str) -> Denied:
    hint = f"run it in a clone that has {report['head']}, such as that of {report['submitter']}"
    return Denied("commits_gone", f"the remote no longer has {what}", hint)

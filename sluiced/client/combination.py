"""Forming again, in the client's cache, the candidate that a submission failed on, or the merge that conflicts."""

from typing import NamedTuple

from sluice_core.checks import keys
from sluice_core.intake.finishing import rebase_past_force_push
from sluice_core.intake.retry import why_withheld
from sluice_core.merge import candidates
from sluice_core.model.facts import Built, Contains, Facts, Form, Formed, Merge, Merging, Own
from sluice_core.model.outcomes import Conflict, Failed
from sluice_core.model.reports import Report
from sluice_core.model.snapshots import BranchSnapshot, Snapshot
from sluice_core.model.submissions import Submission
from sluice_core.queue import kept_heads, lookup
from sluice_core.repairs import brief
from sluice_core.report.advice import to_finish, work_brought_back
from sluice_core.report.queries import queue_of
from sluiced.client.answers import answer, refused
from sluiced.git.fact_cache import FactCache
from sluiced.git.remote import GitRemote
from sluiced.system.errors import Denied


class Combination(NamedTuple):
    report: Report
    brief: str = ""
    merge: Merge | None = None  # To be left in progress, on the report's `commit`.
    # Git would take a merge commit to mean something else than sluice's merge has, as after a squash or an undo.
    is_plain: bool = True
    hint: str = ""  # What to do with a head that comes alone.

    @property
    def objects(self) -> list[str]:
        """What a clone needs. No commit may hold a stage of a base that was itself merged."""
        if not self.merge:
            return [self.report["commit"]]
        return [
            self.merge.commit,
            *{stage.oid for stage in self.merge.stages if stage.number == 1 and stage.mode != "160000"},
        ]


def failed_combination(snapshot: Snapshot, remote: GitRemote, id: str, remote_name: str) -> Combination:
    """A conflict is merged with the present tip. Any other rejection with no failed run gives its head alone.

    So does one that a force push has since touched.
    """
    found = answer(snapshot, {"about": "failures", "id": id})
    report, failures = found["submission"], found["failures"]
    queue, ask = queue_of(snapshot, report["branch"]), FactCache(remote.answer)
    id, records = report["id"], queue.records
    about = {"id": id, "branch": report["branch"], "head": report["head"], "conflict_paths": [], "warnings": []}
    if (asked := lookup.find(records, id)) and (refusal := why_withheld(asked)):
        raise refused(refusal)
    if rejected := asked if asked and kept_heads.is_rejected(asked) else None:
        remote.fetch_head(rejected.head)
        if not remote.objects.is_commit(rejected.head):
            raise _gone(report, f"the head of {id}")
        about |= {"base": None, "submissions": [id], "commit": rejected.head, "failed_checks": []}
        if hint := _after_force_push(queue, ask, rejected, failures, remote_name):
            warning = f"{records.branch} has been force-pushed, so this is the head alone"
            return Combination(about | {"warnings": [warning]}, hint=hint)
    if rejected and not failures:
        return _with_no_failed_run(queue, ask, rejected, about, remote_name)
    if not failures:
        raise Denied("not_failed", f"{id} has no failed run: its state is {report['state']}", f"sluicectl status {id}")
    base = failures[0]["base"]
    members = [submission for member in failures[0]["submissions"] if (submission := lookup.find(records, member))]
    query = Form(base, tuple(candidates.part(submission) for submission in members))
    needed = [base, *(submission.head for submission in members)]
    for commit in needed:
        remote.fetch_head(commit)
    needed += [submission.mending.commit for submission in members if submission.mending.steps]
    formed = remote.answer(query) if all(map(remote.has, needed)) else None
    if not isinstance(formed, Formed):
        raise _gone(report, f"the commits that {id} failed on")
    checks = list(dict.fromkeys(failure["check"] for failure in failures if failure["base"] == base))
    commit = formed.commit
    tip = keys.read_tip(ask, records.branch, base)
    owned = [own for own in formed.owned if own]
    if isinstance(tip, keys.Tip):
        has_history = any(check.history and check.name in checks for check in tip.policy.checks)
        if has_history or not all(own.is_plain for own in owned):
            built = remote.answer(candidates.preview(tip, members))
            commit = built.commit if isinstance(built, Built) else commit
    about["warnings"] = [one for own in owned for one in work_brought_back(own, records.branch, remote_name)]
    ids = [submission.id for submission in members]
    about |= {"base": base, "submissions": ids, "commit": commit, "failed_checks": checks}
    if (blamed := lookup.find(records, id)) and isinstance(blamed.stage, Failed) and not blamed.undoes:
        return Combination(about, brief.write(records, ask, base, blamed, failed=blamed.stage, is_committed=True))
    return Combination(about)


def _with_no_failed_run(
    queue: BranchSnapshot, ask: Facts, rejected: Submission, about: Report, remote_name: str
) -> Combination:
    records = queue.records
    onto = queue.tip if isinstance(rejected.stage, Conflict) else None
    if not onto or not (merge := ask(Merging(onto, candidates.part(rejected)))).commit:
        return Combination(about, hint=to_finish(records, rejected, remote_name))
    own = ask(Own(rejected.head, onto))
    about |= {"base": onto, "commit": onto, "conflict_paths": merge.conflict_paths}
    about["warnings"] = list(work_brought_back(own, records.branch, remote_name))
    text = brief.write(records, ask, onto, rejected, conflicts=merge.conflicts)
    return Combination(about, text, merge, own.is_plain)


def _after_force_push(queue: BranchSnapshot, ask: Facts, old: Submission, failures: list[Report], remote: str) -> str:
    """How to finish it, if a force push has taken a part of its head, or the tip that it failed on. Otherwise ""."""
    records, tip = queue.records, queue.tip
    if not tip or old.undoes:
        return ""
    if records.tip and not ask(Contains(tip, records.tip)):
        message = f"{records.branch} has been force-pushed, and it is not yet known what {old.id} must leave out"
        raise Denied("commits_gone", message, "run it again once a peer has seen that; sluicectl status shows any hold")
    start = rebase_past_force_push(records, ask, tip, old)
    has_lost_its_base = failures and not ask(Contains(tip, failures[0]["base"]))
    return to_finish(records, old, remote, start) if start or has_lost_its_base else ""


def _gone(report: Report, what: str) -> Denied:
    hint = f"run it in a clone that has {report['head']}, such as that of {report['submitter']}"
    return Denied("commits_gone", f"the remote no longer has {what}", hint)

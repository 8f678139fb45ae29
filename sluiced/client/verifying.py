"""Auditing a branch from a clone alone, with no records and no network."""

import tempfile
from pathlib import Path

from sluice_core.base import sshsig
from sluice_core.checks import trust
from sluice_core.landing import verify as rules
from sluice_core.model.reports import Report
from sluice_core.model.runs import Pass
from sluice_core.report.queries import spellings
from sluiced.git.answers import Answers
from sluiced.git.clone import Clone
from sluiced.git.fact_cache import FactCache
from sluiced.git.history import mark_of
from sluiced.git.mirror import Mirror
from sluiced.git.objects import Objects
from sluiced.git.verify import first_parents, judge_chain
from sluiced.system.errors import BadInput, Damaged


def verify(clone: Clone, revisions: str | None) -> Report:
    (folder, branches), default = clone.known_branches(), clone.default_branch()
    if revisions is None and default is None:
        raise BadInput("unknown_branch", "this clone does not know the remote's default branch", "name a RANGE")
    revisions = revisions or f"{folder}{default}"
    listed = clone.git.run("rev-list", "--first-parent", "--end-of-options", revisions, "--")
    if not listed.ok:
        raise BadInput("unknown_revision", f"git cannot list {revisions!r}: {listed.words}", "git fetch, and try again")
    wanted = listed.text.split()
    end = revisions.rpartition("..")[2]
    branch = next((name for name in spellings(end, folder.split("/")[-2]) if name in branches), None)
    with tempfile.TemporaryDirectory(prefix="sluice-verify-") as scratch:
        private = Mirror(Path(scratch), clone.common_dir)
        try:
            # A range may end inside a landing, whose evidence is on its last commit further up the branch.
            name = branch or default
            chain = first_parents(private.objects, branches[name]) if name else []
            if wanted and wanted[0] not in {link.commit for link in chain}:
                chain, name = first_parents(private.objects, wanted[0]), branch
            if not {link.commit for link in chain}.issuperset(wanted):
                raise BadInput("usage", f"{revisions!r} spans more than one line of history", "give it as OLD..NEW")
            later = _after_first_landing(clone, private.objects, chain[-1].commit, name) if chain and name else set()
            judged = judge_chain(FactCache(Answers(private).answer), chain, name, set(wanted), later)
        except Damaged:
            hint = "git fetch --unshallow, or clone again without --depth or --filter"
            raise BadInput("incomplete_clone", "this clone lacks part of the history", hint) from None
    commits = [_commit(judgement) for judgement in judged]
    return {"range": revisions, "ok": all(commit["ok"] for commit in commits), "commits": commits}


def _after_first_landing(clone: Clone, objects: Objects, tip: str, branch: str) -> set[str]:
    """The first-parent commits that the branch's first landing lacks. `git pull && git push` moves it off that line."""
    listed = clone.git.run("rev-list", "--topo-order", "--reverse", "--grep=^Sluice-Branch: ", tip, "--").text.split()
    first = next((oid for oid in listed if (mark := mark_of(objects, oid)) and mark.branch == branch), None)
    return set(clone.git.run("rev-list", "--first-parent", f"{first}..{tip}", "--").text.split()) if first else set()


def _commit(judged: rules.Judgement) -> Report:
    link, landing = judged.link, judged.landing
    ends_it = landing is not None and landing.commit == link.commit
    return {
        "commit": link.commit,
        "subject": link.subject,
        "ok": judged.ok,
        "reason": judged.reason,
        "submission": link.mark.id if link.mark else None,
        "landing": landing.commit if landing else None,
        "signed": judged.signed,
        "passes": [_pass(passed) for passed in landing.passes] if landing and ends_it else [],
    }


def _pass(passed: Pass) -> Report:
    """With all that `ssh-keygen -Y verify` needs to check it again."""
    message = trust.statement(passed.key, "passed", passed.host, passed.run, passed.share)
    signer = sshsig.signer(passed.signature, message)
    signed = {"message": message.decode(), "signature": sshsig.armoured(passed.signature)} if signer else {}
    about = {"check": passed.check, "key": passed.key, "share": passed.share or None, "host": passed.host}
    return {**about, "signer": signer, **signed}

"""Auditing the first-parent history of a commit."""

from collections.abc import Container

from sluice_core.landing import verify
from sluice_core.model.messages import subject_of
from sluiced.git.fact_cache import FactCache
from sluiced.git.history import mark_of
from sluiced.git.objects import Objects


def first_parents(objects: Objects, tip: str) -> list[verify.Link]:
    """Oldest first."""
    chain = []
    oid: str | None = tip
    while oid:
        commit, subject = objects.commit(oid), subject_of(objects.prose(oid).message.decode(errors="replace"))
        chain.append(verify.Link(oid, commit.tree, subject, mark_of(objects, oid)))
        oid = commit.parents[0] if commit.parents else None
    return chain[::-1]


def judge_chain(
    known: FactCache, chain: list[verify.Link], branch: str | None, wanted: Container[str], later: Container[str] = ()
) -> list[verify.Judgement]:
    """Those of the `wanted` commits that come with or after sluice's first landing, newest first."""
    landings = verify.landings(chain, branch)
    judgements = []
    for place in reversed(verify.since_first_landing(chain, landings, later)):
        if chain[place].commit in wanted:
            known.age()
            judgements.append(verify.judge(known, chain, place, landings.get(place)))
    return judgements

"""Whose work is on the branch, told from the files that the tip really has.

A good change adds one file that nothing else touches. A submission carries its own file, and those of the heads
that its author built it on. One that was cut from the branch carries nothing of what the branch had.
"""

from collections import defaultdict


def in_effect(marks):
    """The landings that stand. An undo takes back those that stood, and its own undoing gives back just those."""
    stands, took = set(), {}

    def take_back(id):
        stands.remove(id)
        for other in took.pop(id):
            if other not in stands:
                land(other)

    def land(id):
        stands.add(id)
        took[id] = []
        for other in undoes[id]:
            if other in stands:
                took[id].append(other)
                take_back(other)

    undoes = {mark.id: mark.undoes for mark in marks}
    for mark in marks:
        land(mark.id)
    return stands


def brought_back(project, mark, offers, taken_back):
    """Each withdrawn or replaced submission whose file this landing adds, and whether somebody meant that.

    It is meant if a submission that is not itself taken back has that very head, or is built on it and either
    comes from the same branch or names it, as replaced or included. Sending such a head again means the same again.
    """
    before, after = project.git.files(mark.before), project.git.files(mark.commit)
    for owner in sorted(taken_back - {mark.id}):
        change = offers[owner].head
        path = project.own_file.get(change)
        if path in after and path not in before and change in project.carried.get(mark.head, ()) and not mark.undoes:
            carriers = {id: offer for id, offer in offers.items() if change in project.carried.get(offer.head, ())}
            yield owner, not _heirs(change, carriers) <= taken_back


def _heirs(change, carriers):
    heirs = {id for id, offer in carriers.items() if offer.head == change}
    while True:
        sources = {carriers[id].source for id in heirs} - {""}
        more = {id for id, offer in carriers.items() if offer.source in sources or heirs.intersection(offer.claims)}
        more |= {id for id, offer in carriers.items() if any(offer.head == carriers[heir].head for heir in heirs)}
        if more <= heirs:
            return heirs
        heirs |= more


def misplaced(project, tip, marks, offers, states, *, rewound):
    """Each file that is on the branch though no `landed` submission carries it, or the other way round."""
    carriers = defaultdict(list)
    for id, offer in offers.items():
        for change in project.carried.get(offer.head, ()):
            carriers[change].append(id)
    files = project.git.files
    for change, ids in carriers.items():
        if not (path := project.own_file.get(change)) or any(states[id] is None for id in ids):
            continue
        # A head that was cut before a rewind brings back what the branch lost, if it is that work's heir.
        bringers = (mark.id for mark in marks if path in files(mark.commit) and path not in files(mark.before))
        if rewound and not _heirs(change, offers).difference(ids).isdisjoint(bringers):
            continue
        there, said = path in files(tip), {id: states[id] for id in ids}
        if there != ("landed" in said.values()):
            yield f"{path} is {'on' if there else 'not on'} the branch, and those that carry it are {said}"

"""Bisecting a red trial for all its culprits at once.

Each failed file passes with some prefix of the members and fails with a longer one. A probe runs one prefix, with every
file whose gap it would cut. Where a gap is down to one member, and the failure has recurred, that member is a suspect.
"""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from sluice_core.base import shares
from sluice_core.model.suites import Probe, Symptom
from sluice_core.plan.bisection import Bisection


class Prefixes:
    """The members of one trial, and how many files its failed check has. A check that is not split has one."""

    def __init__(self, members: Sequence[str], files: int) -> None:
        self._members, self._files = members, files
        self._length = {id: length for length, id in enumerate(members, 1)}

    def upto(self, id: str) -> tuple[str, ...]:
        return tuple(self._members[: self._length.get(id, 0)])

    def suspects(self, symptom: Symptom) -> Sequence[str]:
        return self._members[slice(*self._gap(symptom))]

    def is_located(self, symptom: Symptom) -> bool:
        return symptom.recurred and len(self.suspects(symptom)) == 1

    def bears_on(self, probe: Probe, symptom: Symptom) -> bool:
        return self._is_cut(symptom, probe.upto) and bool(shares.bits(probe.asks) & shares.bits(symptom.share))

    def after(self, symptoms: Iterable[Symptom], probe: Probe, failed: int) -> tuple[Symptom, ...]:
        """What is known once the files `failed` have failed in the probe, and its others have passed."""
        found: dict[Symptom, int] = {}
        for symptom in symptoms:
            for known, chosen in self._divide(symptom, probe, failed):
                if chosen & shares.every(self._files) and self.suspects(known):
                    known = replace(known, share="")
                    found[known] = found.get(known, 0) | chosen
        return tuple(replace(known, share=shares.write(chosen, self._files)) for known, chosen in found.items())

    def next_probe(self, symptoms: Sequence[Symptom], probes: Sequence[Probe]) -> Probe | None:
        """First the whole trial, since its failure may be a flake. Then the widest gap, but one for each symptom."""
        choices: list[tuple[bool, bool, int, int]] = []
        for symptom in symptoms:
            low, high = self._gap(symptom)
            cuts = {self._length[probe.upto] for probe in probes if self.bears_on(probe, symptom)}
            if not symptom.recurred and high not in cuts:
                choices.append((False, False, 0, high))
            tries = Bisection(low, high, frozenset(cuts)).to_try()
            choices += ((True, bool(cuts), -one.among, one.place) for one in tries)
        if not choices:
            return None
        upto = self._members[min(choices)[-1] - 1]
        asks = shares.union(symptom.share for symptom in symptoms if self._is_cut(symptom, upto))
        return Probe(upto=upto, asks=shares.write(asks, self._files))

    def _divide(self, symptom: Symptom, probe: Probe, failed: int) -> Iterator[tuple[Symptom, int]]:
        chosen = shares.bits(symptom.share)
        asked = chosen & shares.bits(probe.asks) if self.bears_on(probe, symptom) else 0
        failed = asked & failed if symptom.named or not failed else asked
        yield symptom, chosen & ~asked
        yield replace(symptom, upto=probe.upto, recurred=True), failed
        yield replace(symptom, after=probe.upto), asked & ~failed

    def _is_cut(self, symptom: Symptom, upto: str) -> bool:
        low, high = self._gap(symptom)
        return low < self._length.get(upto, 0) < high + (not symptom.recurred)

    def _gap(self, symptom: Symptom) -> tuple[int, int]:
        """A member that has since landed is in the base."""
        return self._length.get(symptom.after, 0), self._length.get(symptom.upto, 0)

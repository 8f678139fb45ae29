"""A measured figure, and how it stands against its target."""

from typing import NamedTuple


class Figure(NamedTuple):
    what: str
    value: float
    unit: str = ""
    at_most: float | None = None
    under: float | None = None
    at_least: float | None = None
    method: str = ""

    @property
    def missed(self):
        too_high = self.at_most is not None and self.value > self.at_most
        too_low = self.at_least is not None and self.value < self.at_least
        return too_high or too_low or (self.under is not None and self.value >= self.under)

    def __str__(self):
        bounds = {"at most": self.at_most, "under": self.under, "at least": self.at_least}
        target = "".join(f"{word} {bound:g}{self.unit}" for word, bound in bounds.items() if bound is not None)
        verdict = "" if not target else "MISSED" if self.missed else "met"
        value = f"{self.value:.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return f"  {self.what:<58} {value + self.unit:>9}  {target:<13} {verdict:<6} {self.method}".rstrip()

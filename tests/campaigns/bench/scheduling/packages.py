"""A repository of eight packages. Most submissions change one, some change two, and some only what no check reads."""

from random import Random

from tests.campaigns.bench.scheduling.fleet import Fleet
from tests.campaigns.bench.scheduling.workload import mask

PACKAGES = [f"package-{number}" for number in range(8)]
SPANNING, UNREAD = 0.05, 0.1
POLICIES = {
    "eight checks with `paths`": "".join(f'[checks.{name}]\nrun = "test"\npaths = ["{name}/"]\n' for name in PACKAGES),
    "the same eight without": "".join(f'[checks.{name}]\nrun = "test {name}"\n' for name in PACKAGES),
    "one whole-tree check, as quick as one of them": '[checks.all]\nrun = "test"\n',
}


class Packages(Fleet):
    def __init__(self, cell, policy):
        super().__init__(cell, policy, {f"{name}/README": "" for name in PACKAGES})
        random, numbers = Random(f"packages {cell.seed}"), range(cell.size)
        counts = random.choices([0, 1, 2], [UNREAD, 1 - UNREAD - SPANNING, SPANNING], k=cell.size)
        self.touches = [random.sample(PACKAGES, count) for count in counts]
        self.seen = {name: mask(number for number in numbers if name in self.touches[number]) for name in PACKAGES}
        # Only what a check can see can fail it.
        self.work.bad &= mask(number for number in numbers if self.touches[number])
        self.work.clashes = [
            pair for pair in self.work.clashes if any(pair & each == pair for each in self.seen.values())
        ]

    def files_of(self, number):
        return {f"{name}/change-{number}": "" for name in self.touches[number] or ["docs"]}

    def read_by(self, check):
        return self.seen.get(check, -1)

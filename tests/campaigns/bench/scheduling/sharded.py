"""sluice with `split` and `report`, against baselines that shard too."""

from random import Random

from sluice_core.model.step_io import Ended, Tested
from sluice_core.model.suites import FailedTest
from tests.campaigns.bench.scheduling import baselines
from tests.campaigns.bench.scheduling.fleet import Fleet
from tests.campaigns.bench.scheduling.workload import FILES, MEDIAN_RUN

POLICY = """[checks.tests]\nrun = 'test "$@"'\nsplit = ["tests/*"]\nreport = "report.xml"\n"""
NAMES = [f"tests/{number:03}" for number in range(FILES)]
BASELINE_SHARDS = (1, 2, 3, 5, 10)


class Sharded(Fleet):
    def __init__(self, cell):
        super().__init__(cell, POLICY, dict.fromkeys(NAMES, ""))
        self._flaky = Random(cell.seed)

    def begin(self, host, job, content, newest):
        minutes, flakes = self.work.draw_shard(newest, len(job.files))
        failed = {NAMES[number] for number in self.work.broken_files(content)}.intersection(job.files)
        self.occupy(host, minutes, sorted(failed | ({self._flaky.choice(job.files)} if flakes else set())))

    def ending(self, job, failed, seconds):
        setup = self.work.cell.setup
        file = (MEDIAN_RUN - setup) / FILES
        noise = seconds / (setup + file * len(job.files))
        tested = Tested(
            failed=tuple(FailedTest(name, name) for name in failed),
            failed_files=frozenset(failed),
            seconds=dict.fromkeys(job.files, file * noise),
        )
        return Ended("failed" if failed else "passed", "", b"", seconds, tested=tested, setup_s=setup * noise)


def best_baseline(cell):
    scores = (baselines.play_all(cell._replace(shards=shards)).values() for shards in BASELINE_SHARDS)
    return baselines.best([score for each in scores for score in each])


def play(cell):
    oracle = baselines.best([baselines.Oracle(cell._replace(shards=shards)).play() for shards in BASELINE_SHARDS])
    return {"sluice": Sharded(cell).play(), "best": best_baseline(cell), "oracle": oracle}

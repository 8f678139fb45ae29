"""The simulation is sound: every policy decides every submission, and `paths` keeps submissions apart."""

import pytest

from tests.campaigns.bench.scheduling import baselines, packages, sharded
from tests.campaigns.bench.scheduling.fleet import Fleet
from tests.campaigns.bench.scheduling.workload import BACKLOG, Cell, Workload

SETTINGS = [setting for settings in baselines.BASELINES.values() for setting in settings]


@pytest.mark.parametrize("slots", [2, 10])
def test_every_policy_lands_just_the_good_ones(slots):
    cell = Cell(120, 0.15, slots, size=30)
    for policy in [Fleet, baselines.Oracle, *SETTINGS]:
        race = policy(cell)
        race.play()
        assert race.tip == (1 << cell.size) - 1 & ~Workload(cell).bad, policy


def test_the_chain_is_calibrated():
    assert baselines.GitHub(Cell(BACKLOG, 0.05), at_once=True).play().hourly == pytest.approx(97, rel=0.1)


def test_packages_land_with_no_key_run_twice_and_the_unread_at_once(monkeypatch):
    monkeypatch.setattr("tests.campaigns.bench.scheduling.workload.FLAKES", 0)
    monkeypatch.setattr(packages, "SPANNING", 0.2)
    race = packages.Packages(Cell(30, 0, size=40), packages.POLICIES["eight checks with `paths`"])
    race.play()
    unread = [each for each, touched in enumerate(race.touches) if not touched]
    assert unread and all(race.landed_at[each] == race.work.arrivals[each] for each in unread)
    assert all(len(result.attempts) == 1 for result in race.records.results.values())
    assert race.started < 1.5 * sum(map(len, race.touches))


def test_with_shards_sluice_and_the_baselines_land_just_the_good_ones():
    cell = Cell(120, 0.15, size=20, setup=0.5)
    for race in (sharded.Sharded(cell), baselines.Bors(cell._replace(shards=5), cap=8)):
        race.play()
        assert race.tip == (1 << cell.size) - 1 & ~Workload(cell).bad

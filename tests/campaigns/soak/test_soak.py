"""The soak's instruments work. Its verdict on the product takes minutes, and is left to `make soak`."""

import pytest

from tests.campaigns.soak.run import Soak, too_grown


@pytest.mark.long
def test_every_figure_is_measured_and_growth_in_a_bounded_one_is_caught(world):
    soak = Soak(world)
    soak.advance_to(50)
    early = soak.figures()
    assert soak.landed() == 50 and min(early.values()) > 0
    assert too_grown(early, early) == []
    doubled = {name: 2 * early[name] for name in ("live records, KiB", "state directory, MiB")}
    assert too_grown(early, early | doubled) == ["live records, KiB"]

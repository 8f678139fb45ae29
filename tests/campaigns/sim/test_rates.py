"""A fleet keeps within GitHub's limits."""

import httpx2
import pytest

from tests.campaigns.sim import rates

pytestmark = pytest.mark.slow


@pytest.mark.long
def test_ten_peers_at_thirty_landings_an_hour_stay_under_every_rate():
    found = rates.measure()
    assert found["merged"] == 30
    assert {name: found[name] for name, limit in rates.LIMITS.items() if not 0 < found[name] < limit} == {}


def test_every_peer_obeys_a_retry_after_that_one_was_given():
    with rates.fleet(peers=4) as world:
        forge, told_at = world.forge, []

        def limit_once(request):
            if request.method == "POST" and "comments" in request.url.path and not told_at:
                told_at.append(forge.now())
                return httpx2.Response(403, headers={"Retry-After": "1500"}, json={"message": "secondary rate limit"})
            return None

        forge.standin.interfere = limit_once
        number = forge.queue()
        world.loop.run_for(3600)
        assert [one for one in forge.standin.requests if told_at[0] + 5 < one.at < told_at[0] + 1500] == []
        assert (forge.look(number).state, len(forge.look(number).comments)) == ("merged", 1)

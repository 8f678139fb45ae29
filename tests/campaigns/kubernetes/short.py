"""The main story, which `make test` plays too."""

import json

from tests.campaigns.kubernetes import fleet
from tests.support import images
from tests.support.cluster import peer
from tests.support.suite import Suite
from tests.support.waiting import until


def test_shards_land_the_good_and_name_the_bad_though_a_peer_is_killed(world):
    suite = Suite(world, files=4, each_s=1)
    remote = world.remote(
        suite.policy(images.busybox_image()) + 'setup = "echo $KEY"\nsecrets = ["KEY"]\n', suite.files
    )
    config = fleet.config(world)
    config.write_text(f'{config.read_text()}[[repo]]\nurl = "{remote.path}"\nsecrets.KEY = "hunter22"\n')
    options = {"slots": 3, "lease": "3s", "host_checks": False}
    doomed = world.daemon(remote, "--config", config, host="doomed", **options)
    good = remote.owner.offer({"src/good": ""})
    pods = until(lambda: (found := peer.listed("pods", "-l", "sluice.host=doomed,sluice.network=none"))[1:] and found)
    doomed.kill()
    assert "hunter22" not in json.dumps(pods + fleet.jobs("doomed"))
    assert all(job["spec"]["activeDeadlineSeconds"] for job in fleet.jobs("doomed"))

    world.daemon(remote, "--config", config, host="heir", **options)
    assert remote.outcomes(good) == ["landed"]
    bad = remote.owner.offer({"src/bad": suite.breaking(2)})
    assert remote.outcomes(bad) == ["failed"]
    assert [test["file"] for test in remote.owner.status(bad)["failed_tests"]] == [suite.file(2)]
    assert remote.owner.ctl("logs", bad).stdout == f"***\n{suite.file(2)} is broken\n"

    world.settle(remote, "--config", config, host="doomed", **options)
    assert not fleet.jobs("doomed")

"""Hosts as containers on a private network. `python -m tests.campaigns.lab` is `make fleet`.

with World(scratch) as world, Fleet(world) as fleet:
    remote = fleet.serve(world.witness.policy(tests="test ! -e bad"))
    a, b = fleet.add_hosts(2)
    id = a.offer({"a.txt": "a"})
    a.kill()
    assert remote.outcomes(id) == ["landed"]
"""

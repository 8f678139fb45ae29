"""What goes wrong from outside a peer's own work. Each fault that lasts mends itself, or is mended by `lift_hold`."""

from math import inf

from tests.campaigns.sim.host import Host


def _host(world):
    """By choice one with a run going."""
    return world.rng.choice([host for host in world.hosts if host.running] or world.hosts)


def _for_a_while(world, thing, name, value):
    healthy = {"sick": None, "trouble": ""}.get(name, False)
    setattr(thing, name, value)
    world.say(getattr(thing, "name", "world"), f"{name} = {value}")

    def mend():
        setattr(thing, name, healthy)
        world.say(getattr(thing, "name", "world"), f"{name} = {healthy}")

    world.in_flight(world.setup.pace.lease_s * world.rng.uniform(0.2, 3), mend)


def drop_lists(world):
    _for_a_while(world, _host(world).link, "drops_lists", True)


def refuse_repair_refs(world, branch):
    _for_a_while(world, branch, "refuses_repair_refs", True)


def _kill(world, *, wipe=False, for_good=False):
    host = _host(world)
    world.say(host.name, "is killed")
    host.die(None if for_good else world.rng.random() * 2 * world.setup.pace.lease_s)
    if wipe:
        host.wipe()


def _second_peer_with_one_name(world):
    first = _host(world)
    twin = Host(world, first.name, first.settings)
    world.hosts.append(twin)
    twin.boot()


def _outage(world):
    for host in world.hosts:
        _for_a_while(world, host.link, "cut", True)


def _jump_clock(world):
    """Every other time, it is set right again."""
    host, span_s = _host(world), world.rng.choice((inf, world.setup.pace.lease_s * world.rng.uniform(0.2, 3)))
    host.skew_s = world.rng.choice((-1, 1)) * world.rng.choice((60, 86_400, 10**8))
    world.say(host.name, f"has a clock that is {host.skew_s} s ahead")
    world.wrong_clock_until[host.name] = max(world.time() + span_s, world.wrong_clock_until.get(host.name, 0))
    if span_s < inf:
        world.in_flight(span_s, lambda: setattr(host, "skew_s", 0.0))


def _remove_the_shell(world):
    """Every check written so far fails from now on, until a policy that names the new shell has landed."""
    world.project.shell += 1


def _push(kind):
    return lambda world, branch: branch.force(world.project.change(branch.tip, kind))


def _rewind(world, branch):
    git, tip = world.project.git, branch.tip
    for _ in range(world.rng.randint(1, 2)):
        tip = next(iter(git.commits[tip].parents), tip)
    if tip != branch.tip:
        branch.audit.rewound_from.append(branch.tip)
        branch.force(tip if world.rng.random() < 0.6 else world.project.change(tip, "good"))


def _withdraw_a_refused_landing(world, branch):
    _for_a_while(world, branch, "protected", True)
    world.in_flight(world.rng.random() * 2 * world.setup.pace.poll_s, lambda: world.happen("withdraw", branch))


def _protect_a_file(world, branch):
    git, head = world.project.git, world.project.change(branch.tip, "good")
    path = min(path for path, text in git.files(head).items() if git.files(branch.tip).get(path) != text)
    branch.protected_file = path, world.rng.choice([f"{path} is protected", "a rule says no"])
    world.in_flight(world.setup.storm_s, lambda: setattr(branch, "protected_file", None))
    branch.users.submit("of a protected file", head=head)


def _delete_a_submissions_ref(world, branch):
    """Only one that the records have: before that, the ref is all there is of it."""
    refs = (known.request.ref for known in branch.audit.records.submissions.values())
    if admitted := [ref for ref in refs if ref in branch.pins]:
        del branch.pins[world.rng.choice(admitted)]
        world.ring_a_host()


FLEET_FAULTS = {
    "kill": _kill,
    "kill for good": lambda world: _kill(world, for_good=True),
    "lost disk": lambda world: _kill(world, wipe=True),
    "clean restart": lambda world: _host(world).stop(),
    "damaged private repository": lambda world: setattr(_host(world).link, "damaged", True),
    "two peers with one name": _second_peer_with_one_name,
    "partition": lambda world: _for_a_while(world, _host(world).link, "cut", True),
    "outage of the remote": _outage,
    "clock jump": _jump_clock,
    "host fails everything": lambda world: _for_a_while(world, _host(world), "sick", "failed"),
    "host judges nothing": lambda world: _for_a_while(world, _host(world), "sick", "unjudged"),
    "full disk": lambda world: _for_a_while(world, _host(world), "trouble", "its disk is full"),
    "checks fail everywhere": lambda world: _for_a_while(world, world, "outage", True),
    "checks break for good": _remove_the_shell,
    "mirror push": lambda world: world.origin.lose_sluices_refs(),
}

BRANCH_FAULTS = {
    "refused pushes": lambda world, branch: _for_a_while(world, branch, "protected", True),
    "a protected file": _protect_a_file,
    "withdraw a refused landing": _withdraw_a_refused_landing,
    "direct push": _push("good"),
    "direct push that breaks the branch": _push("bad"),
    "direct push that conflicts": _push("conflicting"),
    "direct push of a policy": _push("policy"),
    "direct push of an invalid policy": _push("bad policy"),
    "rewind": _rewind,
    "records go backwards": lambda world, branch: branch.put_records_back(world.rng.randint(1, 4)),
    "deleted submission ref": _delete_a_submissions_ref,
}

FAULTS = (*FLEET_FAULTS, *BRANCH_FAULTS)

"""What people do on the forge, and how it fails, by name."""

from sluice_core.model.forge import Blocked, Undecided
from tests.support.forges.model import WRITERS


def _change(world):
    return world.rng.choice(world.setup.changes)


def _stack(world, forge):
    lower = forge.propose(_change(world))
    world.in_flight(world.rng.random() * 10, lambda: forge.review(lower))
    forge.queue(_change(world), on=lower)


def _push_after_the_label(world, forge):
    number = forge.queue(fork=True)
    world.in_flight(world.rng.random() * world.setup.pace.poll_s, lambda: forge.add_to(number))


def _push(world, forge):
    if forge.model.pulls[number := forge.pick()].state == "open":
        forge.add_to(number, _change(world))


def _close(forge, number):
    """With those on top of it, which would otherwise be queued on its branch: the world has no queue there."""
    for above in (pull for pull in forge.pulls.values() if pull.base == forge.pulls[number].branch):
        _close(forge, above.number)
    if forge.pulls[number].state == "open":
        forge.close(number)


def _outage(world, forge):
    forge.is_down = True
    world.in_flight(world.setup.pace.lease_s * world.rng.uniform(0.2, 3), lambda: setattr(forge, "is_down", False))


def _submit(world, forge):
    number = forge.propose(_change(world))
    world.users.submit("of a pull request", head=forge.model.pulls[number].head, source=f"pull/{number}")


def _say_undo(world, forge, tries=5):
    """It waits for something to undo. The approval may be late enough for the undo to have passed its checks."""
    trial_s = world.setup.pace.idle_poll_s + 2 * world.setup.check_s
    if merged := [number for number, pull in forge.pulls.items() if pull.state != "open"]:
        forge.say(number := world.rng.choice(merged), "/sluice undo it was wrong")
        late_s = world.rng.random() * 2 * trial_s
        world.in_flight(late_s, lambda: forge.say(number, "/sluice approve", world.rng.choice(WRITERS)))
    elif tries:
        world.in_flight(trial_s, lambda: _say_undo(world, forge, tries - 1))


def _give(world, number, verdict, for_s):
    world.forge.verdicts[number] = verdict
    world.in_flight(for_s, lambda: world.forge.verdicts.pop(number, None))


def _say_no(world, forge):
    _give(world, forge.pick(), Blocked("a sign-off"), world.setup.pace.lease_s * world.rng.random())


def _be_undecided(world, forge):
    """That holds up only a landing, so it must be able to outlast a trial."""
    number = forge.pick() if world.rng.random() < 0.5 else forge.queue()
    _give(world, number, Undecided(), 3 * (world.setup.pace.lease_s + world.setup.check_s) * world.rng.random())


ON_THE_FORGE = {
    "say undo": _say_undo,
    "the forge says no": _say_no,
    "the forge is undecided": _be_undecided,
    "label one that depends on another": lambda world, forge: forge.queue(body=f"Depends-On: #{forge.pick()}"),
    "label a stack": _stack,
    "label a fork": lambda world, forge: forge.queue(_change(world), fork=True),
    "push to a fork after its label": _push_after_the_label,
    "label a draft": lambda world, forge: forge.queue(draft=True),
    "push to a pull request": _push,
    "remove a label": lambda world, forge: forge.unlabel(forge.pick()),
    "put a label back": lambda world, forge: forge.label(forge.pick()),
    "close a pull request": lambda world, forge: _close(forge, forge.pick()),
    "request changes": lambda world, forge: forge.review(forge.pick(), approves=False),
    "say cancel": lambda world, forge: forge.say(forge.pick(), "/sluice cancel"),
    "say retry": lambda world, forge: forge.say(forge.pick(), "/sluice retry"),
    "submit the head of a pull request": _submit,
    "outage of the forge": _outage,
}
# These happen in a world that has a forge, too.
BESIDE_THE_FORGE = (
    *("kill", "kill for good", "lost disk", "clean restart", "partition", "clock jump", "two peers with one name"),
    *("refused pushes", "direct push", "direct push that conflicts", "withdraw", "pause"),
)

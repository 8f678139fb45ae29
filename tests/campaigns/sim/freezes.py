"""No landing is decided in a freeze, by the true time, unless an operator has lifted it or let that work through."""

from sluice_core.commands import PauseBranch, Resume
from tests.campaigns.sim.promises import require

_DAY_S = 86_400


class Freezes:
    """Of one branch."""

    def __init__(self, world):
        self._world = world
        self._resumed_at = []
        self._allowed = set()

    def commanded(self, command):
        """It is about to be written. An edge that a command races with may fall either way."""
        if isinstance(command, Resume):
            self._resumed_at.append(self._world.time())
        elif isinstance(command, PauseBranch):
            self._allowed.update(command.allow)

    def decided(self, writer, intent):
        world, now = self._world, writer.time
        if intent.cancelled or self._allowed.issuperset(intent.members):
            return
        for start_s, end_s in world.project.policy_at(intent.base).windows:
            midnight = now - now % _DAY_S
            if not start_s <= now - midnight < end_s:
                continue
            # A wrong clock may move an edge: on its own host, or by what it makes a `resume` lift.
            is_lifted = any(at >= midnight + start_s or world.wrong_clock_until for at in self._resumed_at)
            is_misled = now <= world.wrong_clock_until.get(writer.name, 0)
            require(is_lifted or is_misled, "freeze", f"{writer.name} lands {intent.members} in a freeze")

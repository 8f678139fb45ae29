"""Which pairs of settings the seeds have had together. A setting is a key with one of its values."""

from itertools import combinations

from sluice_core.policy.model import Policy
from sluice_core.policy.parse import read_policy
from tests.campaigns.sim import policies
from tests.campaigns.sim.settings import CHOICES, OF_THE_POLICY

_SETTINGS = list(dict.fromkeys((name, value) for name, choice in CHOICES.items() for value in choice.values))


def given(setup):
    """The settings of a world's first policy, and of its hosts."""
    return frozenset(setting for settings in (setup.settings, *setup.hosts) for setting in settings.items())


class Pairs:
    def __init__(self):
        self._met = {setting: set() for setting in _SETTINGS}

    def add(self, settings):
        for setting in settings:
            self._met[setting] |= settings

    def never_met(self):
        """As `key = value with key = value`, leaving out those that the policy refuses."""
        return [
            " with ".join(f"{name} = {value}" for name, value in (one, other))
            for one, other in combinations(_SETTINGS, 2)
            if one[0] != other[0] and other not in self._met[one] and _is_allowed(dict((one, other)))
        ]


def _is_allowed(settings):
    """The product's own reader is asked, so that no pair is left out by a mistake of the simulator's."""
    for name in reversed(OF_THE_POLICY):
        if name in settings and (needs := CHOICES[name].needs) and settings.keys().isdisjoint(needs):
            settings[needs[0]] = CHOICES[needs[0]].values[-1]
    if "check.statuses" in settings:
        settings["check.reported_by"] = ("ci",)
    return isinstance(read_policy(policies.write(settings).encode(), policies.MAIN), Policy)

"""The simulator draws every key of the policy and of a host's config, and can bring any two together."""

from random import Random

from sluice_core.policy import parse
from sluice_core.policy.model import Policy
from sluiced.config import cluster, forge, load
from tests.campaigns.sim import pairs, policies, settings
from tests.campaigns.sim.world import setup_of

TABLES = {
    "policy": parse._TOP_KEYS,
    "pull_requests": parse._PULL_REQUEST_KEYS,
    "branch": parse._BRANCH_KEYS,
    "check": parse._CHECK_KEYS,
    "repair": parse._REPAIR_KEYS,
    "service": parse._SERVICE_KEYS,
    "host": load._KEYS,
    "repo": load._REPO_KEYS,
    "kubernetes": cluster._KEYS,
    "forge": forge._KEYS,
}


def test_every_key_is_drawn_or_has_a_reason_not_to_be():
    keys = sorted(f"{table}.{key}" for table, keys in TABLES.items() for key in keys)
    assert keys == sorted((*settings.CHOICES, *settings.ALWAYS_GIVEN, *settings.NOT_IN_MEMORY))


def test_sluice_and_the_audit_read_the_same_checks_from_each_drawn_policy():
    for seed in range(100):
        drawn = setup_of(seed).settings
        for text in map(policies.write, (drawn, settings.changed(drawn, Random(seed)))):
            policy, ours = parse.read_policy(text.encode(), policies.MAIN), policies.read(text)
            assert isinstance(policy, Policy), policy
            assert [(check.name, check.retries, check.audit) for check in policy.checks] == [
                (rule.name, rule.retries, rule.name in ours.audited) for rule in ours.rules
            ]


def test_a_pair_is_reported_until_a_seed_has_it_unless_the_policy_refuses_it():
    met = pairs.Pairs()
    met.add(frozenset({"policy.signers": "the fleet", "check.split": True}.items()))
    never = met.never_met()
    assert "policy.signers = the fleet with policy.pull_requests = True" in never
    assert "check.statuses = beside with check.split = True" in never
    assert "policy.signers = the fleet with check.split = True" not in never
    assert "check.statuses = alone with check.split = True" not in never

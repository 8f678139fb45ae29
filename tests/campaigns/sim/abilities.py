"""What a host's settings come to: its card, its pace, and whether it can run a policy's checks."""

from sluice_core.model.callbacks import USUAL_NOTICES
from sluice_core.model.cards import SecretScope
from tests.campaigns.sim.keys import key_of
from tests.campaigns.sim.policies import MAIN
from tests.support.cards import card_of

USUAL = {
    "host.allow_host_checks": True,
    "host.pass_env": ("JAVA_HOME", "UNSET"),
    "repo.secrets": ("DEPLOY_KEY",),
    "repo.forge": True,
}
_HOSTED_CROWDED_WITHIN_S = 12.0


def slots(settings):
    given = settings.get("host.slots", 1)
    return min(given, settings.get("repo.max_slots", given))


def key(name, settings):
    owner = {"listed": name, "unlisted": f"a stranger on {name}"}.get(settings.get("host.signing_key"))
    return key_of(owner) if owner else None


def pace(usual, settings):
    usual = usual._replace(crowded_within_s=_HOSTED_CROWDED_WITHIN_S) if "repo.pace" in settings else usual
    poll_s, lease_s = usual.poll_s * settings.get("host.poll", 1), usual.lease_s * settings.get("host.lease", 1)
    return usual._replace(poll_s=poll_s, lease_s=lease_s)


def card(name, settings, nonce, trouble):
    signing_key = key(name, settings)
    notices = (*USUAL_NOTICES, *settings.get("repo.notify_on", ()))
    return card_of(
        name,
        slots(settings),
        nonce=nonce,
        containers=True,
        always_networked="kubernetes.network_policy" in settings,
        host_checks="host.allow_host_checks" in settings,
        labels=settings.get("host.labels", ()),
        secrets=settings.get("repo.secrets", ()),
        secret_scope=SecretScope(MAIN, settings.get("repo.secret_branches", ())),
        idle_runs="host.until_idle" not in settings,
        admits="repo.admit" in settings,
        notified_of=notices if "repo.notify" in settings else (),
        signer=signing_key.public if signing_key else "",
        pace=settings.get("repo.pace", ""),
        trouble=trouble,
    )


def fitted(settings, policy, *, for_releases):
    """A host's settings, with the least changed that lets it do all that a policy with these settings asks."""
    fit = settings | {"host.allow_host_checks": True}
    if not slots(fit):
        del fit["host.slots"]
    if "check.image" in policy and "check.network" not in policy:
        fit.pop("kubernetes.network_policy", None)
    needed = {
        "policy.signers": {"host.signing_key": "listed"},
        "policy.pull_requests": {"repo.forge": True},
        "check.needs": {"host.labels": policy.get("check.needs")},
        "check.secrets": {"repo.secrets": policy.get("check.secrets")},
    }
    if for_releases:
        needed["check.secrets"]["repo.secret_branches"] = ("release/*",)
    return fit | {name: value for cause, more in needed.items() if cause in policy for name, value in more.items()}

"""Whether pull requests can land: the peers' access to the forge and, with this host's token, the forge's settings."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sluice_core.checks import forge_gate
from sluice_core.model.snapshots import Snapshot
from sluice_core.policy.model import POLICY_PATH, Policy, PullRequestRules
from sluice_core.report.queries import queue_of
from sluiced.config.load import local_forge
from sluiced.ctl.doctor.ci import examine_ci
from sluiced.ctl.doctor.finding import Finding
from sluiced.ctl.doctor.first_policy import Proposed
from sluiced.ctl.doctor.rules import examine_rules
from sluiced.forges.protocol import Forge, ForgeError, TokenRefused
from sluiced.forges.registry import open_forge
from sluiced.git.access import Access
from sluiced.git.remote import GitRemote
from sluiced.host.forge_link import needs_token, with_token
from sluiced.system.errors import BadInput

_DEFAULTS = Proposed(Policy(checks=(), pull_requests=PullRequestRules()), "the defaults of [pull_requests]")


def lent_token(url: str, config_file: Path | None) -> Access | None:
    """The forge's token, if a daemon with this config would give it to git. `examine_forge` tells of a bad config."""
    with suppress(BadInput, ForgeError):
        if (config := local_forge(url, config_file)) and needs_token(url, config):
            return with_token(url, open_forge(config).git_token())
    return None


def examine_forge(
    remote: GitRemote,
    config_file: Path | None,
    snapshot: Snapshot,
    policies: dict[str, Policy],
    proposed: dict[str, Proposed | None],
) -> Iterator[Finding]:
    """`proposed` has the branches that await a first policy. Their CI is not tried, as the tip may lack its trigger."""
    expected = policies | {name: one.policy for name, one in proposed.items() if one}
    using = {name: policy for name, policy in expected.items() if policy.pull_requests}
    with_ci = {name: policy for name, policy in policies.items() if policy.uses_ci}
    is_running = any(not card.stopped for card in snapshot.cards.values())
    for name, policy in using.items() if is_running else ():
        if why := forge_gate.why_nobody_asks(queue_of(snapshot, name).records, snapshot.cards, policy):
            yield Finding("forge", "fail", f"no peer can ask the forge about {name}: {why}", "mend that peer's config")
    try:
        config = local_forge(remote.url, config_file)
    except BadInput as error:
        yield Finding("forge", "fail" if using or with_ci else "warn", error.message, error.hint)
        return
    for name, one in proposed.items() if config else ():
        policy, where = one or _DEFAULTS
        if policy.pull_requests:
            using[name] = policy
            yield Finding("forge", "ok", f"{name} has no policy yet, so this goes by {where}")
    if config is None and (using or with_ci):
        hint = "run sluicectl doctor --config FILE with a peer's config, which has the token"
        message = "this user's config names no forge, so neither its settings nor its CI were tried"
        yield Finding("forge", "warn", message, hint)
    elif config and not (using or any(policy.uses_ci for policy in expected.values())):
        hint = f"add [pull_requests] to {POLICY_PATH}"
        yield Finding("forge", "warn", "the config names a forge, but no policy takes pull requests", hint)
    if config:
        try:
            yield from _examine_settings(forge := open_forge(config), f"{config.url}/{config.repository}", using)
            for name, policy in with_ci.items():
                yield from examine_ci(remote, forge.ci, name, snapshot.tips[name], policy)
        except TokenRefused as error:
            yield Finding("forge", "fail", f"{config.source.name} is refused: {error.words}", config.source.hint)
        except ForgeError as error:
            hint = "check the forge table in the config, and the token's scopes"
            yield Finding("forge", "fail", f"the forge cannot be asked: {error.words}", hint)


def _examine_settings(forge: Forge, address: str, using: dict[str, Policy]) -> Iterator[Finding]:
    account, count = forge.account(), len(forge.pulls.open_pull_requests())
    token = f"the token of {account}" if account else "the token"
    yield Finding("forge", "ok", f"{address} takes {token}; {count} open there")
    if not account:
        message = "the token may not say whose it is, so any writer's comment could be taken for sluice's own"
        yield Finding("forge", "warn", message, "give it the scope read:user")
    for name, policy in using.items():
        yield from (Finding("forge", *observation) for observation in forge.pulls.examine(name))
        rules = policy.pull_requests or PullRequestRules()
        yield from examine_rules(name, forge.pulls.protection(name), rules)
        label = rules.label
        if label.casefold() in map(str.casefold, forge.pulls.labels()):
            yield Finding("label", "ok", f"the label {label} exists")
        else:
            yield Finding("label", "fail", f"the repository has no label {label}", f"create it at {address}/labels")

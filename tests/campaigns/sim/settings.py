"""Every key of the policy and of a host's config, and the values that a seed may draw for it.

A key is named after its table, as in `check.paths` or `repo.secrets`. Each is drawn by itself, so any two can meet.
`test_settings.py` fails when the product gains a key that is in none of the lists here.
"""

from typing import NamedTuple


class Choice(NamedTuple):
    share: float  # The chance that the key is given at all.
    values: tuple
    needs: tuple[str, ...] = ()  # It is left out unless one of these keys is given too.


def _choice(share, *values, needs=""):
    return Choice(share, values, tuple(needs.split()))


# The values of `signers`, `approvers` and `freeze` are names, for which `policies` writes the keys and the windows.
_FREEZES = ("ending", "beginning", "nested")
OF_THE_POLICY = {
    "policy.merge": _choice(0.75, "merge", "squash", "rebase"),
    "policy.retries": _choice(0.2, 0, 2),
    "policy.batch": _choice(0.12, False),
    "policy.hedge": _choice(0.2, False, True),
    "policy.audit": _choice(0.15, False),
    "policy.signers": _choice(0.25, "the fleet"),
    "policy.approvers": _choice(0.25, "the lead"),
    "policy.require_approval": _choice(0.4, ("docs/**",), needs="policy.approvers policy.signers"),
    "policy.committer": _choice(0.2, "Queue <queue@example.com>"),
    "policy.freeze": _choice(0.2, *_FREEZES),
    "policy.pull_requests": _choice(0.2, True),
    "pull_requests.label": _choice(0.3, "ready", needs="policy.pull_requests"),
    "pull_requests.approvals": _choice(0.3, 1, needs="policy.pull_requests"),
    "pull_requests.statuses": _choice(0.3, ("review",), needs="policy.pull_requests"),
    "pull_requests.required": _choice(0.3, False, needs="policy.pull_requests"),
    "pull_requests.delete_branch": _choice(0.5, True, needs="policy.pull_requests"),
    "pull_requests.auto": _choice(0.3, True, needs="policy.pull_requests"),
    "pull_requests.review_undos": _choice(0.3, False, needs="policy.pull_requests"),
    "pull_requests.ignore_rules": _choice(0.3, ("update",), needs="policy.pull_requests"),
    "pull_requests.page_url": _choice(0.3, "https://queue.invalid", needs="policy.pull_requests"),
    "branch.checks": _choice(0.1, "the first"),
    "branch.submit_from": _choice(0.15, True),
    "branch.merge": _choice(0.15, "squash", "rebase"),
    "branch.batch": _choice(0.1, False, True),
    "branch.hedge": _choice(0.1, False, True),
    "branch.audit": _choice(0.1, False, True),
    "branch.retries": _choice(0.1, 0, 1),
    "branch.freeze": _choice(0.1, "beginning", "none"),
    # The CI runs the first check, or one more beside it.
    "check.statuses": _choice(0.5, "alone", "beside", needs="policy.pull_requests"),
    "check.reported_by": _choice(0.4, ("ci",), needs="check.statuses"),
    "check.concurrency": _choice(0.7, 1, 2, needs="check.statuses"),
    "check.start_timeout": _choice(0.3, "2m", needs="check.statuses"),
    "check.paths": _choice(0.35, True),  # There is then a second check, which reads the other folder.
    "check.required": _choice(0.12, False),  # Of the second check.
    "check.timeout": _choice(0.2, "2m"),
    "check.retries": _choice(0.1, 0, 3),
    "check.audit": _choice(0.1, False, True),
    "check.split": _choice(0.35, True),
    "check.shards": _choice(0.4, False, True, needs="check.split"),
    "check.report": _choice(0.6, "report.xml"),
    "check.history": _choice(0.12, True),
    "check.secrets": _choice(0.3, ("DEPLOY_KEY",)),
    "check.network": _choice(0.3, True),
    "check.needs": _choice(0.2, ("gpu",)),
    "check.env": _choice(0.2, ("MODE=test",)),
    "check.setup": _choice(0.2, "make deps"),
    "check.caches": _choice(0.2, ("~/.cache",)),
    "check.memory": _choice(0.2, "2G"),
    "check.cpus": _choice(0.2, 2),
    "check.image": _choice(0.4, "python:3.12"),
    "check.user": _choice(0.4, "root", needs="check.image"),
    "check.services": _choice(0.6, True, needs="check.image"),
    "service.command": _choice(0.6, "serve", needs="check.services"),
    "service.ready": _choice(0.6, "ping", needs="check.services"),
    "service.env": _choice(0.6, ("PASSWORD=none",), needs="check.services"),
    "check.guard_tests": _choice(0.35, True, needs="check.report"),
    "policy.repairs": _choice(0.25, "log numbers format", "agent", "log numbers format agent", "format log numbers"),
    "repair.paths": _choice(0.4, ("**",), needs="policy.repairs"),  # The agent's.
    "repair.checks": _choice(0.3, "the first", needs="policy.repairs"),
    "repair.attempts": _choice(0.4, 1, 3, needs="policy.repairs"),
    "repair.needs_review": _choice(0.4, False, needs="policy.repairs"),
    "repair.timeout": _choice(0.3, "2m", needs="policy.repairs"),
    "repair.secrets": _choice(0.3, ("DEPLOY_KEY",), needs="policy.repairs"),
    "repair.network": _choice(0.3, True, needs="policy.repairs"),
    "repair.needs": _choice(0.3, ("gpu",), needs="policy.repairs"),
    "repair.env": _choice(0.3, ("MODE=repair",), needs="policy.repairs"),
    "repair.setup": _choice(0.3, "make deps", needs="policy.repairs"),
    "repair.caches": _choice(0.3, ("~/.cache",), needs="policy.repairs"),
    "repair.memory": _choice(0.3, "2G", needs="policy.repairs"),
    "repair.cpus": _choice(0.3, 2, needs="policy.repairs"),
    "repair.image": _choice(0.5, "team/agent:3", needs="policy.repairs"),
    "repair.user": _choice(0.5, "root", needs="repair.image"),
}

# Each host draws these for itself.
OF_A_HOST = {
    "host.slots": _choice(0.4, 0, 2, 2, 2, 3),
    "host.poll": _choice(0.2, 0.5),  # As a share of the world's, like the lease.
    "host.lease": _choice(0.2, 0.75),
    "host.allow_host_checks": _choice(0.9, True),
    "host.until_idle": _choice(0.12, True),
    "host.signing_key": _choice(0.6, "listed", "listed", "listed", "unlisted"),
    "host.labels": _choice(0.7, ("gpu",)),
    "host.pass_env": _choice(0.5, ("JAVA_HOME", "UNSET")),
    "host.kubernetes": _choice(0.2, True),
    "kubernetes.network_policy": _choice(0.5, "none", needs="host.kubernetes"),
    "repo.pace": _choice(0.15, "hosted"),
    "repo.max_slots": _choice(0.15, 1),
    "repo.secrets": _choice(0.75, ("DEPLOY_KEY",)),
    "repo.secret_branches": _choice(0.4, ("release/*",), ("hotfix/*",), needs="repo.secrets"),
    "repo.admit": _choice(0.08, True),
    "repo.notify": _choice(0.15, True),
    "repo.notify_on": _choice(0.6, ("queued", "testing", "lifted"), needs="repo.notify"),
    "repo.forge": _choice(0.85, True),  # A token, if the world has a forge.
    "forge.webhook_secret": _choice(0.2, True, needs="repo.forge"),
}
CHOICES = OF_THE_POLICY | OF_A_HOST

# No policy or config is without these, or they are only the tables that hold other keys.
ALWAYS_GIVEN = (
    *("policy.checks", "policy.branches", "check.run", "service.image", "repair.on", "repair.run"),
    *("host.repo", "host.host"),
)

_THE_API = "it is for the HTTP server, which the simulator does not have"
_THE_CLIENT = "it tells the forge's client where to connect and as whom, and the simulator stands in for that client"
_THE_PODS = "it shapes the pods of a run, and the simulator stands in for the place where a run takes place"
NOT_IN_MEMORY = {
    "host.state_dir": "a host's disk is in memory, and has no paths",
    "host.records": "it chooses the store, and the simulator stands in for the store",
    "repo.url": "there is one remote, and it has no address",
    "repo.name": "it names a folder on the host's disk",
    "repo.ref_prefix": "only the real remote and the real store spell out refs with it",
    **dict.fromkeys(("host.listen", "host.token", "host.tls_cert", "host.tls_key"), _THE_API),
    **dict.fromkeys((f"forge.{key}" for key in ("kind", "url", "repository")), _THE_CLIENT),
    **dict.fromkeys((f"forge.{key}" for key in ("token", "app_id", "private_key")), _THE_CLIENT),
    **dict.fromkeys((f"kubernetes.{key}" for key in ("namespace", "context")), _THE_PODS),
    **dict.fromkeys((f"kubernetes.{key}" for key in ("pod_template", "start_timeout")), _THE_PODS),
}

_OF_ANY_CHECK = ("paths", "required", "timeout", "retries", "audit")
OF_THE_CI = ("statuses", "reported_by", "concurrency", "start_timeout")

# A change of policy alters only these. The audit tells one definition of a check from another by them.
_CHANGEABLE = (
    *("policy.retries", "policy.batch", "check.paths", "check.required", "check.history"),
    *("check.split", "check.shards", "check.report", "check.secrets", "check.network", "check.guard_tests"),
)


def draw(choices, rng):
    """Some of the keys, each with one of its values."""
    return _without_orphans({name: rng.choice(one.values) for name, one in choices.items() if rng.random() < one.share})


def valid(settings):
    """The same, short of what the policy would refuse."""
    if settings.get("check.statuses") == "alone":
        kept = [f"check.{key}" for key in (*_OF_ANY_CHECK, *OF_THE_CI)]
        settings = {name: value for name, value in settings.items() if name in kept or not name.startswith("check.")}
    if "check.statuses" in settings and "policy.signers" in settings:
        settings = settings | {"check.reported_by": ("ci",)}
    return _without_orphans(settings)


def changed(settings, rng):
    """The settings after someone has edited the policy."""
    edited = [name for name in _CHANGEABLE if rng.random() < 0.4]
    kept = {name: value for name, value in settings.items() if name not in edited}
    added = [name for name in edited if name not in settings and rng.random() < 2 * CHOICES[name].share]
    return valid(kept | {name: rng.choice(CHOICES[name].values) for name in added})


def of_table(settings, table):
    """The keys of one table, under their own names."""
    return {name.partition(".")[2]: value for name, value in settings.items() if name.startswith(f"{table}.")}


def _without_orphans(settings):
    kept = {}
    for name, choice in CHOICES.items():
        if name in settings and (not choice.needs or any(needed in kept for needed in choice.needs)):
            kept[name] = settings[name]
    return kept

"""The policy: what `.sluice.toml` asks of one branch, once it has been read."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from sluice_core.policy.freeze import Freeze

POLICY_PATH = ".sluice.toml"
URL_FILES = (".gitmodules", ".lfsconfig")  # They tell a host what else to fetch, with its own credentials.
CI_PATHS = (".github/workflows", ".gitea/workflows", ".forgejo/workflows", ".gitlab-ci.yml")  # The CI's own definition.

MergeMode = Literal["merge", "squash", "rebase"]
TroubleKind = Literal["conflict", "overlap", "failed"]
REPAIR = "repair "  # A repair's runs go by this and its name.
Pairs = tuple[tuple[str, str], ...]


class Service(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A container beside the check, which reaches it by `name`."""

    name: str
    image: str
    command: str | None = None
    ready: str | None = None
    env: Pairs = ()


class Check(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A command that the policy requires, or statuses that the forge's CI must report.

    Keys hash the fields that are set, so defaults must not change.
    """

    name: str
    run: str
    image: str | None = None
    paths: tuple[str, ...] = ()
    timeout_s: float = 1800.0
    setup: str | None = None
    secrets: tuple[str, ...] = ()
    caches: tuple[str, ...] = ()
    env: Pairs = ()
    network: bool = False
    memory_bytes: int | None = None
    cpus: float | None = None
    retries: int = 1
    history: bool = False
    required: bool = True
    needs: tuple[str, ...] = ()
    services: tuple[Service, ...] = ()
    user: str | None = None
    statuses: tuple[str, ...] = ()  # Names or globs. `run` is then empty.
    reported_by: tuple[str, ...] = ()
    concurrency: int = 5
    start_timeout_s: float = 600.0
    split: tuple[str, ...] = ()  # Patterns of the files that can run apart.
    report: tuple[str, ...] = ()  # Patterns of its JUnit XML, from the root of the checkout.
    shards: bool = True  # Whether a pass may be put together from runs of the `split` files.
    audit: bool = True  # Whether the tip gets a plain run after landings that skipped the check or sharded it.
    guard_tests: bool = False  # Whether a submission fails for losing tests.

    @property
    def is_sharded(self) -> bool:
        return bool(self.split) and self.shards

    @property
    def reads(self) -> tuple[str, ...]:
        """The paths that its result depends on. Empty for the whole tree."""
        return (*self.paths, *CI_PATHS) if self.paths and self.statuses else self.paths


class Repair(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A table `[repairs.NAME]`. Its `command` is run as a check is."""

    name: str
    on: tuple[TroubleKind, ...]
    command: Check
    paths: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()  # Those whose failure it is for. With none, any.
    attempts: int = 2
    needs_review: bool = True


class PullRequestRules(Struct, frozen=True, kw_only=True):
    """The table `[pull_requests]`."""

    label: str = "queue"
    approvals: int = 0
    statuses: tuple[str, ...] = ()
    required: bool = True
    delete_branch: bool = False
    auto: bool = False
    review_undos: bool = True
    ignore_rules: tuple[str, ...] = ()
    page_url: str = ""


class Policy(Struct, frozen=True, kw_only=True):
    """The policy of one branch, with its `[branches]` overrides and the default `retries` applied."""

    checks: tuple[Check, ...]
    merge: MergeMode = "merge"
    batch: bool = True
    hedge: bool = True
    submit_from: tuple[str, ...] = ()
    signers: tuple[str, ...] = ()
    approvers: tuple[str, ...] = ()
    require_approval: tuple[str, ...] = ()
    committer: str = ""  # `Name <address>`, if it is not sluice's own.
    pull_requests: PullRequestRules | None = None
    freezes: tuple[Freeze, ...] = ()
    repairs: tuple[Repair, ...] = ()

    @property
    def uses_ci(self) -> bool:
        return any(check.statuses for check in self.checks)

    def needs_review(self, repairs: Iterable[str]) -> bool:
        """Whether the work of any of these repairs does. That of one which is no longer defined does."""
        return not {*repairs} <= {repair.name for repair in self.repairs if not repair.needs_review}

    @property
    def guards_tests(self) -> bool:
        return any(check.guard_tests and check.required for check in self.checks)


class BadPolicy(Struct, frozen=True):
    """A policy that is missing or invalid. The reason names the file, the key and the way to mend it."""

    reason: str

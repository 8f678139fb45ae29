"""The records, format 1: everything sluice knows about one branch.

Fields at their default are not stored, so a default is part of the format. A field whose name ends in `_in`
is a sequence number of the records. One that ends in `_at` is some host's wall clock, and only pauses go by one.
"""

from functools import cached_property
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from sluice_core.model.archive import NO_ARCHIVE, Archive
from sluice_core.model.history import BranchChange, Clash, Event, Wait
from sluice_core.model.states import State
from sluice_core.model.suites import FailedTest, Narrowing, Sharding, Suite, Suspicion

FORMAT = 1
OUTSIDE_ID_CHARS = 12

Verdict = Literal["passed", "failed", "unjudged"]
HoldKind = Literal["red", "paused", "policy", "no_host", "push_refused", "rewound", "records_lost"]
Purpose = Literal["extend", "screen", "probe"]
# Decide: an outcome or a hold waits for it. Explain: it only finds a cause. Audit: see `runs/audits.py`.
RunPurpose = Literal["decide", "explain", "audit"]
# What a run's report shows to have run, where its command exited 0.
Ran = Literal["tests", "no test", "no report"]


class LandedChange(Struct, frozen=True):
    """What a landed submission did to the branch: the change from `before` to `commit`."""

    id: str
    before: str
    commit: str

    @property
    def is_outside(self) -> bool:
        """Whether it is a commit from outside the queue, which goes by the start of its hash."""
        return self.id == self.commit[:OUTSIDE_ID_CHARS]


class Analysis(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a peer learnt by examining a head against the tip `base`."""

    base: str
    reads: tuple[str, ...] = ()  # The required checks whose key it changes.
    changes_policy: bool = False
    guarded: str = ""  # What it changes that needs approval.
    judged_on: str = ""  # The latest tip that it was found to merge with.
    stacked_on: dict[str, str] = {}  # The submissions whose head it contains, but not their landing.
    repeats: tuple[str, ...] = ()  # It cannot share a trial with these, which are ahead of it.
    compared: bool = False  # Whether it was tried for conflicts against those ahead of it.
    traced: bool = False  # Whether its own commits were worked out. If not, it is examined again.
    bases: tuple[str, ...] = ()  # What its own commits were built on, if they include a merge.


class Failure(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The run that a submission was rejected on. Its log is kept under `host` and `run`."""

    check: str
    key: str
    base: str
    host: str
    run: str
    log_tail: str = ""
    url: str = ""  # Of the CI's job.
    tests: tuple[FailedTest, ...] = ()
    files: tuple[str, ...] = ()  # Of a split check: the first of those that are enough to see it fail.


class PullRequestLink(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A submission's pull request."""

    number: int
    url: str
    branch: str = ""  # Its own branch, unless that is in a fork.
    message: str = ""  # Its title, number and body, as a commit message.
    gate: str = ""  # What the forge's rules still ask of it.
    untrusted: bool = False  # It is from a fork, and no writer has vouched for this head.
    reviewed: bool = False  # A writer has approved this head, and that counts for a change of the CI's definition.
    under: tuple[int, ...] = ()  # The pull requests under it that are not queued yet.
    shown: State = "queued"  # The last outcome that the pull request was seen to show.
    is_amended: bool = False  # More has since been found out about that outcome.


class Submission(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    head: str
    subject: str
    submitter: str
    number: int  # Its place in the order of admission.
    submitted_at: float = 0.0
    admitted_in: int = 0
    due: int = 0  # Once the branch has had this many outcomes, no priority overtakes it.
    ref: str = ""  # The ref that pins the head; empty where a branch does.
    pin: str = ""  # What that ref pointed to at admission.
    source: str = ""
    source_branch: str = ""  # The name of the submitter's local branch.
    message: str = ""  # The commit message that the submitter gave it, if any.
    including: tuple[str, ...] = ()  # Withdrawn or replaced submissions whose work it is meant to land.
    priority: int = 0
    after: tuple[str, ...] = ()
    replaces: tuple[str, ...] = ()
    leaves_out: tuple[str, ...] = ()  # Those that it replaces, and whose work its submitter found missing from it.
    undoes: tuple[LandedChange, ...] = ()  # Newest first. An undo's `head` is the commit of the first of these.
    restores: tuple[LandedChange, ...] = ()  # The undone work that its head brings back, oldest first.
    revives: tuple[str, ...] = ()  # Undone submissions of which it brings back only some commits.
    shares: tuple[str, ...] = ()  # Others that landed commits of its head, besides those that it is stacked on.
    approval: str = ""  # An approver's signature on its head.
    new_url_in: str = ""  # The file of a submodule in which a host found a URL that needs approval.
    vetted: bool = False  # An `admit` command has let it in.
    not_yet: str = ""  # What that command said, if it has put the submission off.
    vetted_again: bool = False  # It has let it in once more, now that it is about to land.
    pull_request: PullRequestLink | None = None
    shape: Analysis | None = None
    conflicts_with: tuple[str, ...] = ()
    conflict_paths: tuple[str, ...] = ()
    carries: tuple[str, ...] = ()  # The dropped submissions that it was refused for.
    rebase_from: tuple[str, ...] = ()  # What a rebase must leave behind, where git would not find that by itself.
    screened: bool = False  # It was in a red trial whose failures all lay with others.
    suspicion: Suspicion | None = None
    acquittals: int = 0  # How often it was suspected, and then passed alone.
    flaky_tests: tuple[FailedTest, ...] = ()  # Those that flaked in files which it adds or changes.
    waits: tuple[Wait, ...] = ()  # The first is when a peer first saw it.
    heard_of: tuple[str, ...] = ()  # The events of its wait that `notify` has been told.
    moved: dict[str, bool] | None = None  # Of an undo that landed: whose work it put back (true), or took off.
    bystanders: tuple[str, ...] = ()  # Of an undo of a commit from outside: the heads that wait beside it.
    is_head_dropped: bool = False  # It was rejected and then withdrawn, so the remote is not to keep its head.
    clash: Clash | None = None
    union_paths: tuple[str, ...] = ()  # Those of its conflicts where both sides only added lines.
    unrun_drivers: dict[str, str] = {}  # Files that others changed too, and the merge driver that is named for each.

    state: State = "queued"
    outcome_number: int = 0
    finished_in: int = 0
    finished_at: float = 0.0
    reason: str = ""
    work: LandedChange | None = None
    height: int = 0  # `Records.height` just after it landed.
    failures: tuple[Failure, ...] = ()  # Of a landed submission: its checks with `required = false`.
    landed_number: int = 0  # Its `outcome_number` when it first landed.
    replaced_by: str | None = None
    undone_by: str | None = None

    @property
    def waiting(self) -> bool:
        return self.state == "queued"

    @property
    def landing_message(self) -> str:
        """What it is to land under, if not its commits' own messages."""
        return self.message or (self.pull_request.message if self.pull_request else "")

    @property
    def is_unshown(self) -> bool:
        """Whether its pull request has yet to show its outcome."""
        return self.pull_request is not None and (self.pull_request.shown != self.state or self.pull_request.is_amended)


class Requirement(Struct, frozen=True, omit_defaults=True):
    """A key that must pass. `tip_key` is the same check's at the tip; None if the candidate brings it."""

    check: str
    key: str
    tip_key: str | None = None
    retries: int = 1


class Trial(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A batch of submissions under test. It can land while `base` is the tip, and is only evidence afterwards."""

    base: str
    height: int
    members: tuple[str, ...]
    requirements: tuple[Requirement, ...] = ()
    purpose: Purpose = "extend"
    stale: bool = False  # Formed again on a later tip, it had other keys.
    shards: dict[str, Sharding] = {}  # For the key of each split check.
    narrowing: Narrowing | None = None


class Run(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One host's claim to run one check on `base` plus `members`. A run of the tip has no members."""

    id: str
    check: str
    key: str
    base: str
    members: tuple[str, ...] = ()
    host: str
    incarnation: int
    lease_s: float
    timeout_s: float
    claimed_in: int
    started_at: float = 0.0
    on_ci: bool = False  # The host only watches it, and needs no slot. With no `host`, it waits for another.
    share: str = ""
    purpose: RunPurpose = "decide"
    watched_at: float = 0.0  # When somebody last asked to follow its log.


class Attempt(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How one run ended."""

    run: str
    host: str
    verdict: Verdict
    claimed_in: int
    recorded_in: int = 0
    reason: str = ""
    log_tail: str = ""
    signature: str = ""
    on_ci: bool = False  # Then the verdict does not depend on the host.
    url: str = ""  # Of the CI's job that decided it.
    share: str = ""
    failed: str = ""  # The share of files in which its report names a failure, unless that is none or all.
    tests: tuple[FailedTest, ...] = ()  # Those that failed.
    passed: tuple[str, ...] = ()  # The names of those that its job sought, and that passed.
    ran: Ran | None = None
    tree: str = ""  # Where a check has `paths`, since many trees then share a key.

    def as_failure(self, check: str, key: str, base: str) -> Failure:
        return Failure(
            check=check,
            key=key,
            base=base,
            host=self.host,
            run=self.run,
            log_tail=self.log_tail,
            url=self.url,
            tests=self.tests,
        )


class Result(Struct, frozen=True):
    """The runs of one key, oldest first."""

    check: str
    attempts: tuple[Attempt, ...]


class Pass(Struct, frozen=True, omit_defaults=True):
    """The evidence that a landing carries for one required check, or for one share of it."""

    check: str
    key: str
    host: str
    run: str = ""
    signature: str = ""
    share: str = ""


class Intent(Struct, frozen=True, kw_only=True, omit_defaults=True, dict=True):
    """A landing that is decided. It ends only when the branch has left `base`."""

    base: str
    commit: str
    works: tuple[LandedChange, ...]
    time: int  # The commits' date.
    passes: tuple[Pass, ...] = ()
    host: str = ""
    refusal: str = ""  # The remote's words, if it refused the push.
    cancelled: bool = False  # Peers push an empty commit instead.
    why_cancelled: str = ""  # If a peer cancelled it, and no command.
    withdrawn: tuple[str, ...] = ()  # These are `withdrawn` unless the landing wins after all.
    committer: str = ""  # The policy's.
    signatures: tuple[str, ...] = ()  # Of its commits, oldest first, so that any peer can build the same ones.
    void_signatures: tuple[str, ...] = ()  # Likewise, of the empty commit that cancels it.
    preparing: tuple[str, ...] = ()  # Members whose pull request must be changed first. Till then nobody pushes.

    @cached_property
    def members(self) -> tuple[str, ...]:
        return tuple(work.id for work in self.works)


class Hold(Struct, frozen=True, omit_defaults=True):
    kind: HoldKind
    reason: str
    check: str = ""  # The check that failed, or gave no result, on the tip.
    failure: Failure | None = None  # Of a red tip.
    outside: tuple[BranchChange, ...] = ()  # The changes that the check was not run on, since it last passed.
    culprit: str = ""  # The commit of the one that broke it.
    unread: tuple[str, ...] = ()  # What that one changed outside the check's `paths`.


class Pause(Struct, frozen=True, omit_defaults=True):
    reason: str
    allow: tuple[str, ...] = ()
    by: str = ""
    until: float = 0.0
    is_freeze: bool = False  # One of the policy's windows.
    began_at: float = 0.0  # Of a freeze: when the latest of its open windows began.
    clock_of: str = ""  # The host whose clock began it, if one's did.


class OptionalRun(Struct, frozen=True, omit_defaults=True):
    """A check with `required = false` that is due on a landed commit, for the submissions that changed it."""

    key: str
    commit: str
    members: tuple[str, ...]
    then: "OptionalRun | None" = None  # For all that landed while this one ran.


class Audit(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What is owed to a check that landings skipped, or passed in shards: a plain run."""

    since: str  # The tip before the first of those landings.
    landings: int = 0  # How many of them no audit has begun on.
    commit: str = ""  # The tip that is being audited, if one is.
    covers: int = 0  # How many landings that audit answers for.
    begun_in: int = 0
    failure: Failure | None = None  # Of the last audit, if it did not pass.
    culprit: BranchChange | None = None  # What it was shown to come from. From then on, every landing must pass it.


class Callback(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A call of a host's `admit` or `notify` command that is due, and the host that took it."""

    kind: Literal["admit", "notify"]
    submission: str = ""
    state: State = "queued"
    hold: Hold | None = None
    host: str = ""
    incarnation: int = 0
    takeovers: int = 0
    event: str = ""  # Of a notice that a host gets only if it asks.


class HostState(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What this branch has seen of one incarnation of a host."""

    incarnation: int
    wrote_in: int = 0
    silent_at_renewal: int | None = None  # It counts as silent until its card's `renewal` changes.
    contradicted: int = 0  # Its latest failures in a row that another host passed.


class CheckStats(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The counters of one check."""

    runs: int = 0
    failures: int = 0
    flakes: int = 0
    total_s: float = 0.0
    typical_s: float = 0.0
    mended_in: int = 0  # When the tip last recovered. Earlier failures count against nobody.


class TrackedPullRequest(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What must be remembered of an open pull request, so that nothing on it is acted on twice."""

    head: str
    base: str
    submission: str = ""  # The latest one.
    label_event: int = 0  # The newest adding of the label, and the newest command, that were acted on.
    command: int = 0
    label_event_at_head: int | None = None  # The newest adding of the label when this head was first seen.
    trusted: bool = False  # A writer has vouched for this head.
    labelling: bool = False  # sluice is to add the label, and has not yet seen that it did.
    priority: int = 0
    note: str = ""  # Why the last request was not carried out.
    moves: tuple[str, ...] = ()  # Commits that sluice may have moved its branch to. None of them is a new head.
    retargeted: bool = False  # sluice may have changed its base from `base` to this branch.


class ForgeState(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The one host that now talks to the forge for this branch, and what is known of the pull requests."""

    host: str = ""
    incarnation: int = 0
    listed_in: int = 0  # Pull requests were looked for, for each submission that was admitted by this version.
    pull_requests: dict[int, TrackedPullRequest] = {}


class Records(Struct, frozen=True, kw_only=True, omit_defaults=True):
    format: int
    branch: str
    epoch: int = 0
    seq: int = 0
    origin: str = ""  # The first id ever admitted. It tells records begun again from the ones they replace.
    moved_to: str | None = None

    tip: str | None = None
    height: int = 0  # How often the tip has moved.
    last_landing: str | None = None
    intent: Intent | None = None
    cancelled_in_a_row: int = 0  # Landings, since the last that reached the branch.
    hold: Hold | None = None
    pause: Pause | None = None
    recheck_in: int = 0  # The tip is due a run claimed after this.
    accepted: bool = False  # An operator took the branch as it is, and no peer has acted on that yet.
    resumed_at: float = 0.0  # The policy's windows that had begun by then are lifted.
    thawed_until: float = 0.0  # In records from before `resumed_at`: the end of the window that was lifted.
    expired_pause: Pause | None = None  # The last `pause --until` that a clock ended, in case that clock was wrong.
    untested_since: str = ""  # The tip before a direct push that is yet to be tested.
    told_hold: str = ""  # The kind of hold whose lifting `notify` is to hear of.

    submissions: dict[str, Submission] = {}
    trials: dict[str, Trial] = {}
    runs: dict[str, Run] = {}
    results: dict[str, Result] = {}
    advisories: dict[str, OptionalRun] = {}
    audits: dict[str, Audit] = {}  # By check.
    searched: tuple[str, ...] = ()  # The keys whose results a search for a cause still needs.
    chores: dict[str, Callback] = {}
    sources: dict[str, str] = {}  # Where each `submit_from` branch was last seen.
    forge: ForgeState = ForgeState()
    hosts: dict[str, HostState] = {}
    tallies: dict[str, CheckStats] = {}
    suites: dict[str, Suite] = {}
    events: tuple[Event, ...] = ()  # The latest. Older ones are in the archive.
    attendance: dict[str, tuple[int, str]] = {}  # Each host's incarnation, and its latest event.

    admitted: int = 0
    outcomes: int = 0
    landed: int = 0
    decided: int = 0  # With `rejected`, the recent share of bad submissions.
    rejected: int = 0
    rejected_by_name: int = 0  # Those of them for which a report named the files.
    cut_short_s: float = 0.0  # The time of all runs that ended with no verdict.
    pages: int = 0
    event_pages: int = 0
    indexed_pages: int = 0  # So many of the pages are in the index by commit.
    acknowledgements: int = 0  # With `pages`, it rises whenever the archive changes.

    # Not in `records.json`: the other files of this version, which `codec` attaches.
    archive: Archive = NO_ARCHIVE

    @property
    def landing(self) -> tuple[str, ...]:
        """The submissions whose landing is decided, and not yet seen on the branch."""
        return self.intent.members if self.intent else ()

    @property
    def failed_audits(self) -> list[str]:
        """The checks whose audit has named a culprit."""
        return [name for name, audit in self.audits.items() if audit.culprit]

    def without_run(self, id: str) -> "Records":
        return replace(self, runs={other: run for other, run in self.runs.items() if other != id})


def empty(branch: str) -> Records:
    """The records of a branch that has none yet."""
    return Records(format=FORMAT, branch=branch)

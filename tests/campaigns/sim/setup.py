"""What a world is like. The defaults are a healthy fleet at the daemon's own pace; `drawn` gives a stormy one."""

from random import Random

from msgspec import Struct
from msgspec.structs import replace

from sluiced.git.pace import Pace
from tests.campaigns.sim import abilities, cases, policies, repairs, settings

# Faults that strike inside a peer's own work, each with its chance at every opportunity.
HAZARDS = {
    "crash": 0.012,
    "freeze": 0.008,
    "ambush": 0.4,
    "torn fetch": 0.3,
    "push lands late": 0.08,
    "push lands and reports failure": 0.1,
    "push is dropped": 0.06,
    "flaky check": 0.15,
    "run without result": 0.2,
    "call of the forge fails": 0.02,
    "call of the forge works and reports failure": 0.1,
}

REPAIR_HAZARDS = repairs.FLAWS | {"something happens during a repair": 0.4}

# These have the longest ways back, so they are drawn more often.
_GRAVE = ("rewind", "mirror push", "lost disk", "checks fail everywhere")
# Changes that `paths` or shards may let through.
_SLY = ("leaking", "bad in a whole run", "bad outside the paths", "good outside the paths")
_SHARE_WITH_REGRETS = 0.1  # Such a world costs about twice what another does.
_SHARE_CROWDED = 0.15  # And such a one about four times.
_SHARE_WITH_A_FIT_HOST = 0.93  # In the others, the queue may have to wait for an operator to set one up.
_BRISK = Pace(poll_s=3.0, idle_poll_s=30.0, lease_s=12.0)


class Setup(Struct, frozen=True, kw_only=True):
    peers: int = 3
    slots: int = 1
    pace: Pace = Pace(poll_s=1.0, idle_poll_s=20.0, lease_s=30.0)
    fetch_s: float = 0.03
    push_s: float = 0.05
    check_s: float = 10.0
    spread: float = 0.5  # Each of those durations varies by this share, either way.

    submissions: int = 10
    storm_s: float = 60.0  # Submissions, commands and faults all fall within this time.
    changes: tuple[str, ...] = ("good",)  # The kinds of change to draw from: see `Project.change`.
    odd_test: str = ""  # The text of one more test on the branch: see `suite`.
    odd_cases: str = ""  # More names of tests: see `cases`.
    policy: str = "whole"
    merge: str = "merge"
    settings: dict = {}  # Keys of the policy, laid over those two.
    hosts: tuple[dict, ...] = ()  # The settings of each peer, if they are not the usual ones.
    branches: int = 1  # A second is cut from the first, early in the storm.
    # How it shows a merge: "call", "detected" or "never". Or "github": the real client and the stand-in.
    forge: str = ""
    approvals: int = 0  # What the forge's protection of main asks for.
    page: int | None = None  # Submissions to a page of the archive, so that a small world reaches it.

    hazards: frozenset[str] = frozenset()
    events: tuple[str, ...] = ()  # Commands and faults, each to happen once at some time in the storm.
    races: tuple[str, ...] = ()  # What may happen during a repair.
    repair_s: float = 1.0
    regrets: tuple[str, ...] = ()  # Undos and what follows them, in this order, after the storm.
    crash_at: int | None = None  # The peer that comes to the world's nth effect dies there.
    patience_s: float = 7200.0  # How long the queue may take to come to rest after the storm.

    def of_the_policy(self):
        pulls = {"policy.pull_requests": True} if self.forge else {}
        return {"policy.merge": self.merge} | pulls | (policies.POLICIES | policies.ON_CI)[self.policy] | self.settings

    def of_host(self, number):
        return self.hosts[number] if self.hosts else abilities.USUAL | {"host.slots": self.slots}


def drawn(seed, events, regrets, forge_events, guard_events, races):
    setup = _drawn(seed, events, regrets, forge_events)
    setup = _with_work_to_repair(seed, setup, races) if "policy.repairs" in setup.settings else setup
    return _with_tests_to_lose(seed, setup, guard_events) if "check.guard_tests" in setup.settings else setup


def _drawn(seed, events, regrets, forge_events):
    """Each world has only some kinds of trouble, since with all of them at once little gets far enough to break."""
    rng = Random(f"setup {seed}")

    def some(names, share):
        return [name for name in names if rng.random() < share]

    kinds = some(events, 0.12) + some(_GRAVE, 0.2) or ["withdraw"]
    odd = ("bad", "bad", "conflicting", "clashing", "unjudgeable", "empty", "unread", "policy", "bad policy")
    chosen = tuple(rng.choices(kinds, k=rng.randint(1, 6)))
    setup = Setup(
        peers=rng.choice((1, 1, 2, 2, 2, 2, 3)),
        pace=Pace(poll_s=6.0, idle_poll_s=30.0, lease_s=12.0),
        fetch_s=rng.choice((0.05, 0.3)),
        push_s=rng.choice((0.1, 0.5)),
        check_s=rng.choice((1.0, 2.0, 5.0)),
        submissions=rng.randint(2, 4),
        storm_s=rng.choice((8.0, 15.0, 30.0)),
        changes=("good", "good", "good", *some(odd, 0.25), *some(["submodule"], 0.1), *some(_SLY, 0.2)),
        odd_test=rng.choice(("", "", "", "", "follows a/main", "needs a/main")),
        settings=settings.valid(settings.draw(settings.OF_THE_POLICY, Random(f"policy {seed}"))),
        branches=2 if "submit a head to every branch" in chosen or rng.random() < 0.1 else 1,
        page=rng.choice((None, None, 1)),
        hazards=frozenset(some(HAZARDS, 0.35)),
        events=chosen,
    )
    setup = _with_hosts(seed, _with_work_to_narrow(_maybe_crowded(seed, setup)))
    if "policy.pull_requests" in setup.settings:
        return _with_a_forge(seed, setup, forge_events)
    if any("source branch" in name for name in chosen):
        setup = replace(setup, settings=setup.settings | {"branch.submit_from": True})
    if rng.random() >= _SHARE_WITH_REGRETS:
        return setup
    undos = [name for name in regrets if name.startswith("undo") and name != "undo an undo"]
    return replace(setup, regrets=(rng.choice(undos), *rng.choices(regrets, k=rng.randint(1, 6))))


def _maybe_crowded(seed, setup):
    """More peers and work in less time, so that one leads and the others follow."""
    rng = Random(f"crowd {seed}")
    if rng.random() >= _SHARE_CROWDED:
        return setup
    return replace(setup, peers=rng.randint(3, 4), submissions=rng.randint(6, 9), storm_s=15.0, push_s=0.5, pace=_BRISK)


def _with_work_to_narrow(setup):
    """A split check gets enough bad work at once for narrow probes."""
    if "check.split" not in setup.settings:
        return setup
    return replace(setup, changes=(*setup.changes, "bad", "clashing"), submissions=setup.submissions + 2, storm_s=8.0)


def _with_tests_to_lose(seed, setup, events):
    rng = Random(f"guard {seed}")
    losing = [kind + rng.choice(("", "", cases.WITH_A_REASON)) for kind in rng.sample(cases.LOSING, 3)]
    one_hosts = f"gpu@host-{rng.randint(1, setup.peers)}"
    return replace(
        setup,
        changes=(*setup.changes, *losing, *rng.sample(cases.HARMLESS, 2)),
        odd_cases=rng.choice(("", "", "", one_hosts, "user?", f"{one_hosts} user?")),
        events=(*setup.events, *rng.sample(events, rng.randint(0, 2))),
    )


def _with_work_to_repair(seed, setup, races):
    rng = Random(f"repairs {seed}")
    flaws = [name for name in repairs.FLAWS if rng.random() < 0.3]
    to_tempt = ["untidy"] * 4 * ("a repair weakens a test" in flaws)
    chosen = tuple(rng.sample(races, rng.randint(0, 4)))
    return replace(
        setup,
        changes=(*setup.changes[2:], *rng.choices(repairs.CHANGES, k=3) * 2, *to_tempt),
        hazards=setup.hazards.union(flaws, ["something happens during a repair"] * bool(chosen)),
        races=chosen,
        repair_s=rng.choice((0.5, 2.0, 2.0, 20.0)),
        submissions=max(setup.submissions, 3),
        storm_s=min(setup.storm_s, 15.0),
    )


def _with_hosts(seed, setup):
    rng = Random(f"hosts {seed}")
    first, *others = (settings.draw(settings.OF_A_HOST, rng) for _ in range(setup.peers))
    if rng.random() < _SHARE_WITH_A_FIT_HOST:
        first = abilities.fitted(first, setup.settings, for_releases=setup.branches > 1 and rng.random() < 0.5)
    return replace(setup, hosts=(first, *others))


def _with_a_forge(seed, setup, events):
    """The same fleet and hazards, with work that comes as pull requests."""
    rng = Random(f"forge {seed}")
    kinds = ("good", "bad", "conflicting", "clashing", *_SLY)
    return replace(
        setup,
        forge=rng.choice(("call", "call", "detected", "detected", "detected", "never")),
        approvals=rng.choice((0, 1)),
        changes=tuple(kind for kind in setup.changes if kind in kinds),
        events=tuple(rng.choices(events, k=rng.randint(1, 6))),
        regrets=("undo",) * (rng.random() < 0.2),
        submissions=rng.randint(1, 3),
        storm_s=setup.storm_s * 2,
        branches=1,
    )

"""What happens only where tests are guarded, by name."""

from msgspec.structs import replace

from sluice_core.checks import lists
from sluice_core.model import codec
from sluice_core.model.runs import Result
from sluiced.records.protocol import Change
from tests.campaigns.sim import cases, faults
from tests.campaigns.sim.link import Writer

_MOST_LOOKS = 12


def _submit(world, branch, kind, **options):
    return world.forge.queue(kind) if world.forge else branch.users.submit(kind, **options)


def _lose_beside_new_tests(world, branch):
    for kind in world.rng.sample(("adding", world.rng.choice(cases.LOSING), world.rng.choice(cases.HARMLESS)), 3):
        _submit(world, branch, kind)


def _move_the_test_that_failed(world, branch):
    first = _submit(world, branch, "breaking")

    def look(left):
        if branch.audit.outcomes.get(first) == "failed":
            branch.users.submit("moving", replaces=[first])
        elif left and first not in branch.audit.outcomes:
            world.in_flight(world.setup.pace.poll_s, lambda: look(left - 1))

    look(0 if world.forge else _MOST_LOOKS)


def _empty_the_tips_lists(world, branch):
    """In the records, by someone with no key. Only `signers` promises anything against that."""

    def empty(left):
        records, policy = branch.audit.records, world.project.policy_at(branch.tip)
        results = {key: Result(one.check, tuple(map(emptied, one.attempts))) for key, one in records.results.items()}
        if "policy.signers" in world.project.settings and policy and branch.records and results != records.results:
            change = Change(codec.encode(replace(records, seq=records.seq + 1, results=results)), branch.carried)
            branch.audit.guard.lists_emptied()
            branch.write(Writer("user", world.time(), branch.tip), branch.records.version, branch.records.files, change)
        elif left:
            world.in_flight(world.setup.pace.poll_s / 2, lambda: empty(left - 1))

    def emptied(attempt):
        run = branch.audit.claims.get(attempt.run)
        is_of_a_tip = run and (not run.members or branch.audit.outcomes.get(run.members[-1]) == "landed")
        return replace(attempt, listed=lists.ref_of(b"")) if attempt.listed and is_of_a_tip else attempt

    _submit(world, branch, world.rng.choice(cases.LOSING))
    empty(_MOST_LOOKS)


def _push(world, branch):
    branch.force(world.project.change(branch.tip, world.rng.choice((*cases.LOSING, *cases.HARMLESS, "breaking"))))


UNDER_THE_GUARD = {
    "lose tests beside new ones": _lose_beside_new_tests,
    "move the test that failed an earlier head": _move_the_test_that_failed,
    "direct push that changes tests": _push,
    "the logs are lost": lambda world, branch: world.origin.logs.clear(),
    "a host's lists are not kept": lambda world, branch: faults.drop_lists(world),
    "the tip's lists are emptied": _empty_the_tips_lists,
}

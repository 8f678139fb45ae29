"""What may happen just while a submission is being repaired, by name. Each is given the repair's job."""

from msgspec.structs import replace

from sluice_core import commands
from sluice_core.model import codec
from sluice_core.model.repairs import RepairStep
from sluice_core.model.runs import RepairResult
from sluiced.records.protocol import Change
from tests.campaigns.sim import faults
from tests.campaigns.sim.link import Writer


def _new_head(*, on_top, replaces):
    """On a forge, each of these is a push to its pull request."""

    def act(world, branch, job):
        (id,), kind = job.submissions, world.rng.choice(world.setup.changes)
        if not world.forge:
            branch.users.submit(kind, on=id if on_top else None, replaces=[id] * replaces)
            return
        for number, heads in world.forge.audit.heads.items():
            if job.repair.head in heads and world.forge.pulls[number].state == "open":
                world.forge.add_to(number, kind)

    return act


def _withdraw_the_work_ahead(world, branch, job):
    """At once, or when the repair has been made on it."""
    git, waiting = world.project.git, branch.audit.records.submissions.values()
    for id in [one.id for one in waiting if one.waiting and git.contains(job.repair.onto, one.head)][-1:]:
        wait_s = world.rng.choice((0, 2)) * world.setup.check_s
        world.in_flight(wait_s, lambda id=id: branch.users.do(commands.Withdraw(id=id, at=world.time())))


def _lose_the_refs(world, branch, job):
    def lose():
        branch.repair_refs.clear()
        if world.rng.random() < 0.5:
            world.happen("lost disk")

    world.in_flight(world.rng.uniform(1, 3) * world.setup.check_s, lose)


def _forge(world, branch, job):
    """In the records, by someone with no key. Only `signers` promises anything against that."""
    records, git, work = branch.audit.records, world.project.git, job.repair
    submission = records.submissions.get(job.submissions[0])
    if "policy.signers" not in world.project.settings or not (branch.records and submission and submission.waiting):
        return
    path, run = f"b/{world.new_name('forged')}", world.new_name("forgery")
    commit = git.write(git.tree(git.commit(work.onto, {path: "forged"})), (work.onto, work.head), "Repair")
    result = RepairResult(commit=commit, paths=(path,))
    step = RepairStep(name=work.repair.name, on=work.on, host="host-1", run=run, result=result)
    forged = submission.with_mending(steps=(step,), ahead={}).with_progress(trouble=None)
    after = replace(records, seq=records.seq + 1, submissions=records.submissions | {forged.id: forged})
    branch.repair_refs[branch.repair_ref_of(run)] = commit
    branch.audit.repairs.plan_erased(forged.id)
    change = Change(codec.encode(after), branch.carried)
    branch.write(Writer("user", world.time(), branch.tip), branch.records.version, branch.records.files, change)


DURING_A_REPAIR = {
    "a new head replaces one in repair": _new_head(on_top=False, replaces=True),
    "one in repair is amended": _new_head(on_top=True, replaces=True),
    "one in repair is built on": _new_head(on_top=True, replaces=False),
    "one in repair is withdrawn": lambda world, branch, job: branch.users.do(
        commands.Withdraw(id=job.submissions[0], at=world.time())
    ),
    "the work under a repair is withdrawn": _withdraw_the_work_ahead,
    "a direct push overtakes a repair": lambda world, branch, job: branch.force(
        world.project.change(branch.tip, "logging and numbered")
    ),
    "a host is killed during a repair": lambda world, branch, job: world.happen("kill"),
    "the refs of repairs are lost": _lose_the_refs,
    "the refs of repairs are refused": lambda world, branch, job: faults.refuse_repair_refs(world, branch),
    "a repair is forged": _forge,
}

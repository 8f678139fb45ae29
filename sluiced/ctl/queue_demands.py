"""What the queue would ask of a working tree besides the exit codes of its checks."""

from collections.abc import Callable, Sequence

import msgspec
from msgspec.structs import replace

from sluice_core.base import shares
from sluice_core.checks import endings, keys
from sluice_core.model.facts import Facts, TreeOf
from sluice_core.model.step_io import Ended, Job
from sluice_core.policy.model import BadPolicy, Check
from sluice_core.runs.sharding import Capacity
from sluiced.client.session import Session
from sluiced.system.errors import SluiceError
from sluiced.terminal import output


def plain_forms(session: Session, branch: str, checks: Sequence[Check]) -> dict[Check, Check]:
    """The plain form of each check that passes in shards and has failed its audit, by the check."""
    sharded = [check for check in checks if check.is_sharded and keys.is_audited(check)]
    try:
        failed = session.target(branch).get("failed_audits", ()) if sharded else ()
    except SluiceError as error:
        output.warn(f"if an audit holds {branch}, the queue asks for more than this; it is not known: {error.message}")
        return {}
    return {check: keys.plain(check) for check in sharded if check.name in failed}


def whole_s(session: Session, ask: Facts, job: Job, check: Check) -> float:
    """The time for one run that stands for all the shards of `check`."""
    try:
        capacity = msgspec.convert(session.ask("capacity", branch=job.branch, check=check.name), Capacity)
    except SluiceError as error:
        output.warn(f"the queue's shards may have more time together than this run; it is not known: {error.message}")
        capacity = Capacity()
    return capacity.whole_s(check, keys.suite(ask, check, job.commit))


def judged(ask: Facts, job: Job, ended: Ended, run: Callable[[Job], Ended]) -> Ended:
    """A pass in which no test ran is a failure, unless the base passes with none too. Only a run there can tell."""
    strictly = endings.judged(replace(job, needs_tests=True), ended)
    if strictly.verdict == ended.verdict or not is_changed_from_base(ask, job):
        return ended
    output.say((f"==> {job.check.name} on {job.branch} alone, to see if a test runs there", "bold"))
    on_base = run(on_the_base(ask, job))
    return ended if on_base.verdict == "passed" and not on_base.tested.ran else strictly


def on_the_base(ask: Facts, job: Job) -> Job:
    files = shares.arguments(shares.WHOLE, keys.suite(ask, job.check, job.base)) if job.files else ()
    return replace(job, commit=job.base, files=files)


def is_as_the_base_has_it(ask: Facts, job: Job) -> bool:
    base = keys.read_tip(ask, job.branch, job.base)
    check = None if isinstance(base, BadPolicy) else base.check(job.check.name)
    return check is not None and job.check in (check, keys.plain(check))


def is_changed_from_base(ask: Facts, job: Job) -> bool:
    """Whether the base has this very check, and it reads something else there."""
    found = (keys.key(ask, job.check, ask(TreeOf(commit)), job.base) for commit in (job.base, job.commit))
    return is_as_the_base_has_it(ask, job) and len(set(found)) > 1

"""What the way a check's command ended says of the candidate."""

from sluice_core.base.limits import DEFAULT_MEMORY_BYTES, MAX_PROCESSES, MIB
from sluice_core.model.runs import Verdict
from sluice_core.policy.model import Check

CANNOT_JUDGE = 75


def verdict_of(check: Check, code: int, exceeded: str) -> tuple[Verdict, str]:
    """With the reason. `exceeded` is the limit that it was ended for, if any: "memory" or "processes"."""
    if exceeded == "memory":
        return "failed", f"ran out of memory (limit {(check.memory_bytes or DEFAULT_MEMORY_BYTES) // MIB} MiB)"
    if exceeded:
        return "failed", f"started more than {MAX_PROCESSES} processes"
    if code == 0:
        return "passed", ""
    if code == CANNOT_JUDGE:
        return "unjudged", f"exited with code {CANNOT_JUDGE}, which means that it could not judge"
    return "failed", f"exited with code {code}"

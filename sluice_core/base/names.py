"""The names that sluice derives: ids, and the refs under its prefix."""

import base64
import hashlib
import re
from collections.abc import Collection, Container

DEFAULT_PREFIX = "refs/sluice"
WORKTREE_SOURCE = "worktree-"  # How a source begins that is a line of work in one worktree, with no branch of its own.
ID_PATTERN = re.compile(r"[a-z0-9]{4,32}")
OID_PATTERN = re.compile(r"[0-9a-f]{64}|[0-9a-f]{40}")
ID_CHARS = 20  # 100 bits.
SHORT_ID_CHARS = 8
CI_BRANCHES = "sluice-ci/"

_SPARE = "@"
_PLAIN_BRANCH = re.compile(r"[a-z0-9_-]{1,40}")


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="surrogatepass")).hexdigest()


USUAL_DEFAULTS = ("main", "master")


def make_id(*parts: str) -> str:
    """A submission's id, derived from its parts. A submitter passes something random."""
    return base64.b32encode(bytes.fromhex(digest(*parts))).decode().lower()[:ID_CHARS]


def short_id(*parts: str) -> str:
    """The id of a trial or a run. It need only differ from the few others that exist at the same time."""
    return make_id(*parts)[:SHORT_ID_CHARS]


def records_name(branch: str) -> str:
    """One flat name per branch, since git cannot hold refs for both a former `a` and a new `a/b`."""
    if _PLAIN_BRANCH.fullmatch(branch):
        return branch
    slug = re.sub(r"[^a-z0-9]+", "-", branch.lower()).strip("-")[:24] or "branch"
    return f"{slug}.{digest(branch)[:16]}"  # No plain name has a dot.


def ci_branch(branch: str, run: str) -> str:
    return f"{CI_BRANCHES}{records_name(branch)}-{run}"


def submission_ref(prefix: str, branch: str, id: str) -> str:
    return f"{prefix}/for/{branch}/{id}"


def spare_ref(ref: str, branch: str, id: str) -> str:
    """Where a submission goes while `<prefix>/for/<branch>` is itself a ref, since git then takes no ref below it."""
    return f"{ref.partition(f'/for/{branch}')[0]}/for/{branch}{_SPARE}/{id}"


def target_branch(path: str, branches: Container[str]) -> str:
    """The branch that `<prefix>/for/<path>` is offered to. The name after it may have slashes, or be absent."""
    parts = path.split("/")
    for length in range(len(parts), 0, -1):
        if (branch := "/".join(parts[:length])) in branches:
            return branch
    return "/".join(parts[:-1]).removesuffix(_SPARE) or path


def likely_default(named: str | None, branches: Collection[str]) -> str | None:
    """The default branch. The remote's HEAD may name one that was never pushed, as after `git init --bare`."""
    if named in branches:
        return named
    likely = [name for name in branches if name in ("main", "master")] or list(branches)
    return likely[0] if len(likely) == 1 else None

"""A tiny check, which `doctor` really runs in each place."""

import socket
import tempfile
import threading
from pathlib import Path

from msgspec.structs import replace

from sluice_core.base.limits import MAX_IDENTIFIER_CHARS
from sluice_core.base.text import one_line
from sluice_core.model.step_io import Job
from sluice_core.policy.model import Check
from sluiced.config.cluster import ClusterConfig
from sluiced.ctl.doctor.finding import Finding
from sluiced.git.mirror import Mirror
from sluiced.git.trees import edit
from sluiced.places.protocol import Source
from sluiced.places.runner import CheckRunner
from sluiced.system import environment

_TINY = Check(name="doctor", run='read -r word < folder/file; echo "$word" >> folder/file; echo > new', timeout_s=60)


def try_tiny_check(
    image: str | None, user: str | None, *, is_needed: bool, cluster: ClusterConfig | None = None
) -> Finding:
    """Really run one, which writes to its checkout."""
    where = "on this host"
    if image:
        where = f"in {image}" + (f" as {user}" if user else "") + (" as a Job" if cluster else "")
    environment.cache_dir().mkdir(parents=True, exist_ok=True)  # The engine may not see this user's /tmp.
    with tempfile.TemporaryDirectory(dir=environment.cache_dir(), ignore_cleanup_errors=True) as scratch:
        private = Mirror(Path(scratch, "git"))
        commit = private.objects.write_commit(edit(private.objects, None, {"folder/file": b"tiny\n"}), [], "Tiny\n", 0)
        check = replace(_TINY, image=image, user=user, network=bool(cluster))
        job = Job(run="doctor", key="", check=check, commit=commit, branch="main", base=commit)
        runner = CheckRunner(Path(scratch, "work"), socket.gethostname()[:MAX_IDENTIFIER_CHARS], cluster=cluster)
        ended = runner.run(job, Source("doctor", private.directory, scratch), 0, threading.Event())
    if ended.verdict == "passed":
        return Finding("run", "ok", f"a tiny check ran {where}, and wrote to its checkout")
    said = one_line(f"{ended.reason} {ended.log.decode(errors='replace')}", 400)
    hint = "mend that" if cluster else "mend that; sluicectl check runs the policy's own checks in the same way"
    return Finding("run", "fail" if is_needed else "warn", f"a tiny check did not pass {where}: {said}", hint)

"""Reading each project's merge queue without writing into its clone.

This host's daemon is asked first. Otherwise the remote is fetched into a cache of the fleet's own, which borrows
no objects from the clone, since git touches the files of those that it borrows. Projects with one remote share
one read, and all the reads share one deadline.
"""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

from sluice_core.model.reports import Report
from sluice_core.policy.model import POLICY_PATH
from sluiced.client.direct import DirectClient
from sluiced.client.socket import SocketClient
from sluiced.fleet import homes
from sluiced.fleet.project import Project
from sluiced.git.clone import Clone
from sluiced.system import environment
from sluiced.system.errors import BadInput, as_known

MAX_QUEUE_READS_AT_ONCE = 8

_INTERRUPT_EVERY_S = 0.05


def read_queues(projects: Sequence[Project], timeout_s: float) -> list[Report]:
    tops = [_repository_of(project.path) for project in projects]
    distinct = [top for top in dict.fromkeys(tops) if top]
    with ThreadPoolExecutor(MAX_QUEUE_READS_AT_ONCE) as pool:
        found = dict(zip(distinct, pool.map(_open, distinct), strict=True))
        answers = _read_all(pool, [clone for clone in found.values() if isinstance(clone, Clone)], timeout_s)
    states = {top: answers[_key(one)] if isinstance(one, Clone) else one for top, one in found.items()}
    return [
        {"name": project.name, "path": str(project.path), **(states[top] if top else _outside(project))}
        for project, top in zip(projects, tops, strict=True)
    ]


def _read_all(pool: ThreadPoolExecutor, clones: Sequence[Clone], timeout_s: float) -> dict[tuple[str, str], Report]:
    clients: dict[tuple[str, str], SocketClient] = {}
    for clone in clones:
        if (key := _key(clone)) not in clients:
            cached = partial(DirectClient, clone, cache=homes.cache_dir() / "queues")
            clients[key] = SocketClient(clone, environment.records_profile(), cached)
    reads = {key: pool.submit(_read, client) for key, client in clients.items()}
    late = _unknown(f"its remote gave no answer in {timeout_s:g} s; --timeout allows longer")
    try:
        wait(reads.values(), timeout_s)
        return {key: read.result() if read.done() else late for key, read in reads.items()}
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        while not all(read.done() for read in reads.values()):  # A read may start git again after each.
            for client in clients.values():
                client.interrupt()
            time.sleep(_INTERRUPT_EVERY_S)


def _key(clone: Clone) -> tuple[str, str]:
    return clone.url, clone.prefix


def _repository_of(path: Path) -> Path | None:
    try:
        return next((other for other in (path, *path.parents) if (other / ".git").exists() and path.is_dir()), None)
    except OSError:
        return None


def _outside(project: Project) -> Report:
    return _no_queue("it is not in a repository") if os.path.lexists(project.path) else _unknown("it is not there")


def _open(top: Path) -> Clone | Report:
    """The clone, if its remote is worth asking; or else the answer."""
    try:
        clone = Clone(top)
        _key(clone)  # Raises if there is no remote.
        return clone if _may_have_queue(clone) else _no_queue(f"it has no {POLICY_PATH}")
    except BadInput as error:
        return _no_queue("it has no remote") if error.code == "no_remote" else _unknown(error.message)
    except OSError as error:
        return _unknown(as_known(error).message)


def _may_have_queue(clone: Clone) -> bool:
    """The branch that is checked out may be older than the policy."""
    if (clone.directory / POLICY_PATH).exists() or (clone.common_dir / "sluice").exists():
        return True
    tips = (f"refs/remotes/{clone.remote_name}/{branch}" for branch in ("HEAD", "main", "master"))
    return any(clone.git.run("rev-parse", "--quiet", "--verify", f"{tip}:{POLICY_PATH}").ok for tip in tips)


def _read(client: SocketClient) -> Report:
    try:
        branches = client.ask({"about": "status"})["branches"]
    except Exception as error:  # One project's trouble must not hide the others.
        return _unknown(as_known(error).message)
    problems = [f"the records of {branch['name']}: {branch['problem']}" for branch in branches if branch["problem"]]
    return {
        "queue": True,
        "waiting": sum(branch["waiting"] for branch in branches),
        "held": next((branch["held"] for branch in branches if branch["held"]), None),
        "oldest_wait_s": max((branch["oldest_wait_s"] for branch in branches if branch["waiting"]), default=None),
        "branches": [{key: branch[key] for key in ("name", "waiting", "held", "oldest_wait_s")} for branch in branches],
        "reason": None,
        "problem": "; ".join(problems) or None,
    }


def _no_queue(reason: str | None) -> Report:
    nothing: Report = dict.fromkeys(("waiting", "held", "oldest_wait_s"))
    return {"queue": False, **nothing, "branches": [], "reason": reason, "problem": None}


def _unknown(problem: str) -> Report:
    return _no_queue(None) | {"queue": None, "problem": " ".join(problem.split())}

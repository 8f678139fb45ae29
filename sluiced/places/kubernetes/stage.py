"""A check's commands in its pod.

A pod cannot restart a container and keep its files. So each command ends by killing every other process in the
container, and before `run` the pod is cut off.
"""

import os
import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from shlex import quote

from sluice_core.model.step_io import RepairJob
from sluice_core.policy.model import Check
from sluiced.places.checkout.tree import Checkout
from sluiced.places.kubernetes import network, states, work
from sluiced.places.kubernetes.containers import CHECK
from sluiced.places.kubernetes.pod import Pod
from sluiced.places.kubernetes.reports import ReportCopier
from sluiced.places.kubernetes.services import Services
from sluiced.places.reports import Reports
from sluiced.places.sandbox import WORK, CannotJudge, Deadline, Exited, Overdue, Sink

MAX_SWEEP_S = 15

# It also tells how many processes were killed for memory, in either version of control groups.
_SWEEP = """kill -9 -1 2>/dev/null || :
for counts in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
  [ ! -r $counts ] || while read -r name count; do [ "$name" != oom_kill ] || kills=$count; done < $counts
done
kills=${kills:-0}"""
# The input stays open while the peer is there. If that dies, the container is stopped, and with it the Job.
_STEP = """{{ trap : HUP INT TERM; exec 3<&0
(read -r _ <&3; kill 1) >/dev/null 2>&1 &
( {exports}; exec sh -ec -- {script} </dev/null 2>&1 3<&- ); code=$?
{sweep}
echo "ended $code $kills" >&2
exit $code; }}
"""
_ENDED = re.compile(rb"^ended (\d+) (\d+)\n", re.MULTILINE)
# The directory is root's, and git would refuse it to any other user.
_TRUST = f"[ -O {WORK} ] || export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=safe.directory GIT_CONFIG_VALUE_0='*'"


class PodStage:
    def __init__(self, pod: Pod, check: Check, tree: Path, sink: Sink) -> None:
        self._pod, self._check = pod, check
        self.services = Services(pod, check, sink)
        self.reports = Reports(tree, check.report)
        self._copier = ReportCopier(pod, check.report, tree, self.reports.note_a_miss)
        self._must_cut_off = not check.network
        self.has_passed = False

    def setup(self, script: str, env: Mapping[str, str], sink: Sink, deadline: Deadline) -> Exited:
        return self._step(script, env, sink, deadline)

    def run(self, script: str, env: Mapping[str, str], sink: Sink, deadline: Deadline) -> Exited:
        self.has_passed = False
        with deadline.suspended() as aside:
            if self._must_cut_off:
                network.cut_off(self._pod, aside)
            self._must_cut_off = False
            self._copier.expect(aside)
        exited = self._step(script, env, sink, deadline)
        if not states.ended(self._pod.state, CHECK):
            with deadline.suspended() as aside:
                self._copier.copy(aside)
        self.has_passed = exited == Exited(0)
        return exited

    def bring_back(self, repair: RepairJob, checkout: Checkout, deadline: Deadline) -> None:
        work.bring_back(self._pod, repair, checkout, deadline)

    def _step(self, script: str, env: Mapping[str, str], sink: Sink, deadline: Deadline) -> Exited:
        if "\0" in script + "".join(env.values()):
            raise CannotJudge("the command or one of its variables has a NUL in it")
        exports = "; ".join([_TRUST, *(f"export {name}={quote(value)}" for name, value in env.items())])
        try:
            with self._pod.session(["sh"], deadline) as session:
                session.write(os.fsencode(_STEP.format(exports=exports, script=quote(script), sweep=_SWEEP)))
                try:
                    code = session.finish(sink)
                except (Overdue, CannotJudge) as error:
                    # Silence may be the node's, and then the time that has passed is no fault of the check's.
                    is_silent = isinstance(error, Overdue) and not session.answers(MAX_SWEEP_S)
                    if (self._sweep() is None and isinstance(error, Overdue)) or is_silent:
                        raise CannotJudge("its pod stopped answering") from None
                    raise
        except Overdue:
            self._require_sound(deadline, is_broken=False)
            raise
        kills: int | None = None
        said = _ENDED.search(session.errors)
        is_whole = bool(said and int(said[1]) == code)  # The cluster's word alone is no proof.
        if said and is_whole:
            kills = int(said[2])
        elif code:
            kills = self._sweep()
        if code != 0 or kills != 0:
            self._require_sound(deadline, is_broken=not is_whole)
        ended = states.ended(self._pod.state, CHECK) or {}
        if kills or ended.get("reason") == "OOMKilled":
            return self._out_of_memory(code or 0)
        if code is None or not is_whole:
            raise CannotJudge(
                "its container was stopped from outside" if ended else session.failure or "it was cut short"
            )
        return Exited(code)

    def _sweep(self) -> int | None:
        """The kills for memory. None if the pod cannot be reached."""
        with suppress(CannotJudge, Overdue):
            deadline = Deadline(MAX_SWEEP_S, threading.Event())
            return int(self._pod.shell("end it", f"{_SWEEP}; echo $kills", deadline))
        return None

    def _require_sound(self, deadline: Deadline, *, is_broken: bool) -> None:
        """Before a failure is believed."""
        with deadline.suspended() as aside:
            self._pod.look_again(aside, for_an_end=is_broken or bool(self._check.services))
        self.services.require_running()

    def _out_of_memory(self, code: int) -> Exited:
        """Only memory that was reserved is surely the check's to use. The rest may have gone to its neighbours."""
        if not self._check.memory_bytes:
            raise CannotJudge("it or its node ran out of memory; set `memory` in the policy, which reserves that much")
        return Exited(code, "memory")

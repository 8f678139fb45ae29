"""Commands in a pod, behind an API server that says `Success` whatever has happened."""

import io
import subprocess
import tarfile
import threading
from contextlib import nullcontext
from pathlib import Path

import pytest

from sluice_core.policy.model import Check, Service
from sluiced.places.kubernetes import place, stage
from sluiced.places.kubernetes.pod import Pod
from sluiced.places.kubernetes.reports import ReportCopier
from sluiced.places.kubernetes.services import Services
from sluiced.places.sandbox import WORK, CannotJudge, Deadline, Exited


class LocalSession(io.BytesIO):
    """The command runs here, once all its input has been written."""

    failure = ""

    def __init__(self, pod, command):
        super().__init__()
        self._pod, self._command = pod, command

    def end_input(self):
        pass

    def finish(self, sink):
        pod = self._pod
        assert "kill -9 -1" not in f"{self._command} {self.getvalue()}", "that is only for a container"
        ran = subprocess.run(self._command, input=self.getvalue(), cwd=pod.work, capture_output=True)
        self.errors = ran.stderr
        sink(ran.stdout[: pod.heard_bytes])
        return ran.returncode if pod.is_honest else 0


class LocalPod(Pod):
    state = property(lambda _: {"status": {}})

    def __init__(self, work, *, is_honest=False, heard_bytes=None):
        self.work, self.is_honest, self.heard_bytes = work, is_honest, heard_bytes

    def session(self, command, deadline, container=""):
        return nullcontext(LocalSession(self, command))

    def look_again(self, deadline, *, for_an_end):
        pass


def test_a_script_that_ran_to_its_end_gives_its_output(tmp_path):
    assert LocalPod(tmp_path).shell("unpack", "exec 2>&1; echo done; exit 0", None) == b"done\n"


@pytest.mark.parametrize("script", ["kill -9 $$", "kill $$; true", "false; true"])
def test_one_that_did_not_gives_no_result(tmp_path, script):
    with pytest.raises(CannotJudge, match="could not unpack in the pod"):
        LocalPod(tmp_path).shell("unpack", script, None)


def test_nor_does_one_whose_output_is_cut(tmp_path):
    with pytest.raises(CannotJudge, match="cut short"):
        LocalPod(tmp_path, heard_bytes=2).shell("list", "echo a; echo b", None)


def test_an_upload_that_is_cut_between_two_files_gives_no_result(tmp_path):
    (tmp_path / "tree/.git").mkdir(parents=True)
    for name in ("a", "test_that_fails"):
        (tmp_path / "tree" / name).write_text(name)
    place._send(tmp_path / "tree", sent := io.BytesIO())
    with tarfile.open(fileobj=io.BytesIO(sent.getvalue())) as archive:
        cut = archive.getmember("./test_that_fails").offset

    def unpack(data):
        (work := tmp_path / f"work-{len(data)}").mkdir()
        LocalPod(work).shell("unpack", place._UNPACK.replace(WORK, "."), None, lambda session: session.write(data))
        return work

    assert (unpack(sent.getvalue()) / "test_that_fails").exists()
    with pytest.raises(CannotJudge, match="cut short"):
        unpack(sent.getvalue()[:cut])


def test_a_check_passes_only_if_it_says_so_too(tmp_path, monkeypatch):
    # This is no container, so nothing may be killed.
    monkeypatch.setattr(stage, "_SWEEP", "kills=0")
    monkeypatch.setattr(stage, "_STEP", stage._STEP.replace("kill 1", ":"))
    assert "kill " not in stage._STEP

    def run(script, **how):
        ready = stage.PodStage(LocalPod(tmp_path, **how), Check(name="t", run="", network=True), tmp_path, print)
        return ready.run(script, {}, print, Deadline(60, threading.Event()))

    assert (run("true"), run("exit 3", is_honest=True)) == (Exited(0), Exited(3))
    with pytest.raises(CannotJudge, match="cut short"):
        run("exit 3")


@pytest.mark.parametrize("ready", ["true", "false"])
def test_a_service_is_ready_only_if_it_says_so_too(tmp_path, ready):
    service = Service(name="db", image="db", ready=ready)
    services = Services(LocalPod(tmp_path), Check(name="t", run="", services=(service,)), print)
    assert services._is_ready(service, print, None) == (ready == "true")


def test_reports_that_are_cut_between_two_files_are_known_not_to_be_all(tmp_path):
    for name in ("a.xml", "b.xml"):
        (tmp_path / name).write_text("<testsuite/>")
    misses = []
    ReportCopier(LocalPod(tmp_path, heard_bytes=1024), ("*.xml",), Path(tmp_path), lambda: misses.append(1)).expect(
        None
    )
    assert misses

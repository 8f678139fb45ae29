"""sluice's own scripts in a pod, behind an API server that says `Success` whatever has happened."""

import subprocess
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from sluiced.places.kubernetes.pod import Pod
from sluiced.places.sandbox import CannotJudge


def shell(script):
    def session(command, deadline):
        ran = subprocess.run(command, capture_output=True)
        said = {"errors": ran.stderr, "failure": "", "end_input": lambda: None}
        return nullcontext(SimpleNamespace(finish=lambda sink: sink(ran.stdout) or 0, **said))

    return Pod.shell(SimpleNamespace(session=session), "unpack", script, None)


def test_one_that_ran_to_its_end_gives_its_output():
    assert shell("exec 2>&1; echo done; exit 0") == b"done\n"


@pytest.mark.parametrize("script", ["kill -9 $$", "false; true"])
def test_one_that_did_not_gives_no_result(script):
    with pytest.raises(CannotJudge, match="could not unpack in the pod"):
        shell(script)

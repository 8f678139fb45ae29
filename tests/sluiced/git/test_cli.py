import os
import threading
import time

import pytest

from sluiced.git.cli import Git, require_git
from sluiced.git.environment import environment
from sluiced.system.errors import BadInput


@pytest.fixture
def fake_git(tmp_path, monkeypatch):
    def install(script):
        (tmp_path / "git").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "git").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    return install


def test_a_hooks_variables_go_and_credentials_stay(monkeypatch):
    for name in ("GIT_DIR", "GIT_QUARANTINE_PATH", "GIT_SSH_COMMAND", "GIT_SSL_CAINFO", "GIT_ASKPASS"):
        monkeypatch.setenv(name, "x")
    kept = {name for name, value in environment().items() if name.startswith("GIT_") and value == "x"}
    assert kept == {"GIT_SSH_COMMAND", "GIT_SSL_CAINFO", "GIT_ASKPASS"}


def test_batch_mode_yields_to_the_users_ssh_command(origin, monkeypatch):
    for name in ("GIT_SSH", "GIT_SSH_COMMAND", "SSH_ASKPASS_REQUIRE"):
        monkeypatch.delenv(name, raising=False)
    plain, own = Git(origin.path), Git(origin.path, config=[("core.sshCommand", "ssh -i key")])
    plain.batch_ssh(), own.batch_ssh()
    assert plain.run("config", "core.sshCommand").text == "ssh -o BatchMode=yes"
    assert own.run("config", "core.sshCommand").text == "ssh -i key"


def test_an_old_or_missing_git_is_refused(fake_git, monkeypatch, tmp_path):
    require_git()
    fake_git("echo git version 2.34.1")
    with pytest.raises(BadInput, match=r"2\.34 is too old"):
        require_git()
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    with pytest.raises(BadInput, match="cannot run git"):
        require_git()


def test_a_late_git_gets_sigterm_first(fake_git, tmp_path):
    fake_git(f"trap 'touch {tmp_path}/cleaned; exit 1' TERM; sleep 60 & wait")
    assert "no answer" in Git().run("fetch", timeout_s=0.5).words
    assert (tmp_path / "cleaned").exists()


def test_the_end_of_a_git_is_waited_for_without_sleeping(fake_git, monkeypatch):
    try:
        os.close(os.pidfd_open(os.getpid()))
    except (OSError, AttributeError):
        pytest.skip("there is no pidfd here")
    fake_git("exec >&- 2>&-; sleep 0.2; exit 3")
    naps = []
    monkeypatch.setattr(time, "sleep", lambda _: naps.append(threading.current_thread()))
    assert Git().run("fetch").code == 3
    assert threading.current_thread() not in naps


@pytest.mark.parametrize("has_pidfd", [True, False])
def test_a_git_that_has_closed_its_output_still_has_a_deadline(fake_git, monkeypatch, has_pidfd):
    if not has_pidfd:
        monkeypatch.delattr(os, "pidfd_open", raising=False)
    fake_git("exec sleep 60 >&- 2>&-")
    assert "no answer" in Git().run("fetch", timeout_s=0.2).words


def test_a_git_that_keeps_talking_outlasts_its_deadline(fake_git, monkeypatch):
    monkeypatch.setattr("sluiced.git.cli._PROGRESS_EVERY_S", 0)
    fake_git("for n in $(seq 15); do printf 'Receiving objects: %s\\r' $n >&2; sleep 0.1; done; echo remote: hi >&2")
    heard = []
    assert Git().run("fetch", timeout_s=1, progress=heard.append).ok
    assert heard[-1] == "Receiving objects: 15"


def test_another_thread_can_interrupt(fake_git, tmp_path):
    fake_git(f"touch {tmp_path}/began; sleep 60")
    git, ends = Git(), []
    thread = threading.Thread(target=lambda: ends.append(git.run("fetch")))
    thread.start()
    while not (tmp_path / "began").exists():
        time.sleep(0.01)
    git.interrupt()
    thread.join()
    assert ends[0].stopped == "git was interrupted"


def test_words_have_no_credentials(fake_git):
    fake_git("echo 'fatal: https://me:secret@git.invalid/r said no' >&2; exit 128")
    assert Git().run("fetch").words == "fatal: https://git.invalid/r said no"

"""A bare remote to test against, written to with plain git."""

import os
import shutil
import subprocess
from itertools import count

import pytest

from sluiced.git.remote import GitRemote

GITS = sorted({os.path.realpath(path) for path in (shutil.which("git"), shutil.which("/usr/bin/git")) if path})


def git(where, *args, stdin=None, check=True):
    ran = subprocess.run(["git", "-C", where, *args], input=stdin, capture_output=True)
    assert ran.returncode == 0 or not check, ran.stderr
    return os.fsdecode(ran.stdout).strip() if ran.returncode == 0 else None


class Origin:
    def __init__(self, root):
        self.root, self.path, self._serial = root, root / "origin.git", count(1)
        git(root, "init", "-q", "--bare", "--template=", "-b", "main", self.path)

    def git(self, *args, **options):
        return git(self.path, *args, **options)

    def commit(self, parent, files, message="change", *, ref=None, merge=None, author="agent-1", time=None):
        """A file is its text, a (mode, text) pair, or None to remove it."""
        serial = next(self._serial)
        ref = ref or f"refs/heads/work-{serial}"
        who = f"{author} <{author}@example.com> {1_700_000_000 + serial if time is None else time} +0000"
        script = f"commit {ref}\nmark :1\ncommitter {who}\n{_data(message)}"
        script += (f"from {parent}\n" if parent else "") + (f"merge {merge}\n" if merge else "")
        for path, content in files.items():
            name = '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(path)) + '"'
            mode, text = content if isinstance(content, tuple) else ("100644", content)
            if text is None:
                script += f"D {name}\n"
            else:
                script += f"M {mode} {text} {name}\n" if mode == "160000" else f"M {mode} inline {name}\n{_data(text)}"
        return self.git("fast-import", "--quiet", "--force", stdin=os.fsencode(script + "\nget-mark :1\n"))

    def main(self, parent, files, message="change"):
        return self.commit(parent, files, message, ref="refs/heads/main")

    def at(self, ref):
        return self.git("rev-parse", "-q", "--verify", ref, check=False)

    def hook(self, name, script):
        path = self.path / "hooks" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    def peer(self, **options):
        remote = GitRemote(str(self.path), self.root / f"peer-{next(self._serial)}", **options)
        remote.fetch()
        return remote


def _data(text):
    return f"data {len(os.fsencode(text))}\n{text}\n"


@pytest.fixture
def origin(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    (tmp_path / "gitconfig").write_text("[user]\nname = agent-1\nemail = agent-1@example.com\n")
    return Origin(tmp_path)


@pytest.fixture(params=GITS)
def each_git(request, monkeypatch):
    """Run the test with each git that is installed."""
    monkeypatch.setenv("PATH", f"{request.param.rpartition('/')[0]}:{os.environ['PATH']}")

"""A scratch directory with its own homes, in which sluice's commands run as real processes.

Whatever is started here is ended by its pid when the world closes.
"""

import itertools
import json
import os
import signal
import subprocess
import sysconfig
import termios
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.repos import Remote
from tests.support.waiting import PATIENCE_S
from tests.support.witness import Witness

_FOREIGN = ("GIT_", "SLUICE_", "XDG_", "PYTHON", "PYTEST_", "STATE_DIRECTORY", "CREDENTIALS_DIRECTORY")
_LOOK_AND_FEEL = (
    "NO_COLOR",
    "FORCE_COLOR",
    "CLICOLOR_FORCE",
    "COLUMNS",
    "NOTIFY_SOCKET",
    "JOURNAL_STREAM",
    "EMAIL",
)
_LOG_TAIL_LINES = 60


class Result(subprocess.CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)


class World:
    def __init__(self, root):
        self.root = Path(root)
        self.bin = Path(sysconfig.get_path("scripts"))
        self.witness = Witness(self.root)
        self.processes = []
        self.variables = {}  # For every command from now on.
        self._numbers = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.witness.open_gate()
        for process in self.processes:
            process.signal(signal.SIGTERM)
            process.signal(signal.SIGCONT)
        for process in self.processes:
            try:
                process.wait(timeout_s=30)
            except subprocess.TimeoutExpired:
                process.kill()

    def name(self, kind):
        """`kind-1`, then `kind-2`."""
        return f"{kind}-{next(self._numbers.setdefault(kind, itertools.count(1)))}"

    def env(self, user="user"):
        """The environment of a user with a new home, whose empty config and state hide the machine's."""
        home = self.root / "homes" / user
        (home / ".config/sluice").mkdir(parents=True, exist_ok=True)
        (home / ".config/sluice/sluiced.toml").touch()
        kept = {k: v for k, v in os.environ.items() if not k.startswith(_FOREIGN) and k not in _LOOK_AND_FEEL}
        return (
            kept
            | self.variables
            | {
                "HOME": str(home),
                "PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}",
                "SLUICE_STATE_DIR": str(home / "state"),
                "GIT_CONFIG_NOSYSTEM": "1",
                "GIT_CEILING_DIRECTORIES": str(self.root),
                "DOCKER_CONFIG": os.environ.get("DOCKER_CONFIG", str(Path.home() / ".docker")),
            }
        )

    def run(self, *command, cwd=None, env=None, code=0):
        """Run a command. It must exit with `code`, unless that is None, and never with a traceback."""
        done = subprocess.run(
            [str(word) for word in command],
            cwd=cwd or self.root,
            env=self.env() | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=PATIENCE_S,
        )
        result = Result(done.args, done.returncode, done.stdout, done.stderr)
        assert code in (None, result.returncode) and "Traceback" not in result.stderr, str(result)
        return result

    def on_terminal(self, *command, cwd=None, columns=100):
        """What a command writes to a terminal of that width."""
        ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (50, columns))
        env, shown = self.env() | {"TERM": "xterm-256color"}, b""
        streams = {"stdin": subprocess.DEVNULL, "stdout": theirs, "stderr": theirs}
        with subprocess.Popen(command, cwd=cwd or self.root, env=env, **streams):
            os.close(theirs)
            with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:  # It ends with EIO.
                while chunk := terminal.read(4096):
                    shown += chunk
        return shown.decode().replace("\r\n", "\n")

    def start(self, *command, user="user", cwd=None, env=None):
        """Start a command, with its output going to a log that is shown if the test fails."""
        log = self.root / f"{self.name(f'{Path(command[0]).name}-{user}')}.log"
        with log.open("wb") as output:
            popen = subprocess.Popen(
                [str(word) for word in command],
                cwd=cwd or self.root,
                env=self.env(user) | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.processes.append(Process(popen, log, user, self.root / "homes" / user / "state"))
        return self.processes[-1]

    def remote(self, policy, files=None, branch="main"):
        """A bare repository whose branch holds `policy`, unless that is None, and `files`."""
        first = {"README": "A scratch project\n", ".sluice.toml": policy, **(files or {})}
        return Remote(self, self.root / f"{self.name('remote')}.git", branch, first)

    def daemon(self, remote, *flags, host=None, slots=1, poll="250ms", lease="30s", host_checks=True, env=None):
        """Start a peer. A new host has an empty state directory, and a name used before restarts one."""
        host = host or self.name("host")
        command = ["sluiced", "--repo", remote.path, "--host", host, "--slots", slots]
        command += ["--state-dir", self.root / "homes" / host / "state", "--poll", poll, "--lease", lease]
        command += ["--allow-host-checks"] if host_checks else []
        return self.start(*command, *flags, user=host, env=env)

    def settle(self, remote, *flags, **options):
        """Run one new peer until it has nothing left to do."""
        peer = self.daemon(remote, "--until-idle", *flags, **options)
        assert peer.wait() == 0 and "Traceback" not in peer.log
        return peer

    def logs(self):
        """The end of each log, under a title."""
        logs = [(f"{process.log_path.name} (exit {process.popen.poll()})", process.log) for process in self.processes]
        logs.append(("what the checks saw", self.witness.text))
        return [(title, "\n".join(text.splitlines()[-_LOG_TAIL_LINES:])) for title, text in logs]


class Process:
    def __init__(self, popen, log_path, host, state_dir):
        self.popen, self.log_path, self.host, self.state_dir = popen, log_path, host, state_dir

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    @property
    def is_running(self):
        return self.popen.poll() is None

    def signal(self, number):
        self.popen.send_signal(number)

    def wait(self, timeout_s=PATIENCE_S):
        return self.popen.wait(timeout_s)

    @contextmanager
    def frozen(self):
        """Suspend the process alone. Its children go on."""
        self.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal(signal.SIGCONT)

    def stop(self):
        """Stop it as systemd would, and expect a clean exit."""
        self.signal(signal.SIGTERM)
        assert self.wait() == 0 and "Traceback" not in self.log

    def kill(self):
        """SIGKILL to the process alone. Its children live on, as after a crash."""
        self.signal(signal.SIGKILL)
        self.wait()

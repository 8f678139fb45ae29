"""A real sshd, git over HTTP and a real Gitea on loopback, and scratch remotes that are reached through them."""

import base64
import getpass
import json
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import threading
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.project import PROJECT
from tests.support.repos import Clone, Remote
from tests.support.waiting import until

_TOOLS = PROJECT / ".tools/gitea/bin"
_GITEA_INI = """RUN_USER = {user}
WORK_PATH = {home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[repository]
ROOT = {home}/repos
[security]
INSTALL_LOCK = true
[webhook]
ALLOWED_HOST_LIST = loopback
[actions]
ENABLED = true
DEFAULT_ACTIONS_URL = self
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


class Served(Remote):
    """A remote whose clones and peers use `url`. Only the test's own checks look at its `path`."""

    def __init__(self, world, path, url, files, peer_url=None):
        self.world, self.path, self.url, self.peer_url = world, path, url, peer_url or url
        self.branch, self.pushed = "main", set()
        self.owner.git("symbolic-ref", "HEAD", "refs/heads/main")
        self.owner.commit(files, "Start the project")
        self.owner.push()

    def clone(self, agent=None):
        agent = agent or self.world.name("agent")
        path = self.world.root / self.world.name(f"clone-{agent}")
        identity = ["-c", f"user.name={agent}", "-c", f"user.email={agent}@example.invalid"]
        self.world.run("git", "clone", "--quiet", *identity, self.url, path)
        return Clone(self, path)

    def peer(self, *flags, url=None, **options):
        return self.world.daemon(SimpleNamespace(path=url or self.peer_url), *flags, **options)


def bare(world):
    path = world.root / f"{world.name('remote')}.git"
    world.run("git", "init", "--quiet", "--bare", "--initial-branch=main", path)
    world.run("git", "config", "core.logAllRefUpdates", "always", cwd=path)
    return path


class Sshd:
    """An sshd that takes one key. Since ssh does not look in $HOME, the `ssh` in `bin` names its config."""

    def __init__(self, world):
        sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip("no sshd")
        self.port, self.bin = _free_port(), world.root / "ssh"
        self.bin.mkdir()
        self.key, self.known_hosts, host_key = self.bin / "key", self.bin / "known_hosts", self.bin / "host"
        for key in (self.key, host_key):
            world.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
        self.known_hosts.write_text(f"[127.0.0.1]:{self.port} {host_key.with_suffix('.pub').read_text()}")
        (self.bin / "config").write_text(
            f"IdentityFile {self.key}\nIdentitiesOnly yes\nIdentityAgent none\n"
            f"UserKnownHostsFile {self.known_hosts}\nKexAlgorithms curve25519-sha256\n"
        )
        (self.bin / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {self.bin}/config "$@"\n')
        (self.bin / "ssh").chmod(0o755)
        (self.bin / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {host_key}\nAuthorizedKeysFile {self.key}.pub\n"
            "PidFile none\nStrictModes no\nUsePAM yes\nAuthenticationMethods publickey\nMaxStartups 100\n"
            f"AcceptEnv GIT_PROTOCOL\nPermitUserRC no\nSetEnv HOME={self.bin}\n"
        )
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)  # Its service would have made this.
        server = world.start(sshd, "-D", "-e", "-f", self.bin / "sshd_config")
        until(lambda: "Server listening" in server.log or not server.is_running)
        assert server.is_running, server.log

    def url(self, path):
        return f"ssh://{getpass.getuser()}@127.0.0.1:{self.port}{path}"


class GitOverHttp(ThreadingHTTPServer):
    """`git http-backend` behind a password. It answers the next `pushes_to_fail` pushes with an error."""

    def __init__(self, world, path, credentials):
        super().__init__(("127.0.0.1", 0), _Backend)
        self.path, self.credentials, self.pushes_to_fail = path, credentials, 0
        self.env = world.env() | {"GIT_PROJECT_ROOT": str(path.parent), "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "a"}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def url(self, *, with_credentials=False):
        return f"http://{f'{self.credentials}@' * with_credentials}127.0.0.1:{self.server_port}/{self.path.name}"


class _Backend(BaseHTTPRequestHandler):
    def do_GET(self):
        server, (path, _, query) = self.server, self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Authorization") != f"Basic {base64.b64encode(server.credentials.encode()).decode()}":
            return self._answer(401, b'WWW-Authenticate: Basic realm="git"\r\n\r\n')
        if path.endswith("receive-pack") and server.pushes_to_fail:
            server.pushes_to_fail -= 1
            return self._answer(500, b"\r\n")
        request = {
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        return self._answer(200, subprocess.check_output(["git", "http-backend"], input=body, env=server.env | request))

    do_POST = do_GET

    def _answer(self, status, headers_and_body):
        self.send_response(status)
        self.flush_headers()
        self.wfile.write(headers_and_body)

    def log_message(self, *_):
        pass


class Gitea:
    """Its users have tokens. `agent` owns the repositories, and the peers are `sluice`."""

    def __init__(self, program, home):
        self.home, self.port, self._program, self._as = home, _free_port(), program, {}
        account = pwd.getpwuid(os.geteuid())
        if account.pw_uid == 0:  # Gitea wants an ordinary user, who may not be able to enter this checkout.
            account, self._program = pwd.getpwnam("nobody"), shutil.copy(program, home / "gitea")
            self._as = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
        (home / "app.ini").write_text(_GITEA_INI.format(user=account.pw_name, home=home, port=self.port))
        for path in (home, home / "app.ini"):
            os.chown(path, account.pw_uid, account.pw_gid)
        self._env = {"HOME": str(home), "USER": account.pw_name, "PATH": os.environ["PATH"]}
        self._run("migrate")
        self.tokens = {name: self._add_user(name) for name in ("agent", "sluice", "dev", "lead", "stranger")}

    def start(self, *args, **streams):
        command = [self._program, "--config", self.home / "app.ini", *args]
        return subprocess.Popen(command, cwd=self.home, env=self._env, stdin=subprocess.DEVNULL, **self._as, **streams)

    def url(self, name, user=None, token=None):
        credentials = f"{user}:{token or self.tokens[user]}@" if user else ""
        return f"http://{credentials}127.0.0.1:{self.port}/agent/{name}.git"

    def remote(self, world, files):
        """A private repository that both users may write to."""
        name = f"project-{os.urandom(4).hex()}"
        self._api("POST", "user/repos", name=name, private=True, default_branch="main")
        self._api("PUT", f"repos/agent/{name}/collaborators/sluice", permission="write")
        path = self.home / f"repos/agent/{name}.git"
        with (path / "config").open("a") as config:
            config.write("[core]\nlogAllRefUpdates = always\n")
        world.run("git", "config", "--global", "--add", "safe.directory", path)
        return Served(world, path, self.url(name, "agent"), files, self.url(name, "sluice"))

    def protect(self, remote, pushers):
        rule = {"enable_push": True, "enable_push_whitelist": True, "push_whitelist_usernames": pushers}
        self._api("POST", f"repos/agent/{remote.path.stem}/branch_protections", rule_name="main", **rule)

    def add_token(self, user, name):
        which = ("--username", user, "--token-name", name, "--scopes", "all")
        return self._run("admin", "user", "generate-access-token", *which).split()[-1]

    def _add_user(self, name):
        who = ("--username", name, "--email", f"{name}@example.invalid", "--must-change-password=false")
        scopes = "write:repository,write:issue,read:user,read:organization" if name == "sluice" else "all"
        token = ("--access-token", "--access-token-scopes", scopes)
        return self._run("admin", "user", "create", *who, "--random-password", *token).split()[-1]

    def _run(self, *args):
        process = self.start(*args, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        said = process.communicate()[0]
        assert process.returncode == 0, said
        return said

    def _api(self, method, path, **body):
        headers = {"Authorization": f"token {self.tokens['agent']}", "Content-Type": "application/json"}
        url = f"http://127.0.0.1:{self.port}/api/v1/{path}"
        request = urllib.request.Request(url, json.dumps(body).encode(), headers, method=method)
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60).close()


@contextmanager
def running_gitea():
    program = shutil.which("gitea") or shutil.which("gitea", path=_TOOLS) or pytest.skip("no gitea")
    with tempfile.TemporaryDirectory(prefix="sluice-gitea-", ignore_cleanup_errors=True) as home:
        gitea, log = Gitea(program, Path(home)), Path(home, "web.log")
        with log.open("wb") as output, gitea.start("web", stdout=output, stderr=output) as server:
            try:
                until(lambda: server.poll() is not None or _listens(gitea.port))
                assert server.poll() is None, log.read_text()
                yield gitea
            finally:
                server.kill()


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0

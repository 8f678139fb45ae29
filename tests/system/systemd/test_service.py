"""The shipped unit under a real systemd, used as an operator and an agent would. This is `make systemd-test`."""

import json
import re
from pathlib import Path

import pytest

from tests.campaigns.lab.machines import Lab
from tests.support.images import busybox_image
from tests.support.waiting import until
from tests.system.systemd.booted import ENGINE, SYSTEMD, Booted

pytestmark = pytest.mark.long

SSHD = Path("/usr/sbin/sshd")
URL = "ssh://git@127.0.0.1:2222/srv/git/app.git"
CONFIG = """
state_dir = "{state}"
poll = "250ms"
slots = {slots}

[[repo]]
url = "{url}"
secrets.TOKEN = {{ credential = "sluice_token" }}
"""
POLICY = """
[checks.tests]
image = "{image}"
secrets = ["TOKEN"]
setup = 'test "$TOKEN" = from-a-credential'
run = "test ! -e /etc/sluice && touch made-by-the-check && test ! -e bad"
"""
# An agent in the daemon's group, a user outside it, and an SSH server for the remote.
SET_UP = f"""
printf '%s\\n' 'u agent - - /home/agent /bin/sh' 'm agent sluice' 'u outsider -' 'u sshd -' \\
    'u git - - /srv/git /bin/sh' | systemd-sysusers -
sed -i 's/^git:[^:]*/git:*/' /etc/shadow
install -d -o agent /home/agent
install -d -o git /srv/git /srv/git/.ssh
mkdir -p /etc/ssh /run/sshd
for key in /etc/ssh/host-key /etc/sluice/credentials/ssh-key /home/agent/key; do
    ssh-keygen -q -t ed25519 -N '' -f $key
done
chown agent /home/agent/key
cat /etc/sluice/credentials/ssh-key.pub /home/agent/key.pub > /srv/git/.ssh/authorized_keys
echo "[127.0.0.1]:2222 $(cat /etc/ssh/host-key.pub)" > /etc/ssh/ssh_known_hosts
echo from-a-credential > /etc/sluice/credentials/token
{SSHD} -f /dev/null -h /etc/ssh/host-key -o ListenAddress=127.0.0.1:2222 \\
    -o "SetEnv=LD_LIBRARY_PATH=$LD_LIBRARY_PATH" -E /run/sshd/log
"""
FIRST_COMMIT = f"""
git init --quiet --initial-branch=main ~/app
cd ~/app
git config user.name agent-1
git config user.email agent-1@example.invalid
git config core.sshCommand 'ssh -i /home/agent/key'
git remote add origin {URL}
cat > .sluice.toml
git add . && git commit --quiet --message 'Start the project' && git push --quiet origin main
"""
AS_AGENT = {"user": "agent", "cwd": "/home/agent/app"}
AS_GIT = {"user": "git", "cwd": "/srv/git/app.git"}


@pytest.fixture
def host(tmp_path):
    image = busybox_image()
    for needed in (SYSTEMD, ENGINE, SSHD):
        if not needed.exists():
            pytest.skip(f"no {needed.name}")
    with Lab() as lab, Booted(lab, tmp_path / "state") as host:
        host.sh(SET_UP)
        host.sh("git init --quiet --bare --initial-branch=main /srv/git/app.git", user="git")
        host.sh(FIRST_COMMIT, user="agent", input=POLICY.format(image=image))
        yield host


def configure(host, slots):
    host.write("/etc/sluice/sluiced.toml", CONFIG.format(state=host.state, url=URL, slots=slots))


def push(host, name):
    """Push a branch that adds the file `name`, and give the outcome of the submission that this makes."""
    commit = f"git switch --quiet --create ready/{name} main; touch {name}; git add .; git commit --quiet -m {name}"
    pushed = host.sh(f"{commit}; git push origin HEAD", **AS_AGENT)
    [branch] = host.exec("sluicectl", "status", "--all", "--refresh", "--json", **AS_AGENT).json["branches"]
    [id] = [submission["id"] for submission in branch["submissions"] if submission["subject"] == name]
    assert id in pushed.stderr
    return host.exec("sluicectl", "wait", id, "--json", "--timeout=90s", code=None, **AS_AGENT).json["state"]


def slots(host):
    card = host.sh("git grep -h slots refs/sluice/hosts/booted", **AS_GIT).stdout
    return int(re.search(r'"slots": *(\d+)', card)[1])


def test_a_host_from_its_first_start_to_its_stop(host):
    # A bad config is not worth a restart.
    configure(host, slots='"two"')
    host.exec("systemctl", "start", "sluiced", code=1)
    assert (host.show("ExecMainStatus"), host.show("ActiveState")) == ("2", "failed")

    configure(host, slots=1)
    host.exec("systemctl", "start", "sluiced")
    assert until(lambda: host.show("StatusText"), timeout_s=20)

    # A push over SSH is queued by the hook, and checked in a container.
    host.exec("sluicectl", "hooks", "install", "--server", "--match", "ready/*", "--to", "main", **AS_GIT)
    assert (push(host, "good"), push(host, "bad")) == ("landed", "failed")
    assert host.sh("git ls-tree --name-only main", **AS_GIT).stdout.split() == [".sluice.toml", "good"]
    events = [json.loads(line)["event"] for line in host.journal().splitlines() if line.startswith("{")]
    assert "started" in events and "landed" in events and "from-a-credential" not in host.journal()

    # Outside a clone there is only the socket to ask, and it is open to the group alone.
    status = host.exec("sluicectl", "status", "--all", "--json", user="agent", cwd="/").json
    assert {submission["state"] for submission in status["branches"][0]["submissions"]} == {"landed", "failed"}
    assert host.exec("sluicectl", "status", user="outsider", cwd="/", code=None).returncode in (2, 6, 7)

    # A reload takes a good config, and keeps the old one in place of a bad one.
    pid = host.show("MainPID")
    configure(host, slots=3)
    host.exec("systemctl", "reload", "sluiced")
    until(lambda: slots(host) == 3, timeout_s=30)
    configure(host, slots='"two"')
    host.exec("systemctl", "reload", "sluiced")
    until(lambda: '"level": "error"' in host.journal(), timeout_s=30)
    assert (host.show("MainPID"), host.show("ActiveState"), slots(host)) == (pid, "active", 3)

    # After a crash it comes back by itself.
    configure(host, slots=2)
    host.sh(f"kill -KILL {pid}")
    until(lambda: slots(host) == 2, timeout_s=60)
    assert host.show("NRestarts") == "1"

    host.exec("systemctl", "stop", "sluiced")
    assert (host.show("Result"), host.show("ExecMainStatus")) == ("success", "0")


BUILD = {
    ".sluice.toml": '[checks.tests]\nrun = "make test"\n',
    "Makefile": "test: hello\n\t./hello\n",
    "hello.c": "int main(void) { return 0; }\n",
}
# What logind would start for a user who lingers.
USER_MANAGER = f"""
[Service]
Type=notify
User=agent
Delegate=yes
RuntimeDirectory=agent
Environment=XDG_RUNTIME_DIR=/run/agent SYSTEMD_UNIT_PATH=/home/agent/.config/systemd/user
ExecStart={SYSTEMD} --user
"""
# Open to all: on some engines' file systems, a new directory does not take its parent's group.
SHARED_REMOTE = """
git init --quiet --bare --shared=0666 --initial-branch=main /srv/git/shared.git
git -C /srv/git/shared.git fetch --quiet /home/agent/app main:main
chown -R git:sluice /srv/git/shared.git
find /srv/git/shared.git -type d -exec chmod g+s {} +
"""


def start_a_c_project(host):
    for name, text in BUILD.items():
        host.exec("sh", "-c", 'cat > "$1"', "sh", name, input=text, **AS_AGENT)
    host.sh("git add . && git commit --quiet -m 'Build with make' && git push --quiet origin main", **AS_AGENT)


def submit_a_change(host):
    host.sh("echo >> hello.c; git commit --quiet --all -m Change", **AS_AGENT)
    return host.exec("sluicectl", "submit", "--json", **AS_AGENT).json["id"]


def outcome(host, id):
    return host.exec("sluicectl", "wait", id, "--json", "--timeout=90s", code=None, **AS_AGENT).json["state"]


def test_a_host_check_builds_on_another_users_remote_and_the_watchdog_ends_a_stuck_daemon(host):
    start_a_c_project(host)
    host.sh(f"git config --global safe.directory '*'; {SHARED_REMOTE}")
    host.sh("git remote set-url origin /srv/git/shared.git; git config --global safe.directory '*'", **AS_AGENT)
    host.write("/etc/sluice/sluiced.toml", 'allow_host_checks = true\n[[repo]]\nurl = "/srv/git/shared.git"\n')
    host.write("/etc/systemd/system/sluiced.service.d/quick.conf", "[Service]\nWatchdogSec=6s\nRestartSec=0\n")
    host.sh("systemctl daemon-reload; systemctl start sluiced")
    assert outcome(host, submit_a_change(host)) == "landed" and host.show("NRestarts") == "0"

    host.sh(f"kill -STOP {host.show('MainPID')}")
    until(lambda: host.show("NRestarts") == "1", timeout_s=90)
    assert "Watchdog timeout" in host.journal()
    assert outcome(host, submit_a_change(host)) == "landed"


def test_the_user_unit_runs_with_the_users_own_key(host):
    start_a_c_project(host)
    host.sh(
        f"""install -D -m 644 /shipped/user/sluiced.service ~/.config/systemd/user/sluiced.service
        printf '[Unit]\\n' | tee ~/.config/systemd/user/basic.target > ~/.config/systemd/user/default.target
        git config --global core.sshCommand 'ssh -i /home/agent/key'
        mkdir ~/.config/sluice
        printf 'allow_host_checks = true\\n[[repo]]\\nurl = "{URL}"\\n' > ~/.config/sluice/sluiced.toml""",
        user="agent",
    )
    host.write("/etc/systemd/system/agent.service", USER_MANAGER)
    host.sh("systemctl daemon-reload; systemctl start agent")
    host.sh("XDG_RUNTIME_DIR=/run/agent systemctl --user enable --now sluiced", user="agent")
    assert outcome(host, submit_a_change(host)) == "landed"
    host.sh("XDG_RUNTIME_DIR=/run/agent systemctl --user stop sluiced", user="agent")
    assert host.exec("sluicectl", "hosts", "--json", **AS_AGENT).json["hosts"][0]["state"] == "stopped"

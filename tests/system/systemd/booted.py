"""A machine whose PID 1 is this machine's systemd, with sluice installed as docs/deployment.md says.

It is not privileged: it gets the right to mount, and a cgroup tree of its own. It knows no unit but the journal's
and sluice's, so nothing else starts.

The Docker engine is outside it, and finds a checkout by the path that the daemon gives. So the state directory
has one more name, which is the same inside and out. That drop-in is the only change to the shipped unit.
"""

import os
import shutil
from pathlib import Path

from tests.campaigns.lab.image import ENVIRONMENT, PROJECT
from tests.campaigns.lab.machines import Machine
from tests.support.waiting import until

SYSTEMD = Path("/lib/systemd/systemd")
ENGINE = Path("/var/run/docker.sock")

_OPTIONS = (
    *("--cap-add=SYS_ADMIN", "--cap-add=SYS_PTRACE", "--security-opt=apparmor=unconfined", "--cgroupns=private"),
    *("--tmpfs=/run", "--tty", "--env=container=docker", "--env=SYSTEMD_UNIT_PATH=/etc/systemd/system"),
)
_INSTALL = """
cd /shipped
mkdir -p /etc/systemd/system/sluiced.service.d /etc/sluice
install -D -m 644 sluice.sysusers /etc/sysusers.d/sluice.conf
install -m 644 sluiced.service /etc/systemd/system/
install -d -m 700 /etc/sluice/credentials
echo "docker:x:$(stat -c %g /engine.sock):" >> /etc/group
systemd-sysusers /etc/sysusers.d/sluice.conf
"""
_BOOT = f"""
cd /etc/systemd/system
printf '[Service]\\nBindPaths=/var/lib/sluice:%s\\n' "$1" > sluiced.service.d/lab.conf
printf '[Manager]\\nDefaultEnvironment=LD_LIBRARY_PATH={ENVIRONMENT["LD_LIBRARY_PATH"]}\\n' > ../system.conf
cp /lib/systemd/system/systemd-journald.service /lib/systemd/system/systemd-journald.socket .
printf '[Journal]\\nReadKMsg=no\\n' > ../journald.conf
for name in sysinit basic; do printf '[Unit]\\nDefaultDependencies=no\\n' > $name.target; done
printf '[Unit]\\nWants=systemd-journald.service\\nAfter=systemd-journald.service\\n' > default.target
ln -s /engine.sock /run/docker.sock
umount --recursive /sys/fs/cgroup
mount -t cgroup2 none /sys/fs/cgroup
mount --make-rshared /
exec {SYSTEMD}
"""


class Booted(Machine):
    def __init__(self, lab, state):
        self.state = state
        state.mkdir()
        shipped = shutil.copytree(PROJECT / "systemd", state.with_name("shipped"))
        disks = {"/var/lib/sluice": state, "/shipped": shipped, "/engine.sock": ENGINE}
        super().__init__(lab, "booted", ["sh", "-ec", _INSTALL + _BOOT, "sh", state], disks, _OPTIONS)

    def __enter__(self):
        self.start()
        until(lambda: not self.is_running or self.show("ActiveState", "default.target") == "active", timeout_s=60)
        assert self.is_running, self.log
        return self

    def __exit__(self, *_):
        self.exec("systemctl", "stop", "sluiced", code=None)
        print(self.journal())  # pytest shows it if the test failed.
        self.exec("chown", "-R", f"{os.getuid()}:{os.getgid()}", "/var/lib/sluice", code=None)

    def sh(self, script, **options):
        return self.exec("sh", "-ec", script, **options)

    def write(self, path, text):
        self.exec("sh", "-c", 'cat > "$1"', "sh", path, input=text)

    def show(self, property, unit="sluiced"):
        return self.exec("systemctl", "show", "--value", "--property", property, unit, code=None).stdout.strip()

    def journal(self):
        return self.exec("journalctl", "--unit=sluiced", "--output=cat", "--no-pager", code=None).stdout

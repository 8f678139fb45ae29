"""Checks that say for themselves what they were run on, so that a test need not take sluice's word for it.

Each writes a line when it starts and one when it ends: the event, its name, its host, a digest of the files
that it found in its checkout, and the submissions that it was told of.
"""

import hashlib
import json
import shlex
from typing import NamedTuple

_SCRIPT = """\
files() {{ find . -name .git -prune -o "$@"; }}
seen=$({{ files -type f -exec sha1sum {{}} +; files -type f -perm -100 -print; }} | LC_ALL=C sort | sha1sum)
say() {{ echo "$1 {name} $SLUICE_HOST ${{seen%% *}} $SLUICE_SUBMISSIONS" >> {log}; }}
say started
if sh -ec {body} sh "$@"; then code=0; say passed; else code=$?; say failed; fi
{last}
exit $code
"""

# A container shares no file with the test, so its check stays until `containers.py` has fetched its lines.
CONTAINER_LOG, CONTAINER_SAID, CONTAINER_HEARD = "/tmp/witness", "/tmp/said", "/tmp/heard"


class Sighting(NamedTuple):
    event: str
    check: str
    host: str
    digest: str
    submissions: str


def digest_of(files):
    """What a check computes in a checkout of these `(path, is_executable, content)`."""
    lines = [f"{hashlib.sha1(content).hexdigest()}  ./{path}" for path, _, content in files]
    lines += [f"./{path}" for path, is_executable, _ in files if is_executable]
    listing = b"".join(line + b"\n" for line in sorted(line.encode(errors="surrogateescape") for line in lines))
    return hashlib.sha1(listing).hexdigest()


def shell_wait(path):
    """Shell that waits for a file, for two minutes at most."""
    return f"for _ in $(seq 1200); do test -e {shlex.quote(str(path))} && break; sleep 0.1; done"


class Witness:
    def __init__(self, root):
        self._log, self._gate = root / "witness.log", root / "gate"
        self._log.touch()
        self.gate = shell_wait(self._gate)  # Shell that holds a host check until `open_gate`.

    def open_gate(self):
        self._gate.touch()

    def policy(self, **checks):
        """A policy of host checks, each given as `name="shell"`."""
        return "".join(self.check(name, body) for name, body in checks.items())

    def check(self, name, body, **keys):
        """One `[checks.NAME]` table that runs `body`, with further keys such as `image` or `paths`."""
        log, last = self._log, ""
        if "image" in keys:
            log, last = CONTAINER_LOG, f"touch {CONTAINER_SAID}; {shell_wait(CONTAINER_HEARD)}"
        run = _SCRIPT.format(name=name, log=shlex.quote(str(log)), body=shlex.quote(body), last=last)
        lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in {"run": run, **keys}.items()]
        return f"[checks.{name}]\n" + "".join(lines)

    def hear(self, lines):
        with self._log.open("ab", buffering=0) as log:
            log.write(lines)

    @property
    def text(self):
        return self._log.read_text()

    def saw(self, event):
        """The sightings of "started", "passed" or "failed", oldest first."""
        lines = [line.split(" ", 4) for line in self.text.split("\n")[:-1]]
        return [Sighting(*fields) for fields in lines if fields[0] == event]

"""How often a remote may be asked. Hosted services limit the rate of requests, and others do not."""

import re
import subprocess
from contextlib import suppress
from typing import Literal, NamedTuple

from sluiced.git.cli import Git
from sluiced.git.passwords import without_password
from sluiced.system.urls import canonical

PaceName = Literal["lan", "hosted"]


class Pace(NamedTuple):
    poll_s: float
    idle_poll_s: float  # Polls slow down to this while nothing changes.
    lease_s: float
    # Peers on a crowded branch push their cards often. So where pushes are rationed, it takes more to count as one.
    crowded_within_s: float = 40.0


PACES: dict[PaceName, Pace] = {
    "lan": Pace(poll_s=1.0, idle_poll_s=20.0, lease_s=30.0),
    "hosted": Pace(poll_s=15.0, idle_poll_s=120.0, lease_s=900.0, crowded_within_s=12.0),
}


class ForgePace(NamedTuple):
    """How hard a forge's API is used. GitHub allows 500 comments, edits and labels an hour, a second apart."""

    write_gap_s: float
    minor_gap_s: float  # Between edits that only show progress.
    wake_gap_s: float  # Between listings that a webhook or a new submission asks for.
    routine_reads: int  # Pull requests that are read at each listing, to see if their gates have opened.
    standby_reads: int  # Pull requests that a peer other than the talker reads at each of its listings.


FORGE_PACES: dict[PaceName, ForgePace] = {
    "lan": ForgePace(write_gap_s=0.0, minor_gap_s=0.0, wake_gap_s=0.2, routine_reads=10, standby_reads=50),
    "hosted": ForgePace(write_gap_s=1.0, minor_gap_s=30.0, wake_gap_s=3.0, routine_reads=4, standby_reads=3),
}

# An alias for ssh is often the host's name and a suffix, as in `github.com-work`.
_HOSTED = re.compile(
    r"([^:/]*\.)?(github\.com|ghe\.com|gitlab\.com|bitbucket\.org|codeberg\.org|dev\.azure\.com|visualstudio\.com)"
    r"([-_][^:]*)?:"
)
_SSH_CONFIG_S = 5


def usual_pace(url: str) -> PaceName:
    """By the host that the URL leads to, through git's `insteadOf` and the aliases in ssh's config."""
    if url.startswith(("/", "file:")):
        return "lan"
    real = Git().run("ls-remote", "--get-url", "--", without_password(url)).text or url
    names = [canonical(url), canonical(real)]
    if not real.startswith(("http:", "https:", "git:", "/")) and not any(map(_HOSTED.match, names)):
        names.append(f"{_behind_ssh_alias(names[1].partition(':')[0])}:")
    return "hosted" if any(map(_HOSTED.match, names)) else "lan"


def _behind_ssh_alias(host: str) -> str:
    with suppress(OSError, subprocess.TimeoutExpired):
        said = subprocess.run(["ssh", "-G", "--", host], input=b"", capture_output=True, timeout=_SSH_CONFIG_S).stdout
        if found := re.search(rb"^hostname (\S+)", said, re.MULTILINE):
            return found[1].decode(errors="replace").lower()
    return host

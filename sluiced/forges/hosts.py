"""What a remote's URL tells: its web site, the kind of forge there, and whether requests to it are rationed."""

import re
import subprocess
from contextlib import suppress
from urllib.parse import urlsplit

from sluiced.forges.registry import DRIVERS
from sluiced.git.cli import Git
from sluiced.git.pace import PaceName
from sluiced.git.passwords import without_password
from sluiced.system.environment import is_loopback
from sluiced.system.urls import canonical

PUBLIC_HOSTS = [host for driver in DRIVERS for host in driver.services[:1]]

_WITHOUT_A_DRIVER = ("bitbucket.org", "dev.azure.com", "visualstudio.com")
_SERVICES = (*(domain for driver in DRIVERS for domain in driver.services), *_WITHOUT_A_DRIVER)
# ssh has other names for these hosts, and people make aliases such as `github.com-work`.
_SSH_NAME = re.compile(rf"(?:(?:alt)?ssh\.)?({'|'.join(map(re.escape, PUBLIC_HOSTS))})(?:[-_].*)?")
_HOSTED = re.compile(rf"([^:/]*\.)?({'|'.join(map(re.escape, _SERVICES))})([-_][^:]*)?:")
_SSH_CONFIG_S, _PROBE_S = 5, 2


def site_of(remote: str) -> str | None:
    """The web site that a remote's URL points to, unless it is a path."""
    if remote.startswith(("/", "file:")):
        return None
    if remote.lower().startswith(("http://", "https://")):
        parts = urlsplit(remote)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    host = canonical(remote).partition(":")[0]
    return f"https://{known[1] if (known := _SSH_NAME.fullmatch(host)) else host}"


def kind_of(site: str) -> str | None:
    """The kind of forge that a site's name suggests."""
    host = urlsplit(site).hostname or ""
    return next((driver.kinds[0] for driver in DRIVERS if re.fullmatch(driver.hosts, host)), None)


def ask_kind(site: str) -> str | None:
    """The kind of forge whose API answers at a site."""
    import httpx2  # Slow to import.

    is_remote = not is_loopback(site.partition("://")[2])
    with suppress(httpx2.RequestError, httpx2.InvalidURL), httpx2.Client(timeout=_PROBE_S, trust_env=is_remote) as http:
        for driver in DRIVERS:
            with http.stream("GET", site + driver.probe) as reply:
                if reply.status_code in (200, 401, 403) and "json" in reply.headers.get("content-type", ""):
                    return driver.kinds[0]
    return None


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

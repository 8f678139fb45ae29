"""Opening the forge that a config names, and recognising one by its address."""

import httpx2

from sluiced.config.forge import ForgeConfig, ForgeKind, kind_of
from sluiced.forges.protocol import Forge
from sluiced.system.environment import is_loopback

_PROBE_S = 2
# Each has a route that answers in JSON without a token, if only to say that it wants one.
_PROBES: dict[ForgeKind, str] = {"gitea": "/api/v1/version", "gitlab": "/api/v4/version", "github": "/api/v3/meta"}


def open_forge(config: ForgeConfig) -> Forge:
    if config.kind == "github":
        from sluiced.forges.github.forge import GitHub

        return GitHub(config)
    if config.kind == "gitlab":
        from sluiced.forges.gitlab.forge import GitLab

        return GitLab(config)
    from sluiced.forges.gitea.forge import Gitea

    return Gitea(config)


def recognise(site: str) -> ForgeKind | None:
    """By its name, or else by asking it."""
    if known := kind_of(site):
        return known
    try:
        with httpx2.Client(timeout=_PROBE_S, trust_env=not is_loopback(site.partition("://")[2])) as http:
            for kind, path in _PROBES.items():
                with http.stream("GET", site + path) as reply:
                    if reply.status_code in (200, 401, 403) and "json" in reply.headers.get("content-type", ""):
                        return kind
    except (httpx2.RequestError, httpx2.InvalidURL):
        pass
    return None

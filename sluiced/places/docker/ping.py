"""Where the Docker engine is and whether it answers, found without the SDK, which costs an idle daemon memory."""

import hashlib
import json
import os
import socket
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from sluiced.system import unix_http

OWNER_LABEL = "sluice.owner"

_PING_S = 5.0
_PROXY_KINDS = ("http", "https", "ftp", "all", "no")


def address() -> str:
    """Where the engine is: as `docker` itself would find it, or else a rootless engine's socket."""
    if named := os.environ.get("DOCKER_HOST") or _from_context():
        return named
    system = Path("/var/run/docker.sock")
    rootless = Path(os.environ.get("XDG_RUNTIME_DIR", "/run"), "docker.sock")
    return f"unix://{rootless if not system.exists() and os.access(rootless, os.W_OK) else system}"


def answers() -> bool:
    try:
        _get("/_ping")
    except (OSError, ValueError):
        return False
    return True


def may_hold(label: str) -> bool:
    """Whether an engine answers, and might have a container or a network with this label."""
    query = urlencode({"all": 1, "filters": json.dumps({"label": [label]})})
    try:
        return any(_get(f"{path}?{query}") != b"[]" for path in ("/containers/json", "/networks"))
    except (OSError, ValueError):
        return answers()


def _get(path: str) -> bytes | None:
    """The answer's body. None from an engine on TCP, which may want TLS: its port is open."""
    url = urlsplit(address())
    if url.scheme != "unix":
        socket.create_connection((url.hostname, url.port or 2375), _PING_S).close()
        return None
    reply = unix_http.request(Path(url.path), "GET", path, _PING_S)
    if reply.status != 200:
        raise OSError("the engine answered with an error")
    return reply.body.strip()


def proxy_variables() -> dict[str, str]:
    """What `docker run` would set for the proxies in the client's config."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError, RuntimeError):
        proxies = json.loads((_client_home() / "config.json").read_bytes())["proxies"]
        chosen = proxies.get(address()) or proxies["default"]
        lower = {f"{kind}_proxy": str(chosen[f"{kind}Proxy"]) for kind in _PROXY_KINDS if chosen.get(f"{kind}Proxy")}
        return lower | {name.upper(): value for name, value in lower.items()}
    return {}


def proxy_credentials() -> list[str]:
    return [value for value in proxy_variables().values() if "@" in value]


def _client_home() -> Path:
    return Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")


def _from_context() -> str:
    with suppress(OSError, ValueError, KeyError, TypeError, RuntimeError):
        home = _client_home()
        name = os.environ.get("DOCKER_CONTEXT")
        name = name or json.loads((home / "config.json").read_bytes())["currentContext"]
        about = home / "contexts/meta" / hashlib.sha256(name.encode()).hexdigest() / "meta.json"
        return str(json.loads(about.read_bytes())["Endpoints"]["docker"]["Host"])
    return ""

"""Calls to the cluster's API, within one namespace. Objects are plain JSON, since a peer reads few of their fields."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import urllib3
import websocket
from kubernetes import config as credentials
from kubernetes.client.api_client import ApiClient
from kubernetes.client.configuration import Configuration
from kubernetes.client.exceptions import OpenApiException
from kubernetes.stream.ws_client import V5_CHANNEL_PROTOCOL, create_websocket

from sluice_core.base.text import one_line
from sluiced.config.cluster import ClusterConfig
from sluiced.places.sandbox import CannotJudge
from sluiced.system.errors import BadInput

MAX_CLUSTER_SILENCE_S = 30
MAX_CLUSTER_CONNECTIONS = 16

Object = dict[str, Any]

_GROUPS = {"jobs": "/apis/batch/v1", "networkpolicies": "/apis/networking.k8s.io/v1"}
_BROKEN = (OpenApiException, urllib3.exceptions.HTTPError, websocket.WebSocketException, OSError, ValueError)


class ApiError(CannotJudge):
    """`status` is 0 if no answer came. `reason` is the cluster's name for the kind of refusal."""

    def __init__(self, status: int, words: str, reason: str = "") -> None:
        super().__init__(f"the cluster {'says' if status else 'does not answer'}: {one_line(words, 400)}")
        self.status, self.reason = status, reason


class Api:
    """For any thread."""

    def __init__(self, config: ClusterConfig) -> None:
        self.namespace = config.namespace
        self._settings = _settings(config.context)
        self._client = ApiClient(self._settings)
        websocket.setdefaulttimeout(MAX_CLUSTER_SILENCE_S)  # The client library passes none of its own.

    def call(self, method: str, path: str, body: Object | None = None, *, timeout_s: float = 0, **query: str) -> Object:
        """`path` is such as `pods/NAME`."""
        with translated():
            answer: Object = json.loads(self._request(method, path, body, query, timeout_s).data)
            return answer

    def text(self, path: str, **query: str) -> bytes:
        with translated():
            return bytes(self._request("GET", path, None, query, 0).data)

    def watch(self, kind: str, for_s: int, **query: str) -> Iterator[Object]:
        query = {**query, "watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(for_s)}
        with translated(), self._request("GET", kind, None, query, for_s + MAX_CLUSTER_SILENCE_S) as response:
            yield from map(json.loads, response)

    def connect(self, pod: str, container: str, command: list[str]) -> websocket.WebSocket:
        """Start a command. Its words are in the cluster's audit log, so nothing secret may be among them."""
        query = [("container", container), *(("command", word) for word in command)]
        query += [(stream, "true") for stream in ("stdin", "stdout", "stderr")]
        with translated():
            url, headers = self._address(f"pods/{pod}/exec", query, {"sec-websocket-protocol": V5_CHANNEL_PROTOCOL})
            try:
                connection: websocket.WebSocket = create_websocket(self._settings, "ws" + url[4:], headers)
            except websocket.WebSocketBadStatusException as error:
                raise ApiError(error.status_code, _message(error.resp_body or b"") or "exec was refused") from None
        return connection

    def _request(self, method: str, path: str, body: Object | None, query: Mapping[str, str], timeout_s: float) -> Any:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        url, headers = self._address(path, list(query.items()), {"Content-Type": kind})
        timeouts = (min(timeout_s or MAX_CLUSTER_SILENCE_S, MAX_CLUSTER_SILENCE_S), timeout_s or MAX_CLUSTER_SILENCE_S)
        response = self._client.call_api(method, url, headers, body, _request_timeout=timeouts).response
        if response.status >= 300:
            words = _message(response.data) or f"{response.status} {response.reason}"
            raise ApiError(response.status, words, _field(response.data, "reason"))
        return response

    def _address(self, path: str, query: list[tuple[str, str]], headers: dict[str, str]) -> tuple[str, dict[str, str]]:
        """With the credentials as they are now: the library renews a token that expires."""
        whole = f"{_GROUPS.get(path.partition('/')[0], '/api/v1')}/namespaces/{self.namespace}/{path}"
        request = self._client.param_serialize("GET", whole, None, query, headers, auth_settings=["BearerToken"])
        return request[1], request[2]


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except _BROKEN as error:
        raise ApiError(0, str(getattr(error, "reason", None) or error)) from None


def _settings(context: str | None) -> Configuration:
    settings, files = Configuration(), os.environ.get("KUBECONFIG")
    try:
        if "KUBERNETES_SERVICE_HOST" in os.environ and not (files or context):
            credentials.load_incluster_config(settings)
        else:
            files = files or str(Path.home() / ".kube/config")
            credentials.load_kube_config(files, context, settings, persist_config=False)
    except Exception as error:  # It raises whatever a malformed file leads to.
        message = f"there are no credentials for the cluster: {one_line(str(error), 300)}"
        hint = "set KUBECONFIG to a file that kubectl can use, or run the peer in a pod with a service account"
        raise BadInput("config", message, hint) from None
    settings.connection_pool_maxsize = MAX_CLUSTER_CONNECTIONS
    # An idle connection may have been dropped, and a busy server says when to come back.
    settings.retries = urllib3.Retry(3, allowed_methods=None, status_forcelist=[429], raise_on_status=False)
    return settings


def _message(body: bytes) -> str:
    return _field(body, "message") or body.decode(errors="replace")


def _field(body: bytes, name: str) -> str:
    with suppress(ValueError, KeyError, TypeError):
        return str(json.loads(body)[name])
    return ""

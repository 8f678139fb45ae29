"""Calling a forge's JSON API: typed replies, pages, conditional requests and rate limits."""

import copy
import posixpath
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from email.utils import parsedate_to_datetime
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx2
import msgspec

from sluice_core.base.limits import MIB
from sluice_core.base.text import one_line
from sluiced import __version__
from sluiced.forges.protocol import Declined, ForgeError, Outage, TokenRefused
from sluiced.git.cache import Cache
from sluiced.system.environment import is_loopback

MAX_FORGE_SILENCE_S = 10
MAX_FORGE_REQUEST_S = 30
MAX_FORGE_REPLY_BYTES = 32 * MIB
MAX_FORGE_PAGES = 1_000
MAX_RETRY_AFTER_S = 3_600

T = TypeVar("T")

_KEPT_BYTES, _HEADER_BYTES = 32 * MIB, 4096
_PAGE_ITEMS = 100
_USUAL_RETRY_AFTER_S = 60.0
_WORDS_CHARS = 300


class Reply(msgspec.Struct):
    headers: Mapping[str, str]
    body: bytes

    def read(self, kind: type[T], under: str = "") -> T:
        """Decode the body, or only the field that `under` names."""
        try:
            text = msgspec.json.decode(self.body, type=dict[str, msgspec.Raw])[under] if under else self.body
            return msgspec.json.decode(text, type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, KeyError) as error:
            words = f"the forge's reply is not as expected ({error}); check forge.kind and forge.url"
            raise ForgeError(words) from None

    def read_list(self, kind: type[T], under: str = "") -> list[T]:
        """Decode a list that may be `null` when it is empty."""
        return self.read(list[kind] | None, under) or []  # type: ignore[valid-type, arg-type]


class Api:
    """A path is taken from the API's `root` if it starts with a slash, and otherwise from the `repository` in it.

    `authorize` gives the value of the Authorization header. `transport` is for tests.
    """

    def __init__(
        self, root: str, repository: str, authorize: Callable[[], str], transport: httpx2.BaseTransport | None = None
    ) -> None:
        self._root, self._repository, self._authorize = root, repository, authorize
        address = httpx2.URL(root)
        self._http = httpx2.Client(
            headers={"User-Agent": f"sluice/{__version__}", "Accept": "application/json"},
            timeout=MAX_FORGE_SILENCE_S,
            # Loading the system's certificates is slow, and plain HTTP has no use for them.
            verify=ssl.create_default_context() if address.scheme == "https" else False,
            trust_env=not is_loopback(address.netloc.decode()),
            transport=transport,
        )
        # GitHub does not count a request against its hourly limit if the answer is "not modified".
        self._kept: Cache[str, Reply] = Cache(_KEPT_BYTES, lambda reply: len(reply.body) + _HEADER_BYTES)
        self.forge_time = 0.0  # By the forge's own clock, at its latest reply.
        self.refusals = 0  # How often the token was not taken.

    def beside(self, repository: str, authorize: Callable[[], str] | None = None) -> Self:
        """That of another repository, with the same connections and kept replies."""
        other = copy.copy(self)
        other._repository, other._authorize = repository, authorize or self._authorize
        return other

    def get(self, path: str, kind: type[T], **params: str | int) -> T:
        return self.call("GET", path, params=params).read(kind)

    def field(self, path: str, name: str, kind: type[T], **params: str | int) -> T:
        return self.call("GET", path, params=params).read(kind, name)

    def items(self, path: str, kind: type[T], under: str = "", **params: str | int) -> list[T]:
        """Read a list for as long as the forge links to a next page, or a page is full.

        GitHub's ETag does not cover the link, so a full last page is "not modified" when the list grows past it.
        """
        found: list[T] = []
        full, previous = _PAGE_ITEMS, b""
        for reply in self.pages(path, per_page=_PAGE_ITEMS, **params):
            is_linked = 'rel="next"' in reply.headers.get("link", "")
            if reply.body == previous and not is_linked:  # This route has no pages, and gives all each time.
                break
            found += (page := reply.read(list[kind], under))  # type: ignore[valid-type]
            if is_linked and page and "etag" in reply.headers:
                full = len(page)  # The server may have a lower limit.
            if not is_linked and len(page) != full:
                break
            previous = reply.body
        return found

    def pages(self, path: str, **params: str | int) -> Iterator[Reply]:
        """Each page until the caller stops. They go by number, since behind a proxy the links may name another host."""
        for page in range(1, MAX_FORGE_PAGES + 1):
            yield self.call("GET", path, params={**params, "page": page})
        raise ForgeError(f"{path} has more than {MAX_FORGE_PAGES} pages")

    def call(
        self, method: str, path: str, body: object = None, *, params: Mapping[str, Any] = {}, authorization: str = ""
    ) -> Reply:
        whole = path if "://" in path else self._root + posixpath.join(self._repository, path).rstrip("/")
        url = httpx2.URL(whole, params=dict(params))
        kept = self._kept.find(str(url)) if method == "GET" else None
        headers = {"Authorization": authorization or self._authorize()}
        headers |= {"If-None-Match": kept.headers["etag"]} if kept else {}
        what = f"{method} {url.path}"
        try:
            with self._http.stream(
                method, url, json=body, headers=headers, follow_redirects=method == "GET"
            ) as response:
                reply = Reply(response.headers, _body(response, what))
        except (httpx2.RequestError, httpx2.InvalidURL) as error:
            site = f"{url.scheme}://{url.netloc.decode()}"
            raise Outage(f"{site} does not answer: {error or type(error).__name__}") from None
        self.forge_time = _date(response.headers.get("date", "")) or time.time()
        if response.status_code == 304 and kept:
            return kept
        if not response.is_success:
            raise self._error(response.status_code, reply, what)
        if method == "GET" and "etag" in reply.headers:
            self._kept.put(str(url), reply)
        return reply

    def _error(self, status: int, reply: Reply, what: str) -> ForgeError:
        words = f"{what} gave {status}: {_message(reply)}".removesuffix(": ")
        if status in (403, 429, 503) and (wait_s := self._retry_after_s(status, reply)):
            return Outage(f"the forge asks for a pause ({words})", min(wait_s, MAX_RETRY_AFTER_S))
        if status == 401:
            self.refusals += 1
            return TokenRefused(f"the forge does not take the token ({words})")
        if status in (502, 503, 504):
            return Outage(words)
        return ForgeError(words) if status >= 500 else Declined(words, status)

    def _retry_after_s(self, status: int, reply: Reply) -> float:
        headers = reply.headers
        if given := headers.get("retry-after", "").strip():
            return max(float(given) if given.isdecimal() else _date(given) - self.forge_time, 1.0)
        for prefix in ("x-ratelimit", "ratelimit"):
            if headers.get(f"{prefix}-remaining") == "0" and (reset := headers.get(f"{prefix}-reset", "")).isdecimal():
                return max(float(reset) - self.forge_time, 1.0)
        return _USUAL_RETRY_AFTER_S if status == 429 or b"rate limit" in reply.body.lower() else 0.0


def part(text: str) -> str:
    """Quote it as one part of a path."""
    return quote(text, safe="", errors="replace")


def _body(response: httpx2.Response, what: str) -> bytes:
    body, deadline = bytearray(), time.monotonic() + MAX_FORGE_REQUEST_S
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > MAX_FORGE_REPLY_BYTES or time.monotonic() > deadline:
            raise ForgeError(f"the reply to {what} is too large or too slow")
    return bytes(body)


def _message(reply: Reply) -> str:
    try:
        said = reply.read(dict[str, Any])
    except ForgeError:
        return ""
    return one_line(str(said.get("message") or said.get("error") or ""), _WORDS_CHARS)


def _date(text: str) -> float:
    try:
        return parsedate_to_datetime(text).timestamp()
    except ValueError:
        return 0.0

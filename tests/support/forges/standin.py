"""What the stand-ins share: routing, pages, a record of the requests, and a server on loopback."""

import json
import re
import threading
from datetime import UTC, datetime
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote

import httpx2

TOKEN = "a-token-for-the-stand-in"


class Refuse(Exception):
    def __init__(self, status, message="Not Found"):
        self.status, self.message = status, message


def route(method, pattern, operation=""):
    """`{name}` in the pattern is passed to the handler. `operation` is its name in the published schema."""

    def mark(handler):
        regex = re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", pattern))
        handler.route = SimpleNamespace(method=method, regex=regex, operation=operation)
        return handler

    return mark


def date(at, timespec="seconds"):
    return datetime.fromtimestamp(at, UTC).isoformat(timespec=timespec).replace("+00:00", "Z")


class StandIn:
    root = ""

    def __init__(self, model, page=100):
        self.model, self.page, self.requests = model, page, []
        self.interfere = lambda request: None  # It may give a response in the stand-in's place.
        self._handlers = [handler for name in dir(self) if hasattr(handler := getattr(self, name), "route")]
        self._lock = threading.RLock()

    def __call__(self, request):
        with self._lock:
            response = self.interfere(request) or self._answer(request)
            response.headers["Date"] = formatdate(self.model.now(), usegmt=True)
            entry = SimpleNamespace(at=self.model.now(), method=request.method, path=request.url.path)
            self.requests.append(SimpleNamespace(**vars(entry), status=response.status_code))
            return response

    def is_known(self, authorization):
        return authorization == f"Bearer {TOKEN}"

    def finish(self, request, handler, names, body, reply):
        """A last look at a request and its reply, which it may add to."""
        return reply

    def respond(self, request, reply, headers):
        return httpx2.Response(204 if reply is None else 200, json=reply, headers=headers)

    def pull(self, number):
        if int(number) not in self.model.pulls:
            raise Refuse(404)
        return self.model.pulls[int(number)]

    def _answer(self, request):
        path = request.url.raw_path.decode().partition("?")[0].removeprefix(self.root)
        if not self.is_known(request.headers.get("authorization")):
            return httpx2.Response(401, json={"message": "Bad credentials"})
        self.model.sync()
        for handler in (handler for handler in self._handlers if handler.route.method == request.method):
            if found := handler.route.regex.fullmatch(path):
                names = {name: unquote(value) for name, value in found.groupdict().items()}
                body = json.loads(request.content) if request.content else {}
                try:
                    reply = handler(SimpleNamespace(**names, body=body, params=request.url.params))
                except Refuse as refusal:
                    return httpx2.Response(refusal.status, json={"message": refusal.message})
                if isinstance(reply, httpx2.Response):
                    return reply
                reply, headers = self._page(request, reply)
                return self.respond(request, self.finish(request, handler, names, body, reply), headers)
        raise AssertionError(f"the stand-in has no route for {request.method} {path}")

    def _page(self, request, reply):
        """A list, or an object with a `total_count` and one list, is cut into pages."""
        key = next((key for key in reply if key != "total_count"), None) if "total_count" in (reply or ()) else None
        items = reply[key] if key else reply
        if not isinstance(items, list) or request.method != "GET":
            return reply, {}
        size, page = min(int(request.url.params.get("per_page", 20)), self.page), int(request.url.params.get("page", 1))
        shown = items[(page - 1) * size : page * size]
        more = (
            {"Link": f'<{request.url.copy_set_param("page", page + 1)}>; rel="next"'}
            if page * size < len(items)
            else {}
        )
        return {**reply, key: shown} if key else shown, more


class Served(ThreadingHTTPServer):
    """Any function from a request to a response, on loopback."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.url = answer, f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """A peer that was killed has hung up."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = httpx2.Request(self.command, self.server.url + self.path, headers=dict(self.headers), content=body)
        try:
            response = self.server.answer(request)
        except Exception as error:
            response = httpx2.Response(500, json={"message": f"the stand-in broke: {error!r}"})
        self.send_response_only(response.status_code)
        for name, value in response.headers.items():
            if name not in ("content-length", "content-encoding", "transfer-encoding", "connection"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(response.content)))
        self.end_headers()
        self.wfile.write(response.content)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_):
        pass

"""Finding the credentials inside a URL, a header or the environment."""

import base64
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

from sluice_core.checks import variables
from sluiced.system.limits import MIN_TOKEN_CHARS

_MIN_PASSWORD_CHARS = 6  # A shorter one, such as the "x" after a token, is known only with its user's name.
_USER_AND_PASSWORD = re.compile(r"(?<!ssh)://([^/\s]+)@")
_QUERY_TOKEN = re.compile(r"[?&][\w-]{0,32}(?:token|key|secret|password|sig)=([^&#\s]{8,})", re.IGNORECASE)
_IN_CONNECTION_STRING = re.compile(r"(?<![^\s;])password=([^\s;\"'$]{8,})", re.IGNORECASE)
_HEADER = re.compile(r"(?:authorization: *(basic|bearer|token)|private-token:) *([\w.~+/=-]+)", re.IGNORECASE)


class Credentials(frozenset[str]):
    """Values that must never be shown."""

    def __repr__(self) -> str:
        return f"<{len(self)} credentials>"


def in_environment() -> list[str]:
    """Those in this process's variables: known by a variable's name, or found in its value."""
    return [*variables.credentials(os.environ), *found_in("\n".join(os.environ.values()))]


def found_in(text: str) -> Iterator[str]:
    """The passwords and tokens of its URLs, connection strings and HTTP headers, as written and as meant."""
    for written in _USER_AND_PASSWORD.findall(text):
        for part in _secret_parts(written):
            yield from (part, unquote(part))
    yield from (*_QUERY_TOKEN.findall(text), *_IN_CONNECTION_STRING.findall(text))
    for scheme, value in _HEADER.findall(text):
        yield value
        if scheme.lower() == "basic":
            with suppress(ValueError):
                yield from _secret_parts(base64.b64decode(value).decode())


def _secret_parts(user_and_password: str) -> Iterator[str]:
    user, _, password = user_and_password.partition(":")
    if password:
        yield password if len(password) >= _MIN_PASSWORD_CHARS else user_and_password
    if len(user) >= MIN_TOKEN_CHARS:
        yield user

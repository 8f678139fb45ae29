"""The tokens that a server takes, as its config gives them."""

import hashlib
import hmac
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from sluice_core.base.limits import MAX_NAME_CHARS, MAX_SETTING_ITEMS
from sluice_core.base.text import one_line
from sluice_core.policy.table import Table
from sluiced.config.secret_sources import read_secret
from sluiced.system.environment import TOKEN_SHAPE, is_token, token_from_environment

Role = Literal["reader", "submitter", "operator", "runner", "owner"]

_GIVEN_ROLES: tuple[Role, ...] = ("reader", "submitter", "operator", "runner")


class Caller(Struct, frozen=True):
    """The `owner` has every role: it holds the server's own token, or the server has none."""

    role: Role
    name: str | None = None

    def has(self, *roles: Role) -> bool:
        return self.role == "owner" or self.role in roles or "reader" in roles


class Token(Struct, frozen=True):
    value: str
    caller: Caller

    def __repr__(self) -> str:
        return f"<a token for {self.caller}>"


def holder(tokens: Iterable[Token], presented: str) -> Caller | None:
    """Hashes of one length are compared, and all of them, so the time taken tells nothing."""
    digest = _digest(presented)
    return next(iter([token.caller for token in tokens if hmac.compare_digest(_digest(token.value), digest)]), None)


def own_tokens() -> tuple[Token, ...]:
    token = token_from_environment(is_own=True)
    return (Token(token, Caller("owner")),) if token else ()


def read_tokens(top: Table, base: Path) -> tuple[Token, ...]:
    value = top.raw("token") or []
    entries: list[Any] = value if isinstance(value, list) else [value]
    if len(entries) > MAX_SETTING_ITEMS or not all(isinstance(entry, dict) for entry in entries):
        raise top.fault("token", f"must be up to {MAX_SETTING_ITEMS} [[token]] tables, each with a role and a value")
    tokens = [_token(Table(entry, f"token[{number}]"), base) for number, entry in enumerate(entries, 1)]
    if len({token.value for token in tokens}) < len(tokens):
        raise top.fault("token", "two have the same value; give each its own")
    return tuple(tokens)


def _token(table: Table, base: Path) -> Token:
    table.only(("role", "name", "value"))
    if "role" not in table:
        raise table.fault("role", f"is missing; give one of {', '.join(_GIVEN_ROLES)}")
    role, name = table.choice("role", _GIVEN_ROLES, "reader"), one_line(table.line("name") or "", MAX_NAME_CHARS)
    if role == "submitter" and not name:
        raise table.fault("name", "is missing; a submitter's token is bound to the name that it submits as")
    value = read_secret(table, "value", base).strip()
    if not is_token(value):
        raise table.fault("value", f"{TOKEN_SHAPE}; make one with openssl rand -hex 32")
    return Token(value, Caller(role, name or None))


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()

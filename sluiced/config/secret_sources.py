"""The values of a repository's secrets: given in the config, or kept in a file, a variable or a credential.

No message and no repr holds a value.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from sluice_core.policy.table import NAME, VARIABLE, Table
from sluiced.system.environment import absolute
from sluiced.system.files import read_at_most
from sluiced.system.limits import MAX_SECRET_BYTES

_SOURCES = ("file", "env", "credential")
_VARIABLE_SPELLING = re.compile(r"\$([A-Z_][A-Z0-9_]*)|\$\{(\w+)(?::?[-?].*)?\}|%([A-Z_]+)%|\$?env[:.]([A-Z_]\w*)")
_COMMAND_SPELLING = re.compile(r"\$\((?:cat |<|gh |pass ).*\)|`cat .*`")


class _Secrets(dict[str, str]):
    def __repr__(self) -> str:
        return f"<secrets {', '.join(self)}>"


def read_secrets(table: Table, base: Path) -> Mapping[str, str]:
    """Each secret's value, by name. A file is found from `base`."""
    return _Secrets({table.convert(name, name, VARIABLE): read_secret(table, name, base) for name in table})


def read_secret(secrets: Table, name: str, base: Path) -> str:
    if not isinstance(secrets.raw(name), dict):
        text = secrets.verbatim(name, 'text in quotes, or a table such as { file = "PATH" }') or ""
        return secrets.convert(name, text, _given_value)
    source = secrets.table(name).only(_SOURCES)
    if len(source) != 1:
        raise secrets.fault(name, "must have exactly one of file, env and credential")
    if variable := variable_of(source):
        if variable not in os.environ:
            raise source.fault("env", f"{variable} is not set in sluiced's environment; set it")
        return os.environ[variable]
    return source.convert("credential" if "credential" in source else "file", str(file_of(source, base)), contents)


def variable_of(source: Table) -> str | None:
    return source.line("env", lambda text: VARIABLE(text.strip("${}")))


def file_of(source: Table, base: Path) -> Path:
    if credential := source.line("credential", NAME):
        if not (directory := os.environ.get("CREDENTIALS_DIRECTORY")):
            raise source.fault("credential", f"systemd passed none; add LoadCredential={credential}:PATH")
        return Path(directory, credential)
    return absolute(source.line("file") or "", base)


def _given_value(text: str) -> str:
    """The text, unless it only says where the value is, in a way that nothing here would follow."""
    word = text.strip()
    if found := _VARIABLE_SPELLING.fullmatch(word):
        name = next(filter(None, found.groups()))
    elif "_" in word and word in os.environ:
        name = word
    elif _COMMAND_SPELLING.fullmatch(word):
        raise ValueError('is taken as written, and no command is run; to read a file, write { file = "PATH" }')
    else:
        return text
    shown = name if "_" in name or name in os.environ else "NAME"  # Otherwise it may be a password after all.
    raise ValueError(f'is taken as written, and no variable is expanded; write {{ env = "{shown}" }}')


def contents(path: str) -> str:
    """A file's text, less the byte order mark and last line ending that an editor adds."""
    data = read_at_most(Path(path), MAX_SECRET_BYTES)
    with suppress(UnicodeDecodeError):
        if b"\0" not in data:
            return data.decode("utf-8-sig").rstrip("\r\n")
    raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8")

"""The values of a repository's secrets: given in the config, or kept in a file, a variable or a credential.

No message and no repr holds a value.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from sluice_core.policy.table import NAME, VARIABLE, Table
from sluiced.system.environment import absolute
from sluiced.system.limits import MAX_SECRET_BYTES

_SOURCES = ("file", "env", "credential")


class _Secrets(dict[str, str]):
    def __repr__(self) -> str:
        return f"<secrets {', '.join(self)}>"


def read_secrets(table: Table, base: Path) -> Mapping[str, str]:
    """Each secret's value, by name. A file is found from `base`."""
    return _Secrets({table.convert(name, name, VARIABLE): read_secret(table, name, base) for name in table})


def read_secret(secrets: Table, name: str, base: Path) -> str:
    if not isinstance(secrets.raw(name), dict):
        return secrets.verbatim(name, 'text in quotes, or a table such as { file = "PATH" }') or ""
    source = secrets.table(name).only(_SOURCES)
    if len(source) != 1:
        raise secrets.fault(name, "must have exactly one of file, env and credential")
    if variable := source.line("env", VARIABLE):
        if variable not in os.environ:
            raise source.fault("env", f"{variable} is not set in sluiced's environment; set it")
        return os.environ[variable]
    if credential := source.line("credential", NAME):
        if not (directory := os.environ.get("CREDENTIALS_DIRECTORY")):
            raise source.fault("credential", f"systemd passed none; add LoadCredential={credential}:PATH")
        return source.convert("credential", str(Path(directory, credential)), _contents)
    return source.convert("file", str(absolute(source.line("file") or "", base)), _contents)


def _contents(path: str) -> str:
    """A file's text, less the byte order mark and last line ending that an editor adds."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_SECRET_BYTES + 1)
        if len(data) > MAX_SECRET_BYTES:
            raise ValueError(f"{path} is larger than {MAX_SECRET_BYTES} bytes")
        if b"\0" not in data:
            return data.decode("utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        pass
    raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8")

"""Reading `.agents/config.yaml`, in which a project scaffolded by `project-init` describes itself.

It is somebody else's text. Its size, its depth and what its aliases would grow to are measured before anything
is built from it. Every scalar is text or null, so `tier: "2"` is `tier: 2`, and `name: no` is a name.
"""

import re
from typing import Any

import yaml

from sluiced.system.files import decode
from sluiced.system.limits import MAX_DESCRIPTOR_BYTES

MAX_DESCRIPTOR_DEPTH = 64
MAX_DESCRIPTOR_VALUES = 100_000  # With every alias written out.
MAX_DESCRIPTOR_ALIASES = 200

_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TRAILING_SPACE = re.compile(r"(?<![ \t])[ \t]+(?=\r?$)", re.MULTILINE)


class BadDescriptor(ValueError):
    """Its message follows the file's name."""


class _Loader(_SafeLoader):  # type: ignore[misc]
    yaml_implicit_resolvers = {  # noqa: RUF012 - PyYAML's own way to choose them.
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in _SafeLoader.yaml_implicit_resolvers.items()
    }


_Loader.add_multi_constructor("!", lambda *_: None)  # Another tool's own tag marks a field that is not understood.


def parse(data: bytes) -> dict[str, Any]:
    if len(data) > MAX_DESCRIPTOR_BYTES:
        raise BadDescriptor(f"is larger than {MAX_DESCRIPTOR_BYTES} bytes")
    text = _TRAILING_SPACE.sub("", decode(data).replace("\xa0", " "))  # Pasting leaves no-break spaces.
    try:
        _measure(text)
        document = yaml.load(text, _Loader)
    except BadDescriptor:
        raise
    except yaml.MarkedYAMLError as error:
        where = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise BadDescriptor(f"is not valid YAML{where}: {error.problem}") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # `!!int x` raises what `int` does.
        raise BadDescriptor(f"is not valid YAML: {' '.join(str(error).split())[:200]}") from None
    if not isinstance(document, dict):
        raise BadDescriptor("is empty" if document is None else "is not a mapping of fields")
    return document


def text_at(document: dict[str, Any], block: str, field: str) -> str:
    """One field of a block, or "" if it is absent or not text."""
    fields = document.get(block)
    value = fields.get(field) if isinstance(fields, dict) else None
    return str(value).strip() if isinstance(value, str | int) else ""


def _measure(text: str) -> None:
    values = aliases = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.AliasEvent):
            aliases += 1
            values += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        else:
            values += 1
        if len(opened) > MAX_DESCRIPTOR_DEPTH:
            raise BadDescriptor(f"is nested more than {MAX_DESCRIPTOR_DEPTH} deep")
        if aliases > MAX_DESCRIPTOR_ALIASES:
            raise BadDescriptor(f"has more than {MAX_DESCRIPTOR_ALIASES} aliases")
        if values > MAX_DESCRIPTOR_VALUES:
            raise BadDescriptor(f"has more than {MAX_DESCRIPTOR_VALUES} values, with its aliases written out")

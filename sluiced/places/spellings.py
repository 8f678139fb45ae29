"""The forms in which tools commonly print a secret."""

import base64
import html
import json
import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

MIN_PART_CHARS = 6  # Masking a line such as "}" of a longer secret would only wreck the log.

_UNQUOTED_IN_URLS = ("", "/", "!*'()", "!*'();/?:@&=+$,#")  # By Python's two ways, and JavaScript's two.
_XML_QUOTES = (("&quot;", "&#x27;"), ("&quot;", "&apos;"), ("&quot;", "&#39;"), ("&#34;", "&#39;"), ("&quot;", "'"))
# What stands for a character outside ASCII: in Java and .NET, Rust, Perl and XML, and where it cannot be encoded.
_CHARACTER_ESCAPES = (r"\u{:04X}", r"\u{{{:x}}}", r"\x{{{:x}}}", "&#{};", "&#x{:x};", "&#x{:X};", "?")
_BYTE_ESCAPES = (r"\{:03o}", r"\x{:02X}", "{:c}")  # In git and shells, in Ruby, and when it is taken for Latin-1.


def escaped(value: str) -> set[str]:
    """The value itself, and the forms in which its words can still be read."""
    return {value, *_in_literals(value), *_in_xml(value), *_in_urls(value), *_in_ascii(value)}


def encoded(value: str) -> set[str]:
    """In hex and in base64. Of base64, the letters that the value alone decides, also after other text."""
    data = as_bytes(value)
    in_base64 = (
        encode(bytes(before) + data).decode()[(before * 4 + 2) // 3 : (before + len(data)) * 4 // 3]
        for before in range(3)
        for encode in (base64.b64encode, base64.urlsafe_b64encode)
    )
    return {text for text in (data.hex(), data.hex().upper(), *in_base64) if len(text) >= MIN_PART_CHARS}


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _in_literals(value: str) -> Iterator[str]:
    """Of JSON and of Python."""
    in_json = json.dumps(value, ensure_ascii=False)
    yield from (in_json, json.dumps(value), re.sub("[<>&]", lambda sign: f"\\u{ord(sign[0]):04x}", in_json))
    yield from (repr(value), ascii(value), repr(as_bytes(value)).removeprefix("b"))


def _in_xml(value: str) -> Iterator[str]:
    text = html.escape(value, quote=False)
    yield from (text, *(text.replace('"', double).replace("'", single) for double, single in _XML_QUOTES))


def _in_urls(value: str) -> Iterator[str]:
    data = as_bytes(value)
    for text in (quote_plus(data), *(quote(data, safe) for safe in _UNQUOTED_IN_URLS)):
        yield from (text, re.sub("%..", lambda escape: escape[0].lower(), text))


def _in_ascii(value: str) -> Iterator[str]:
    if value.isascii():
        return
    for escapes, codes in ((_CHARACTER_ESCAPES, list(map(ord, value))), (_BYTE_ESCAPES, list(as_bytes(value)))):
        for escape in escapes:
            yield "".join(chr(code) if chr(code).isascii() else escape.format(code) for code in codes)

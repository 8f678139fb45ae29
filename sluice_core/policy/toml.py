"""Reading TOML as editors really save it.

A byte order mark, any line ending and pasted odd spaces read like a clean file. Size and depth are bounded
before the parser sees the text. No message quotes a line, since a line may hold a secret.
"""

import re
import tomllib

from sluice_core.base.limits import KIB
from sluice_core.base.text import one_line

MAX_SETTING_DEPTH = 16

# Strings and comments. Each may run to the end of the text, so that a scan takes linear time.
_OPAQUE = re.compile(
    r'''("""(?:\\.?|[^\\])*?(?:"{3,5}|\Z)|"(?:\\.?|[^"\\\n])*"?'''
    r"""|'''.*?(?:'{3,5}|\Z)|'[^'\n]*'?|#[^\n]*)""",
    re.DOTALL,
)
_ODD_SPACE = re.compile("[\x0c\x1a\xa0\u2000-\u200b\u202f\u3000\ufeff]")
_ADVICE = (
    (re.compile(r"^(<{7}|>{7}) ", re.MULTILINE), "resolve the merge conflict in it"),
    (re.compile(r"^```", re.MULTILINE), "remove the ``` lines around it"),
    (re.compile("[\u2018\u2019\u201c\u201d]"), "use straight quotes, not curly ones"),
    (re.compile(r"^[ \t]*[\w-]+:", re.MULTILINE), 'write key = "value", not key: value'),
    (re.compile(r"= *(True|False|TRUE|FALSE|yes|no) *$", re.MULTILINE), "write true or false in lower case"),
    (re.compile(r"= *+(?!true|false)[0-9.]* ?[A-Za-z/~]"), 'put text in quotes, as in timeout = "5m"'),
)


class BadSetting(Exception):
    """What is wrong and how to mend it. Whoever catches it adds the name of the file."""


def parse_toml(data: bytes, max_bytes: int) -> dict[str, object]:
    if len(data) > max_bytes:
        raise BadSetting(f"the file is larger than {max_bytes // KIB} KiB; move long commands into scripts")
    pieces = _OPAQUE.split(_decode(data))
    pieces[::2] = [_ODD_SPACE.sub(" ", piece) for piece in pieces[::2]]
    structure = "".join(pieces[::2])
    if _depth(structure) > MAX_SETTING_DEPTH:
        raise BadSetting(f"it nests more than {MAX_SETTING_DEPTH} levels deep; look for unclosed brackets")
    try:
        return tomllib.loads("".join(pieces))
    except tomllib.TOMLDecodeError as error:
        advice = next((f"; {words}" for sign, words in _ADVICE if sign.search(structure)), "")
        raise BadSetting(f"it is not valid TOML: {one_line(str(error), 200)}{advice}") from None
    except ValueError:
        raise BadSetting("it holds a number too long to read; put it in quotes") from None


def _decode(data: bytes) -> str:
    if data.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in data[:4]:
        raise BadSetting("it is saved as UTF-16 or is not text; save it as UTF-8")
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadSetting(f"line {line} is not UTF-8; save the file as UTF-8") from None
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _depth(structure: str) -> int:
    """The nesting by brackets or dotted keys: the parser recurses on one and crawls on the other."""
    deepest = brackets = dots = 0
    for mark in re.findall(r"[][{}.,=\n]", structure):
        brackets = max(0, brackets + (mark in "[{") - (mark in "]}"))
        dots = dots + 1 if mark == "." else 0
        deepest = max(deepest, brackets, dots)
    return deepest

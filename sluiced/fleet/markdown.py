"""The lines of a Markdown file that a reader sees as prose: neither comments nor fenced examples."""

import re
from collections.abc import Iterator

from sluiced.system.decoding import decode

_FENCE = re.compile(r"\s*(`{3,}|~{3,})[^`]*$")


def prose_lines(data: bytes) -> Iterator[str]:
    closer = ""
    for line in decode(data).splitlines():
        if closer:
            closer = "" if closer in line else closer
        elif fence := _FENCE.match(line):
            closer = fence[1]
        elif line.lstrip().startswith("<!--") and "-->" not in line:
            closer = "-->"
        else:
            before, _, rest = line.partition("<!--")
            yield before + rest.partition("-->")[2] if "-->" in rest else line

"""What a `rag_endpoint` is: a URL, a command, or neither, as the path of an index is."""

import os
import shlex
import shutil
from pathlib import Path

Endpoint = str | list[str]  # A URL, or the words of a command.


def parse(text: str, root: Path) -> Endpoint | None:
    """A command is split as a shell would split it, but nothing in it is expanded. Its program must exist."""
    if text.lower().startswith(("http://", "https://")):
        return text
    try:
        program, *arguments = shlex.split(text)
        found = shutil.which(root / program if os.sep in program else program)
    except ValueError:
        return None
    return [str(Path(found).absolute()), *arguments] if found else None

"""What `/proc` says of other processes."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def ancestors(pid: int) -> Iterator[tuple[int, str]]:
    """The id and the name of this process, of its parent, and so on up."""
    with suppress(OSError):
        while pid > 1:
            name, _, rest = Path(f"/proc/{pid}/stat").read_bytes().partition(b" (")[2].rpartition(b") ")
            yield pid, os.fsdecode(name)
            pid = int(rest.split()[1])


def variable(pid: int, name: str) -> str:
    """As the process was started with it. Empty if it is unset, or the process is another user's."""
    with suppress(OSError):
        if Path(f"/proc/{pid}").stat().st_uid == os.getuid():
            settings = os.fsdecode(Path(f"/proc/{pid}/environ").read_bytes()).split("\0")
            return dict(setting.partition("=")[::2] for setting in settings).get(name, "")
    return ""

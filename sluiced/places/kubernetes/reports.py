"""Bringing a check's reports back from its pod, with nothing but `sh` and `tar` there.

The shell's patterns may match more than the policy's. The copies are then searched as a local checkout would be.
"""

import hashlib
import re
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice, takewhile
from pathlib import Path, PurePosixPath

from sluiced.places.kubernetes.pod import Pod
from sluiced.places.reports import MAX_REPORT_BYTES, MAX_REPORT_FILES, Names, file_patterns
from sluiced.places.sandbox import CannotJudge, Deadline
from sluiced.system.limits import MAX_TREE_DEPTH

MALFORMED = (tarfile.TarError, ValueError, OverflowError, MemoryError, RecursionError)
_LIST = """set +e
plain() {{ [ -f "$1" ] && [ ! -L "$1" ] && printf '%s\\n' "$1"; }}
walk() {{
  for f in "$1"/* "$1"/.[!.]*; do
    if [ -d "$f" ]; then [ -L "$f" ] || walk "$f" "$2"; else case "$f" in $2) plain "$f";; esac; fi
  done
}}
{{ {searches}; }} | {{
  while IFS= read -r f; do set -- "$@" "$f"; [ $# -lt 200 ] || {{ tar -cf - "$@"; set --; }}; done
  [ $# = 0 ] || tar -cf - "$@"
}}"""


class ReportCopier:
    def __init__(self, pod: Pod, patterns: tuple[str, ...], tree: Path, note_a_miss: Callable[[], None]) -> None:
        self._pod, self._patterns, self._tree = pod, list(file_patterns(patterns)), tree
        self._note_a_miss = note_a_miss
        self._known: dict[str, tuple[float, bytes]] | None = None

    def expect(self, deadline: Deadline) -> None:
        """What is there before the first command is stale."""
        if self._known is None:
            self._known = {name: stamp for name, stamp, _ in self._fetch(deadline)}

    def copy(self, deadline: Deadline) -> None:
        known = self._known = self._known or {}
        for name, stamp, data in self._fetch(deadline):
            if known.get(name) != stamp:
                known[name], path = stamp, self._tree / name
                with self._missing_on(OSError):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(data)

    def _fetch(self, deadline: Deadline) -> Iterator[tuple[str, tuple[float, bytes], bytes]]:
        """A report that cannot be had is done without. The archive is the check's own work."""
        if not self._patterns:
            return
        script = _LIST.format(searches="; ".join(map(_search, self._patterns)))
        with tempfile.TemporaryFile(dir=self._tree) as file:

            def keep(data: bytes) -> None:
                if file.tell() > MAX_REPORT_BYTES:
                    raise CannotJudge("the reports are too large")
                file.write(data)

            with self._missing_on(CannotJudge):
                if self._pod.attempt(script, keep, deadline):
                    self._note_a_miss()
            if not file.tell():
                return
            file.seek(0)
            with self._missing_on(*MALFORMED), tarfile.open(fileobj=file, mode="r:", ignore_zeros=True) as archive:
                for member in filter(_is_plain, islice(archive, MAX_REPORT_FILES)):
                    if content := archive.extractfile(member):
                        data = content.read()
                        yield str(PurePosixPath(member.name)), (member.mtime, hashlib.sha256(data).digest()), data
                if archive.next():
                    self._note_a_miss()

    @contextmanager
    def _missing_on(self, *errors: type[Exception]) -> Iterator[None]:
        try:
            yield
        except errors:
            self._note_a_miss()


def _is_plain(member: tarfile.TarInfo) -> bool:
    path = PurePosixPath(member.name)
    is_inside = not path.is_absolute() and ".." not in path.parts and len(path.parts) <= MAX_TREE_DEPTH
    return is_inside and member.isreg() and not member.issparse() and member.size <= MAX_REPORT_BYTES


def _search(parts: Names) -> str:
    """Shell that prints the files."""
    if "**" not in parts:
        return f'for f in ./{_escaped("/".join(parts))}; do plain "$f"; done'
    top = "/".join([".", *takewhile(lambda part: part != "**", parts)])
    below = "*/" + "/".join(parts[parts.index("**") + 1 :]).replace("**/", "*")  # In `case`, * matches / too.
    return f'for top in {_escaped(top)}; do walk "$top" {_escaped(below, "")}; done'


def _escaped(pattern: str, but: str = r"*?\[\]!") -> str:
    return re.sub(rf"([^\w/.{but}-])", r"\\\1", pattern)

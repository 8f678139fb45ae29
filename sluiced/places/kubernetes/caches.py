"""A check's caches, as archives on the volume that the pod template gives.

A run can write only to the folder of the tree that it tests. It unpacks a copy from there, or from the folder of the
latest tree that has landed. So what a submission leaves reaches no run without it, until it has landed.
Every file of the checkout is newer than the copy. `reuse` says when it must be emptied too.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from shlex import quote

import msgspec

from sluice_core.base.limits import KIB
from sluice_core.base.names import digest
from sluice_core.checks import reuse
from sluice_core.checks.makefiles import Build
from sluice_core.model.step_io import Job
from sluice_core.policy.model import Check
from sluiced.git.cli import Git
from sluiced.places import caches
from sluiced.places.cache_care import MAX_CACHE_BYTES
from sluiced.places.kubernetes.containers import HELPER
from sluiced.places.kubernetes.job import CACHES, OWN_CACHES
from sluiced.places.kubernetes.pod import Pod
from sluiced.places.sandbox import WORK, CannotJudge, Deadline, Warn

MAX_CACHED_TREES = 8  # For each cache.
MAX_CACHE_AGE_COMMITS = 200

_NOTE = ".sluice-cache.json"
_MARK = "/dev/shm/.sluice-checked-out"
# If another run has built something since this one's files were written, that would pass for being built from them.
_RESTORE = """mkdir -p "$dir"
archive={volume}/{folder}/$name
if [ -f "$archive" ] && tar -xof "$archive" -C "$dir" && [ -z "$(find "$dir" -type f -newer {mark})" ]; then
  cat "$dir/{note}" 2>/dev/null || :
fi
rm -f "$dir/{note}"
"""
_EMPTY = 'find "$dir" -mindepth 1 -maxdepth 1 -exec rm -rf {} +'
_SAVE = """cat > "$dir/{note}"
archive={own}/$name
if [ "$(du -sk "$dir" | cut -f1)" -gt {most} ]; then rm -f "$archive"; exit; fi
[ -n "$(find "$dir" -mindepth 1 -newer {mark} ! -name {note})" ] || exit 0
tar -cf "$archive.{pod}" -C "$dir" . && mv "$archive.{pod}" "$archive" || {{ rm -f "$archive.{pod}"; exit 1; }}
"""
# Only the helper can remove another tree's archive. It keeps those used last, and prints the folder to start from.
_CHOOSE = """cd {volume}
for folder in {folders}; do
  if [ -f "$folder/$name" ]; then touch -ch "$folder/$name" || :; echo "$folder"; break; fi
done
{{ touch -c {own}
  ls -td -- */"$name" | tail -n +{most} | while read -r old; do rm -rf -- "$old"; done
  find . -mindepth 2 -maxdepth 2 ! -name '*.tar' -mtime +0 -exec rm -rf {{}} +
  find . -mindepth 1 -maxdepth 1 -type d -mtime +0 -exec rmdir {{}} +
}} >/dev/null 2>&1 || :
"""


def trusted_folders(job: Job, git_dir: Path) -> list[str]:
    """The run's own, and then those of the trees that its branch has had, newest first.

    Another branch has another policy, and a repair runs more than its tree has.
    """

    def trees(commit: str, most: int) -> list[str]:
        git = Git(git_dir, isolated=True)
        return git.run("log", "--first-parent", "--format=%T", f"--max-count={most}", commit, "--").text.split()

    own = job.run if job.repair else "".join(trees(job.commit, 1)) or job.commit
    return [digest(job.branch, tree)[:32] for tree in (own, *trees(job.base, MAX_CACHE_AGE_COMMITS))]


class PodCaches:
    def __init__(self, pod: Pod, check: Check, trusted: Sequence[str], warn: Warn) -> None:
        self._pod, self._check, self._trusted, self._warn = pod, check, trusted, warn
        self._uses: dict[str, reuse.Use] = {}
        self._now = 0

    def mark(self, deadline: Deadline) -> None:
        """Before the checkout is written. Only the pod's own clock dates its files."""
        script = f'now=$(date +%s); touch -d "@$((now - 1))" {_MARK}; echo "$now"'
        try:
            self._now = int(self._pod.shell("read the clock", script, deadline))
        except (CannotJudge, ValueError) as error:
            self._warn(f"{self._check.image} lacks the tools that caches need, so it goes without: {error}")

    def restore(self, cache: str, entries: reuse.Entries, build: Build, deadline: Deadline) -> None:
        if not self._now:
            return
        try:
            script = _RESTORE.format(volume=CACHES, folder=self._choose(cache, deadline), mark=_MARK, note=_NOTE)
            note = self._shell("unpack a cache", cache, script, deadline)
        except CannotJudge as error:
            self._shell("empty a cache", cache, f'[ ! -d "$dir" ] || {_EMPTY}', deadline)
            self._warn(f"the cache {cache} is not used: {error}")
            return
        last = None
        with suppress(msgspec.DecodeError):
            last = msgspec.json.decode(note, type=reuse.Use)
        use = self._uses[cache] = reuse.next_use(last, self._check, entries, build, self._now - 1)
        if reuse.treatment(last, use, self._contents(cache, deadline)) == "empty":
            self._shell("empty a cache", cache, _EMPTY, deadline)

    def save(self, deadline: Deadline) -> None:
        fields = {
            "note": _NOTE,
            "mark": _MARK,
            "most": MAX_CACHE_BYTES // KIB,
            "pod": self._pod.name,
            "own": OWN_CACHES,
        }
        for cache, use in self._uses.items():
            try:
                self._shell("keep a cache", cache, _SAVE.format(**fields), deadline, msgspec.json.encode(use))
            except CannotJudge as error:
                self._warn(f"the cache {cache} was not kept: {error}")

    def _choose(self, cache: str, deadline: Deadline) -> str:
        own, folders = self._trusted[0], " ".join(self._trusted)
        script = _CHOOSE.format(volume=CACHES, own=own, folders=folders, most=MAX_CACHED_TREES + 1)
        said = self._pod.shell("find a cache", f"name={self._name(cache)}\n{script}", deadline, container=HELPER)
        return said.decode().strip() or own

    def _name(self, cache: str) -> str:
        return f"{caches.kept_at(Path(), self._check, cache)}.tar"

    def _contents(self, cache: str, deadline: Deadline) -> Iterator[tuple[str, float]]:
        listing = self._shell("list a cache", cache, 'find "$dir" -mindepth 1 -exec stat -c "%Y %n" {} +', deadline)
        lines = (line.partition(" ") for line in os.fsdecode(listing).split("\n"))
        yield from ((path.rpartition("/")[2], float(at)) for at, _, path in lines if at.isdecimal())

    def _shell(self, purpose: str, cache: str, script: str, deadline: Deadline, data: bytes = b"") -> bytes:
        in_home = cache.startswith("~")
        directory = '"$HOME"/' + quote(cache.partition("/")[2]) if in_home else quote(str(PurePosixPath(WORK, cache)))
        script = f"dir={directory} name={self._name(cache)}\n{script}"
        return self._pod.shell(purpose, script, deadline, lambda session: session.write(data))

"""Bringing a repair's work back from its pod, with nothing but `sh` and `tar` there.

The pod lists its files, and then sends all that git would look at: work may have been moved to any of them, and a pod
cannot tell which have changed. They are laid over a checkout of the same merge. The list and the archives are the
repair's own work: only what was asked for is written, and never through a link. If any of it is missing, the run has
no result.
"""

import os
import shutil
import tarfile
import tempfile
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from shlex import quote
from typing import IO

from sluice_core.base.limits import KIB, MIB
from sluice_core.model.step_io import RepairJob
from sluiced.places import disk
from sluiced.places.checkout.gitdir import SUBMODULE, TREE
from sluiced.places.checkout.merging import MAX_REPAIR_BYTES, TOO_LARGE, ThrownAway
from sluiced.places.checkout.tree import Checkout
from sluiced.places.kubernetes.pod import Pod
from sluiced.places.kubernetes.reports import MALFORMED
from sluiced.places.sandbox import WORK, CannotJudge, Deadline
from sluiced.system.limits import MAX_TREE_DEPTH

_INDEX = ".git/index"
_CUT = "its work did not come back whole from its pod"
_PATHS_PER_COMMAND, _HEADER_BYTES, _PADDING_BYTES = 100, 2 * KIB, 20 * KIB
# A directory that cannot be read, or is a repository of its own, is named with a slash. An empty name ends the list.
_LIST = f"""cd {WORK}
walk() {{
  for f in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    if [ -L "$f" ] || [ -f "$f" ]; then printf '%s\\0' "$f"
    elif [ ! -d "$f" ] || [ "$f" = ./.git ]; then :
    elif [ -r "$f" ] && [ -x "$f" ] && [ ! -e "$f/.git" ]; then walk "$f"
    else printf '%s/\\0' "$f"; fi
  done
}}
walk .
if [ -f {_INDEX} ] && [ ! -L {_INDEX} ] && [ ! -L .git ]; then printf '%s\\0' {_INDEX}; fi
printf '\\0'"""


def bring_back(pod: Pod, job: RepairJob, checkout: Checkout, deadline: Deadline) -> None:
    """Make the checkout what the pod's is, in all that is looked at when the work is taken."""
    *names, last, rest = ["", *os.fsdecode(pod.shell("list its files", _LIST, deadline)).split("\0")]
    if last or rest or not names:
        raise CannotJudge(_CUT)
    there = {name.removeprefix("./") for name in names}
    unseen = tuple(name for name in there if name.endswith("/"))
    tracked = {path for path, (mode, _) in checkout.entries.items() if mode not in (TREE, SUBMODULE)}
    gone = {path for path in tracked - there if not path.startswith(unseen)}
    kept = sorted(there & {*tracked, _INDEX})
    before = sum((checkout.tree / path).lstat().st_size for path in kept)
    for path in (_INDEX, *gone):
        (checkout.tree / path).unlink(missing_ok=True)
    _copy(pod, kept, checkout.tree, before + MAX_REPAIR_BYTES, deadline)
    new = {path for path in there - tracked if _is_plain(path)}
    folders = {str(folder) for path in (tracked if gone else ()) for folder in Path(path).parents}
    beside_tracked = {path for path in new if str(Path(path).parent) in folders}
    wanted = (new - _ignored(checkout, job, new)) | (new & _staged(checkout)) | beside_tracked
    _copy(pod, sorted(wanted), checkout.tree, MAX_REPAIR_BYTES, deadline)


def _staged(checkout: Checkout) -> set[str]:
    with suppress(CannotJudge):
        if not (index := checkout.tree / _INDEX).is_symlink():
            return set(os.fsdecode(checkout.git.run("ls-files", "-z", env={"GIT_INDEX_FILE": str(index)})).split("\0"))
    return set()


def _copy(pod: Pod, paths: Sequence[str], tree: Path, room: int, deadline: Deadline) -> None:
    with tempfile.TemporaryFile(dir=tree.parent) as archive:
        _download(pod, paths, archive, room, deadline)
        unpack(archive, paths, tree)


def unpack(file: IO[bytes], wanted: Collection[str], tree: Path) -> None:
    """The archive must have each of the `wanted` paths once, as a file or a link, and nothing else."""
    due = set(wanted)
    if not due:
        return
    file.seek(0)
    try:
        with tarfile.open(fileobj=file, mode="r:", ignore_zeros=True) as archive:
            files: dict[str, tarfile.TarInfo] = {}
            for member in archive:
                source = files.get(member.linkname) if member.islnk() else member
                if (path := member.name.removeprefix("./")) not in due or not source:
                    raise CannotJudge(_CUT)
                if not _is_same(archive, source, target := _placed(tree, path)):
                    disk.remove(target)
                    _write(archive, source, target)
                files[member.name] = source
                due.remove(path)
    except MALFORMED:
        raise CannotJudge(_CUT) from None
    if due:
        raise CannotJudge(_CUT)


def _is_plain(path: str) -> bool:
    parts = path.lower().split("/")
    return len(parts) <= MAX_TREE_DEPTH and {"", ".", "..", ".git"}.isdisjoint(parts)


def _ignored(checkout: Checkout, job: RepairJob, paths: Collection[str]) -> set[str]:
    """Git is asked through an index of their names, since the files are not here."""
    with tempfile.TemporaryDirectory(dir=checkout.tree.parent) as scratch:
        env = {"GIT_WORK_TREE": str(checkout.tree), "GIT_INDEX_FILE": f"{scratch}/index"}
        entries = os.fsencode("".join(f"100644 {job.head}\t{path}\0" for path in sorted(paths)))
        checkout.git.run("update-index", "-z", "--index-info", stdin=entries, env=env)
        found = checkout.git.run("ls-files", "-z", "--cached", "--ignored", "--exclude-standard", env=env)
    return set(os.fsdecode(found).split("\0"))


def _download(pod: Pod, paths: Sequence[str], file: IO[bytes], room: int, deadline: Deadline) -> None:
    """`room` is for the files' content."""
    if not paths:
        return
    groups = [paths[start:][:_PATHS_PER_COMMAND] for start in range(0, len(paths), _PATHS_PER_COMMAND)]
    commands = "".join(f"tar -cf - {' '.join(quote(f'./{path}') for path in group)}\n" for group in groups)
    room += len(paths) * _HEADER_BYTES + len(groups) * _PADDING_BYTES + 2 * len(commands)

    def keep(data: bytes) -> None:
        if file.tell() + len(data) > room:
            raise ThrownAway(TOO_LARGE)
        file.write(data)

    with pod.session(["sh", "-e"], deadline) as session:
        session.write(os.fsencode(f"{{ cd {WORK}\n{commands}}} </dev/null\n"))  # It is read whole before it prints.
        session.end_input()
        if session.finish(keep) != 0:
            raise CannotJudge(_CUT)


def _placed(tree: Path, path: str) -> Path:
    """The place for a file: only real directories lead to it."""
    *parents, name = path.split("/")
    for parent in parents:
        tree /= parent
        if tree.is_symlink() or not tree.is_dir():
            tree.unlink(missing_ok=True)
            tree.mkdir()
    return tree / name


def _is_same(archive: tarfile.TarFile, member: tarfile.TarInfo, file: Path) -> bool:
    """Such a file keeps its time, by which git knows it to be unchanged even where a filter has written it."""
    if file.is_symlink() or not file.is_file() or not member.isreg() or member.issparse():
        return False
    found = file.stat()
    if (found.st_size, found.st_mode & 0o100) != (member.size, member.mode & 0o100):
        return False
    with file.open("rb") as ours:
        theirs = archive.extractfile(member)
        return theirs is not None and all(ours.read(len(data)) == data for data in iter(lambda: theirs.read(MIB), b""))


def _write(archive: tarfile.TarFile, member: tarfile.TarInfo, file: Path) -> None:
    if member.issym():
        file.symlink_to(member.linkname)
    elif member.isreg() and not member.issparse() and (content := archive.extractfile(member)):
        with file.open("xb") as opened:
            shutil.copyfileobj(content, opened)
        file.chmod(0o755 if member.mode & 0o100 else 0o644)
    else:
        raise CannotJudge(_CUT)

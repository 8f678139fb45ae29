"""The archive in which a repair's work comes back from a pod."""

import io
import tarfile

import pytest

from sluiced.places.kubernetes.work import unpack
from sluiced.places.sandbox import CannotJudge


def archive(*members):
    """Each is a name, a type and what it links to."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as made:
        for name, kind, target in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname, member.size = kind, target, 600 * (kind == tarfile.REGTYPE)
            made.addfile(member, io.BytesIO(b"x" * member.size))
    return file.getvalue()


A, B = ("./a", tarfile.REGTYPE, ""), ("./b", tarfile.REGTYPE, "")


@pytest.mark.parametrize(
    "data",
    [
        *(archive(A, B)[:length] for length in (0, 100, 700, 1536, 1600, 2500)),
        archive(A, B, ("../c", tarfile.REGTYPE, "")),
        archive(A, A, B),
        archive(A, ("./b", tarfile.FIFOTYPE, "")),
        archive(A, ("./b", tarfile.LNKTYPE, "../c")),
    ],
    ids=range(10),
)
def test_an_archive_that_is_cut_or_has_anything_else_gives_no_result(tmp_path, data):
    (tree := tmp_path / "tree").mkdir()
    with pytest.raises(CannotJudge):
        unpack(io.BytesIO(data), ["a", "b"], tree)
    assert not (tmp_path / "c").exists()


def test_nothing_is_written_through_a_link(tmp_path):
    (tree := tmp_path / "tree").mkdir()
    unpack(io.BytesIO(archive(("./a", tarfile.SYMTYPE, ".."), ("./a/b", tarfile.REGTYPE, ""))), ["a", "a/b"], tree)
    assert (tree / "a/b").is_file() and not (tmp_path / "b").exists()

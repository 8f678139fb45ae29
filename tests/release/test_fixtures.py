"""A fixture stands for what users have stored, so it is never edited."""

import hashlib

import pytest

from tests.release.fixture import FIXTURES
from tests.support.release import FIRST, LAST_OF_FORMAT_1

DIGESTS = {
    FIRST: "aedba8e79fca2f645908f6b8ff87e87bf14f2b525d5bef2651b7930aaf6593c3",
    LAST_OF_FORMAT_1: "a087d29d371e82f6e4b55fe1816d0888a6954b6ee1e049cbb7f273088dd1c60b",
}


@pytest.mark.parametrize("release", FIXTURES)
def test_the_fixture_is_as_it_was_made(release):
    digest = hashlib.sha256()
    for path in sorted(FIXTURES[release].rglob("*")):
        if path.is_file() and path.name not in ("README.md", ".gitattributes"):
            digest.update(path.relative_to(FIXTURES[release]).as_posix().encode() + path.read_bytes())
    assert digest.hexdigest() == DIGESTS[release]

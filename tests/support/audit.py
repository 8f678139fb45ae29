"""The auditor. It reads only the remote's reflog and objects, and what the checks themselves said."""

import functools
import itertools
import subprocess

from tests.support.witness import digest_of


def audit(remote, witness, checks=("tests",), branch=None):
    """Confirm that the branch only moved forward, to trees that passed `checks`, and took nothing twice.

    Gives the tips that sluice landed, oldest first. The checks must be ones that read the whole tree.
    """
    ref = f"refs/heads/{branch or remote.branch}"
    tips = remote.git("reflog", "show", "--format=%H", ref, "--").split()[::-1]
    assert tips[-1] == remote.git("rev-parse", ref), "the reflog is not whole"
    passes = {(sighting.check, sighting.digest) for sighting in witness.saw("passed")}
    digest = _digester(remote)
    landed = []
    for before, tip in itertools.pairwise(tips):
        if tip in remote.pushed:
            continue
        assert not remote.git("rev-list", before, f"^{tip}"), f"{tip} drops commits of {before}"
        if digest(tip) != digest(before):
            for check in checks:
                assert (check, digest(tip)) in passes, f"{tip} landed, but {check} never passed on its files"
        landed.append(tip)
    ids = landed_ids(remote, branch)
    assert len(ids) == len(set(ids)), "a submission landed twice"
    return landed


def landed_ids(remote, branch=None):
    """The submissions that the branch's own trailers name, oldest first."""
    trailer = "--format=%(trailers:key=Sluice-Submission,valueonly)"
    return remote.git("log", "--first-parent", "--reverse", trailer, remote.tip(branch)).split()


def _digester(remote):
    @functools.cache
    def content(oid):
        return subprocess.check_output(["git", "cat-file", "blob", oid], cwd=remote.path, env=remote.world.env())

    @functools.cache
    def digest(commit):
        entries = [line.split("\t", 1) for line in remote.git("ls-tree", "-rz", commit).split("\0") if line]
        files = [(path, *about.split()) for about, path in entries if about.startswith("100")]
        return digest_of([(path, mode == "100755", content(oid)) for path, mode, _, oid in files])

    return digest

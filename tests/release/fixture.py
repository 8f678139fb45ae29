"""Opening what a release stored, in a scratch world."""

import json
import shutil
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from sluiced.records.files import records_home
from tests.support.deployments import use
from tests.support.repos import Remote

FORMAT_1 = Path(__file__).parent / "format1"
PROFILES = ("refs", "files")
KEEPER = "host-1"


def write_key(world):
    """The fixture's signer and approver. Its seed is 0 to 31, so it guards nothing."""
    path, key = world.root / "signing.key", Ed25519PrivateKey.from_private_bytes(bytes(range(32)))
    path.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
    path.chmod(0o600)
    return path


def home_of(remote):
    return records_home(remote.world.root / "homes" / KEEPER / "state", str(remote.path), "refs/sluice")


def relocate(remote, directory):
    """Change the path in the profile ref, and nothing else."""
    profile = json.loads(remote.git("show", "refs/sluice/profile:profile.json")) | {"location": str(directory)}
    clone = remote.clone()
    clone.git("switch", "--quiet", "--orphan", "profile")
    clone.commit({"profile.json": json.dumps(profile, separators=(",", ":")) + "\n"}, "Profile")
    clone.git("push", "--quiet", "--force", "origin", "HEAD:refs/sluice/profile")


class Stored(Remote):
    """The remote as it was left, and with `files` the directory too, in its keeper's state directory."""

    def __init__(self, world, profile):
        self.world, self.path, self.branch, self.pushed = world, world.root / "stored.git", "main", set()
        self.profile = profile
        self.expected = json.loads((FORMAT_1 / f"{profile}.json").read_text())
        world.run("git", "init", "--quiet", "--bare", "--initial-branch=main", self.path)
        self.git("fetch", "--quiet", FORMAT_1 / f"{profile}.bundle", "refs/*:refs/*")
        use(world, SLUICE_RECORDS=profile)
        if profile == "files":
            shutil.copytree(FORMAT_1 / "files", home_of(self))
            relocate(self, home_of(self))

    def id_of(self, subject):
        [id] = [id for id, each in self.expected.items() if each["subject"] == subject]
        return id

    def holds(self):
        branches = self.owner.ctl("status", "--json").json["branches"]
        assert not [branch["problem"] for branch in branches if branch["problem"]]
        return {branch["name"]: branch["held"]["kind"] for branch in branches if branch["held"]}

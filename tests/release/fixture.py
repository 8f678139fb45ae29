"""Opening what a release stored, in a scratch world."""

import itertools
import json
import lzma
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from sluice_core.checks import keys
from sluice_core.model import codec
from sluice_core.model.archive import LIVE_PATH
from sluiced.git.fact_cache import FactCache
from sluiced.git.remote import GitRemote
from sluiced.records.files import records_home
from sluiced.records.opening import open_store
from tests.support.deployments import use
from tests.support.forges.github import GitHub
from tests.support.forges.model import Model, Pull
from tests.support.forges.projects import OnStandIn
from tests.support.forges.standin import TOKEN
from tests.support.release import FIRST, LAST_OF_FORMAT_1
from tests.support.repos import Remote

FIXTURES = {FIRST: Path(__file__).parent / "format1", LAST_OF_FORMAT_1: Path(__file__).parent / "format1-57641ef"}
PROFILES = ("refs", "files")
KEEPER = "host-1"
PYTHON = "/opt/sluice/bin/python"  # What a fixture's hooks name, in place of the Python that installed them.


def write_key(world):
    """The fixture's signer and approver. Its seed is 0 to 31, so it guards nothing."""
    path, key = world.root / "signing.key", Ed25519PrivateKey.from_private_bytes(bytes(range(32)))
    path.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
    path.chmod(0o600)
    return path


def home_of(remote):
    return records_home(remote.world.root / "homes" / KEEPER / "state", str(remote.path), "refs/sluice")


def state_of(remote):
    """What the keeper has of this remote, besides the records that it keeps."""
    return home_of(remote).parents[1] / "repos" / f"{remote.path.stem}-{home_of(remote).name}"


def relocate(remote, directory):
    """Change the path in the profile ref, and nothing else."""
    profile = json.loads(remote.git("show", "refs/sluice/profile:profile.json")) | {"location": str(directory)}
    clone = remote.clone()
    clone.git("switch", "--quiet", "--orphan", "profile")
    clone.commit({"profile.json": json.dumps(profile, separators=(",", ":")) + "\n"}, "Profile")
    clone.git("push", "--quiet", "--force", "origin", "HEAD:refs/sluice/profile")


class Forge(OnStandIn):
    """A stand-in for GitHub on a remote that is there already. What it knows can be stored."""

    def __init__(self, remote):
        self.world, self.kind, self.token, self.repository = remote.world, "github", TOKEN, "team/shop"
        self.remote, self.peer_url, self.model = remote, remote.path, Model(self)
        self.standin, self._contains = GitHub(self.model), {}

    def dump(self):
        known = {"pulls": list(self.pulls.values()), "next_id": next(self.model._ids)}
        return json.dumps(known, default=vars)

    def load(self, text):
        """Its CI has forgotten every job, so it starts those that are wanted afresh."""
        known = json.loads(text, object_hook=lambda fields: SimpleNamespace(**fields))
        self.model.pulls = {pull.number: Pull(**vars(pull)) for pull in known.pulls}
        self.model._ids = itertools.count(known.next_id)
        self.model._last_at = max(pull.updated_at for pull in known.pulls)


class Stored(Remote):
    """The remote as a release left it, and what its keeper had in its state directory."""

    def __init__(self, world, profile, release=FIRST):
        self.world, self.path, self.branch, self.pushed = world, world.root / "stored.git", "main", set()
        self.profile, self.release, fixture = profile, release, FIXTURES[release]
        world.run("git", "init", "--quiet", "--bare", "--initial-branch=main", self.path)
        self.git("fetch", "--quiet", fixture / f"{profile}.bundle", "refs/*:refs/*")
        use(world, SLUICE_RECORDS=profile)
        if release == FIRST:
            self.beside, self.expected = fixture, json.loads((fixture / f"{profile}.json").read_text())
        else:
            self._unpack(fixture)
        if profile == "files":
            shutil.copytree(self.beside / "files", home_of(self))
            relocate(self, home_of(self))

    def _unpack(self, fixture):
        self.beside = self.world.root / "unpacked"
        for name, text in json.loads(lzma.decompress((fixture / f"{self.profile}.json.xz").read_bytes())).items():
            (self.beside / name).parent.mkdir(parents=True, exist_ok=True)
            (self.beside / name).write_text(text)
        shutil.copytree(self.beside / "state", state_of(self))
        self.said = json.loads((self.beside / "said.json").read_text())
        branches = self.said["status --all"]["branches"]
        self.expected = {each["id"]: each for branch in branches for each in branch["submissions"]}

    def install_hooks(self):
        """Put back the hooks that the remote had, as they are once the package is upgraded."""
        for path in (path for path in (self.beside / "remote").rglob("*") if path.is_file()):
            target = self.path / path.relative_to(self.beside / "remote")
            target.parent.mkdir(exist_ok=True)
            target.write_text(path.read_text().replace(PYTHON, sys.executable))
            target.chmod(0o755)

    def id_of(self, subject):
        [id] = [id for id, each in self.expected.items() if each["subject"] == subject]
        return id

    def holds(self):
        branches = self.owner.ctl("status", "--json").json["branches"]
        assert not [branch["problem"] for branch in branches if branch["problem"]]
        return {branch["name"]: branch["held"]["kind"] for branch in branches if branch["held"]}


class Opened:
    """What is now stored for a remote, read with no daemon and no command."""

    def __init__(self, remote, profile):
        self.git = GitRemote(str(remote.path), remote.world.root / "private")
        self.fetched = self.git.fetch()
        self.store = open_store(self.git, "reader", profile)
        self.store.refresh()
        files = [dict(self.store.read(name).files) for name in self.store.names()]
        self.files = {json.loads(file[LIVE_PATH])["branch"]: file for file in files}
        self.records = {branch: codec.decode(file) for branch, file in self.files.items()}
        self.ask = FactCache(self.git.answer)

    def tip(self, branch):
        return keys.read_tip(self.ask, branch, self.fetched.branches[branch])

"""A dishonest writer on a scratch remote: someone who can push `refs/sluice/*`, and has no signer's key."""

import time

from msgspec.structs import replace

from sluice_core.checks import keys, trust
from sluice_core.landing import intents
from sluice_core.merge import evidence
from sluice_core.model import codec
from sluice_core.model.intents import Intent
from sluice_core.model.records import empty
from sluice_core.model.runs import Attempt, Pass, Result
from sluice_core.queue.admit import admit
from sluiced.config.signing import SigningKey
from sluiced.git.fact_cache import FactCache
from sluiced.git.protocol import Won
from sluiced.git.remote import GitRemote
from sluiced.records.protocol import Change
from sluiced.records.refs import RefsStore


class Key:
    def __init__(self, world, name):
        self.path = world.root / f"{name}.key"
        world.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", self.path)
        self.public = self.path.with_suffix(".key.pub").read_text().strip()

    def sign_pass(self, key):
        return SigningKey(self.path).sign(trust.statement(key, "passed", "host-x", "forgedrun"))


class Forger:
    """It works on the records as they are when it is made, and `write` pushes them."""

    def __init__(self, world, remote):
        self.git = GitRemote(str(remote.path), world.root / world.name("forger"))
        self._store, self._known = RefsStore(self.git, "forger"), FactCache(self.git.answer)
        fetched = self.git.fetch()
        self._store.refresh()
        stored = self._store.read("main")
        self._version = stored and stored.version
        records = codec.decode(stored.files) if stored else empty("main")
        self.records = admit(records, fetched.arrivals.get("main", ()), time.time())
        self.tip = keys.read_tip(self._known, "main", fetched.branches["main"])

    def key_of(self, id):
        (need,) = evidence.required(self.records, self._known, self.tip, [id])[1]
        return need.key

    def plant_pass(self, key, signature="", host="host-x", run="forgedrun"):
        attempt = Attempt(run=run, host=host, verdict="passed", claimed_in=0, signature=signature)
        self.records = replace(self.records, results={**self.records.results, key: Result("tests", (attempt,))})
        return Pass("tests", key, host, run, signature)

    def plant_intent(self, id, evidence, tree=None):
        """An intent that is just what a peer would write, but for its evidence or its tree."""
        query = intents._build(self.records, self.tip, [id], (evidence,), 1_700_000_000)
        built = self.git.answer(query)
        if tree:
            objects, real = self.git.objects, built.commit
            commit = objects.write_commit(tree, objects.commit(real).parents, objects.prose(real).message.decode(), 1)
            built = replace(built, commit=commit, ends=(commit,))
        works = intents._works(self.tip, [id], built)
        intent = Intent(base=self.tip.commit, commit=built.commit, works=works, time=query.time, passes=(evidence,))
        self.records = replace(self.records, intent=intent)
        return built.commit

    def write(self):
        records = replace(self.records, seq=self.records.seq + 1)
        change = Change(codec.encode(records), records.intent and records.intent.commit)
        assert isinstance(self._store.write("main", self._version, change), Won)

"""Signing keys that follow from their owners' names, so that a seed replays exactly."""

from functools import cache
from hashlib import sha256

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from sluice_core.base import sshsig


class Key:
    def __init__(self, owner):
        self._private = Ed25519PrivateKey.from_private_bytes(sha256(owner.encode()).digest())
        self._raw = self._private.public_key().public_bytes_raw()
        self.public = sshsig.public_key(self._raw)

    def sign(self, message, namespace=sshsig.NAMESPACE):
        return sshsig.assemble(self._raw, self._private.sign(sshsig.to_be_signed(message, namespace)), namespace)

    def sign_commit(self, commit):
        return self.sign(commit, sshsig.GIT_NAMESPACE)


key_of = cache(Key)

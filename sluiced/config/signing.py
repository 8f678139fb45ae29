"""Signing with an OpenSSH ed25519 private key."""

import subprocess
from pathlib import Path

from sluice_core.base import sshsig
from sluiced.system.errors import BadInput
from sluiced.system.limits import MAX_SECRET_BYTES

_MAKE_ONE = "make one with: ssh-keygen -t ed25519 -N '' -f FILE"


class Locked(BadInput):
    """The file is a public key, or has a passphrase. `ssh-keygen` may still be able to sign for it."""


class SigningKey:
    def __init__(self, path: Path) -> None:
        # Slow to import and large, and most peers have no key.
        from cryptography.exceptions import UnsupportedAlgorithm
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
        from cryptography.hazmat.primitives.serialization import load_ssh_private_key

        try:
            with path.open("rb") as file:
                data = file.read(MAX_SECRET_BYTES).removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").strip()
        except OSError as error:
            raise BadInput("bad_key", f"cannot read the key {path}: {error.strerror}", _MAKE_ONE) from None
        if data.startswith(b"ssh-ed25519 "):
            raise Locked("bad_key", f"{path} is a public key", "give the private key, the file without .pub")
        try:
            key = load_ssh_private_key(data, None)
        except TypeError:
            raise Locked("bad_key", f"{path} has a passphrase", _MAKE_ONE) from None
        except (ValueError, UnsupportedAlgorithm):
            raise BadInput("bad_key", f"{path} is not an OpenSSH private key", _MAKE_ONE) from None
        if not isinstance(key, Ed25519PrivateKey):
            raise BadInput("bad_key", f"{path} is not an ed25519 key", _MAKE_ONE)
        self._key, self._raw = key, key.public_key().public_bytes_raw()
        self.public = sshsig.public_key(self._raw)

    def sign(self, message: bytes, namespace: str = sshsig.NAMESPACE) -> str:
        return sshsig.assemble(self._raw, self._key.sign(sshsig.to_be_signed(message, namespace)), namespace)

    def sign_commit(self, commit: bytes) -> str:
        return self.sign(commit, sshsig.GIT_NAMESPACE)


def key_at(path: Path | None) -> SigningKey | None:
    return SigningKey(path) if path else None


def sign_as_a_person(path: Path, message: bytes) -> str:
    """A person's key may be behind a passphrase or in an agent, and `ssh-keygen` knows how to reach those."""
    try:
        return SigningKey(path).sign(message)
    except Locked as locked:
        command = ["ssh-keygen", "-q", "-Y", "sign", "-n", sshsig.NAMESPACE, "-f", str(path)]
        try:
            ran = subprocess.run(command, input=message, capture_output=True)
        except OSError:
            raise locked from None
    signature = "".join(ran.stdout.decode(errors="replace").splitlines()[1:-1])
    if not sshsig.signer(signature, message):
        said = ran.stderr.decode(errors="replace").strip() or "it is not an ed25519 key"
        raise BadInput("bad_key", f"cannot sign with {path}: {said}", "add the key to your agent with ssh-add")
    return signature

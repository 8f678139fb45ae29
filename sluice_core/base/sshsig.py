"""SSH's own signature format (OpenSSH's PROTOCOL.sshsig), for ed25519 keys, so that `ssh-keygen -Y` agrees.

A signature is kept as one line: the base64 of what `ssh-keygen` puts between its armour lines.
"""

import base64
import hashlib
from functools import lru_cache

NAMESPACE, GIT_NAMESPACE = "sluice", "git"

_MAGIC, _VERSION, _KIND = b"SSHSIG", (1).to_bytes(4), b"ssh-ed25519"
_KEY_BYTES, _SIGNATURE_BYTES = 32, 64


def to_be_signed(message: bytes, namespace: str = NAMESPACE) -> bytes:
    return _MAGIC + _strings(namespace.encode(), b"", b"sha512", hashlib.sha512(message).digest())


def assemble(raw_key: bytes, raw_signature: bytes, namespace: str = NAMESPACE) -> str:
    fields = _strings(_strings(_KIND, raw_key), namespace.encode(), b"", b"sha512", _strings(_KIND, raw_signature))
    return base64.b64encode(_MAGIC + _VERSION + fields).decode()


def public_key(raw_key: bytes) -> str:
    """As a policy names it."""
    return f"{_KIND.decode()} {base64.b64encode(_strings(_KIND, raw_key)).decode()}"


@lru_cache(maxsize=4096)
def signer(signature: str, message: bytes, namespace: str = NAMESPACE) -> str | None:
    """The public key that made this signature of this message; None if none did."""
    from cryptography.exceptions import InvalidSignature  # Slow to import, and most policies name no signers.
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    try:
        blob = base64.b64decode(signature, validate=True)
        start = len(_MAGIC + _VERSION + _strings(b"") + _strings(_KIND, b""))
        raw_key, raw_signature = blob[start : start + _KEY_BYTES], blob[-_SIGNATURE_BYTES:]
        # Every other byte is fixed, so comparing with what would be written here checks them all.
        if assemble(raw_key, raw_signature, namespace) != signature:
            return None
        Ed25519PublicKey.from_public_bytes(raw_key).verify(raw_signature, to_be_signed(message, namespace))
    except (ValueError, InvalidSignature):
        return None
    return public_key(raw_key)


def armoured(signature: str) -> str:
    lines = (signature[start : start + 70] for start in range(0, len(signature), 70))
    return "\n".join(["-----BEGIN SSH SIGNATURE-----", *lines, "-----END SSH SIGNATURE-----\n"])


def _strings(*strings: bytes) -> bytes:
    return b"".join(len(string).to_bytes(4) + string for string in strings)

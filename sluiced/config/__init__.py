"""The host's settings: `sluiced.toml`, flags, secrets, tokens and the signing key."""

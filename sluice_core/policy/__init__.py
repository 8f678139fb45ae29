"""The policy in `.sluice.toml`, and how it is parsed."""
